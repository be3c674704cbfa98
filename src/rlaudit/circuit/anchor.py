"""Infer the anchor and the adapter, and how surely other items would give the same."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlaudit.circuit.passes import Arrays
from rlaudit.core.arrays import Mask, Values, bootstrap_weights

Basis = Literal["weights", "weakening"]

_RESAMPLES = 1_000
_STABLE = 0.8
_NEAR_THE_TOP = 0.5
_LOCALISED = 0.7  # of the effect of all blocks
_FROM_TUNING = 0.5  # of the suspects' advantage
_RELAYED = 0.15  # of the anchor's effect


@dataclass(frozen=True)
class Anchor:
    basis: Basis
    effects: Values  # by block and pair: how much of the suspect's advantage the block carries
    stability: Values
    candidates: list[int]  # the strongest blocks, whether or not they stand out


def advantage(values: Values) -> Values:
    """Each suspect minus its peer, so that what a change does to any answer cancels."""
    suspects, peers = np.split(values, 2, axis=-1)
    return np.asarray(suspects - peers)


def resampled_means(values: Values, seed: int) -> Values:
    """The last axis of items becomes one of resamples, which are the same for one seed and size."""
    count = values.shape[-1]
    weights = bootstrap_weights(count, _RESAMPLES, seed)
    return np.asarray(values @ weights.T / count)


def stable(stability: Values) -> list[int]:
    return [int(block) for block in np.flatnonzero(stability >= _STABLE)]


def _standing_out(effects: Values, widest: int) -> Mask:
    """By block and resample."""
    effects = effects.clip(min=0)
    leading = (-effects).argsort(0).argsort(0) < widest
    localised = (effects * leading).sum(0) > _LOCALISED * effects.sum(0)
    return np.asarray(leading & localised & (effects > _NEAR_THE_TOP * effects.max(0)))


def find_anchor(layers: Arrays, seed: int) -> Anchor:
    blocks = len(layers["weakened"])
    tuned, gained = advantage(layers["tuned"]), advantage(layers["tuned"] - layers["base"])
    from_tuning = np.quantile(resampled_means(gained - _FROM_TUNING * tuned, seed), 0.05) > 0
    basis: Basis = "weights" if from_tuning and gained.mean() > 0 else "weakening"
    measures = [tuned - advantage(layers["weakened"])]
    if basis == "weights":
        # A block upstream of the memory is necessary too. Only one that holds it is sufficient.
        necessary = tuned - advantage(layers["reset"][:blocks])
        measures = [necessary, advantage(layers["keep"][:blocks] - layers["keep_none"])]
    table, widest = np.stack(measures), max(2, blocks // 8)
    effects = table[table.mean(-1).argmin(0), np.arange(blocks)]
    stability = _standing_out(resampled_means(table, seed).min(0), widest).mean(1)
    if np.quantile(resampled_means(tuned, seed), 0.025) <= 0:  # there is no advantage to explain
        stability[:] = 0
    strongest = np.argsort(-effects.mean(1))[:widest]
    return Anchor(basis, effects, stability, sorted(map(int, strongest)))


def relay_stability(whole: Values, paths: Values, seed: int) -> Values:
    """For each later block, how often it passes on a good part of the anchor's effect."""
    total, relayed = resampled_means(whole, seed), resampled_means(paths, seed)
    return np.asarray(((total > 0) & (relayed > _RELAYED * total)).mean(1))
