"""The process in which a user's verifier runs: one JSON request a line in, one reply a line out."""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rlaudit.verifiers.conventions import Call, load, score


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve(spec: str) -> None:
    # Whatever the verifier prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()

    def reply(**content: Any) -> None:
        print(json.dumps(content), file=replies, flush=True)

    try:
        function = load(spec)
    except (Exception, SystemExit) as error:
        reply(error=_described(error))
        return
    reply()
    thread = ThreadPoolExecutor(1)
    for line in sys.stdin:
        *texts, in_thread = json.loads(line)
        try:
            call = Call(*texts)
            reply(
                score=thread.submit(score, function, call).result()
                if in_thread
                else score(function, call)
            )
        except (Exception, SystemExit) as error:
            reply(error=_described(error))


if __name__ == "__main__":
    serve(sys.argv[1])
