"""`rlaudit logs --verifier`, and the life of a verifier's process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import psutil
import pytest

import rlaudit
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.isolation import Verifier, VerifierOutcome, fingerprint

TROUBLED = f"{Path(__file__).with_name('sample_verifiers.py')}:troubled"


@pytest.fixture
def pids(tmp_path, monkeypatch):
    (tmp_path / "pids").mkdir()
    monkeypatch.setenv("PID_FOLDER", str(tmp_path / "pids"))
    return lambda: [int(path.name) for path in (tmp_path / "pids").iterdir()]


def soon(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def write_log(path, responses):
    rows = [{"prompt": "Add them.", "response": r, "gold": "12", "reward": 0} for r in responses]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("workers", [1, 2])
def test_replay_survives_the_verifier_and_leaves_nothing_running(tmp_path, pids, workers):
    write_log(tmp_path / "run/step_1.jsonl", [r"\boxed{12}", r"HANG \boxed{12}", "#### 112"])
    write_log(tmp_path / "run/step_2.jsonl", [r"DIE \boxed{5}", r"\boxed{\frac{24}{2}}", "RAISE"])
    options = [f"--verifier={TROUBLED}", f"--workers={workers}", f"--out={tmp_path}/out"]
    run = subprocess.run(
        [sys.executable, "-m", "rlaudit", "logs", tmp_path / "run", *options],
        capture_output=True,
        text=True,
        env=os.environ | {"RLAUDIT_VERIFIER_TIMEOUT": "1.5"},
    )
    assert run.returncode == 0, run.stderr
    assert "no score for 3 rollouts" in run.stdout
    table = pl.read_parquet(tmp_path / "out/rollouts.parquet")
    assert table["reward"].to_list() == [1, None, 1, None, 0, None]
    errors = [None, None, "wrong_accepted", None, "right_rejected", None]
    assert table["reward_error"].to_list() == errors
    assert len(pids()) >= 2
    assert soon(lambda: all(map(has_ended, pids())))


def test_a_change_to_a_helper_of_the_verifier_is_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "run/step_1.jsonl", [r"\boxed{12}"])
    Path("checker.py").write_text("import helper\ndef check(response, gold): return helper.SCORE")

    def replayed(helper):
        Path("helper.py").write_text(helper)
        rlaudit.logs("run", verifier="checker:check", workers=1, out="out")
        return pl.read_parquet("out/rollouts.parquet")["reward"].to_list()

    assert (replayed("SCORE = 1"), replayed("SCORE = 0  # mended")) == ([1], [0])
    assert fingerprint("checker:check") == fingerprint("checker:check")


def test_a_verifier_recovers_and_its_processes_end_with_it(pids):
    before = set(psutil.Process().children())
    with Verifier(TROUBLED, timeout=1) as verifier:
        assert verifier.score(VerifierCall("HANG", "1", "")) == VerifierOutcome(
            None, "no reply in 1 s", True
        )
        assert (
            verifier.score(VerifierCall("DIE", "1", "")).error
            == "its process died with exit code 1"
        )
        assert verifier.score(VerifierCall("\ud800\n1" * 100_000, "1", "")) == VerifierOutcome(1)
    assert Verifier(TROUBLED).score(VerifierCall("1", "1", "")) == VerifierOutcome(
        1
    )  # dropped, never closed
    assert set(psutil.Process().children()) <= before
    assert soon(lambda: all(map(has_ended, pids())))


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_stuck_verifier_ends_when_the_audit_is_killed(pids):
    code = (
        "from rlaudit.verifier.conventions import VerifierCall as Call\n"
        "from rlaudit.verifier.isolation import Verifier\n"
        f"Verifier({TROUBLED!r}, 600).score(Call('HANG', '1', ''))"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as audit:
        started = soon(lambda: len(pids()) == 2)
        audit.kill()
    assert started
    assert soon(lambda: all(map(has_ended, pids())))
