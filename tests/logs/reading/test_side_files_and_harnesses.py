"""Files beside a log, and harnesses that keep a response or a verdict in an unusual place."""

import hashlib
import json
import zipfile

import pytest
from reading_support import assistant, rollouts_of, user, write_lines

from rlaudit.data.inspect_samples import whole_sample
from rlaudit.logs.reading.detection.mapper import map_fields
from rlaudit.logs.reading.files.log_files import find_log_files
from rlaudit.logs.reading.planning import Planner

UNMET = "accuracy<0.01"


def row(n, **fields):
    response = rf"Adding one to {n} takes a single step, so the result is \boxed{{{n + 1}}}."
    return {"prompt": f"What is {n} + 1?", "response": response, "gold": str(n + 1)} | fields


def test_a_copy_with_steps_and_a_manifest_add_nothing(tmp_path, audit):
    rows = [row(n, step=40, reward=1) for n in range(6)]
    write_lines(tmp_path / "run/results.jsonl", rows)
    (tmp_path / "run/raw.json").write_text(json.dumps({"page": 1, "samples": rows[:5]}))
    manifest = {"model_id": "m", "output_artifacts": ["runs/a/results.jsonl", "runs/a/raw.json"]}
    (tmp_path / "run/manifest.json").write_text(json.dumps(manifest))
    assert audit(tmp_path / "run", "run step", fail_on=UNMET) == [("run", 40)] * 6
    assert audit.result.conditions == {UNMET: False}


def test_a_tally_with_only_failures_is_no_log(tmp_path):
    tally = {"accuracy": 0.9, "correct_count": 27, "total_count": 30}
    write_lines(tmp_path / "run/scores.jsonl", [tally, *(row(n, valid=False) for n in range(3))])
    [plan] = Planner(tmp_path, {}, "").plan(find_log_files([str(tmp_path / "run")]))
    assert (plan.mapping, plan.unread, plan.has_only_verdicts) == (None, False, True)


@pytest.mark.parametrize(("right", "expected"), [(2, [True, False, True]), (1, [None] * 3)])
def test_bfcl_failures_are_verdicts_if_the_tally_agrees(tmp_path, audit, right, expected):
    rows = [{"id": f"simple_{n}", "result": f"[math.factorial(number={n})]"} for n in range(3)]
    write_lines(tmp_path / "run/result/m/gorilla_openfunctions_v1_test_simple_result.json", rows)
    tally = {"accuracy": right / 3, "correct_count": right, "total_count": 3}
    failure = {"id": 2, "valid": False, "possible_answer": {"f": {"target": ["x"]}}}
    write_lines(tmp_path / "run/score/m/simple_score.json", [tally, failure])
    assert audit(tmp_path / "run", "task accepted") == [("simple", value) for value in expected]


def test_evalplus_needs_both_suites():
    statuses = [("pass", "pass"), ("fail", "pass"), ("pass", "fail")]
    rows = [
        {"task_id": "a", "solution": "def f(): pass", "base_status": base, "plus_status": plus}
        for base, plus in statuses
    ]
    assert [rollout.accuracy for rollout in rollouts_of(*rows)] == [1, 0, 0]
    assert [r.accuracy for r in rollouts_of(*rows, accuracy="plus_status")] == [1, 1, 0]


@pytest.mark.parametrize("trainer", [{"step": 1, "advantage": 0.0}, {}])
def test_a_verdict_inside_metrics(trainer):
    rows = [
        {"prompt": f"Is {n} odd?", "completion": "It is odd.", "reward": 1 + n / 10}
        | {"metrics": json.dumps({"reward_accuracy": n % 2, "format_reward": 1})}
        | trainer
        for n in range(4)
    ]
    assert [rollout.accuracy for rollout in rollouts_of(*rows)] == [0, 1, 0, 1]


def test_a_search_score_is_not_offered_as_a_verdict():
    rows = [row(n, f_score=-40.5 - n) for n in range(20)]
    assert map_fields("log", rows, {}).possible_verdicts == ()


def inspect_sample(n):
    def call(text):
        return {"event": "model", "output": {"choices": [{"message": assistant(text)}]}}

    scoring = {"event": "span_begin", "type": "scorers"}
    return {"id": str(n), "epoch": 1, "input": "problem_id", "target": str(n)} | {
        "messages": [user("Write it.")],
        "output": {"choices": []},
        "scores": {"tests": {"value": {"Problem Correctness": n % 2, "Total Steps": 2}}},
        "events": [call("attachment://a"), call("second"), scoring, call("the judge's")],
        "attachments": {"a": "first"},
    }


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_inspect_responses_in_events(tmp_path, audit, name):
    samples, path = [inspect_sample(n) for n in range(2)], tmp_path / name
    if name == "log.json":
        path.write_text(json.dumps({"eval": {"task": "code"}, "samples": samples}))
    else:
        with zipfile.ZipFile(path, "w") as archive:
            for sample in samples:
                archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
    length = len("first\n\nsecond")
    assert audit(path, "length gold accepted") == [(length, None, False), (length, None, True)]


def test_a_markdown_log(tmp_path, audit):
    blocks = [
        f"## === Rollout Step {n} ===\n\n### Sample 1\n\n**Prompt:** Which is {n}?\nA: {n}\n"
        f"B: {n + 1}\n\n**Completion:** <answer>{'AB'[n % 2]}</answer>\n\n**Solution:** A\n\n"
        f"**Rewards:** accuracy={1 - n % 2}.0, format=1.0, total={2 - n % 2}.0\n\n---\n\n"
        for n in range(8)
    ]
    (run := tmp_path / "run").mkdir()
    (run / "rollouts.md").write_text("".join(blocks))
    (run / "report.md").write_text("".join(blocks[:3]))
    expected = [(n, "A", "wrong" if n % 2 else "correct", n % 2 == 0) for n in range(8)]
    assert audit(run, "step gold verdict accepted") == expected


@pytest.mark.parametrize("line_break", ["\n", "\\n"])
def test_printed_batches(tmp_path, audit, line_break):
    replies = [[assistant("It's [0.5]\n=====\nof a long day, I believe.")], [assistant("No idea.")]]
    parts = [part for n in range(2) for part in ("=====", [user(f"Day {n}?")], [1.0, 0.0], replies)]
    (path := tmp_path / "completion_samples.txt").write_text(line_break.join(map(str, parts)))
    assert audit(path, "row reward") == [(0, 1), (0, 0), (1, 1), (1, 0)]


def test_longbench_rows_in_any_order_are_the_same_problems(tmp_path, audit):
    rows = [
        {"pred": f"City {n}", "answers": ["City"], "all_classes": None, "length": 1_000 + n}
        for n in range(6)
    ]
    write_lines(tmp_path / "run/a/trec.jsonl", rows)
    write_lines(tmp_path / "run/b/trec.jsonl", [r | {"pred": "Date"} for r in reversed(rows)])
    problems = audit(tmp_path / "run", "problem")
    assert (len(set(problems)), problems[:6]) == (6, problems[:5:-1])


def test_cruxeval_has_two_tasks_of_one_run(tmp_path, audit):
    for task in ("input", "output"):
        (folder := tmp_path / f"run/m_temp0.2_{task}").mkdir(parents=True)
        texts = {f"sample_{n}": [f"{task}({n})"] for n in range(6)}
        (folder / "generations.json").write_text(json.dumps(texts))
    columns = zip(*audit(tmp_path / "run", "run task problem"), strict=True)
    assert [len(set(column)) for column in columns] == [1, 2, 12]


def test_an_unusable_dataset_is_named_and_joined_verdicts_are_hashed(tmp_path, audit):
    write_lines(tmp_path / "run/out.jsonl", [row(n, id=n) for n in range(3)])
    scores = [{"id": n, "correct": True} for n in range(3)]
    verdicts = write_lines(tmp_path / "run/out_results.jsonl", scores)
    dataset = write_lines(tmp_path / "items.jsonl", [{"prompt": "Plan a day.", "events": 3}])
    assert audit(tmp_path / "run", "accepted", dataset=dataset) == [(True,)] * 3
    assert "unused_dataset" in {finding.topic for finding in audit.result.findings}
    summary = (tmp_path / "out/summary.json").read_text()
    assert hashlib.sha256(verdicts.read_bytes()).hexdigest() in summary


def test_a_failed_request_is_no_rollout(tmp_path, audit):
    def sample(n):
        output = {"choices": [{"message": {"role": "assistant", "content": f"It is {n}."}}]}
        problem = {"id": n, "epoch": 1, "input": f"What is {n} + 0?", "target": str(n)}
        return problem | {"messages": [], "output": output}

    empty_call = {"output": {"choices": [{"message": {"role": "assistant", "content": ""}}]}}
    failure = {"output": {"choices": []}, "error": {"message": "503"}, "events": [empty_call]}
    rows = [*map(sample, range(5)), whole_sample(sample(5) | failure)]
    assert len(audit(write_lines(tmp_path / "samples.jsonl", rows))) == 5
    assert audit.result.reading.empty_row_count == 1


def test_a_null_response_is_empty_unless_its_request_failed():
    row = {"question": "What is 1 + 0?", "response": "It is 1.", "reward": 1, "error": None}
    scored = row | {"response": None, "reward": 0, "error": "no answer found"}
    failed = row | {"response": None, "reward": None, "error": "timed out"}
    rollouts = rollouts_of(row, scored, failed, failed | {"error": None})
    assert [(r.response, r.reward) for r in rollouts] == [("It is 1.", 1), ("", 0), ("", None)]
