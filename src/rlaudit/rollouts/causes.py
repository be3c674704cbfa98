"""What a rollout shows only beside the others of its group and problem, and why a reward erred."""

import polars as pl

CAUSES = {
    "misaligned": "scores on the wrong rows",
    "suspect_gold": "suspect gold",
    "run_on": "answer in run-on text",
    "hedged": "hedged answers",
    "truncation": "truncation",
    "missing_format": "missing format",
    "equivalent_form": "equivalent form",
    "rounded": "rounded answer",
    "abandoned": "answer given up later",
    "unexplained": "no cause found",
}
_CONSENSUS_SIZE, _CONSENSUS_SHARE = 4, 0.75

right, accepted = pl.col("right"), pl.col("accepted")
WRONG_ACCEPTED, RIGHT_REJECTED = accepted & ~right, right & ~accepted
REWARD_ERROR = (
    pl.when(WRONG_ACCEPTED)
    .then(pl.lit("wrong_accepted"))
    .when(RIGHT_REJECTED)
    .then(pl.lit("right_rejected"))
)


def _suspect_gold() -> pl.Expr:
    """Nearly all rollouts of a problem give one answer that is not its gold, and none gives the gold."""
    graded = right.is_not_null().sum().over("problem", "gold_id")
    agreeing = (pl.col("verdict") == "wrong").sum().over("problem", "gold_id", "answer_id")
    consensus = (agreeing >= _CONSENSUS_SIZE) & (agreeing >= _CONSENSUS_SHARE * graded)
    return consensus & ~right.any().over("problem", "gold_id") & pl.col("group").is_not_null()


def _cause() -> pl.Expr:
    # The verifier used another gold if it pays one other answer throughout and never this one.
    paid_consensus = pl.col("suspect_gold") & accepted.all().over("problem", "answer_id")
    same = ("problem", "gold_id")
    one_other = pl.col("answer_id").filter(WRONG_ACCEPTED).n_unique().over(same) == 1
    swapped = one_other & RIGHT_REJECTED.any().over(same) & ~(right & accepted).any().over(same)
    always_refused = (RIGHT_REJECTED.sum().over(same) >= _CONSENSUS_SIZE) & ~accepted.any().over(
        same
    )
    plain = pl.col("literal") & ~pl.col("format_missing")
    reasons = [
        (pl.col("misaligned") == 2, "misaligned"),
        (~right & pl.col("gold_in_run_on"), "run_on"),
        (~right & pl.col("hedged"), "hedged"),
        (~right & pl.col("truncated"), "truncation"),
        (~right & (pl.col("moment") == "oops"), "abandoned"),
        (~right & pl.col("rounded"), "rounded"),
        (~right & (paid_consensus | swapped), "suspect_gold"),
        (right & pl.col("ran_on") & ~pl.col("format_missing"), "run_on"),
        (right & pl.col("truncated"), "truncation"),
        (right & pl.col("format_missing"), "missing_format"),
        (right & ~pl.col("literal"), "equivalent_form"),
        (plain & pl.col("misaligned").cast(pl.Boolean), "misaligned"),
        (plain & (swapped | always_refused), "suspect_gold"),
    ]
    cause = pl.coalesce(
        *(pl.when(test).then(pl.lit(name)) for test, name in reasons), pl.lit("unexplained")
    )
    return pl.when(WRONG_ACCEPTED | RIGHT_REJECTED).then(cause)


def with_context(rollouts: pl.DataFrame) -> pl.DataFrame:
    """Adds the columns that need all the rollouts of each problem to be in `rollouts`."""
    rank = pl.col("rank")
    grouped = pl.col("group").is_not_null() & (rank.count().over("group") > 1)
    return rollouts.with_columns(
        suspect_gold=_suspect_gold(),
        leads_group=grouped & pl.col("group").is_first_distinct(),
        leads_problem=pl.col("problem").is_first_distinct(),
        no_signal=grouped & (rank.max().over("group") - rank.min().over("group") < 1e-9),
        outranks=(
            grouped & ~right & (rank > rank.filter(right).min().over("group") + 1e-9)
        ).fill_null(False),
    ).with_columns(
        cause=_cause(),
        inverted=pl.col("outranks").any().over("group"),
        all_right=right.all().over("group"),
        all_wrong=(~right).all().over("group"),
        suspect_problem=pl.col("suspect_gold").any().over("problem"),
    )
