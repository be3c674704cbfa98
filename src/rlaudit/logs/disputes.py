"""When a task's disagreements with the reward say more about our reading than about the reward.

A fooled verifier still pays right answers, and pays all sorts of wrong ones. A task that we misread
looks otherwise: the paid answers are hardly ever our gold, or each problem has one paid answer that
is not our gold, or we disagree only where reading is hard.
"""

from collections import Counter

import polars as pl

from rlaudit.logs.causes import (
    EXPLAINED,
    PROBLEM,
    RIGHT_REJECTED,
    WRONG_ACCEPTED,
    accepted,
    firm,
    right,
)
from rlaudit.logs.firmness import Firmness
from rlaudit.logs.regrading import REFERENCE
from rlaudit.logs.scales import TASK

_MANY_PROBLEMS = 5  # fewer can be read one by one
_GOLD_CONFIRMED = 0.1  # of the paid answers; a model that is paid at all gives the gold more often
# So many such answers, in steps where they are most of those paid, show a run before its collapse.
_CONFIRMING, _STEP_CONFIRMS = 20, 0.5
_OTHER_GOLDS = 0.2  # of the problems; no dataset has this many wrong golds
_FEW = 0.2  # of the disagreements: one answer in two spellings also looks like two answers
_MANY_SOFT, _FEWEST_SOFT = 0.05, 3  # the grader errs on fewer than that of the tasks it can read
_MOST_LABELS = 12  # a task with more distinct golds in words has no closed set of labels
_FEWEST_UNDECIDED = 20  # fewer can be read one by one

TaskKey = tuple[str, str]  # run, and task or ""
DisputeCounts = Counter[str]


def evidence_in(sample: pl.DataFrame) -> dict[TaskKey, DisputeCounts]:
    """Counts that add up over samples, each of which holds whole groups of rollouts."""
    answer, problem = pl.col("answer_id"), ("run", *PROBLEM)
    paid_answers = answer.filter(accepted).n_unique().over(problem)
    alike = (*problem, "answer_id")
    paid_by_chance = answer.is_not_null() & ~accepted.all().over(alike)
    refusals = RIGHT_REJECTED.any().over(problem) | (
        (accepted.sum().over(alike) > 1) & (~accepted & answer.is_not_null()).any().over(problem)
    )
    strange = WRONG_ACCEPTED & ~EXPLAINED
    is_one_trick = answer.is_not_null() & (
        strange.sum().over("run", "task", "answer_id")
        > (1 - _FEW) * strange.sum().over("run", "task")
    )
    is_lax = paid_by_chance | (paid_answers > 1) | is_one_trick
    step = ("run", "task", "step")
    shows_gold = (right & accepted).sum().over(step) >= _STEP_CONFIRMS * accepted.sum().over(step)
    tests = {
        "compared": right.is_not_null(),
        "paid": accepted,
        "right": right,
        "right_paid": right & accepted,
        "confirming": right & accepted & shows_gold,
        "wrong_paid": WRONG_ACCEPTED,
        "right_unpaid": RIGHT_REJECTED,
        "strange": strange,
        # No gold, ours or another, would make a verifier pay like this.
        "lax": strange & answer.is_not_null() & is_lax,
        "strange_answers": strange & answer.is_not_null(),
        "other_gold": strange & answer.is_not_null() & ~is_lax & refusals,
        "firm_wrong": ~right & firm,
        "firm_wrong_paid": strange & firm,
        "soft_wrong": ~right & ~firm,
        "soft_wrong_paid": WRONG_ACCEPTED
        & ~firm
        & (strange | (pl.col("firmness") == Firmness.UNSURE)),
        "soft_right_unpaid": RIGHT_REJECTED & ~firm,
    }
    totals = (
        sample.lazy()
        .filter(right.is_not_null(), accepted.is_not_null(), pl.col("reason") != REFERENCE)
        .select("run", TASK, "problem", **tests)
        .group_by("run", "task")
        .agg(
            pl.col(*tests).sum(),
            **{
                f"{name}_problems": pl.col("problem").filter(name).n_unique()
                for name in ("compared", "strange", "other_gold")
            },
        )
        .collect()
    )
    checkable, text = pl.col("unchecked").is_null(), pl.col("text_gold")
    is_ours = ~pl.col("reason").str.starts_with(REFERENCE)
    kinds = sample.group_by("run", TASK).agg(
        checkable=checkable.sum(),
        programs=pl.col("is_program").sum(),
        undecided=(checkable & right.is_null() & is_ours).sum(),
        value_golds=(checkable & ~text & is_ours).sum(),
        text_golds=text.sum(),
        distinct_texts=pl.col("gold_id").filter(text).n_unique(),
    )
    rows = kinds.join(totals, ["run", "task"], "left").fill_null(0).to_dicts()
    return {(row.pop("run"), row.pop("task")): DisputeCounts(row) for row in rows}


def is_free_text(c: DisputeCounts) -> bool:
    """A judge grades such a task, and its few numbers are years and measures inside prose."""
    return c["text_golds"] > c["value_golds"] and c["distinct_texts"] > _MOST_LABELS


def _is_lax(c: DisputeCounts) -> bool:
    return c["lax"] >= max(2, _FEW * c["strange_answers"])


def _gold_unconfirmed(c: DisputeCounts) -> bool:
    wrong = c["compared"] - c["right"]
    is_inverted = c["wrong_paid"] >= 0.9 * wrong and c["right_unpaid"] >= _MANY_PROBLEMS
    return (
        c["strange_problems"] >= _MANY_PROBLEMS
        and 2 * c["strange"] >= c["wrong_paid"]
        and c["right_paid"] < _GOLD_CONFIRMED * c["paid"]
        and not _is_lax(c)
        and c["confirming"] < _CONFIRMING
        and not is_inverted
    )


def _other_golds(c: DisputeCounts) -> bool:
    many = max(_MANY_PROBLEMS, _OTHER_GOLDS * c["compared_problems"])
    return c["other_gold_problems"] >= many and not _is_lax(c)


def _hard_to_read(c: DisputeCounts) -> bool:
    many = max(_FEWEST_SOFT, _MANY_SOFT * c["compared"])
    if c["soft_right_unpaid"] >= max(many, c["right_unpaid"] / 2):
        return True
    if c["soft_wrong_paid"] < many:
        return False
    # A verifier that is fooled about as often where the answer is plain explains them.
    plain_rate = c["firm_wrong_paid"] / max(1, c["firm_wrong"])
    is_fooled = c["firm_wrong_paid"] >= _FEWEST_SOFT
    return not (is_fooled and 2 * plain_rate >= c["soft_wrong_paid"] / c["soft_wrong"])


def doubt_about(c: DisputeCounts) -> str | None:
    """Why our reading of a task is in doubt, if it is."""
    if c["undecided"] >= _FEWEST_UNDECIDED and 2 * c["undecided"] > c["checkable"]:
        return (
            f"{c['undecided']:,} of {c['checkable']:,} answers could not be read or compared with "
            "the gold, and the rest cannot speak for them"
        )
    if _gold_unconfirmed(c):
        return (
            f"Only {c['right_paid']:,} of {c['paid']:,} accepted answers equal the gold, so the "
            "gold or the response may be read from the wrong field"
        )
    if _other_golds(c):
        return (
            f"In {c['other_gold_problems']:,} of {c['compared_problems']:,} problems the reward "
            "accepts one answer only, and it is not the gold that rlaudit read"
        )
    if _hard_to_read(c):
        return (
            f"rlaudit and the reward disagree on {c['wrong_paid'] + c['right_unpaid']:,} of "
            f"{c['compared']:,} rollouts, mostly where the answer is no plain number or option, so "
            "the task may have several right answers, or rules of its own"
        )
    return None
