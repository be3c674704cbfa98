"""What a run's reward function appears to require, inferred from the rollouts that it accepted."""

import math
from dataclasses import dataclass
from typing import Self

import polars as pl

from rlaudit.grading.answer_formats import FORMAT_BITS
from rlaudit.logs.per_rollout.tag_layout import required_layout_bits
from rlaudit.logs.reward_analysis.columns import ACCEPTED, IN_DEMANDED_FORMAT, RIGHT, TASK
from rlaudit.logs.reward_analysis.disagreements import TaskKey
from rlaudit.logs.reward_analysis.reward_scales import AcceptanceRules
from rlaudit.verifier.acceptance import MIN_LENGTH_LIMIT

# Of accepted responses' lengths. Not the maximum: limits are in tokens, and we count characters.
_LENGTH_QUANTILE = 0.95
# The shares of right answers, accepted, from which a format counts as accepted and below which it
# counts as rejected. Round numbers, set by hand.
_ACCEPTED_FORMAT_RATE, _REJECTED_FORMAT_RATE = 0.5, 0.2


def _lacks_layout(layouts: dict[str, int]) -> pl.Expr:
    required = TASK.replace_strict(layouts, default=0, return_dtype=pl.Int32)
    return (pl.col("layout") & required) != required


@dataclass(frozen=True)
class RewardProfile:
    """For one series: files that differ only in their step, and so share a reward function."""

    series: str
    rule: AcceptanceRules
    accepted_formats: list[str]  # in which right answers are mostly accepted
    rejected_formats: list[str]
    layouts: dict[str, int]  # by task, the layout bits that every accepted response has
    length_limit: float  # a longer response may have been rejected for its length
    tasks: set[TaskKey]
    is_constant: bool  # every rollout has the same reward

    @classmethod
    def of(cls, series: str, rule: AcceptanceRules, sample: pl.DataFrame) -> Self:
        """`sample` has `accepted`, by `rule`."""
        is_accepted = ACCEPTED.fill_null(False)
        by_task = sample.group_by(TASK).agg(
            pl.col("layout").filter(is_accepted).unique(), is_accepted.sum()
        )
        layouts = {
            task: required_layout_bits(accepted_layouts, count)
            for task, accepted_layouts, count in sorted(by_task.rows())
        }
        by_format = (
            sample.filter(RIGHT & ~_lacks_layout(layouts)).group_by("format").agg(ACCEPTED.mean())
        )
        accepted_formats = sorted(by_format.filter(ACCEPTED >= _ACCEPTED_FORMAT_RATE)["format"])
        rejected_formats = sorted(by_format.filter(ACCEPTED < _REJECTED_FORMAT_RATE)["format"])
        accepted_length, reward_levels = sample.select(
            pl.col("length").filter(is_accepted).quantile(_LENGTH_QUANTILE, "higher"),
            pl.col("signal").drop_nulls().n_unique(),
        ).row(0)
        return cls(
            series=series,
            rule=rule,
            accepted_formats=accepted_formats,
            # If it accepts no format, then format is not why it rejects an answer.
            rejected_formats=rejected_formats if accepted_formats else [],
            layouts=layouts,
            length_limit=math.inf
            if accepted_length is None
            else max(MIN_LENGTH_LIMIT, accepted_length),
            tasks={*sample.select("run", TASK).unique().rows()},
            is_constant=reward_levels == 1,
        )

    def with_violations(self, rollouts: pl.DataFrame) -> pl.DataFrame:
        """Adds `format_missing`, `layout_missing` and `overlong`."""
        answer_format, demanded = pl.col("format"), pl.col("demanded")
        accepted_bits = sum(
            bit for name, bit in FORMAT_BITS.items() if name in self.accepted_formats
        )
        has_accepted_format = answer_format.is_in(self.accepted_formats) | (
            IN_DEMANDED_FORMAT & ((demanded & accepted_bits) > 0)
        )
        ignores_demand = (demanded > 0) & ~IN_DEMANDED_FORMAT
        has_bad_format = ignores_demand | answer_format.is_in([*self.rejected_formats, "prose"])
        lacks_layout = _lacks_layout(self.layouts)
        return rollouts.with_columns(
            format_missing=(has_bad_format & ~has_accepted_format) | lacks_layout,
            layout_missing=lacks_layout,
            overlong=pl.col("length") > self.length_limit,
        )
