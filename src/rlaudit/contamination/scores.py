"""avg@k, pass@k and paired gains, none of which takes a cut-off response for a wrong one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rlaudit.core.arrays import Mask, Values
from rlaudit.core.findings import percent
from rlaudit.core.stats import Estimate, Sums, change, share
from rlaudit.lm.answering import GradedResponse

# A figure is withheld if cut-offs could move it by over both 10 points and a quarter of itself.
_LEEWAY, _LEEWAY_OF_THE_FIGURE = 0.1, 0.25


@dataclass(frozen=True)
class Bounds:
    """What a figure would be at the least and the most, had the cut-off responses finished."""

    low: float
    high: float
    as_wrong: float  # with each of them counted as wrong

    def told(self, is_withheld: bool) -> str:
        span = f"between {percent(self.low)} and {percent(self.high)}"
        if is_withheld:
            return (
                f"Had the cut-off responses finished, it could lie anywhere {span}. Counting them "
                f"as wrong would give {percent(self.as_wrong)}."
            )
        return f"Cut-offs leave it {span}, which the interval allows for."


class Figure(NamedTuple):
    estimate: Estimate | None
    bounds: Bounds | None = None  # None if no response was left unfinished


def with_truncation_bounds(
    found: Estimate | None, least: Estimate | None, most: Estimate | None, may_withhold: bool = True
) -> Figure:
    """The interval holds however the unfinished responses would have ended."""
    if not (found and least and most) or least.value == most.value:
        return Figure(found)
    bounds = Bounds(least.value, most.value, found.value)
    leeway = max(_LEEWAY, _LEEWAY_OF_THE_FIGURE * abs(found.value))
    if may_withhold and most.value - least.value > leeway:
        return Figure(None, bounds)
    return Figure(replace(found, low=least.low, high=most.high), bounds)


def pass_at(k: int, right: int, samples: int) -> float:
    """The chance that some of k samples is right, without bias (Chen et al., 2021)."""
    k = min(k, samples)
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)


class Marks(NamedTuple):
    """Counts of each item's responses. Those that the grader left undecided are in none."""

    graded: Values
    right: Values
    unfinished: Values

    @classmethod
    def of(cls, answers: Sequence[Sequence[GradedResponse]]) -> "Marks":
        rows = [
            (
                sum(not one.undecided for one in said),
                sum(bool(one.correct) for one in said),
                sum(one.unfinished for one in said),
            )
            for said in answers
        ]
        return cls(*np.array(rows, float).reshape(-1, 3).T)

    def passing(self, k: int = 1, hopeful: bool = False) -> Values:
        """Each item's pass@k, or NaN. If `hopeful`, unfinished responses count as right."""
        counts = zip(self.right + hopeful * self.unfinished, self.graded, strict=True)
        return np.array([pass_at(k, int(c), int(n)) if n else np.nan for c, n in counts], float)


def mean_over_items(values: Values, samples: float = 1) -> Estimate | None:
    """The mean of items' shares. Every item weighs the same, and is a cluster of its `samples`."""
    return share(Sums.of_totals((value * samples, samples) for value in values.tolist()))


def _figure(estimate: Callable[[Values], Estimate | None], *cases: Values) -> Figure:
    found, least, most = (estimate(values[~np.isnan(values)]) for values in cases)
    return with_truncation_bounds(found, least, most)


def score(marks: Marks, items: Mask, k: int = 1) -> Figure:
    """avg@n, which is also pass@1; or pass@k."""
    counts = marks.graded[items & (marks.graded > 0)]
    samples = float(counts.mean()) if k == 1 and len(counts) else 1
    found = marks.passing(k)[items]
    return _figure(
        lambda v: mean_over_items(v, samples), found, found, marks.passing(k, True)[items]
    )


def gain(after: Marks, before: Marks, items: Mask, k: int = 1) -> Figure:
    """Paired on the items that both models answered."""
    new, new_at_most = after.passing(k)[items], after.passing(k, True)[items]
    old, old_at_most = before.passing(k)[items], before.passing(k, True)[items]
    cases = new - old, new - old_at_most, new_at_most - old
    return _figure(lambda values: change(Sums.of(values.tolist())), *cases)


def usual_ks(answers: Sequence[Sequence[GradedResponse]]) -> list[int]:
    """1, 2, 4 and so on, up to the number of samples that every answered item has."""
    most = min(filter(None, map(len, answers)), default=1)
    return sorted({most, *(1 << power for power in range(most.bit_length()))})
