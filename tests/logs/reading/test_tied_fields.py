"""Where names leave a choice, or say nothing, the values decide."""

import json

import pytest
from reading_support import rollouts_of, write_lines

from rlaudit.core.errors import InputError
from rlaudit.data.items import read_items
from rlaudit.logs.reading.questions.instructions import without_instruction

WORKING = "We add the ones first, and then the tens, and after that we check the whole sum again."


def item(n):
    return {"question": f"What is {n} + 10?", "answer": str(n + 10)}


def said(n):
    return rf"{WORKING} So it is \boxed{{{n + 10 + n % 2}}}."


def row(n, **more):
    return {"question": item(n)["question"], "response": said(n)} | more


@pytest.mark.parametrize("other", [WORKING + " It is {}.", "{}.0", "${}$"])
def test_the_final_answer_beats_other_forms_of_it(other, tmp_path):
    rows = [row(n, reference_answer=other.format(n + 10), gt=str(n + 10)) for n in range(3)]
    golds = [one.gold for one in rollouts_of(*rows)]
    assert [float(gold.strip("$")) for gold in golds] == [10, 11, 12]
    items = read_items([str(write_lines(tmp_path / "items.jsonl", rows))]).items
    assert [one.gold for one in items] == golds


def test_golds_that_really_differ_are_refused():
    with pytest.raises(InputError, match="could each be the gold"):
        rollouts_of(*(row(n, gold=n + 10, gt=n + 10 + n % 2) for n in range(20)))


def test_scores_and_steps_are_chosen_by_their_values():
    rows = [row(n, acc=0.5, accuracy=1 - n % 2, step=n % 3, global_step=n) for n in range(12)]
    assert [(r.accuracy, r.step) for r in rollouts_of(*rows)] == [(1 - n % 2, n) for n in range(12)]


@pytest.mark.parametrize("name", ["pred", "prediction", None])
def test_a_long_answer_that_was_marked_is_the_response(name):
    rows = [item(n) | {"answer": said(n), "is_correct": n % 2 == 0} for n in range(8)]
    rows = [own | ({name: str(n + 10 + n % 2)} if name else {}) for n, own in enumerate(rows)]
    assert [(r.response, r.gold) for r in rollouts_of(*rows)] == [(said(n), None) for n in range(8)]


def test_a_worked_solution_beside_wrong_predictions_stays_the_gold():
    rows = [item(n) | {"answer": said(n), "prediction": "7", "correct": False} for n in range(8)]
    assert {one.response for one in rollouts_of(*rows)} == {"7"}


def test_a_response_gets_none_of_its_groups_rewards():
    rows = [row(n, gold=n + 10, rewards=[1, 0, 1], correct=True) for n in range(4)]
    assert [(r.reward, r.accuracy) for r in rollouts_of(*rows)] == [(None, None)] * 4
    assert [r.reward for r in rollouts_of(*rows, reward="rewards.0")] == [1] * 4


@pytest.mark.parametrize(
    "shape",
    [
        said,
        lambda n: [f"user\n{item(n)['question']}\nassistant\n{said(n)}"],
        lambda n: item(n) | {"answer": said(n)},
    ],
)
def test_a_dataset_reveals_unnamed_responses(shape, tmp_path, audit):
    dataset = write_lines(tmp_path / "items.jsonl", map(item, range(4)))
    (log := tmp_path / "log.json").write_text(json.dumps(list(map(shape, range(4)))))
    found = audit(log, "gold answer length", dataset=dataset)
    assert found == [(str(n + 10), str(n + 10 + n % 2), len(said(n))) for n in range(4)]


def test_bare_texts_of_another_count_are_refused_once(tmp_path, audit):
    dataset = write_lines(tmp_path / "items.jsonl", map(item, range(5)))
    (run := tmp_path / "run").mkdir()
    for step in range(3):
        (run / f"step_{step}.json").write_text(json.dumps(list(map(said, range(4)))))
    with pytest.raises(InputError, match="2 other files") as error:
        audit(run, dataset=dataset)
    assert str(error.value).count("--dataset") == 1


def test_skipping_is_not_advised_when_every_row_is_bad(tmp_path, audit):
    with pytest.raises(InputError, match="None of the first 3 rows") as error:
        audit(write_lines(tmp_path / "log.jsonl", [row(n, reward="so-so") for n in range(3)]))
    assert "--skip-bad-rows" not in str(error.value)


@pytest.mark.parametrize(
    ("names", "runs", "tasks"),
    [(["gsm8k_main", "gsm8k_socratic"], 1, 2), (["gsm8k_base", "gsm8k_rl"], 2, 1)],
)
def test_benchmarks_that_share_questions_are_one_run(names, runs, tasks, tmp_path, audit):
    for name in names:
        rows = [row(n, gold=n + 10, response=f"{name}. {said(n)}") for n in range(6)]
        write_lines(tmp_path / f"run/{name}.jsonl", rows)
    write_lines(tmp_path / "run/summary.jsonl", rows[:2])  # quoted examples count once
    found = audit(tmp_path / "run", "run task")
    assert len(found) == 12
    assert [len(set(column)) for column in zip(*found, strict=True)] == [runs, tasks]


def test_only_a_closing_instruction_is_left_out_of_a_problem():
    question = "Which of these is a mammal?\nA. Cat\nB. Cod\n"
    for closing in ("Answer with ONLY the letter (A, B).", "Let's think step by step."):
        assert without_instruction(question + closing) == question
    for closing in ("Give the number of legs.", "Give the final answer modulo 7."):
        assert without_instruction(question + closing) == question + closing
