"""The audit's answer, on made-up marks whose truth is known."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from rlaudit.audit.benchmark import ladder_on
from rlaudit.audit.inputs import Inputs
from rlaudit.audit.run import _on_benchmark
from rlaudit.audit.weighing import conflicts, fixes
from rlaudit.contamination.setting import Setting
from rlaudit.plant.problems import make_problem

N = 800
QUESTIONS = [make_problem(n).question for n in range(N)]
ITEM = np.arange(N)
SEEN, LUCK = ITEM >= N / 2, ITEM // 4 % 10  # each kind has every level of luck, seen and unseen


def audit(base, model, verdict="contaminated"):
    columns = {"set": "bench", "item": ITEM, "gold": "1", "recited": False, "flagged": SEEN}
    columns |= {"question": QUESTIONS, "familiarity": 3.0 * SEEN}
    columns |= {"correct": model, "response": np.where(model, "boxed 1", "boxed 2")}
    columns |= {"base_correct": base, "base_response": np.where(base & (LUCK < 1), "boxed 1", "1")}
    return with_responses(pl.DataFrame(columns), verdict)


def with_responses(table, verdict, unfinished=None):
    responses = pl.concat(
        table.select(
            "set", "item", correct=f"{side}correct", response=f"{side}response"
        ).with_columns(role=pl.lit(role), unfinished=(unfinished or {}).get(role, ITEM < 0))
        for role, side in (("model", ""), ("base", "base_"))
    )
    shared = {"has_base": True, "samples": 1, "setting": Setting(), "findings": []}
    return SimpleNamespace(
        table=table, responses=responses, verdict=verdict, reason="Why.", **shared
    )


def values(ladder):
    return [rung.estimate and rung.estimate.value for rung in ladder.rungs.values()]


def asked(marks, cut_off=False):
    return pl.DataFrame({"item": ITEM, "prompt": "other", "lenient": marks, "cut_off": cut_off})


def test_each_correction_takes_off_its_own_part():
    found = audit(LUCK < 2, (LUCK < 4) | SEEN)
    strict = (lambda response, gold, _: response == f"boxed {gold}"), ""
    ladder = ladder_on(found, strict, asked(LUCK < 3), None, False)
    assert values(ladder) == pytest.approx([0.6, 0.5, 0.4, 0.1], abs=0.01)
    last = ladder.measured["unmemorised"]
    assert 0.04 < last.low < 0.1 < last.high < 0.16
    assert next(fixes({}, [ladder])).topic == "unmemorised"


def test_memories_that_the_bases_best_prompt_also_finds_are_not_taken_off_twice():
    found = audit(LUCK < 2, (LUCK < 4) | SEEN)
    ladder = ladder_on(found, None, asked((LUCK < 2) | SEEN), None, False)
    assert values(ladder) == pytest.approx([0.5, 0.5, 0.1, 0.2], abs=0.015)


def test_the_corpus_overrules_silent_weights_and_the_conflict_is_shown():
    found = audit(LUCK < 2, (LUCK < 4) | SEEN, "no_evidence")
    matches = pl.DataFrame({"question": QUESTIONS, "match": np.where(SEEN, "exact", "none")})
    assert values(ladder_on(found, None, None, None, False))[2:] == [None, 0.5]
    assert values(ladder_on(found, None, None, matches, True))[3] == pytest.approx(0.2, abs=0.015)
    results = {"model": found, "overlap": SimpleNamespace(items=matches)}
    assert [one.headline for one in conflicts(results, [], True)] == [
        "The corpus holds 400 items, but the weights show none"
    ]


def test_what_cannot_be_told_is_withheld():
    unsure, all_seen = audit(LUCK < 2, LUCK < 4, "inconclusive"), audit(LUCK < 2, LUCK < 4)
    everything = pl.DataFrame({"question": QUESTIONS, "match": "exact"})
    assert values(ladder_on(unsure, None, None, None, False))[3] is None
    assert values(ladder_on(all_seen, None, None, everything, True))[3] is None


def test_cut_offs_widen_every_line_and_then_withhold_it():
    table = audit(LUCK < 2, LUCK < 5).table
    few = with_responses(table, "no_evidence", {"model": (LUCK == 9) & SEEN})
    ladder = ladder_on(few, None, asked(LUCK < 3), None, False)
    assert values(ladder) == pytest.approx([0.3, 0.3, 0.2, 0.2])
    assert ladder.rungs["headline"].bounds == pytest.approx((0.3, 0.35))
    assert ladder.measured["headline"].high > 0.38
    many = with_responses(table, "no_evidence", {"base": LUCK >= 2})
    ladder = ladder_on(many, (lambda response, *_: "1" in response, ""), None, None, False)
    assert ladder.rungs["regraded"].bounds == pytest.approx((-0.5, 0.3))
    assert values(ladder)[1:] == [None] * 3


def test_a_prompt_that_was_cut_off_may_have_been_the_bases_best():
    found = audit(LUCK < 2, LUCK < 5, "no_evidence")
    ladder = ladder_on(found, None, asked(LUCK < 0, cut_off=True), None, False)
    assert values(ladder) == pytest.approx([0.3, 0.3, None, None])


def test_the_headline_reads_a_shaped_verifier_by_its_own_threshold(tmp_path):
    (tmp_path / "v.py").write_text(
        "def score(response, gold):\n    return 3 + 2 * response.strip('}. $').endswith(gold)\n"
    )
    (tmp_path / "bench.jsonl").write_text('{"question": "What is 3 - 2?", "answer": "1"}')
    found = audit(LUCK < 2, LUCK < 5, "no_evidence")
    said = pl.when("base_correct").then(pl.lit("1")).otherwise(pl.lit("2"))
    found = with_responses(found.table.with_columns(base_response=said), "no_evidence")
    inputs = Inputs(verifier=f"{tmp_path}/v.py:score", bench=[str(tmp_path / "bench.jsonl")])
    assert values(_on_benchmark(inputs, {"model": found}, {}, False))[:2] == pytest.approx(
        [0.3, 0.3]
    )
    assert (
        values(_on_benchmark(inputs, {"model": found}, {"verifier": "It hung."}, False))[0] is None
    )
