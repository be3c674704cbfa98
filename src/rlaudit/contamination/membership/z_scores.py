"""Turns signals into z-scores: how far each item stands above similar unseen items.

The detectors' papers apply one threshold to all items. That mostly detects templates and short
questions, so here each signal is set against a local regression on similar control items.
"""

from collections.abc import Mapping

import numpy as np
from scipy import stats

from rlaudit.contamination.membership.neighbours import NeighbourIndex, Neighbours
from rlaudit.core.arrays import Mask, Values

_FEWEST_REFERENCE_ITEMS = 3  # each then has two others, the fewest that give a variance
# The rest were set by hand.
_NEIGHBOURS = 80
_RIDGE_ITEMS = 40.0  # the slopes are shrunk as by this many more items that show none
_FEWEST_LOW_ITEMS = 8  # in each set, for their low-scoring items to be compared
_CHANCE_SPREAD_RATIO = 1.25  # by which two unseen sets' lower tails may differ
_SHALLOWEST_TAIL = -0.1  # keeps that ratio's denominator away from zero
_OUTLIER_Z = 4
# In standard deviations: how far two sets' low-scoring items may differ, and how far the
# benchmark's may scatter, for a signal to be comparable between them.
_MAX_OFFSET, _MAX_SCATTER = 0.9, 1.3


def _local_regression(
    values: Values, features: Values, neighbours: Neighbours, effective_size: Values
) -> Values:
    """Each item's value, as a ridge regression on its neighbours alone predicts it."""
    mean_features, mean_value = neighbours.mean(features), neighbours.mean(values)
    x = features[neighbours.items] - mean_features[:, None]  # item, neighbour, feature
    y = values[neighbours.items] - mean_value[:, None]
    weighted_x = x * neighbours.weights[..., None]
    covariance = np.einsum("ikf,ikg->ifg", weighted_x, x)
    variances = np.einsum("iff->if", covariance) + 1e-3 * features.var(0) + 1e-12
    ridge = _RIDGE_ITEMS * variances / effective_size[:, None]
    penalty = np.eye(features.shape[1]) * ridge[:, None]
    cross_covariance = np.einsum("ikf,ik->if", weighted_x, y)
    slopes = np.linalg.solve(covariance + penalty, cross_covariance[..., None])[..., 0]
    return np.asarray(mean_value + np.einsum("if,if->i", features - mean_features, slopes))


def standard_scores(
    values: Values, features: Values, index: NeighbourIndex, reference: Mask
) -> Values:
    """Z-scores against similar `reference` items. A reference item is left out of its own."""
    reference = reference & ~np.isnan(values)
    if reference.sum() < _FEWEST_REFERENCE_ITEMS:
        return np.full(len(values), np.nan)
    neighbours = index.nearest(reference, _NEIGHBOURS)
    effective_size = 1 / (neighbours.weights**2).sum(1).clip(min=1e-9)  # Kish's
    expected = _local_regression(np.nan_to_num(values), features, neighbours, effective_size)
    residuals = values - expected
    local_variance = neighbours.mean(np.nan_to_num(residuals) ** 2)
    # One more neighbour of typical variance steadies the items that have few.
    typical_variance = float(np.median(local_variance[reference]))
    variance = (effective_size * local_variance + typical_variance) / (effective_size + 1)
    return np.asarray(residuals / np.sqrt(variance + 1e-12))


def _local_mean(values: Values, index: NeighbourIndex, among: Mask) -> Values:
    """The mean over each item's neighbours in `among` that have a value."""
    neighbours = index.nearest(among, _NEIGHBOURS)
    share_present = neighbours.mean((~np.isnan(values)).astype(float))
    return np.asarray(neighbours.mean(np.nan_to_num(values)) / share_present.clip(min=1e-9))


def excess_spread(scores: Values, index: NeighbourIndex, bench: Mask, control: Mask) -> Values:
    """The factor by which the benchmark's lower tail is wider than the control's; at least 1.

    Exposure only raises scores, so a wider lower tail means that the benchmark is more varied.
    """
    low_bench, low_control = bench & (scores < 0), control & (scores < 0)
    if min(low_bench.sum(), low_control.sum()) < _FEWEST_LOW_ITEMS:
        return np.ones(len(scores))
    control_tail = _local_mean(scores, index, low_control).clip(max=_SHALLOWEST_TAIL)
    ratio = _local_mean(scores, index, low_bench) / control_tail
    return np.where(bench, np.maximum(1, ratio / _CHANCE_SPREAD_RATIO), 1)


def is_comparable(
    scores: Values, index: NeighbourIndex, low_bench: Mask, low_control: Mask
) -> Mask:
    """Where a signal is alike for the two sets' lowest-likelihood items, which are all unseen.

    Elsewhere it measures some other difference, such as the size of the numbers.
    """
    if min(low_bench.sum(), low_control.sum()) < _FEWEST_LOW_ITEMS:
        return np.ones(len(scores), bool)
    scores = scores.clip(-_OUTLIER_Z, _OUTLIER_Z)
    bench_mean = _local_mean(scores, index, low_bench)
    offset = np.abs(bench_mean - _local_mean(scores, index, low_control))
    scatter = _local_mean(np.abs(scores - bench_mean), index, low_bench)
    return np.asarray((offset < _MAX_OFFSET) & (scatter < _MAX_SCATTER))


def combine(
    scores: dict[str, Values], weights: Mapping[str, float | Values], reference: Mask
) -> Values:
    """A weighted sum of z-scores that is again a z-score, whichever of them an item lacks."""
    table = np.column_stack([scores[name] for name in weights])
    present, filled = ~np.isnan(table), np.nan_to_num(table)
    item_weights = present * np.stack(np.broadcast_arrays(*weights.values()), -1)
    pair_counts = present[reference].T.astype(float) @ present[reference]
    covariance = filled[reference].T @ filled[reference] / np.maximum(pair_counts, 1)
    variance = np.einsum("ij,jk,ik->i", item_weights, covariance, item_weights)
    total = (filled * item_weights).sum(1)
    return np.where(item_weights.any(1), total / np.sqrt(variance.clip(min=1e-12)), np.nan)


def flag_threshold(reference_scores: Values, false_alarms: float) -> float:
    """The score that a new unseen item exceeds with probability `false_alarms`."""
    scores = np.sort(reference_scores[~np.isnan(reference_scores)])
    deviations = stats.t.isf(false_alarms, len(scores) - 1) * np.sqrt(1 + 1 / len(scores))
    prediction_limit = float(scores.mean() + deviations * scores.std(ddof=1))
    # With enough control items, the conformal quantile holds whatever the tail's shape.
    rank = int(false_alarms * (len(scores) + 1))
    return max(prediction_limit, float(scores[-rank])) if rank else prediction_limit
