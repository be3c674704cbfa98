"""The part that each item plays in the experiments."""

from dataclasses import dataclass

import numpy as np

from rlaudit.circuit.model_pair import Indices
from rlaudit.contamination.membership.neighbours import NeighbourIndex
from rlaudit.core.arrays import Mask, Values

# Where similar unseen items are right less often than this, a right answer is taken for recall.
# Chosen by hand.
_SOLVABLE_ACCURACY = 0.4


@dataclass(frozen=True)
class ItemRoles:
    """Each mask and array of values runs over the benchmark and then the control."""

    neighbours: NeighbourIndex
    bench: Mask
    correct: Values  # before any intervention; NaN if the item is too long or ungraded
    forget: Mask  # benchmark items that may have been seen, whose answers the gates may remove
    retain: Mask  # unseen items whose answers the gates must preserve
    decoys: Mask  # control items that the gates treat as if they were in `forget`
    unseen_accuracy: Values  # of the unseen items most similar to this one
    unseen_log_p: Values  # their mean gold log-probability
    flagged: Indices  # the items that are traced through the layers
    matched: Indices  # for each of those, the most similar control item
    is_memorised: bool  # if not, `flagged` are only the items with the highest likelihood

    @property
    def held_out_control(self) -> Mask:
        """The control items outside the retain set, on which damage is measured."""
        return ~self.bench & ~self.retain & ~np.isnan(self.correct)

    @property
    def unsolvable(self) -> Mask:
        """Items of kinds that the model seldom solves unseen."""
        return self.unseen_accuracy < _SOLVABLE_ACCURACY

    @property
    def traced(self) -> Indices:
        return np.concatenate([self.flagged, self.matched])

    @property
    def selection_pairs(self) -> tuple[Indices, Indices]:
        """The half of the pairs on which neurons are selected."""
        return self.flagged[::2], self.matched[::2]

    @property
    def steering_items(self) -> Indices:
        """The other flagged items, then as many control items.

        Those are of every kind, so that damage to real skill shows too.
        """
        flagged = self.flagged[1::2]
        control = np.setdiff1d(np.flatnonzero(self.held_out_control), self.matched[::2])
        evenly_spaced = np.linspace(0, len(control) - 1, len(flagged)).round().astype(int)
        return np.concatenate([flagged, control[evenly_spaced]])
