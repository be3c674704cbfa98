import json

import pytest
from command_line import invoke
from runs import step_lines

import rlaudit

QUESTION = "Ida stacks 144 crates in 12 equal towers. How tall is a tower?"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "logs").mkdir()
    for step in (1, 2):
        rows = [json.loads(line) | {"step": step} for line in step_lines(1, 40)]
        rows = [row | {"score": 1.0} if step == 2 else row for row in rows]  # pays for anything
        (tmp_path / "logs" / f"{step}.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n")
    (tmp_path / "bench.jsonl").write_text(json.dumps({"question": QUESTION, "answer": 12}))
    (tmp_path / "corpus.txt").write_text(QUESTION)
    return tmp_path


def command(*words):
    return invoke("audit", *words)


def test_a_gain_that_only_the_reward_saw_goes_with_regrading(home):
    result = rlaudit.audit(logs=home / "logs", out=home / "out")
    summary = json.loads((home / "out" / "summary.json").read_text())
    answer = summary["answer"]
    assert answer["headline"]["low"] > 0.3 and answer["regraded"]["value"] == 0
    assert answer["unmemorised"] is None and "model" not in summary
    assert summary["logs"]["rollouts"] == 320 and result.fixes[0].headline == "Fix the verifier"
    assert [fix.severity for fix in result.fixes] == ["serious"]
    card = (home / "out" / "card.md").read_text()
    assert "| After regrading | 0% |" in card and str(home) not in card


def test_options_come_from_toml_with_paths_beside_it_and_typed_ones_win(home):
    settings = (
        'Logs = "logs"\nbench = ["bench.jsonl"]\ncorpus = "corpus.txt"\nout = "out"\nseed = 3'
    )
    (home / "a.toml").write_text(f"\ufeff{settings}\n[options.logs]\ncheck-all = true\n")
    assert command("--config", home / "a.toml", "--seed", 4).exit_code == 0
    summary = json.loads((home / "out" / "summary.json").read_text())
    assert summary["logs"]["options"]["check_all"] and summary["logs"]["seed"] == 4
    assert summary["overlap"]["rates"]["exact"]["count"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("logs = ", "Cannot read"),
        ('log = "logs"', "unknown field `log`"),
        ('logs = "logs"\nseed = "one"', "Expected `int`"),
        ('logs = "logs"\n[options.logs]\nwatch = true', "no option 'watch'"),
        ('logs = "logs"\nskip = "lgos"', "none of the parts"),
        ("", "nothing to run"),
    ],
)
def test_a_bad_file_of_options_is_named(home, content, message):
    (home / "a.toml").write_text(content)
    done = command("--config", home / "a.toml", "--out", home / "out")
    assert done.exit_code == 2 and message in done.output


def test_a_failed_part_leaves_the_rest_and_a_rerun_resumes(home):
    words = ["--logs", home / "logs", "--bench", home / "bench.jsonl", "--out", home / "out"]
    done = command(*words, "--corpus", home / "later.txt")
    summary = json.loads((home / "out" / "summary.json").read_text())
    assert done.exit_code == 2 and [*summary["failed"]] == ["overlap"] and summary["answer"]
    assert "The overlap part did not finish" in (home / "out" / "report.html").read_text()
    facts = {path: path.stat().st_mtime_ns for path in (home / "out").rglob("*.arrow")}
    (home / "corpus.txt").rename(home / "later.txt")
    assert command(*words, "--corpus", home / "later.txt").exit_code == 0
    assert facts and facts == {path: path.stat().st_mtime_ns for path in facts}


def test_ctrl_c_leaves_the_finished_parts_readable(home):
    def stop(stage, *_):
        if stage.startswith("overlap"):
            raise KeyboardInterrupt

    inputs = {"logs": home / "logs", "bench": home / "bench.jsonl", "corpus": home / "corpus.txt"}
    with pytest.raises(KeyboardInterrupt):
        rlaudit.audit(**inputs, out=home / "out", on_progress=stop)
    summary = json.loads((home / "out" / "summary.json").read_text())
    assert summary["pending"] == ["overlap"] and summary["logs"]["rollouts"] == 320


def test_a_dry_run_says_what_would_run_and_writes_nothing(home):
    done = command("--model", "m", "--bench", "b", "--dry-run", "--out", home / "out")
    runs, _, missing = done.output.partition("More inputs")
    assert done.exit_code == 0 and not (home / "out").exists()
    assert "formats" in runs and "circuit" not in runs and "--control" in missing
