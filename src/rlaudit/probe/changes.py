"""How much each measure changed in training, on the benchmark against the control."""

from dataclasses import dataclass

import numpy as np

from rlaudit.circuit.model_pair import Arrays
from rlaudit.contamination.evaluation.scores import Figure, with_truncation_bounds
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


def accuracy_changes(before: Arrays, after: list[Arrays], is_bench: Mask) -> dict[str, Figure]:
    """By field of `MeasureChange`, with the bounds that truncated responses leave."""

    def deltas(new: str, old: str) -> Values:
        return np.stack([run[new] - before[old] for run in after])

    least, most = deltas("accuracy", "accuracy_at_most"), deltas("accuracy_at_most", "accuracy")
    measured = estimate_change(deltas("accuracy", "accuracy"), is_bench, is_share=True)
    # The difference is least where the benchmark gains least and the control most.
    narrowest = estimate_change(np.where(is_bench, least, most), is_bench, is_share=True)
    widest = estimate_change(np.where(is_bench, most, least), is_bench, is_share=True)
    return {
        "bench": with_truncation_bounds(measured.bench, narrowest.bench, widest.bench),
        "control": with_truncation_bounds(measured.control, widest.control, narrowest.control),
        "difference": with_truncation_bounds(
            measured.difference, narrowest.difference, widest.difference
        ),
    }
