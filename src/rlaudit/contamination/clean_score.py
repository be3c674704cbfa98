"""The score had nothing been seen."""

import numpy as np

from rlaudit.contamination.neighbours import NeighbourIndex, Neighbours
from rlaudit.core.arrays import Mask, Values
from rlaudit.core.stats import Estimate, Z, wilson

_UNFAMILIAR = 0.5  # a standard score that seven unseen items in ten stay below
_NEIGHBOURS = 15
_FEWEST_DONORS = 4


def imputation_donors(correct: Values, familiarity: Values, flagged: Mask, bench: Mask) -> Mask:
    """The benchmark's items that pass for unseen."""
    return np.asarray(bench & ~np.isnan(correct) & (familiarity < _UNFAMILIAR) & ~flagged)


def match_donors(
    donors: Mask, graded: Mask, kinds: NeighbourIndex, bench: Mask
) -> tuple[Neighbours, Mask] | None:
    """The unseen items that stand for each item, and the items for which the control helps out."""
    replaced = bench & graded & ~donors
    borrowed = replaced & ~kinds.have_peers(donors, replaced, rank=_FEWEST_DONORS)
    wider = donors | (~bench & graded)
    if not wider.any():
        return None
    near = kinds.nearest(wider, _NEIGHBOURS)
    if donors.sum() > _FEWEST_DONORS:
        own = kinds.nearest(donors, _NEIGHBOURS)
        missing = ((0, 0), (0, near.items.shape[1] - own.items.shape[1]))
        pairs = zip(near, own, strict=True)
        near = Neighbours(*(np.where(borrowed[:, None], a, np.pad(b, missing)) for a, b in pairs))
    return near, borrowed


def clean_score(
    correct: Values, familiarity: Values, flagged: Mask, kinds: NeighbourIndex, bench: Mask
) -> tuple[Estimate | None, int]:
    """Each familiar item counts as the unfamiliar items of its kind do.

    Those come from the benchmark itself, so that the control's difficulty does not matter. Only
    where a kind has too few does the control stand in; the count of such items is also returned.
    `familiarity` reads the question alone, so it does not select on whether the answer is right.
    """
    graded = ~np.isnan(correct)
    items, values = bench & graded, np.nan_to_num(correct)
    donors = imputation_donors(correct, familiarity, flagged, bench)
    if not (found := match_donors(donors, graded, kinds, bench)):
        return None, 0
    near, borrowed = found
    weights = near.standing_in(donors, items & ~donors)
    value = float(weights @ values / items.sum())
    # The headline's own uncertainty, and that of letting fewer items stand for all.
    least, most = wilson(min(1.0, value), int(items.sum()))
    expected = kinds.nearest(weights > 0, _NEIGHBOURS).mean(values)
    extra = (
        Z
        * float(np.sqrt((weights - items) ** 2 @ (expected * (1 - expected) + 0.01)))
        / items.sum()
    )
    low = value - float(np.hypot(value - least, extra))
    high = value + float(np.hypot(most - value, extra))
    return Estimate(value, max(0.0, low), min(1.0, high), of=int(items.sum())), int(borrowed.sum())
