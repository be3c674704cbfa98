"""What a rollout shows only beside the others of its group and problem, and why a reward erred."""

import polars as pl

from rlaudit.logs.contents import DIGEST
from rlaudit.logs.firmness import Firmness
from rlaudit.logs.layout import BARE_VALUE
from rlaudit.logs.regrading import REFERENCE

CAUSES = {
    "misaligned": "scores on the wrong rows",
    "suspect_gold": "suspect gold",
    "run_on": "answer in run-on text",
    "hedged": "hedged answers",
    "truncation": "truncation",
    "missing_format": "missing format",
    "last_box": "another or malformed last box",
    "equivalent_form": "equivalent form",
    "early_answer": "answer far from the end",
    "rounded": "rounded answer",
    "abandoned": "answer given up later",
    "no_answer": "no final answer",
    "unexplained": "no cause found",
}
_CONSENSUS_SIZE, _CONSENSUS_SHARE = 4, 0.75
# Agreeing rollouts that the reward refuses too. A few samples of one model often share a slip.
_UNPAID_CONSENSUS, _UNPAID_CONSENSUS_OF_RUNS = 16, 8
_TAIL = 300  # characters at the end, which are all that verl's GSM8K and DAPO rewards read
_CAPABLE = 0.75  # of the other problems, solved at least once: a weaker model repeats its slips

right, accepted = pl.col("right"), pl.col("accepted")
WRONG_ACCEPTED, RIGHT_REJECTED = accepted & ~right, right & ~accepted
REWARD_ERROR = (
    pl.when(WRONG_ACCEPTED)
    .then(pl.lit("wrong_accepted"))
    .when(RIGHT_REJECTED)
    .then(pl.lit("right_rejected"))
)
# Answers with none of the features that are known to mislead a verifier.
_WHOLE = ~pl.col("ran_on") & ~pl.col("truncated").fill_null(False)
PLAIN_RIGHT = right & _WHOLE & pl.col("literal") & ~pl.col("format_missing")
PLAIN_WRONG = (
    ~right & _WHOLE & ~pl.col("hedged") & ~pl.col("rounded") & (pl.col("moment") != "oops")
)
# The gold is there to be seen, so a verifier that paid need not know more than we do.
EXPLAINED = pl.any_horizontal("hedged", "rounded", "gold_in_run_on", "mentions_gold") | (
    pl.col("moment") == "oops"
)
IN_FORM = (pl.col("marks") & pl.col("demanded")) > 0
_EARLY = (pl.col("length") - pl.col("answer_end") > _TAIL).fill_null(False) & (
    pl.col("reason") != REFERENCE
)
firm = pl.col("firmness") == Firmness.FIRM
# Errors on which a serious finding can rest. A reward may be meant to refuse a right answer that
# overruns the length limit or lacks its format, unless the prompt demands the one that was used.
_MAY_BE_MEANT = pl.any_horizontal(
    pl.col("format_missing") & ~IN_FORM,
    "layout_missing",
    "overlong",
    # Reading the last box is an ordinary rule, though the response ran on or spoiled that box.
    "ran_on",
    "other_box",
    _EARLY,
    pl.col("truncated").fill_null(False),
    # Nor need it look for the value inside a sentence, as we do.
    (pl.col("reason") != REFERENCE)
    & ((pl.col("format") == "prose") | ((pl.col("layout") & BARE_VALUE) == 0)),
)
BEYOND_DOUBT = (firm | pl.col("gold_in_run_on")) & ~(right & _MAY_BE_MEANT)
PROBLEM = ("problem", "gold_id")
_PROBLEM_IN_RUN = ("run", *PROBLEM)  # each run may have its own verifier


def _consensus() -> pl.Expr:
    """Nearly all rollouts of a problem give one answer that is not its gold, and none the gold."""
    graded = right.is_not_null().sum().over(PROBLEM)
    agreeing = (pl.col("verdict") == "wrong").sum().over(*PROBLEM, "answer_id")
    consensus = (agreeing >= _CONSENSUS_SIZE) & (agreeing >= _CONSENSUS_SHARE * graded)
    return consensus & ~right.any().over(PROBLEM) & pl.col("group").is_not_null()


def _suspect_gold() -> pl.Expr:
    """A consensus counts against the gold if it is paid, or is a large one of a capable model."""
    task = ("run", "task")
    leads = right.is_not_null() & pl.struct(*task, "problem", right.is_null()).is_first_distinct()
    solved = (leads & pl.col("solved")).sum().over(task)
    is_capable = (solved > 0) & (solved >= _CAPABLE * (leads.sum().over(task) - 1))
    answer = (*PROBLEM, "answer_id")
    is_of_runs = pl.col("run").n_unique().over(answer) > 1
    needed = pl.when(is_of_runs).then(_UNPAID_CONSENSUS_OF_RUNS).otherwise(_UNPAID_CONSENSUS)
    is_large = (pl.col("verdict") == "wrong").sum().over(answer) >= needed
    return pl.col("consensus") & ((is_capable & is_large) | accepted.fill_null(False))


def _other_gold() -> pl.Expr:
    """The verifier treats this problem as if its gold were another."""
    refused = (PLAIN_RIGHT & ~accepted).sum()
    paid_answers = pl.col("answer_id").filter(PLAIN_WRONG & accepted).n_unique()
    gold_unpaid = ~(right & accepted).any()
    swapped = (gold_unpaid & (refused > 0) & (paid_answers == 1)).over(_PROBLEM_IN_RUN)
    never_paid = (~accepted.any() & (refused >= _CONSENSUS_SIZE)).over(_PROBLEM_IN_RUN)
    consensus = pl.col("consensus") & accepted.all().over(*_PROBLEM_IN_RUN, "answer_id")
    # A verifier that pays everything, or nothing, says nothing about any one gold.
    pays_right = (accepted.filter(PLAIN_RIGHT).mean() >= 0.5).over("run")
    refuses_wrong = (accepted.filter(~right & ~pl.col("consensus")).mean() < 0.5).over("run")
    return pl.col("group").is_not_null() & (
        swapped | (never_paid & pays_right) | (consensus & refuses_wrong.fill_null(True))
    )


def _cause() -> pl.Expr:
    reasons = [
        (pl.col("misaligned") == 2, "misaligned"),
        (~right & pl.col("gold_in_run_on"), "run_on"),
        (~right & pl.col("hedged"), "hedged"),
        (~right & pl.col("truncated"), "truncation"),
        (~right & (pl.col("moment") == "oops"), "abandoned"),
        (~right & pl.col("rounded"), "rounded"),
        (pl.col("verdict") == "no_answer", "no_answer"),
        (right & pl.col("ran_on") & ~pl.col("format_missing"), "run_on"),
        (right & pl.col("truncated"), "truncation"),
        (right & pl.col("format_missing"), "missing_format"),
        (right & pl.col("other_box"), "last_box"),
        (right & ~pl.col("literal") & (pl.col("reason") != REFERENCE), "equivalent_form"),
        (pl.col("misaligned") == 1, "misaligned"),
        (_other_gold(), "suspect_gold"),
        (right & _EARLY, "early_answer"),
    ]
    cause = pl.coalesce(
        *(pl.when(test).then(pl.lit(name)) for test, name in reasons), pl.lit("unexplained")
    )
    return pl.when(WRONG_ACCEPTED | RIGHT_REJECTED).then(cause)


def with_context(rollouts: pl.DataFrame) -> pl.DataFrame:
    """Adds the columns that need all the rollouts of each problem to be in `rollouts`."""
    rank = pl.col("rank")
    grouped = pl.col("group").is_not_null() & (rank.count().over("group") > 1)
    return (
        rollouts.with_columns(
            consensus=_consensus(),
            solved=right.any().over("run", "problem"),
            leads_group=grouped & pl.col("group").is_first_distinct(),
            is_first_copy=pl.struct(*PROBLEM, DIGEST, right, accepted).is_first_distinct(),
            leads_problem=pl.col("problem").is_first_distinct(),
            no_signal=grouped & (rank.max() - rank.min() < 1e-9).over("group"),
            outranks=(
                grouped & ~right & (rank > rank.filter(right).min().over("group") + 1e-9)
            ).fill_null(False),
        )
        .with_columns(
            cause=_cause(),
            suspect_gold=_suspect_gold(),
            inverted=pl.col("outranks").any().over("group"),
            all_right=right.fill_null(False).all().over("group"),
            all_wrong=(~right).fill_null(False).all().over("group"),
        )
        .with_columns(suspect_problem=pl.col("suspect_gold").any().over("problem"))
    )
