"""The protocol against a real server. The model is too small to judge well, and need not."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from mock_judge import write_run

import rlaudit

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    program, log = Path(sys.executable).with_name("transformers"), tmp_path / "server.log"
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("w") as stream:
        process = subprocess.Popen(
            [program, "serve", MODEL, *options, "--log-level", "info"],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            stdout=stream,
            stderr=stream,
        )
    try:
        deadline = time.monotonic() + 300
        while "Uvicorn running" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1", log
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_real_server_answers_and_its_replies_are_kept(server, tmp_path):
    url, server_log = server
    log = write_run(tmp_path / "run.jsonl")
    options = {"judge_url": url, "judge_model": MODEL, "judge_budget": 2, "judge_timeout": 600}
    (review,) = rlaudit.logs(log, out=tmp_path / "out", **options).reviews
    print(review)
    labelled = sum(counts["reviewed"] for counts in review.strata.values())
    assert set(review.failures) <= {"malformed", "unquoted"}
    assert labelled + sum(review.failures.values()) == 2
    assert rlaudit.logs(log, out=tmp_path / "out", **options).reviews == [review]
    assert server_log.read_text().count("POST /v1/chat/completions") == 2
