"""Statistics on arrays whose last axis has the flagged items and then their unseen matches."""

import numpy as np

from rlaudit.core.arrays import Values, bootstrap_weights

FLAGGED, CONTROL = "suspects", "control"  # the two groups, as `summary.json` names them
_RESAMPLES = 1_000


def margin(values: Values) -> Values:
    """Each flagged item minus its match, so that an effect on answers in general cancels."""
    flagged, matched = np.split(values, 2, axis=-1)
    return np.asarray(flagged - matched)


def bootstrap_means(values: Values, seed: int) -> Values:
    """The last axis becomes one of resamples, which are the same for one seed and length."""
    count = values.shape[-1]
    return np.asarray(values @ bootstrap_weights(count, _RESAMPLES, seed).T / count)
