"""Turn signals into standard scores: how far each item stands above unseen items of its kind."""

import numpy as np
from scipy import stats

from rlaudit.exposure.neighbours import Kinds, Mask, Values

_NEIGHBOURS = 25
_RIDGE = 3.0
_LEAST_SPREAD = 0.3  # of the spread over all kinds


def standard_scores(values: Values, features: Values, kinds: Kinds, reference: Mask) -> Values:
    """Each item is set against `reference` items other than itself, so theirs are honest too."""
    known = reference & ~np.isnan(values)
    if known.sum() < 3:
        return np.full(len(values), np.nan)
    near = kinds.nearest(known, _NEIGHBOURS)
    gaps, offsets = values - near.mean(values), features - near.mean(features)
    offsets = offsets / np.maximum(offsets[known].std(0), 1e-3)
    x = offsets[known]
    inverse = np.linalg.inv(x.T @ x + _RIDGE * np.eye(x.shape[1]))
    leverage = np.einsum("ij,jk,ik->i", offsets, inverse, offsets)
    residuals = gaps - offsets @ (inverse @ (x.T @ gaps[known]))
    # A fit is too close at its own points, and less sure far from them.
    residuals /= np.sqrt(np.where(known, 1 - leverage, 1 + leverage))
    overall = float(np.mean(residuals[known] ** 2))
    peers = 1 / (near.weights**2).sum(1).clip(min=1e-9)
    variance = (peers * near.mean(residuals**2) + overall) / (peers + 1)
    return np.asarray(residuals / np.sqrt(np.maximum(variance, _LEAST_SPREAD**2 * overall) + 1e-12))


def combined(scores: dict[str, Values], weights: dict[str, float], reference: Mask) -> Values:
    """A weighted sum that is again a standard score, whichever of its parts an item lacks."""
    table = np.column_stack([scores[name] for name in weights])
    present = ~np.isnan(table)
    filled, used = np.nan_to_num(table), present * np.array(list(weights.values()))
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
