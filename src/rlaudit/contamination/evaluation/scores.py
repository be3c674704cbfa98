"""avg@k, pass@k and paired gains, with bounds for the responses that were truncated.

Papers usually count a truncated response as wrong, which charges a token limit to the model. Here
the point estimate does the same, but its interval holds however those responses would have ended,
and the figure is withheld if they could move it far.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.findings import percent
from rlaudit.core.stats import Estimate, Sums, change, share
from rlaudit.lm.responses import GradedResponse

# A figure is withheld if truncation could move it by over both 10 points and a quarter of itself.
_MAX_RANGE, _MAX_RELATIVE_RANGE = 0.1, 0.25


def format_value(value: float, *, is_change: bool) -> str:
    """A share in percent, or a difference of two shares in points."""
    return f"{100 * value:+.1f} points" if is_change else percent(value)


@dataclass(frozen=True)
class TruncationBounds:
    """What a figure would be at the least and the most, had the truncated responses finished."""

    low: float
    high: float
    as_wrong: float  # with each of them counted as wrong

    def describe(self, *, is_withheld: bool, is_change: bool) -> str:
        low, high, as_wrong = (
            format_value(value, is_change=is_change)
            for value in (self.low, self.high, self.as_wrong)
        )
        if is_withheld:
            return (
                f"Had the truncated responses finished, it could lie anywhere between {low} and "
                f"{high}. Counting them as wrong would give {as_wrong}."
            )
        return f"Truncation leaves it between {low} and {high}, which the interval allows for."


class Figure(NamedTuple):
    estimate: Estimate | None
    bounds: TruncationBounds | None = None  # None if no response was left unfinished


def with_truncation_bounds(
    estimate: Estimate | None,
    least: Estimate | None,
    most: Estimate | None,
    *,
    may_withhold: bool = True,
) -> Figure:
    """`least` and `most` are the estimate under the worst and the best endings."""
    if not (estimate and least and most) or least.value == most.value:
        return Figure(estimate)
    bounds = TruncationBounds(least.value, most.value, estimate.value)
    max_range = max(_MAX_RANGE, _MAX_RELATIVE_RANGE * abs(estimate.value))
    if may_withhold and most.value - least.value > max_range:
        return Figure(None, bounds)
    return Figure(replace(estimate, low=least.low, high=most.high), bounds)


def pass_at(k: int, right: int, samples: int) -> float:
    """The unbiased estimate of the chance that one of k samples is right (Chen et al., 2021)."""
    k = min(k, samples)
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)


class SampleCounts(NamedTuple):
    """Counts of each item's responses. Those that the grader left undecided are in none."""

    graded: Values
    right: Values
    unfinished: Values

    @classmethod
    def of(cls, responses: Sequence[Sequence[GradedResponse]]) -> Self:
        rows = [
            (
                sum(not sample.undecided for sample in samples),
                sum(bool(sample.correct) for sample in samples),
                sum(sample.unfinished for sample in samples),
            )
            for samples in responses
        ]
        return cls(*np.array(rows, float).reshape(-1, 3).T)

    def pass_rates(self, k: int = 1, *, unfinished_as_right: bool = False) -> Values:
        """Each item's pass@k, or NaN where it has no graded response."""
        right = self.right + self.unfinished if unfinished_as_right else self.right
        counts = zip(right, self.graded, strict=True)
        return np.array([pass_at(k, int(c), int(n)) if n else np.nan for c, n in counts], float)


def mean_over_items(values: Values, samples: float = 1) -> Estimate | None:
    """The mean of items' shares, without NaN. Each item is an equal cluster of its `samples`."""
    values = values[~np.isnan(values)]
    return share(Sums.of_totals((value * samples, samples) for value in values.tolist()))


def mean_change(differences: Values) -> Estimate | None:
    """The mean of items' paired differences, without NaN."""
    return change(sums_without_nan(differences))


def bounded_figure(
    estimator: Callable[[Values], Estimate | None],
    values: Values,
    least: Values,
    most: Values,
    *,
    may_withhold: bool = True,
) -> Figure:
    """From each item's value: as measured, and under the worst and the best endings."""
    return with_truncation_bounds(
        estimator(values), estimator(least), estimator(most), may_withhold=may_withhold
    )


def score(counts: SampleCounts, items: Mask, k: int = 1) -> Figure:
    """pass@k. With k = 1 that is avg@n, the mean over all n samples."""
    graded = counts.graded[items & (counts.graded > 0)]
    samples = float(graded.mean()) if k == 1 and len(graded) else 1
    rates = counts.pass_rates(k)[items]
    best_case = counts.pass_rates(k, unfinished_as_right=True)[items]
    return bounded_figure(lambda values: mean_over_items(values, samples), rates, rates, best_case)


def gain(model: SampleCounts, base: SampleCounts, items: Mask, k: int = 1) -> Figure:
    """The difference in pass@k, paired on the items that both models answered."""
    after, before = model.pass_rates(k)[items], base.pass_rates(k)[items]
    after_at_most = model.pass_rates(k, unfinished_as_right=True)[items]
    before_at_most = base.pass_rates(k, unfinished_as_right=True)[items]
    return bounded_figure(
        mean_change, after - before, after - before_at_most, after_at_most - before
    )


def reported_ks(responses: Sequence[Sequence[GradedResponse]]) -> list[int]:
    """1, 2, 4 and so on, up to the number of samples that every answered item has."""
    most = min((len(samples) for samples in responses if samples), default=1)
    return sorted({most, *(2**power for power in range(most.bit_length()))})
