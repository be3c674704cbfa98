"""How active the keys are that favour the benchmark's answers over the control's."""

from typing import NamedTuple

import numpy as np
import torch

from rlaudit.circuit.cohort import Items
from rlaudit.circuit.keys import PER_BLOCK, activations, attribution
from rlaudit.circuit.passes import Rig
from rlaudit.contamination.neighbours import Mask, Values
from rlaudit.lm.architecture import block_count
from rlaudit.lm.forcing import Forced
from rlaudit.lm.steering import Keys

_CHOOSING = 48  # items of each set


class Watch(NamedTuple):
    keys: Keys
    items: Items  # none of which helped to choose the keys


def _chosen(rig: Rig, ours: Items, theirs: Items) -> Keys:
    blocks = range(block_count(rig.tuned.checkpoint.config))

    def measure(batch: Forced) -> dict[str, torch.Tensor]:
        return {"slopes": attribution(rig.tuned.model, blocks, batch)}

    slopes = rig.measure("Choosing keys to watch", np.r_[ours, theirs], measure)["slopes"]
    excess = slopes[..., : len(ours)].mean(-1) - slopes[..., len(ours) :].mean(-1)
    return Keys.of(torch.tensor(excess >= np.sort(excess, None)[-PER_BLOCK]))


def watches(rig: Rig, bench: Mask, given: Keys | None) -> list[Watch]:
    """Without `given` keys, each half of the items is watched through those of the other half."""
    usable = np.array([reading is not None for reading in rig.readings])
    if given:
        given.factors(rig.tuned.model)  # refuses keys of another model
        return [Watch(given, np.flatnonzero(usable))]
    ours, theirs = np.flatnonzero(usable & bench), np.flatnonzero(usable & ~bench)
    if min(len(ours), len(theirs)) < 2:
        return []
    return [
        Watch(
            _chosen(rig, ours[half::2][:_CHOOSING], theirs[half::2][:_CHOOSING]),
            np.r_[ours[1 - half :: 2], theirs[1 - half :: 2]],
        )
        for half in (0, 1)
    ]


def _sizes(rig: Rig, keys: Keys, items: Items) -> Values:
    blocks = keys.blocks.unique()
    rows = torch.searchsorted(blocks, keys.blocks)

    def measure(batch: Forced) -> dict[str, torch.Tensor]:
        sizes = activations(rig.tuned.model, blocks.tolist(), batch)
        return {"sizes": sizes[rows, keys.numbers].mean(0)}

    return rig.measure("Reading the keys", items, measure, keys)["sizes"]


def activity(rig: Rig, watched: list[Watch]) -> Values:
    """For each item, the logarithm of its keys' mean size just before the answer."""
    found = np.full(len(rig.readings), np.nan)
    for keys, items in watched:
        found[items] = np.log(_sizes(rig, keys, items) + 1e-9)
    return found
