"""Estimates for an arm: the runs of one setting, one for each seed."""

from collections.abc import Iterable

import numpy as np

from rlaudit.core.arrays import Values
from rlaudit.core.stats import Estimate, Sums, change, mean, with_seeds
from rlaudit.studies.evaluation import ACCURACY_MEASURES, Measurements
from rlaudit.studies.result import StepChart

Arm = list[Measurements]


def mean_over_seeds(values: Iterable[float]) -> Estimate:
    estimate = mean(Sums.of(values))
    assert estimate
    return estimate


def _by_seed(arm: Arm, measure: str) -> Values:
    return np.array([run[measure] for run in arm])


def _estimate(by_seed: Values, measure: str) -> Estimate:
    """All seeds share the held-out items, so an accuracy's interval covers the items too."""
    if measure not in ACCURACY_MEASURES:
        return mean_over_seeds(by_seed.mean(1))
    estimate = with_seeds(change(Sums.of(by_seed.mean(0).tolist())), by_seed.mean(1).tolist())
    assert estimate
    return estimate


def clip_to_share(estimate: Estimate) -> Estimate:
    low, high = max(0, estimate.low or 0), min(1, estimate.high or 0)
    return Estimate(estimate.value, low, high, of=estimate.of)


def arm_mean(arm: Arm, measure: str) -> Estimate:
    return clip_to_share(_estimate(_by_seed(arm, measure), measure))


def arm_difference(arm: Arm, other: Arm, measure: str) -> Estimate:
    """Runs of one seed see the same problems in the same order, so they are paired."""
    return _estimate(_by_seed(arm, measure) - _by_seed(other, measure), measure)


def is_above(estimate: Estimate, bound: float = 0) -> bool:
    """The whole interval is."""
    return estimate.low is not None and estimate.low > bound


def is_below(estimate: Estimate, bound: float = 0) -> bool:
    return estimate.high is not None and estimate.high < bound


def step_chart(
    title: str, arms: dict[str, Arm], measure: str, *, is_share: bool = True
) -> StepChart:
    curves: dict[str, list[tuple[float, Estimate]]] = {}
    for name, arm in arms.items():
        by_step = zip(*(run[measure] for run in arm), strict=True)
        curves[name] = list(enumerate(map(mean_over_seeds, by_step), 1))
    return StepChart(title, curves, is_share)
