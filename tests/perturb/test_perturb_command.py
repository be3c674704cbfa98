"""`rlaudit perturb` from end to end, with and without a server."""

import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from command_line import invoke

import rlaudit
from rlaudit.data.items import read_items

STORY = {
    "question": "Mary fills 6 crates with 14 melons each <b>, and sells 23. How many are left?",
    "answer": "Mary has 14*6=<<14*6=84>>84.\nSo 84-23=<<84-23=61>>61 are left.\n#### 61",
}
EQUATION = {"question": "Find $x$ if $x + 17 = 48$.", "answer": "31"}
BARE = {"question": "Name the capital of Peru.", "answer": "Lima"}


def bench_of(folder, *rows):
    (path := folder / "bench.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_command_writes_an_item_file_and_says_what_it_covers(tmp_path):
    bench, out = bench_of(tmp_path, STORY, EQUATION, BARE), tmp_path / "out"
    done = invoke("perturb", "--bench", bench, "--out", out)
    assert done.exit_code == 0 and "No variant for 1 item" in done.stdout

    rows = rows_of(out / "variants.jsonl")
    assert [(row["item"], row["kind"]) for row in rows] == [(0, "numbers")] * 3 + [
        (1, "surface")
    ] * 3
    items = read_items([str(out / "variants.jsonl")]).items
    assert [(i.question, i.gold) for i in items] == [(r["question"], r["answer"]) for r in rows]
    for item in items[:3]:
        crates, melons, sold = map(int, re.findall(r"\d+", item.question))
        assert int(item.gold) == crates * melons - sold != 61
        assert rlaudit.grade(item.solution, item.gold).verdict == "correct"
        assert "Mary" not in item.question + item.solution

    summary = json.loads((out / "summary.json").read_text())
    counts = {kind: estimate["count"] for kind, estimate in summary["coverage"].items()}
    assert counts == {"numbers": 1, "model": 0, "surface": 1, "none": 1, "altered": 1}
    assert summary["reasons"] == {"no_solution": 2}
    assert pl.read_parquet(out / "items.parquet")["kind"].to_list() == [
        "numbers",
        "surface",
        "none",
    ]
    page = (out / "report.html").read_text()
    assert "<mark>" in page and "&lt;b&gt;" in page and "has no worked solution" in page


def test_altered_questions_cannot_be_graded(tmp_path):
    result = rlaudit.perturb(bench=bench_of(tmp_path, EQUATION), out=tmp_path / "out")
    assert [row["stale_answer"] for row in result.altered] == ["31"] * 3
    with pytest.raises(rlaudit.InputError, match="needs a question and an answer"):
        read_items([str(tmp_path / "out/altered.jsonl")])


def test_variants_depend_on_the_seed_and_not_on_the_other_items(tmp_path):
    def questions(seed, *rows):
        result = rlaudit.perturb(bench=bench_of(tmp_path, *rows), seed=seed, out=tmp_path / "out")
        return [row["question"] for row in result.variants if row["kind"] == "numbers"]

    assert questions(0, STORY) == questions(0, EQUATION, STORY) != questions(1, STORY)


def test_it_loads_no_model_library():
    check = "import sys, rlaudit.perturb.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--variants 0", "--variants must be at least 1"),
        ("--solutions 1", "--solutions must be at least 2"),
        ("--server-model m", "go together"),
        ("--server nowhere --server-model m", "must be a URL"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, message):
    bench = bench_of(tmp_path, STORY)
    done = invoke("perturb", "--bench", bench, "--out", tmp_path / "out", *options.split())
    assert done.exit_code == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_the_benchmark_is_never_replaced_by_its_variants(tmp_path):
    out = rlaudit.perturb(bench=bench_of(tmp_path, STORY), out=tmp_path / "out").out
    with pytest.raises(rlaudit.InputError, match="would be replaced"):
        rlaudit.perturb(bench=out / "variants.jsonl", out=out)


# What the mock model writes for each original, and its answers to each question in turn.
DRAFTS = {"good": "agreed", "shaky": "disputed", "lazy": "unchanged", "mute": None}
ANSWERS = {"agreed": ["0.5", r"\frac{1}{2}", "1/2"], "disputed": ["7", "7", "8"], "hard": ["1"]}


class MockModel(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        prompt = body["messages"][0]["content"]
        word = re.search(r"Problem (\w+)", prompt)[1]
        with self.server.lock:
            earlier = self.server.prompts.count(prompt)
            self.server.prompts.append(prompt)
        if prompt.startswith("Write"):
            text = f"<problem>Problem {DRAFTS[word]}.</problem>" if DRAFTS[word] else "No."
        else:
            text = rf"So $\boxed{{{ANSWERS.get(word, ['31'] * 3)[earlier % 3]}}}$."
        choice = {"message": {"content": text}, "finish_reason": "stop"}
        content = json.dumps({"choices": [choice]}).encode()
        self.send_response(self.server.status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    pytest.importorskip("openai")
    with ThreadingHTTPServer(("127.0.0.1", 0), MockModel) as mock:
        mock.prompts, mock.status, mock.lock = [], 200, threading.Lock()
        mock.socket.listen(64)
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()


def with_model(server, folder):
    rows = [{"question": f"Problem {word}.", "answer": "31"} for word in (*DRAFTS, "hard")]
    url = f"http://127.0.0.1:{server.server_port}/v1"
    bench = bench_of(folder, STORY, *rows)
    return rlaudit.perturb(
        bench=bench, variants=1, server=url, server_model="m", out=folder / "out"
    )


def test_a_models_variant_is_kept_only_if_its_solutions_agree_on_a_new_answer(server, tmp_path):
    result = with_model(server, tmp_path)
    (kept,) = [row for row in result.variants if row["kind"] == "model"]
    assert (kept["item"], kept["question"]) == (1, "Problem agreed.")
    assert kept["answer"] in ANSWERS["agreed"]
    outcomes = ("kept", "original_unsolved", "not_written", "disagreed", "same_answer")
    assert result.summary()["model_outcomes"] == dict.fromkeys(outcomes, 1)

    asked = len(server.prompts)
    assert with_model(server, tmp_path).variants == result.variants
    assert len(server.prompts) == asked


@pytest.mark.parametrize("status", [400, 401])
def test_a_failing_server_gives_an_error_and_nothing_of_it_is_kept(server, tmp_path, status):
    server.status = status
    with pytest.raises(rlaudit.AuditError, match="gave no reply"):
        with_model(server, tmp_path)
    server.status = 200
    assert with_model(server, tmp_path).coverage["model"].count == 1
