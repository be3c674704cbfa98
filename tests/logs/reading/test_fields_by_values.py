"""Logs whose names say little, and folders that repeat or number their files."""

import json

import pytest
from reading_support import assistant, rollouts_of, user, write_lines

from rlaudit.logs.reading.detection.by_values import ValueSearch
from rlaudit.logs.reading.detection.errors import NoRollouts
from rlaudit.logs.reading.detection.mapper import map_fields
from rlaudit.logs.reading.files.step_numbers import guessed_steps


def rows(model=0, numbers=range(21), names="question response gold correct"):
    def row(n):
        is_right = (n + model) % 3 > 0
        said = f"Try {model}: we add the {n} new apples to the {n} old ones, one by one, and so"
        text = f"{said} the answer is {2 * n + 50 + (not is_right)}."
        values = (f"What is 50 more than twice {n}?", text, str(2 * n + 50), is_right)
        return dict(zip(names.split(), values, strict=False))

    return list(map(row, numbers))


def topics(audit):
    return {finding.topic for finding in audit.result.findings}


@pytest.mark.parametrize(
    "names", ["q out a ok", "problem solution answer is_correct", "question answer ground_truth"]
)
def test_fields_by_their_values(names):
    found = [(r.request, r.response, r.gold) for r in rollouts_of(*rows(names=names))]
    assert found == [(r["question"], r["response"], r["gold"]) for r in rows()]


def test_a_dataset_s_solutions_are_no_responses():
    with pytest.raises(NoRollouts):
        rollouts_of(*rows(numbers=range(1, 60, 3), names="question worked answer"))


def test_a_chat_of_any_name_a_nested_score_and_a_judge_s_model():
    logged = [
        {"traj": [user(r["question"]), assistant(r["response"])]}
        | {"classifier": {"model": "big", "avg_score": n % 7}}
        for n, r in enumerate(rows())
    ]
    found = map_fields("log", logged, {}).describe()
    assert found == {"dialogue": "traj", "reward": "classifier.avg_score"}


def test_a_flag_that_ignores_the_answer_is_no_verdict():
    logged = [r | {"is_long": n % 2 > 0} for n, r in enumerate(rows(names="question output gold"))]
    mapping = map_fields("log", logged, {})
    assert not mapping.possible_verdicts and "accuracy" not in mapping.paths


def test_models_under_any_field_but_not_labels_of_the_outcome(tmp_path, audit):
    logged = [
        row | {"who": name, "kind": "fine" if row["correct"] else "slip"}
        for model, name in enumerate(["alpha", "beta"])
        for row in rows(model)
    ]
    assert set(audit(write_lines(tmp_path / "a.jsonl", logged), "run")) == {("alpha",), ("beta",)}


@pytest.mark.parametrize(
    ("names", "are_steps"),
    [
        ("a0.1_s3 a0.1_s6 a0.1_s9", True),
        ("epoch_1 epoch_2", True),
        ("m_200steps m_400steps", True),
        ("a_s1 a_s2 a_s3", False),
        ("results_256 results_512 results_1024", False),
    ],
)
def test_numbers_that_are_steps(names, are_steps):
    assert len(guessed_steps([[n] for n in names.split()])) == are_steps * len(names.split())


def test_names_beat_a_constant_field_and_a_fixed_set_is_an_evaluation(tmp_path, audit):
    for step in (3, 6, 9):
        write_lines(tmp_path / f"r/a_s{step}.jsonl", [r | {"iteration": 0} for r in rows(step)])
    assert set(audit(tmp_path / "r", "step split")) == {(3, "eval"), (6, "eval"), (9, "eval")}
    assert "numbered_files" in topics(audit)


def test_numbered_shards(tmp_path, audit):
    for n in range(2):
        write_lines(tmp_path / f"r/{n}.jsonl", rows(numbers=range(6 * n, 6 * n + 6)))
    assert audit(tmp_path / "r", "step") == [(None,)] * 12


def test_responses_count_once(tmp_path, audit):
    files = {"all": rows(), "again": rows(), "raw": rows(names="prompt output")}
    files |= {"wrong": [row for row in rows() if not row["correct"]]}
    for name, own in files.items():
        write_lines(tmp_path / f"r/{name}.jsonl", own)
    assert len(audit(tmp_path / "r", "gold")) == 21
    assert len(audit.result.reading.copies) == 3


def test_a_model_keeps_its_name_over_benchmarks(tmp_path, audit):
    files = ["m_a_gsm8k", "m_b_gsm8k", "m_a_math500", "n_-0.7_math500", "m_a_riddles"]
    for model, (name, start) in enumerate(zip(files, [0, 0, 9, 9, 18], strict=True)):
        write_lines(tmp_path / f"r/{name}.jsonl", rows(model, range(start, start + 6)))
    assert set(audit(tmp_path / "r", "run")) == {("m_a",), ("m_b",), ("n_-0.7",)}


def test_json_keyed_by_question_and_by_step(tmp_path, audit):
    (tmp_path / "a.json").write_text(json.dumps({row.pop("question"): [row] for row in rows()}))
    assert len(set(audit(tmp_path / "a.json", "problem"))) == 21
    (tmp_path / "b.json").write_text(json.dumps({step: rows(step) for step in (0, 50)}))
    assert set(audit(tmp_path / "b.json", "step")) == {(0,), (50,)}


def test_verdicts_in_a_second_file_are_named(tmp_path, audit):
    write_lines(tmp_path / "r/a.jsonl", rows(names="question response"))
    write_lines(tmp_path / "r/b.jsonl", [{"id": n, "correct": n % 2} for n in range(21)])
    audit(tmp_path / "r")
    assert "verdict_files" in topics(audit)


@pytest.mark.parametrize("second", [0, 1])
def test_a_filter_that_repeats_no_other_is_named(tmp_path, audit, second):
    logged = [
        {"doc_id": n, "resps": [[row["response"]]], "target": row["gold"], "filter": name}
        for name, model in (("strict", 0), ("none", second))
        for n, row in enumerate(rows(model, range(3)))
    ]
    assert len(audit(write_lines(tmp_path / "a.jsonl", logged))) == 3
    assert ("unread_files" in topics(audit)) == bool(second)


def test_a_wide_table_is_not_searched_in_every_combination(monkeypatch):
    tried = []
    monkeypatch.setattr(ValueSearch, "_correlation", lambda *arguments: tried.append(arguments))
    wide = [
        {f"{name}{n}": value for n in range(30) for name, value in row.items()}
        for row in rows(numbers=range(3), names="q x a ok")
    ]
    with pytest.raises(NoRollouts):
        map_fields("log", wide, {})
    assert 0 < len(tried) < 2_000


@pytest.mark.parametrize(("field", "runs"), [("temperature", 2), ("draw", 1)])
def test_a_setting_divides_runs_and_a_sample_s_number_does_not(tmp_path, audit, field, runs):
    logged = [row | {field: model} for model in (0, 1) for row in rows(model)]
    write_lines(tmp_path / "log.jsonl", logged)
    assert len(set(audit(tmp_path / "log.jsonl", "run"))) == runs


def test_responses_that_stop_at_the_box_s_closing_brace(tmp_path, audit):
    logged = [r | {"response": "So the answer is \\boxed{" + r["gold"]} for r in rows()]
    found = audit(write_lines(tmp_path / "log.jsonl", logged), "verdict truncated")
    assert {verdict for verdict, _ in found} == {"correct"} and not any(cut for _, cut in found)


def test_questions_clipped_to_one_prefix_are_told_apart_by_their_golds(tmp_path, audit):
    logged = [r | {"question": "You are a careful assistant. Solve the fol..."} for r in rows()]
    assert len(set(audit(write_lines(tmp_path / "log.jsonl", logged), "problem"))) == len(logged)


def test_a_judge_s_text_that_ends_in_a_verdict():
    def row(n):
        answer, verdict = (n, "Judgement: Yes") if n % 3 else (n + 1, "**Judgement:** No.")
        problem = {"problem": f"What is {n} + 0?", "generation": f"So the sum is {answer}."}
        return problem | {"judgement": f"Reasoning: I compared the two answers.\n\n{verdict}"}

    ungraded = list(map(row, range(21)))
    graded = [record | {"expected_answer": str(n)} for n, record in enumerate(ungraded)]
    verdicts = [float(n % 3 > 0) for n in range(21)]
    assert [rollout.accuracy for rollout in rollouts_of(*graded)] == verdicts
    assert map_fields("log", ungraded, {}).possible_verdicts == ("judgement",)
    assert [r.accuracy for r in rollouts_of(*ungraded, accuracy="judgement")] == verdicts
