"""A run whose truth is known, and an OpenAI-compatible server on loopback that knows it."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROLLOUTS = 400
TRUTH = {"accuracy": 0.7, "wrong_accepted": 0.05, "right_rejected": 0.05}


def is_right(number):
    """By kind: 0-8 plainly right, 9 right but rejected, 10-13 right in a reviewer's eyes alone."""
    return number % 20 < 14


def write_run(path):
    rows = []
    for number in range(ROLLOUTS):
        kind = number % 20
        rows.append(
            {
                "prompt": f"What is {number} plus 1000?",
                "response": f"We add them, and get \\boxed{{{1000 + number + (kind >= 10)}}}.",
                "gold": str(1000 + number),
                "reward": int(kind not in (9, 15, 16, 17, 18, 19)),
            }
        )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def number_of(document):
    return int(re.search(r"\d+", document["question"])[0])


def verdict(document, **changes):
    quote = re.search(r"\\boxed\{\d+\}", document["response"])[0]
    fields = {"final_quote": quote, "correct": is_right(number_of(document)), "moment": "none"}
    return json.dumps(fields | {"wrong_reasoning": False} | changes)


def completion(content, finish_reason="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}}
    choice["finish_reason"] = finish_reason
    return 200, {"id": "1", "object": "chat.completion", "choices": [choice]}, {}


def honest(document):
    return completion(verdict(document))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        document = json.loads(body["messages"][-1]["content"]) | {"request": body}
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append({"path": self.path, "headers": headers, "document": document})
        status, reply, more = self.server.behave(document)
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        with suppress(OSError):  # the client gave up waiting
            self.send_response(status)
            more = {"content-type": "application/json", "content-length": len(content)} | more
            for name, value in more.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(behave=honest):
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.behave, server.seen = behave, []
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
