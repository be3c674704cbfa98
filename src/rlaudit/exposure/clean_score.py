"""The score had nothing been seen."""

import numpy as np

from rlaudit.exposure.neighbours import Kinds, Mask, Values
from rlaudit.stats import Estimate, Z, wilson

_UNFAMILIAR = 1.0  # a standard score that five unseen items in six stay below
_NEIGHBOURS = 15
_FEWEST_DONORS = 4


def clean_score(
    correct: Values, familiarity: Values, flagged: Mask, kinds: Kinds, bench: Mask
) -> tuple[Estimate | None, int]:
    """Each familiar item counts as the unfamiliar items of its kind do.

    Those come from the benchmark itself, so that the control's difficulty does not matter. Only
    where a kind has too few does the control stand in; the count of such items is also returned.
    `familiarity` reads the question alone, so it does not select on whether the answer is right.
    """
    graded = ~np.isnan(correct)
    items, values = bench & graded, np.nan_to_num(correct)
    donors = items & (familiarity < _UNFAMILIAR) & ~flagged
    replaced = items & ~donors
    borrowed = replaced & ~kinds.have_peers(donors, replaced, rank=_FEWEST_DONORS)
    weights = donors.astype(float)
    for takers, source in ((replaced & ~borrowed, donors), (borrowed, donors | (~bench & graded))):
        if takers.any() and not source.any():
            return None, 0
        if takers.any():
            near = kinds.nearest(source, _NEIGHBOURS)
            np.add.at(weights, near.items[takers], near.weights[takers])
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
