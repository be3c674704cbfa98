"""How active the keys are that favour the benchmark's answers over the control's."""

from typing import NamedTuple

import numpy as np
import torch

from rlaudit.circuit.cohort import Items
from rlaudit.circuit.keys import PER_BLOCK, activations, attribution
from rlaudit.circuit.passes import ModelPair
from rlaudit.core.arrays import Mask, Values
from rlaudit.lm.architecture import block_count
from rlaudit.lm.forcing import TeacherForcedBatch
from rlaudit.lm.steering import Neurons

_CHOOSING = 48  # items of each set


class WatchedNeurons(NamedTuple):
    keys: Neurons
    items: Items  # none of which helped to choose the keys


def _chosen(rig: ModelPair, ours: Items, theirs: Items) -> Neurons:
    blocks = range(block_count(rig.tuned.checkpoint.config))

    def measure(batch: TeacherForcedBatch) -> dict[str, torch.Tensor]:
        return {"slopes": attribution(rig.tuned.model, blocks, batch)}

    slopes = rig.measure("Choosing keys to watch", np.r_[ours, theirs], measure)["slopes"]
    excess = slopes[..., : len(ours)].mean(-1) - slopes[..., len(ours) :].mean(-1)
    return Neurons.of(torch.tensor(excess >= np.sort(excess, None)[-PER_BLOCK]))


def neurons_to_watch(rig: ModelPair, bench: Mask, given: Neurons | None) -> list[WatchedNeurons]:
    """Without `given` keys, each half of the items is watched through those of the other half."""
    usable = np.array([reading is not None for reading in rig.readings])
    if given:
        given.factors(rig.tuned.model)  # refuses keys of another model
        return [WatchedNeurons(given, np.flatnonzero(usable))]
    ours, theirs = np.flatnonzero(usable & bench), np.flatnonzero(usable & ~bench)
    if min(len(ours), len(theirs)) < 2:
        return []
    return [
        WatchedNeurons(
            _chosen(rig, ours[half::2][:_CHOOSING], theirs[half::2][:_CHOOSING]),
            np.r_[ours[1 - half :: 2], theirs[1 - half :: 2]],
        )
        for half in (0, 1)
    ]


def _sizes(rig: ModelPair, keys: Neurons, items: Items) -> Values:
    blocks = keys.blocks.unique()
    rows = torch.searchsorted(blocks, keys.blocks)

    def measure(batch: TeacherForcedBatch) -> dict[str, torch.Tensor]:
        sizes = activations(rig.tuned.model, blocks.tolist(), batch)
        return {"sizes": sizes[rows, keys.numbers].mean(0)}

    return rig.measure("Reading the keys", items, measure, keys)["sizes"]


def log_activations(rig: ModelPair, watched: list[WatchedNeurons]) -> Values:
    """For each item, the logarithm of its keys' mean size just before the answer."""
    found = np.full(len(rig.readings), np.nan)
    for keys, items in watched:
        found[items] = np.log(_sizes(rig, keys, items) + 1e-9)
    return found
