"""How much each measure changed in training, on the benchmark against the control."""

from dataclasses import dataclass

import numpy as np

from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.stats import Estimate, change, difference, mean, with_seeds


@dataclass(frozen=True)
class MeasureChange:
    """After minus before. Each interval covers both the choice of items and that of seeds."""

    bench: Estimate | None
    control: Estimate | None
    difference: Estimate | None


def estimate_change(deltas: Values, is_bench: Mask, *, is_share: bool) -> MeasureChange:
    """`deltas` is by seed and item. An item counts only if every seed measured it."""
    is_complete, estimator = ~np.isnan(deltas).any(0), change if is_share else mean

    def estimate(members: Mask) -> tuple[Estimate | None, Values]:
        """The estimate over items, and each seed's mean."""
        values = deltas[:, is_complete & members]
        return estimator(sums_without_nan(values.mean(0))), values.sum(1) / max(1, values.shape[1])

    (bench, bench_by_seed), (control, control_by_seed) = estimate(is_bench), estimate(~is_bench)
    return MeasureChange(
        with_seeds(bench, bench_by_seed),
        with_seeds(control, control_by_seed),
        with_seeds(difference(bench, control), bench_by_seed - control_by_seed),
    )
