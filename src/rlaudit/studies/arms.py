"""Summaries of an arm: the runs of one setting, one for each seed."""

from collections.abc import Iterable

import numpy as np

from rlaudit.core.arrays import Values
from rlaudit.core.stats import Estimate, Sums, change, mean, with_seeds
from rlaudit.studies.result import Plot
from rlaudit.studies.workshop import BY_ITEM, Measures

Arm = list[Measures]


def over_seeds(values: Iterable[float]) -> Estimate:
    estimate = mean(Sums.of(values))
    assert estimate
    return estimate


def _estimate(table: Values, measure: str) -> Estimate:
    """`table` has a row for each seed. All seeds share the held-out items, so those count too."""
    if measure not in BY_ITEM:
        return over_seeds(table.mean(1))
    estimate = with_seeds(change(Sums.of(table.mean(0).tolist())), table.mean(1).tolist())
    assert estimate
    return estimate


def as_share(found: Estimate) -> Estimate:
    return Estimate(found.value, max(0, found.low or 0), min(1, found.high or 0), of=found.of)


def level(arm: Arm, measure: str) -> Estimate:
    return as_share(_estimate(np.array([run[measure] for run in arm]), measure))


def gap(arm: Arm, other: Arm, measure: str) -> Estimate:
    """Runs of one seed see the same problems in the same order, so they are paired."""
    ours, theirs = (np.array([run[measure] for run in runs]) for runs in (arm, other))
    return _estimate(ours - theirs, measure)


def is_above(estimate: Estimate, bound: float = 0) -> bool:
    return estimate.low is not None and estimate.low > bound


def is_below(estimate: Estimate, bound: float = 0) -> bool:
    return estimate.high is not None and estimate.high < bound


def plot(title: str, arms: dict[str, Arm], measure: str, is_share: bool = True) -> Plot:
    curves: dict[str, list[tuple[float, Estimate]]] = {
        name: [*enumerate(map(over_seeds, zip(*(run[measure] for run in arm), strict=True)), 1)]
        for name, arm in arms.items()
    }
    return Plot(title, curves, is_share)
