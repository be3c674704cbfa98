"""The figures that papers report, for a model and its base, and their rates of truncation."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlaudit.contamination.evaluation.scores import (
    Figure,
    TruncationBounds,
    gain,
    reported_ks,
    score,
)
from rlaudit.contamination.model_outputs import ModelOutputs
from rlaudit.core.arrays import Mask
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.lm.responses import GradedResponse

BySet = dict[str, Estimate | None]  # "bench" and "control"
ByK = dict[str, Estimate | None]

_SET_TITLES = {"bench": "benchmark", "control": "control"}
# Whether the base and the model are right. Yan et al. call "gained" leakage, but it is only an
# outcome and proves no exposure, so all four cells are reported.
_CELLS = {"both_right": (1, 1), "gained": (0, 1), "lost": (1, 0), "both_wrong": (0, 0)}


@dataclass(frozen=True)
class Performance:
    """With several samples, a score is their mean: avg@k."""

    samples: int  # that every answered item has
    score: Estimate | None
    control_score: Estimate | None
    base_score: Estimate | None
    gain: Estimate | None
    pass_at_k: ByK
    base_pass_at_k: ByK
    pass_at_k_gain: ByK
    bounds: dict[str, TruncationBounds]  # of the figures that truncated responses could move
    cut_off: dict[str, BySet]  # the rate of truncation, for "model" and any "base"
    looping: dict[str, BySet]
    cells: dict[str, dict[str, Estimate | None]]  # by set, then by which of the two is right

    @property
    def has_base(self) -> bool:
        return "base" in self.cut_off

    @property
    def truncation_summary(self) -> str:
        """How many responses were truncated, in words. Empty if none was."""
        return "; ".join(
            f"{rate.count:,} of the {role}'s {rate.of:,} responses on the {_SET_TITLES[name]}"
            for role, by_set in self.cut_off.items()
            for name, rate in by_set.items()
            if rate and rate.count
        )


def set_masks(bench: Mask) -> dict[str, Mask]:
    return {"bench": bench, "control": ~bench}


def _rates(
    outputs: ModelOutputs, bench: Mask, predicate: Callable[[GradedResponse], bool]
) -> BySet:
    rates = {}
    for name, items in set_masks(bench).items():
        responses = (outputs.responses[row] for row in np.flatnonzero(items))
        clusters = ((sum(map(predicate, samples)), len(samples)) for samples in responses)
        rates[name] = share(Sums.of_totals(clusters))
    return rates


def _is_truncated(response: GradedResponse) -> bool:
    return response.truncated


def _ends_in_loop(response: GradedResponse) -> bool:
    return response.extraction.looping and not response.truncated


def _cells(model: ModelOutputs, base: ModelOutputs, items: Mask) -> dict[str, Estimate | None]:
    """Of each item's first sample, where both models finished it and it could be graded."""
    before, after = base.correct, model.correct
    usable = items & ~np.isnan(before + after)
    for outputs in (model, base):
        usable &= [not (first and first.unfinished) for first in outputs.first_responses]
    return {
        name: share(Sums.of(((before == was) & (after == now))[usable].tolist()))
        for name, (was, now) in _CELLS.items()
    }


def _by_k(figures: dict[int, Figure]) -> ByK:
    return {str(k): figure.estimate for k, figure in figures.items()}


def measure_performance(
    model: ModelOutputs, base: ModelOutputs | None, bench: Mask, *, is_comparable: bool
) -> Performance:
    """Unless the two were asked comparably, nothing that pairs them is reported."""
    ks = reported_ks(model.responses[: bench.sum()])
    scores = {k: score(model.sample_counts, bench, k) for k in ks}
    by_role, base_scores, gains, cells = {"model": model}, {}, {}, {}
    if base:
        by_role["base"] = base
        base_ks = reported_ks(base.responses[: bench.sum()])
        base_scores = {k: score(base.sample_counts, bench, k) for k in base_ks}
        if is_comparable:
            shared_ks = [k for k in ks if k in base_ks]
            gains = {k: gain(model.sample_counts, base.sample_counts, bench, k) for k in shared_ks}
            cells = {name: _cells(model, base, items) for name, items in set_masks(bench).items()}
    figures = {
        "score": scores[1],
        "control_score": score(model.sample_counts, ~bench),
        "base_score": base_scores.get(1, Figure(None)),
        "gain": gains.get(1, Figure(None)),
    }
    return Performance(
        samples=ks[-1],
        **{name: figure.estimate for name, figure in figures.items()},
        pass_at_k=_by_k(scores),
        base_pass_at_k=_by_k(base_scores),
        pass_at_k_gain=_by_k(gains),
        bounds={name: figure.bounds for name, figure in figures.items() if figure.bounds},
        cut_off={role: _rates(outputs, bench, _is_truncated) for role, outputs in by_role.items()},
        looping={role: _rates(outputs, bench, _ends_in_loop) for role, outputs in by_role.items()},
        cells=cells,
    )
