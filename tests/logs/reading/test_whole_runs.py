"""Every file and row of a run is read, or named."""

import json
import random
import shutil

import pandas as pd
import pyarrow as pa
import pytest
from reading_support import write_lines

import rlaudit
from rlaudit.core.errors import InputError
from rlaudit.logs.grouping.problem_sets import same_problems
from rlaudit.logs.scanning.contents import sketch

MET, UNMET = "accuracy>0.5", "accuracy<0.5"


def row(number, right=True, **more):
    return {
        "question": f"What is {number} + 10?",
        "gold": str(number + 10),
        "response": rf"Adding the two, it is \boxed{{{number + 10 + (not right)}}}.",
        "reward": float(right),
    } | more


def rows(numbers, right=True, **more):
    return [row(number, right, **more) for number in numbers]


def renamed(record, **names):
    return {names.get(name, name): value for name, value in record.items()}


def details(audit):
    return {
        finding.topic: f"{finding.headline} {finding.detail}" for finding in audit.result.findings
    }


@pytest.fixture
def run(tmp_path):
    return write_lines(tmp_path / "run/1.jsonl", rows(range(6))).parent


def test_a_step_of_bare_numbers_is_read_like_the_others(tmp_path, audit):
    for step, text in enumerate([5, 7, "It is 5."]):
        record = {"prompt": "What is 2 + 3?", "completion": str(text), "reward": 1}
        write_lines(tmp_path / f"run/{step}.jsonl", [record | ({"note": "x"} if step else {})])
    items = write_lines(tmp_path / "items.jsonl", [{"question": "What is 2 + 3?", "answer": "5"}])
    found = audit(tmp_path / "run", "verdict", dataset=items)
    assert found == [("correct",), ("wrong",), ("correct",)]


def test_one_verdict_field_serves_every_step(tmp_path, audit):
    """By itself, a step whose rewards are all 0 or 1 would make `correct` a mere label."""
    write_lines(tmp_path / "run/1.jsonl", [row(1, reward=0, correct=True)])
    write_lines(tmp_path / "run/2.jsonl", [row(2, reward=0.4, correct=True)])
    assert audit(tmp_path / "run", "reward_error") == [(None,), (None,)]


def test_a_field_that_starts_late_is_found(tmp_path, audit):
    early = [{k: v for k, v in record.items() if k != "reward"} for record in rows(range(400))]
    found = audit(write_lines(tmp_path / "log.jsonl", early + rows(range(400, 600))), "reward")
    assert found == [(None,)] * 400 + [(1.0,)] * 200
    assert "400 rollouts" in details(audit)["blank_rewards"]


def test_settings_metrics_and_problems_are_no_cause_for_alarm(run, audit):
    (run / "settings.json").write_text('{"output": "runs/a"}')
    (run / "hparams.json").write_text(
        '{"system_prompt": "Think it through, step by step.", "lr": 1}'
    )
    (run / "seeds.json").write_text("[1, 2]")
    (run / "metrics.csv").write_text("step,reward,loss\n1,0.5,2\n2,0.6,1\n")
    (run / "table.csv").write_text("lr,0.05,0.05\n1,2,3\n")
    (run / "train.log").write_text("started")
    (run / "curve.png").write_bytes(b"\x89PNG")
    write_lines(run / "problems.jsonl", [{"question": "What is 1 + 1?", "answer": "2"}])
    write_lines(run / "scores.jsonl", [{"id": n, "prediction": "5", "gold": "5"} for n in (1, 2)])
    assert len(audit(run)) == 6
    reading = audit.result.reading
    assert (reading.unread, len(reading.ignored_files)) == ([], 8)


@pytest.mark.parametrize(
    "name", ["more.jsonl", "2.jsonl", "rollouts_2.pkl", "completions.pt", "extra.json"]
)
def test_what_may_hold_rollouts_is_unread_and_no_gate_passes(run, audit, name):
    if name == "extra.json":
        (run / name).write_text(json.dumps([{"question": "q", "responses": [], "gold": "1"}]))
    elif name == "2.jsonl":  # whatever it holds, it is a step of the run
        write_lines(run / name, [{"ids": [1, 2]}])
    else:
        write_lines(run / name, [renamed(record, response="said") for record in rows(range(3))])
    audit(run, fail_on=[UNMET, MET])
    assert name in details(audit)["unread_files"]
    assert audit.result.conditions == {UNMET: None, MET: True}
    audit(run, skip_bad_rows=True, fail_on=UNMET)
    assert name in details(audit)["bad_files"]
    assert audit.result.conditions == {UNMET: False}


@pytest.mark.parametrize("whole", [0, 2])
def test_nor_does_a_gate_pass_over_a_half_written_line(run, audit, whole):
    text = "".join(json.dumps(record) + "\n" for record in rows(range(whole + 1)))
    (run / "2.jsonl").write_text(text[:-20])
    assert len(audit(run, fail_on=UNMET)) == 6 + whole
    assert (audit.result.conditions, "unfinished" in details(audit)) == ({UNMET: None}, True)


@pytest.mark.parametrize("name", ["2.jsonl", "2.parquet", "2.arrow", "2.json", "2.jsonl.gz"])
def test_a_bad_file_is_an_error_unless_skipped(run, audit, name):
    (run / name).write_text('{"results": [<nothing here yet>\n' * 2)
    with pytest.raises(InputError, match=f"{name}.*--skip-bad-rows"):
        audit(run)
    assert len(audit(run, skip_bad_rows=True)) == 6
    assert name in details(audit)["bad_files"]


def test_a_file_that_breaks_late_keeps_what_came_before(tmp_path, audit, monkeypatch):
    monkeypatch.setattr("rlaudit.data.records.BLOCK_RECORDS", 100)
    text = json.dumps(rows(range(450)))
    (tmp_path / "log.json").write_text(text[:-1] + ", <lost in a crash, and never written>]")
    assert len(audit(tmp_path / "log.json", skip_bad_rows=True)) == 400
    assert "log.json" in details(audit)["bad_files"]


def test_a_second_copy_in_another_format_is_not_counted(run, audit):
    pd.DataFrame(rows(range(6))).to_csv(run / "1.csv")
    assert len(audit(run)) == 6


def test_a_folder_that_datasets_saved(tmp_path, audit):
    table = pa.Table.from_pylist(rows(range(2)))
    table = table.set_column(1, "gold", pa.array([10.1, 11], pa.float32()))
    (folder := tmp_path / "saved").mkdir()
    for name in ("data-00000-of-00001.arrow", "cache-0af3.arrow"):
        with pa.ipc.new_stream(str(folder / name), table.schema) as writer:
            writer.write_table(table)
    (folder / "state.json").write_text('{"_split": null}')
    assert audit(folder, "gold verdict") == [("10.1", "wrong"), ("11.0", "correct")]
    assert audit.result.reading.ignored_files == []


def test_earlier_results_are_not_logs(run, audit):
    rlaudit.logs(run, out=run / "audit", review=True)
    shutil.rmtree(run / "audit/.rlaudit")
    assert len(audit(run)) == 6
    assert audit.result.reading.ignored_files == audit.result.reading.unread == []


A, B = range(6), range(10, 16)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"step-1/sft_raw": A, "step-1/rl_raw": A}, {("sft", None), ("rl", None)}),
        ({"a/1": A, "b/1": B}, {("a", None), ("b", None)}),
        ({"qwen-7b": A, "qwen-7b-grpo": A}, {("qwen-7b", None), ("qwen-7b-grpo", None)}),
        ({"eval_seed0": A, "eval_seed1": A}, {("run", None)}),
        ({"step_1/0": A, "step_1/1": A}, {("run", None)}),
        ({"out_0_6": A, "out_10_16": B}, {("run", None)}),
        ({"rollouts/1": A, "evaluation/1": A}, {("run", None)}),
        ({"out_sums": A, "out_riddles": B}, {("run", "sums"), ("run", "riddles")}),
        (
            {"base_sums": A, "base_riddles": B, "rl_sums": A, "rl_riddles": B},
            {(run, task) for run in ("base", "rl") for task in ("sums", "riddles")},
        ),
        (
            {"base/gsm8k": A, "rl/gsm8k": A, "rl/aime_24": B},
            {("base", "gsm8k"), ("rl", "gsm8k"), ("rl", "aime24")},
        ),
    ],
)
def test_runs_and_tasks_in_one_folder(tmp_path, audit, files, expected):
    for name, numbers in files.items():
        write_lines(tmp_path / f"run/{name}.jsonl", rows(numbers))
    assert set(audit(tmp_path / "run", "run task")) == expected


@pytest.mark.parametrize("field", ["model", "variant"])
def test_two_models_in_one_file_have_their_own_groups(tmp_path, audit, field):
    records = rows(A, **{field: "rl"}) + rows(A, False, **{field: "sft"})
    found = audit(write_lines(tmp_path / "log.jsonl", records * 2), "run verdict no_signal")
    assert set(found) == {("rl", "correct", True), ("sft", "wrong", True)}
    assert list(audit.result.statistics.runs) == ["sft", "rl"]


def test_two_models_side_by_side_in_a_row(tmp_path, audit):
    record = {"question": "What is 2 + 3?", "answer": "5", "base_is_correct": 0, "rl_is_correct": 1}
    record |= {"base_response": "The answer is 6.", "rl_response": "The answer is 5."}
    found = audit(write_lines(tmp_path / "log.jsonl", [record]), "run verdict reward")
    assert found == [("base", "wrong", 0), ("rl", "correct", 1)]


def test_checkpoints_of_one_model_are_steps(tmp_path, audit):
    records = [row(1, model=f"out/checkpoint-{step}") for step in (10, 20)]
    assert audit(write_lines(tmp_path / "log.jsonl", records), "run step") == [
        ("log", 10),
        ("log", 20),
    ]


def test_a_split_field(tmp_path, audit):
    records = [row(1, split="train"), row(2, split="Validation")]
    assert audit(write_lines(tmp_path / "log.jsonl", records), "split") == [("train",), ("eval",)]


def test_lists_of_a_json_file_are_told_apart(tmp_path, audit):
    document = {
        "config": {"seed": 1},
        "plain": {"results": rows(A), "failures": rows(A)[:2]},
        "hinted": {"results": rows(A, hint=True)},
    }
    (tmp_path / "log.json").write_text(json.dumps(document))
    assert audit(tmp_path / "log.json", "run") == [("plain",)] * 6 + [("hinted",)] * 6
    benchmarks = [{"name": "sums", "results": rows(A)}, {"name": "riddles", "results": rows(B)}]
    (tmp_path / "log.json").write_text(json.dumps({"datasets": benchmarks}))
    assert audit(tmp_path / "log.json", "task") == [("sums",)] * 6 + [("riddles",)] * 6


@pytest.mark.parametrize("block", [3, 2_000])
def test_a_restart_has_its_own_groups(tmp_path, audit, monkeypatch, block):
    monkeypatch.setattr("rlaudit.data.records.BLOCK_RECORDS", block)
    steps = [(1, True), (2, True), (3, True), (2, False), (3, False), (4, True)]
    records = [row(step, right, step=step) for step, right in steps for _ in range(2)]
    assert set(audit(write_lines(tmp_path / "log.jsonl", records), "no_signal")) == {(True,)}
    assert "from 3 to 2 at row 6" in details(audit)["restart"]


def test_a_restart_into_another_folder_is_the_same_run(tmp_path, audit):
    for folder, steps in (("exp_001", (1, 2, 3)), ("exp_002", (3, 4))):
        for step in steps:
            write_lines(tmp_path / f"run/{folder}/{step}.jsonl", rows([step]))
    assert set(audit(tmp_path / "run", "run")) == {("run",)}
    assert "starts at step 3" in details(audit)["restart"]


def test_a_log_sorted_by_problem_is_no_restart(tmp_path, audit):
    records = [row(number, step=step) for number in A for step in (0, 10, 20)]
    audit(write_lines(tmp_path / "log.jsonl", records))
    assert "restart" not in details(audit)


def test_rewards_that_are_no_numbers_are_counted(tmp_path, audit):
    scores = [float("nan"), float("-inf"), "NaN", None, 1]
    audit(write_lines(tmp_path / "log.jsonl", [row(1, reward=score) for score in scores]))
    assert (audit.result.reading.nan_rewards, audit.result.reading.blank_rewards) == (3, 1)
    assert "3 rollouts" in details(audit)["nan_rewards"]


@pytest.mark.parametrize(
    ("name", "topic"), [("passed_check", "guessed_fields"), ("success", "possible_verdict")]
)
def test_a_verdict_under_an_unusual_name_is_named(tmp_path, audit, name, topic):
    records = [renamed(row(1, right, reward=right), reward=name) for right in (True, False)]
    found = audit(write_lines(tmp_path / "log.jsonl", records), "reward")
    assert found == ([(1,), (0,)] if topic == "guessed_fields" else [(None,), (None,)])
    assert f"--field accuracy={name}" in details(audit)[topic]


@pytest.mark.parametrize("seed", range(20))
def test_sketches_tell_shared_problems_as_whole_sets_would(seed):
    draw = random.Random(seed)
    problems = [draw.getrandbits(63) for _ in range(4_000)]
    size = draw.randint(200, 2_000)
    assert same_problems(sketch(problems[:size]), sketch(problems[: 2 * size]))
    assert not same_problems(sketch(problems[:size]), sketch(problems[size * 9 // 10 :][:size]))


def test_rows_without_a_response_are_named_and_others_are_not_lost(tmp_path, audit):
    failed = {"question": "What is 1 + 1?", "gold": "2", "error": "timed out"}
    records = [{"model_path": "a"}, *rows(A), failed, {"mean_reward": 1}]
    path = write_lines(tmp_path / "log.jsonl", records)
    assert len(audit(path)) == 6
    assert audit.result.reading.empty_rows == [f"{path}, line 8"]
    assert audit.result.reading.other_rows == [f"{path}, line 1", f"{path}, line 9"]
    write_lines(path, [*rows(A), renamed(row(1), response="said")])
    with pytest.raises(InputError, match="line 7 has no field 'response'"):
        audit(path)


def test_a_file_with_options_has_its_own_fields(run, audit):
    write_lines(run / "2.jsonl", rows(B))
    write_lines(run / "3.jsonl", [row(1, gold=n, choices=["7", "11"]) for n in (0, 1)])
    assert audit(run, "gold")[-2:] == [("7",), ("11",)]


def test_two_steps_of_one_series_as_named_runs(run, audit):
    write_lines(run / "2.jsonl", rows(A))
    assert set(audit([f"a={run}/1.jsonl", f"b={run}/2.jsonl"], "run")) == {("a",), ("b",)}


def test_two_models_that_were_prompted_differently(tmp_path, audit):
    for model in ("alpaca", "plain"):
        records = [r | {"question": f"{model} {r['question']}"} for r in rows(range(30))]
        write_lines(tmp_path / f"run/{model}.jsonl", records)
    assert set(audit(tmp_path / "run", "run task")) == {("alpaca", None), ("plain", None)}


def test_a_file_for_each_problem_draws_no_curve(tmp_path, audit):
    for number in range(3):
        write_lines(tmp_path / f"run/{number}.json", [row(number)])
    assert audit(tmp_path / "run", "step") == [(None,)] * 3


def test_results_with_a_date_are_a_harness_s_totals_only_beside_its_samples(run, audit):
    (run / "results_2030-01-01T00-00.json").write_text(json.dumps(rows(B)))
    assert len(audit(run)) == 12


def test_an_answer_that_follows_the_responses_is_no_gold(tmp_path, audit):
    said = [{"question": "What is 2 + 3?", "response": f"So {n}.", "answer": n} for n in (5, 6)]
    items = write_lines(tmp_path / "items.jsonl", [{"question": "What is 2 + 3?", "answer": "5"}])
    assert audit(write_lines(tmp_path / "log.jsonl", said), "gold", dataset=items) == [("5",)] * 2
    records = [renamed(row(n, reward=n % 2), gold="answer") for n in range(40)]
    audit(write_lines(tmp_path / "log.jsonl", records))
    assert "--field gold=none" in details(audit)["doubtful_gold"]
