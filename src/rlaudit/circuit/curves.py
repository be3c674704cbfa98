"""The measurements as estimates by block, window or scale."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rlaudit.circuit.ablation import windows
from rlaudit.circuit.anchor import advantage, resampled_means
from rlaudit.circuit.keys import SCALES
from rlaudit.circuit.lens import STREAMS
from rlaudit.circuit.passes import Arrays
from rlaudit.core.arrays import Values, sums_without_nan
from rlaudit.core.stats import Estimate, mean, share
from rlaudit.lm.tracing import PARTS

GROUPS = ("suspects", "control")


class Point(NamedTuple):
    at: float
    estimate: Estimate | None


Curves = dict[str, dict[str, list[Point]]]  # by analysis, and then by line


def points(estimates: Iterable[Estimate | None], start: int = 0) -> list[Point]:
    return [Point(at, estimate) for at, estimate in enumerate(estimates, start)]


def means(rows: Values, start: int = 0) -> list[Point]:
    return points((mean(sums_without_nan(row)) for row in rows), start)


def _groups(values: Values) -> list[tuple[str, Values]]:
    return list(zip(GROUPS, np.split(values, 2, axis=-1), strict=True))


def _recovery(moved: Values, gap: Values, seed: int) -> list[Point]:
    """A ratio of means, which is undefined where the two models do not differ."""
    gaps = resampled_means(gap, seed)
    if np.quantile(gaps, 0.005) * np.quantile(gaps, 0.995) <= 1e-6:
        return points([None] * len(moved))
    low, high = np.quantile(resampled_means(moved, seed) / gaps, [0.025, 0.975], axis=1)
    rows = np.column_stack([moved.mean(1) / gap.mean(), low, high]).tolist()
    return points(Estimate(value, low, high, of=len(gap)) for value, low, high in rows)


def layer_curves(layers: Arrays, widest: int, seed: int) -> Curves:
    curves: Curves = {"patching": {}, "lens": {}, "lens_rank": {}, "jsd_layer": {}}
    for side, group in enumerate(GROUPS):
        own = {name: _groups(values)[side][1] for name, values in layers.items()}
        for part, patched in zip(PARTS, own["patched"], strict=True):
            moved, gap = patched - own["base"], own["tuned"] - own["base"]
            curves["patching"][f"{part}, {group}"] = _recovery(moved, gap, seed)
        for stream in (*STREAMS, "base"):
            curves["lens"][f"{stream}, {group}"] = means(own[f"lens_{stream}"])
            curves["lens_rank"][f"{stream}, {group}"] = means(np.log10(own[f"rank_{stream}"]))
        curves["jsd_layer"][group] = means(own["jsd_layer"])
    matrices = [role for role in ("gate", "up", "down") if f"jsd_{role}" in layers]
    curves["jsd_matrix"] = {role: means(_groups(layers[f"jsd_{role}"])[0][1]) for role in matrices}
    curves["weakening"] = {"mlp": means(advantage(layers["tuned"] - layers["weakened"]))}
    widths = np.array([len(window) for window in windows(len(layers["weakened"]), widest)])
    effects = {
        "reset": layers["tuned"] - layers["reset"],
        "keep": layers["keep"] - layers["keep_none"],
    }
    for name, effect in effects.items():
        curves[name], curves[f"{name}_accuracy"] = {}, {}
        for width in dict.fromkeys(widths):
            curves[name][f"width {width}"] = means(advantage(effect[widths == width]))
            for group, exact in _groups(layers[f"{name}_exact"][widths == width]):
                estimates = (share(sums_without_nan(row)) for row in exact)
                curves[f"{name}_accuracy"][f"width {width}, {group}"] = points(estimates)
    return curves


def dose_curves(doses: Arrays) -> Curves:
    curves: Curves = {}
    for name, values in doses.items():
        for group, (log_p, exact) in _groups(values):
            moved = log_p - log_p[SCALES.index(1)]
            for title, rows, estimate in (("log_p", moved, mean), ("accuracy", exact, share)):
                line = [
                    Point(s, estimate(sums_without_nan(row)))
                    for s, row in zip(SCALES, rows, strict=True)
                ]
                curves.setdefault(f"dose_{title}_{group}", {})[name] = line
    return curves
