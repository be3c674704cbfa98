"""Fields whose names mislead or say nothing: the right one is used, and a guess is named."""

import json

import pytest
from reading_support import brief, rollouts_of, write_lines

from rlaudit.logs.reading.detection.mapper import map_as_last_resort, map_fields
from rlaudit.logs.reading.files.log_files import find_log_files
from rlaudit.logs.reading.mapping import AssumptionKind
from rlaudit.logs.reading.planning import Planner

KEY = "ABCD"


def question(i):
    return {"question": f"What is {i} + 7?"}


def working(i, answer):
    return f"We add seven to the {i} apples that he had at the start of the day, and get {answer}."


def answer(i):
    """Wrong in every third row."""
    return str(i + 7 if i % 3 else 0)


def attempt(i):
    return working(i, answer(i))


def graded(i):
    return {"gold": str(i + 7), "response": attempt(i)}


def plans(folder):
    files = find_log_files([str(folder)])
    by_file = zip(files, Planner(folder / ".store", {}, "").plan(files), strict=True)
    return {file.source.stem: plan for file, plan in by_file}


def mapping_of(tmp_path, fields):
    write_lines(tmp_path / "log.jsonl", [fields(i) for i in range(1, 19)])
    return plans(tmp_path)["log"].mapping


@pytest.mark.parametrize(
    ("fields", "expected", "assumed"),
    [
        (lambda i: {"score": 2 + i % 2} | graded(i), {"reward": None}, "MARKS"),
        (lambda i: {"score": 2 if i % 3 else 1} | graded(i), {"reward": "score"}, None),
        (lambda i: {"reward": 1} | graded(i), {"reward": "reward"}, None),
        (lambda i: graded(i) | {"score": 1}, {"reward": "score"}, None),
        (lambda i: graded(i) | {"accuracy": 0.67}, {"accuracy": None}, "MEAN"),
        (
            lambda i: (
                {"gold": i + 7, "raw_response": {"thinking": working(i, "it"), "answer": 8}}
                | {"correct": i == 1}
            ),
            {"response": "raw_response.answer", "reasoning": "raw_response.thinking"},
            None,
        ),
        (
            lambda i: {"response": attempt(i), "answer": working(i, i + 7), "solution": str(i + 7)},
            {"gold": "solution"},
            None,
        ),
        (
            lambda i: (
                {"response": attempt(i), "labels": f"\\boxed{{{KEY[i % 4]}}}"}
                | {"label": KEY[i % 4]}
            ),
            {"gold": "label"},
            None,
        ),
        (
            lambda i: {"response": attempt(i), "answer": {"correct": KEY[i % 4], "note": None}},
            {"gold": "answer.correct"},
            None,
        ),
        (lambda i: {"response": "SELECT 1", "gold_sql": f"SELECT {i}"}, {"gold": "gold_sql"}, None),
        (lambda i: {"response": attempt(i), "valid": i % 2 == 0}, {"accuracy": "valid"}, "VERDICT"),
        (lambda i: graded(i) | {"valid": i % 2 == 0}, {"accuracy": None}, None),
        (
            lambda i: (
                graded(i) | {"gold": f"{working(i, i + 7)}\n#### {i + 7}", "valid": i % 2 == 0}
            ),
            {"accuracy": None},
            None,
        ),
        (lambda i: {"score": 0.1 + i % 2} | graded(i), {"reward": "score"}, None),
        (
            lambda i: {"response": attempt(i) if i % 9 else "", "success": i % 9 > 0},
            {"accuracy": None},
            None,
        ),
        (
            lambda i: (
                {"output": attempt(i), "model_name": "judge-70b"}
                | {"model_prompt": f"Is this safe? {question(i)['question']} {attempt(i)} Say so."}
            ),
            {"prompt": None, "model": None},
            None,
        ),
        (
            lambda i: {"actual": attempt(i), "evaluation": {"raw_response": f"{i} errors caught"}},
            {"response": "actual"},
            "RESPONSE",
        ),
        (lambda i: {"pred": answer(i), "gold": str(i + 7)}, {"response": "pred"}, "ONLY_ANSWERS"),
        (lambda i: {"answer": answer(i), "gold": str(i + 7)}, {"response": "answer"}, "RESPONSE"),
        (
            lambda i: (
                {"canonical_solution": "return i + 7", "solution": f"return {i} + 7"}
                | {"is_solved": i % 2 == 0}
            ),
            {"response": "solution", "accuracy": "is_solved"},
            "RESPONSE",
        ),
        (
            lambda i: {"ys": [f"So it is {i}", "It is not known"], "infos": [{"r": 1}, {"r": 0}]},
            {"response": "ys", "accuracy": "infos.*.r"},
            "VERDICT",
        ),
        (
            lambda i: {"raw_response_text": json.dumps({"plan": attempt(i), "fan": 0.6})},
            {"response": "raw_response_text"},
            None,
        ),
        (
            lambda i: (
                {f"{name}_responses": [f"{name} {attempt(i)}"] * 2 for name in ("a1", "b2")}
                | {"a1_scores": [1, 1], "b2_scores": [0, 1]}
            ),
            {"response": "a1_responses, b2_responses", "reward": "a1_scores, b2_scores"},
            None,
        ),
        (
            lambda i: {"greedy_response": attempt(i), "beam_response": attempt(i + 1)},
            {"response": "greedy_response, beam_response"},
            "RUN_PER_FIELD",
        ),
        (
            lambda i: (
                {"instruction": "Add.", "input": "", "output": working(i, i + 7)}
                | {"predict": attempt(i + 1)}
            ),
            {"response": "predict", "gold": "output"},
            "REFERENCE",
        ),
        (
            lambda i: graded(i) | {"correct": i % 3 > 0, "exact_match": i % 3 > 0 and i > 2},
            {"accuracy": "correct"},
            "OTHER_VERDICT",
        ),
        (
            lambda i: (
                {"responses": [attempt(i), attempt(i + 1)], "is_correct": True}
                | {"answers_correctness": [True, False]}
            ),
            {"accuracy": "answers_correctness"},
            None,
        ),
        (
            lambda i: {
                "gold": str(i + 7),
                "output": {"retrieved": [{"contents": attempt(i)}], "pred": answer(i)},
            },
            {"response": "output.pred"},
            "RESPONSE",
        ),
        (
            lambda i: {
                "prompt": {"text": attempt(i + 1)},
                "generations": [{"response": attempt(i)}],
            },
            {"response": "generations.*.response"},
            None,
        ),
    ],
)
def test_the_field_of_each_role(tmp_path, fields, expected, assumed):
    mapping = mapping_of(tmp_path, lambda i: question(i) | fields(i))
    assert {role: mapping.describe().get(role) for role in expected} == expected
    kinds = {assumption.kind for assumption in mapping.assumptions}
    assert AssumptionKind[assumed] in kinds if assumed else not kinds


@pytest.mark.parametrize(
    "fields",
    [
        lambda i: {"answer": str(i + 7), "solution": working(i, i + 7)},
        lambda i: {"answer": working(i, i + 7), "gold": str(i + 7)},
        lambda i: {"choices": ["It is a small number", "It is a big number"], "mask": [0, 1]},
        lambda i: {"solution": f"return {i} + 7", "reference_solution": f"return 7 + {i}"},
    ],
)
def test_a_dataset_has_no_responses_even_as_a_last_resort(fields):
    assert not map_as_last_resort("items", [question(i) | fields(i) for i in range(18)], {})


def test_extracted_answers_are_not_read_beside_whole_responses(tmp_path):
    write_lines(tmp_path / "whole.jsonl", [question(i) | graded(i) for i in range(9)])
    answers = [question(i) | {"pred": answer(i), "gold": str(i + 7)} for i in range(9)]
    write_lines(tmp_path / "short.jsonl", answers)
    assert [name for name, plan in plans(tmp_path).items() if plan.mapping] == ["whole"]


def test_a_total_beside_the_list_of_problems_is_no_reward():
    record = {"meta": {"score": 21}, "questions": [question(i) | graded(i) for i in range(3)]}
    assert [rollout.reward for rollout in rollouts_of(record)] == [None] * 3


def test_the_turns_of_an_episode_are_one_response():
    steps = [{"thought": "Look first.", "command": "ls", "stdout": "a.py"}, {"command": "cat a.py"}]
    rollouts = rollouts_of({"task_id": "t1", "reward": 0.5, "steps": steps})
    assert brief(rollouts) == [("Look first.\nls\n\ncat a.py", None, 0.5)]


def test_a_null_completion_beside_an_id_is_empty():
    rows = [{"task_id": "a", "completion": "return 1"}, {"task_id": "b", "completion": None}]
    assert [rollout.response for rollout in rollouts_of(*rows)] == ["return 1", ""]


def test_helm_has_its_gold_in_a_tagged_reference():
    references = [
        {"output": {"text": "0"}, "tags": []},
        {"output": {"text": "4"}, "tags": ["correct"]},
    ]
    record = {
        "instance": {"input": {"text": "2 + 2?"}, "references": references},
        "output_mapping": {"A": "0", "B": "4"},
        "request": {"prompt": "2 + 2?\nA. 0\nB. 4\nAnswer:"},
        "result": {"completions": [{"text": "B"}]},
    }
    assert brief(rollouts_of(record)) == [("B", ("B", "4"), None)]


def test_bfcl_results_are_tool_calls():
    row = {"id": "simple_0", "input_token_count": 9, "latency": 0.1}
    rows = [row | {"result": [{"say": '{"message": "hi"}'}]}, row | {"result": "I cannot."}]
    responses = [rollout.response for rollout in rollouts_of(*rows)]
    assert responses == ['<tool_call>say({"message": "hi"})</tool_call>', "I cannot."]


def test_a_harness_names_its_main_score():
    lm_eval = {"doc_id": 0, "target": "5", "resps": [["5"]], "metrics": ["em", "f1"]}
    assert map_fields("log", [lm_eval | {"f1": 0.5, "em": 0}], {}).describe()["accuracy"] == "em"
    score = {"value": {"loose": 1, "strict": 0}, "prediction": "five", "main_score_name": "strict"}
    [rollout] = rollouts_of({"index": 0, "target": "", "sample_score": {"score": score}})
    assert rollout.accuracy == 0


def test_a_harness_may_score_each_row_by_another_metric():
    row = {"example": "2 + 3?", "full_prompt": "2 + 3?", "predictions": ["5"], "gold": ["5"]}
    metrics = [{"extractive_match": None, "pass@1": 0.0}, {"extractive_match": 1.0, "pass@1": None}]
    rollouts = rollouts_of(*(row | {"metrics": scores} for scores in metrics))
    assert [rollout.accuracy for rollout in rollouts] == [0, 1]
