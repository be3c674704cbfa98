"""What a rollout shows only beside the others of its problem and group.

A group is the rollouts of one prompt at one step, among which GRPO computes advantages.
"""

import polars as pl

from rlaudit.logs.contents import DIGEST
from rlaudit.logs.reward_analysis.causes import cause
from rlaudit.logs.reward_analysis.columns import ACCEPTED, PROBLEM, RIGHT
from rlaudit.logs.reward_analysis.suspect_golds import consensus, suspect_gold

_TIE = 1e-9  # rewards that differ by less are equal but for rounding

# What ranks the rollouts of a group.
_SCORE = pl.coalesce("advantage", "reward")
_IN_GROUP = pl.col("group").is_not_null() & (_SCORE.count().over("group") > 1)


def with_group_features(rollouts: pl.DataFrame) -> pl.DataFrame:
    """Adds the columns that need all the rollouts of each problem to be in `rollouts`."""
    in_group = _IN_GROUP
    lowest_right_score = _SCORE.filter(RIGHT).min().over("group")
    return (
        rollouts.with_columns(
            consensus=consensus(),
            solved=RIGHT.any().over("run", "problem"),
            first_of_group=in_group & pl.col("group").is_first_distinct(),
            first_of_problem=pl.col("problem").is_first_distinct(),
            first_of_copies=pl.struct(*PROBLEM, DIGEST, RIGHT, ACCEPTED).is_first_distinct(),
            no_signal=in_group & (_SCORE.max() - _SCORE.min() < _TIE).over("group"),
            outranks=(in_group & ~RIGHT & (_SCORE > lowest_right_score + _TIE)).fill_null(False),
        )
        .with_columns(
            cause=cause(),
            suspect_gold=suspect_gold(),
            inverted=pl.col("outranks").any().over("group"),
            all_right=RIGHT.fill_null(False).all().over("group"),
            all_wrong=(~RIGHT).fill_null(False).all().over("group"),
        )
        .with_columns(suspect_problem=pl.col("suspect_gold").any().over("problem"))
    )
