"""What tells problems apart where the questions are missing, clipped or all the same."""

import json

import pytest
from reading_support import user, write_lines

from rlaudit.data.items import Item
from rlaudit.logs.reading.detection.mapper import map_fields
from rlaudit.logs.reading.detection.problem_identity import with_problem_key
from rlaudit.logs.reading.files.log_files import find_log_files
from rlaudit.logs.reading.mapping import AssumptionKind, ProblemKey
from rlaudit.logs.reading.planning import Planner
from rlaudit.logs.reading.questions.index import QuestionIndex

CLIPPED = "You are a helpful assistant. Solve the problem below, and give a complete a..."


def response(i):
    return f"Adding up the apples in attempt {i} gives \\boxed{{{i % 5}}}."


def identity(rows):
    mapping = with_problem_key(map_fields("log", rows, {}), rows, {})
    return mapping.problem_key, mapping.describe().get("problem")


def rows_with(fields):
    return [{"response": response(i)} | fields(i) for i in range(24)]


@pytest.mark.parametrize(
    ("fields", "key", "name"),
    [
        (lambda i: {"sample": i % 2, "id": 900 + i // 2}, ProblemKey.ID, "id"),
        (lambda i: {"sample_idx": i % 2, "case_id": f"maze_{i // 2}"}, ProblemKey.ID, "case_id"),
        (lambda i: {"sample_idx": i % 4}, ProblemKey.ROW, None),
        (lambda i: {"id": i, "gold": str(i // 4)}, ProblemKey.QUESTION_AND_GOLD, None),
        (lambda i: {"index": i, "gold": str(i % 3)}, ProblemKey.ID_AND_GOLD, "index"),
        (lambda i: {"idx": i % 12, "gold": "A" if i < 12 else None}, ProblemKey.ID, "idx"),
        (lambda i: {"group_id": i // 4}, ProblemKey.GROUP, None),
        (lambda i: {"task": f"maze_{i // 8}", "rollout": i % 8}, ProblemKey.ID, "task"),
        (lambda i: {"passage": f"It rained {i // 2} times."}, ProblemKey.ID, "passage"),
        (
            lambda i: {"prompt": CLIPPED, "index": i, "gold": "5"},
            ProblemKey.QUESTION_AND_ID,
            "index",
        ),
        (
            lambda i: {"prompt": "Count the dogs.", "image_path": f"{i // 4}.png"},
            ProblemKey.QUESTION_AND_ID,
            "image_path",
        ),
        (lambda i: {"prompt": "What is 2 + 3?", "id": i, "gold": "5"}, ProblemKey.QUESTION, None),
        (
            lambda i: (
                {
                    "prompt": [
                        {"role": "system", "content": f"Style {i % 2}."},
                        user(f"{i // 2} + 0?"),
                    ]
                }
                | {"gold": f"Nothing is added.\n#### {i // 2}" if i % 2 else str(i // 2)}
            ),
            ProblemKey.QUESTION,
            None,
        ),
        (lambda i: {"prompt": f"Is {i // 4} big...", "id": i}, ProblemKey.QUESTION, None),
    ],
)
def test_the_field_that_tells_problems_apart(fields, key, name):
    assert identity(rows_with(fields)) == (key, name)


def test_a_chat_that_awaits_its_reply_is_the_prompt():
    rows = rows_with(lambda i: {"messages": [user(f"Guess word {i}.")]})
    assert map_fields("log", rows, {}).describe()["prompt"] == "messages"


def test_one_prompt_for_every_row_is_warned_of():
    rows = rows_with(lambda i: {"prompt": "You are a helpful assistant."})
    mapping = with_problem_key(map_fields("log", rows, {}), rows, {})
    assert mapping.assumptions == ((AssumptionKind.ONE_PROBLEM, "prompt"),)


def test_problems_are_counted_as_they_were_told_apart(tmp_path, audit):
    write_lines(tmp_path / "bare.jsonl", rows_with(lambda i: {}))
    clipped = rows_with(lambda i: {"prompt": CLIPPED, "index": i, "target": str(i % 2)})
    write_lines(tmp_path / "clipped.jsonl", clipped)
    for step, gold in ((1, "3"), (2, None)):
        rows = rows_with(lambda i, gold=gold: {"idx": i, "gold": gold})
        write_lines(tmp_path / f"run/step_{step}.jsonl", rows)
    names = ("bare.jsonl", "clipped.jsonl", "run")
    problems = audit([f"{name}={tmp_path / name}" for name in names], "run problem")
    assert [len({p for run, p in problems if run == name}) for name in names] == [24, 24, 24]
    doubts = " ".join(audit.result.reading.doubts)
    assert "each row was taken for a problem" in doubts and "so index was used" in doubts


@pytest.mark.parametrize(
    ("order", "is_read"),
    [
        ([*range(30), 0], True),
        (range(29), True),
        ([i // 2 for i in range(60)], True),
        ([*range(10), *range(11, 30)], False),
    ],
)
def test_bare_texts_of_another_count_are_paired_where_their_words_agree(tmp_path, order, is_read):
    items = [Item(f"What is {100 + i} + 7?", str(107 + i)) for i in range(30)]
    texts = [f"We add seven to {100 + i} and get \\boxed{{{107 + i}}}." for i in order]
    (tmp_path / "outputs.json").write_text(json.dumps(texts))
    files = find_log_files([str(tmp_path / "outputs.json")])
    [plan] = Planner(tmp_path / "store", {}, "", QuestionIndex(items)).plan(files)
    if is_read:
        assert plan.mapping.dataset_questions == tuple(items[i].question for i in order)
    else:
        assert "29 bare texts" in plan.message("") and "has 30" in plan.message("")
