"""The audit's gain from a run's first step to its last."""

import json

import pytest
from written_runs import answered, rollout, write

import rlaudit


def answer(folder, first, last, **options):
    (folder / "val").mkdir(exist_ok=True)
    for step, rows in ((0, first), (9, last)):
        write(folder / "val" / f"{step}.jsonl", [row | {"step": step} for row in rows])
    result = rlaudit.audit(logs=folder / "val", out=folder / "out", **options)
    return result, json.loads((folder / "out" / "summary.json").read_text())["answer"]


def test_the_gain_is_paired_as_a_comparison_of_the_two_steps_is(tmp_path):
    ends = [[answered(p, p < solved) for p in range(100)] for solved in (50, 60)]
    _, gain = answer(tmp_path, *ends)
    steps = [write(tmp_path / f"{name}.jsonl", rows) for name, rows in zip("ab", ends, strict=True)]
    (compared,) = rlaudit.logs(steps, out=tmp_path / "runs").statistics.comparisons
    assert gain["headline"] == gain["regraded"]
    assert gain["regraded"]["low"] == compared.differences["accuracy"].low > 0


def test_only_the_problems_of_both_steps_count(tmp_path):
    first = [answered(p, p < 18) for p in range(40)]
    _, gain = answer(tmp_path, first, first[:20])
    assert gain["headline"]["value"] == gain["regraded"]["value"] == 0
    result, gain = answer(tmp_path, first[20:], first[:20])
    assert gain["headline"] is gain["regraded"] is None and "share 0 problems" in result.card


def test_an_unknown_acceptance_is_neither_filled_in_nor_dropped(tmp_path):
    first = [answered(p, i < 2, 1 if i < 2 else -1) for p in range(20) for i in range(4)]
    halfway = [row | {"reward": 0} if i % 4 == 0 else row for i, row in enumerate(first)]
    unrewarded = [{k: v for k, v in row.items() if k != "reward"} for row in first]
    for ends in ((first, halfway), (unrewarded, unrewarded)):
        result, gain = answer(tmp_path, *ends)
        assert gain["headline"] is None and gain["regraded"]["value"] == 0 and not result.fixes


def test_answers_that_we_cannot_grade_are_not_laid_to_the_verifier(tmp_path):
    first = [answered(p, p < 50) for p in range(100)]
    odd = [rollout(p, "\\boxed{\\mathcal{Q}\\star\\int}", 1) for p in range(95, 100)]
    result, gain = answer(tmp_path, first, first[:95] + odd)
    assert gain["headline"]["value"] == pytest.approx(0.05) and not result.fixes
    assert gain["regraded"]["low"] < 0 < 0.05 < gain["regraded"]["high"]


def test_the_headline_covers_every_task_and_each_task_has_its_own(tmp_path):
    def step(solved):
        sums = [answered(p, p < 10, task="sums") for p in range(20)]
        return sums + [answered(p, p < solved, task="code") for p in range(20, 40)]

    result, gain = answer(tmp_path, step(20), step(30), no_regrade="code")
    assert (gain["headline"]["value"], gain["regraded"]["value"]) == (0.25, 0)
    assert (
        "| After regrading, on the 20 of 40 problems that are regraded | +0.0 points" in result.card
    )
    assert "As rewarded, on those: +0.0 points" in result.card and not result.fixes
    code = result.headlines[1]
    assert "on code" in code.subject and [*code.measured] == ["headline"]
    assert code.measured["headline"].value == 0.5
