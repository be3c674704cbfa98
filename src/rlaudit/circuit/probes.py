"""Can a linear probe tell the suspects from their peers, at each depth?"""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from rlaudit.circuit.anchor import advantage
from rlaudit.circuit.cohort import Items
from rlaudit.core.arrays import Values
from rlaudit.core.stats import Estimate, Sums, share

_FOLDS = 4


@dataclass(frozen=True)
class Probes:
    """The share of held-out pairs in which the suspect scores higher. Chance is a half."""

    by_block: dict[str, list[Estimate | None]]
    best_block: Estimate | None  # the block is chosen inside each fold
    text_alone: Estimate | None


def _wins(features: Values, train: Items, test: Items) -> Values:
    """`features` has the suspects' rows and then their peers'; `train` and `test` are pairs."""
    rows = np.stack(np.split(features, 2))
    scaler = StandardScaler().fit(known := np.concatenate(rows[:, train]))
    probe = LogisticRegression(max_iter=1_000)
    probe.fit(scaler.transform(known), np.repeat([1, 0], len(train)))
    scores = probe.decision_function(scaler.transform(np.concatenate(rows[:, test])))
    return np.asarray((np.sign(advantage(scores)) + 1) / 2)


def _folds(pairs: Items) -> list[tuple[Items, Items]]:
    fold = np.arange(len(pairs)) % _FOLDS
    return [(pairs[fold != held], pairs[fold == held]) for held in range(min(_FOLDS, len(pairs)))]


def _held_out(features: Values, pairs: Items) -> Values:
    return np.concatenate([_wins(features, *fold) for fold in _folds(pairs)])


def probe_layers(tuned: Values, base: Values, text: Values, seed: int) -> Probes:
    """`tuned` and `base` are by block, item and width."""
    pairs = np.arange(len(text) // 2)
    swapped = np.random.default_rng(seed).permutation(pairs) % 2 * len(pairs)
    permuted = tuned[:, np.concatenate([pairs + swapped, pairs + len(pairs) - swapped])]
    nested = [
        _wins(max(tuned, key=lambda layer: _held_out(layer, train).mean()), train, test)
        for train, test in _folds(pairs)
    ]
    return Probes(
        {
            name: [share(Sums.of(_held_out(layer, pairs))) for layer in layers]
            for name, layers in (("model", tuned), ("base", base), ("permuted labels", permuted))
        },
        share(Sums.of(np.concatenate(nested))),
        share(Sums.of(_held_out(text, pairs))),
    )
