"""NumPy types and helpers that the measurements share."""

import numpy as np
from numpy.typing import NDArray

from rlaudit.core.stats import Sums

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]


def sums_without_nan(values: Values) -> Sums:
    """Each value as a cluster of its own. NaN stands for one that could not be measured."""
    return Sums.of(values[~np.isnan(values)].tolist())


def bootstrap_weights(items: int, resamples: int, seed: int) -> NDArray[np.int64]:
    """How often each item is drawn in each resample. One seed and size give the same resamples."""
    return np.random.default_rng(seed).multinomial(items, [1 / items] * items, resamples)
