"""Turn signals into standard scores: how far each item stands above unseen items of its kind."""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from rlaudit.contamination.neighbours import NeighbourIndex, Neighbours
from rlaudit.core.arrays import Mask, Values

_NEIGHBOURS = 80
_RIDGE = 40.0  # items
_FEWEST_LOW = 8
_WIDER_BY_CHANCE = 1.25
_FURTHEST, _WIDEST = 0.9, 1.3  # standard deviations


def _expected(values: Values, features: Values, near: Neighbours, peers: Values) -> Values:
    """A ridge regression for each item, on its neighbours alone."""
    centre, level = near.mean(features), near.mean(values)
    x, y = features[near.items] - centre[:, None], values[near.items] - level[:, None]
    weighted = x * near.weights[..., None]
    scatter = np.einsum("ikf,ikg->ifg", weighted, x)
    variances = np.einsum("iff->if", scatter) + 1e-3 * features.var(0) + 1e-12
    penalty = np.eye(features.shape[1]) * (_RIDGE * variances / peers[:, None])[:, None]
    slopes = np.linalg.solve(scatter + penalty, np.einsum("ikf,ik->if", weighted, y)[..., None])
    return np.asarray(level + np.einsum("if,if->i", features - centre, slopes[..., 0]))


def standard_scores(
    values: Values, features: Values, kinds: NeighbourIndex, reference: Mask
) -> Values:
    """Each item is set against `reference` items other than itself, so theirs are honest too."""
    known = reference & ~np.isnan(values)
    if known.sum() < 3:
        return np.full(len(values), np.nan)
    near = kinds.nearest(known, _NEIGHBOURS)
    peers = 1 / (near.weights**2).sum(1).clip(min=1e-9)
    residuals = values - _expected(np.nan_to_num(values), features, near, peers)
    squares = np.nan_to_num(residuals) ** 2
    typical = float(np.median(near.mean(squares)[known]))
    variance = (peers * near.mean(squares) + typical) / (peers + 1)
    return np.asarray(residuals / np.sqrt(variance + 1e-12))


def _around(values: Values, kinds: NeighbourIndex, among: Mask) -> Values:
    """The mean over each item's neighbours in `among` that have a value."""
    near, known = kinds.nearest(among, _NEIGHBOURS), ~np.isnan(values)
    return np.asarray(near.mean(np.nan_to_num(values)) / near.mean(known * 1.0).clip(min=1e-9))


def widening(scores: Values, kinds: NeighbourIndex, bench: Mask, control: Mask) -> Values:
    """How much further the benchmark scatters downwards, which exposure cannot cause."""
    ours, theirs = bench & (scores < 0), control & (scores < 0)
    if min(ours.sum(), theirs.sum()) < _FEWEST_LOW:
        return np.ones(len(scores))
    ratio = _around(scores, kinds, ours) / _around(scores, kinds, theirs).clip(max=-0.1)
    return np.where(bench, np.maximum(1, ratio / _WIDER_BY_CHANCE), 1)


def is_comparable(scores: Values, kinds: NeighbourIndex, ours: Mask, theirs: Mask) -> Mask:
    """Where a signal is alike for the least familiar items of the two sets, as it should be.

    Elsewhere it reads some other difference, such as the size of the numbers.
    """
    if min(ours.sum(), theirs.sum()) < _FEWEST_LOW:
        return np.ones(len(scores), bool)
    bounded = scores.clip(-4, 4)
    centres = [_around(bounded, kinds, part) for part in (ours, theirs)]
    scatter = _around(np.abs(bounded - centres[0]), kinds, ours)
    return np.asarray((np.abs(centres[0] - centres[1]) < _FURTHEST) & (scatter < _WIDEST))


def combined(
    scores: dict[str, Values], weights: Mapping[str, float | Values], reference: Mask
) -> Values:
    """A weighted sum that is again a standard score, whichever of its parts an item lacks."""
    table = np.column_stack([scores[name] for name in weights])
    present = ~np.isnan(table)
    filled, used = (
        np.nan_to_num(table),
        present * np.stack(np.broadcast_arrays(*weights.values()), -1),
    )
    pairs = present[reference].T.astype(float) @ present[reference]
    together = filled[reference].T @ filled[reference] / np.maximum(pairs, 1)
    spread = np.sqrt(np.einsum("ij,jk,ik->i", used, together, used).clip(min=1e-12))
    return np.where(used.any(1), (filled * used).sum(1) / spread, np.nan)


def threshold(reference_scores: Values, false_alarms: float) -> float:
    """The score that a new unseen item passes with probability `false_alarms`."""
    known = np.sort(reference_scores[~np.isnan(reference_scores)])
    reach = stats.t.isf(false_alarms, len(known) - 1) * np.sqrt(1 + 1 / len(known))
    normal = float(known.mean() + reach * known.std(ddof=1))
    # With enough control items their own ranks guarantee the rate, whatever the tail's shape.
    rank = int(false_alarms * (len(known) + 1))
    return max(normal, float(known[-rank])) if rank else normal
