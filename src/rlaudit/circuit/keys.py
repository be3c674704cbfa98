"""Choose MLP keys by the paper's score, by attribution and at random, and scale them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch

from rlaudit.circuit.cohort import Items
from rlaudit.circuit.passes import Arrays, ModelPair
from rlaudit.core.arrays import Values
from rlaudit.lm.architecture import (
    blocks_of,
    mlps_of,
    neuron_count,
    part_of,
    residual_contribution,
    value_vectors,
)
from rlaudit.lm.forcing import TeacherForcedBatch, log_odds
from rlaudit.lm.logits import Unembedding
from rlaudit.lm.steering import Neurons, scaling
from rlaudit.lm.tracing import Trace

SCALES = (0, 0.2, 0.5, 1, 1.5, 2, 3)
PER_BLOCK = 50
_TOP_TOKENS, _OVERLAP_BONUS = 10, 10
_VECTORS_AT_ONCE = 128

Scorer = Callable[[TeacherForcedBatch, torch.Tensor], torch.Tensor]


def activations(model: Any, blocks: Sequence[int], batch: TeacherForcedBatch) -> torch.Tensor:
    """By block, key and item: each key's size just before the answer."""
    found: list[torch.Tensor] = []
    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(
                part_of(mlps_of(model)[block], "down").register_forward_pre_hook(
                    lambda _, keys: found.append(batch.asking(keys[0]).abs().T.float().cpu())
                )
            )
        batch.states(model)
    return torch.stack(found)


def _promoted_tokens(model: Any, block: int) -> torch.Tensor:
    """For each key, the likeliest tokens under the lens of its value vector."""
    norm, unembedding = part_of(model.get_decoder(), "final norm"), Unembedding(model)
    vectors = value_vectors(mlps_of(model)[block]).split(_VECTORS_AT_ONCE)
    written = (residual_contribution(blocks_of(model)[block], "mlp", part) for part in vectors)
    return torch.cat([unembedding.logits(norm(v)).topk(_TOP_TOKENS).indices.cpu() for v in written])


def _paper_scorer(rig: ModelPair, blocks: Sequence[int]) -> Scorer:
    @cache
    def promoted() -> torch.Tensor:
        return torch.stack([_promoted_tokens(rig.tuned.model, block) for block in blocks])

    def score(batch: TeacherForcedBatch, sizes: torch.Tensor) -> torch.Tensor:
        golds = [batch.targets[batch.rows == row].unique() for row in range(len(batch))]
        overlap = [torch.isin(promoted(), gold).sum(-1) / len(gold) for gold in golds]
        return sizes * (1 + _OVERLAP_BONUS * torch.stack(overlap, -1))

    return score


def attribution(model: Any, blocks: Sequence[int], batch: TeacherForcedBatch) -> torch.Tensor:
    """By block, key and item: gradient times activation, summed over the positions."""
    widths = [neuron_count(mlps_of(model)[block]) for block in blocks]
    factors = [torch.ones(len(batch), 1, width, requires_grad=True) for width in widths]
    with torch.enable_grad(), scaling(model, dict(zip(blocks, factors, strict=True))):
        slopes = torch.autograd.grad(log_odds(batch.log_probabilities(model)).sum(), factors)
    return torch.stack([slope[:, 0].T for slope in slopes])


def _keys(blocks: Sequence[int], numbers: Items) -> Neurons:
    """`numbers` has a row for each block."""
    rows = torch.tensor(blocks).repeat_interleave(numbers.shape[1])
    return Neurons(rows, torch.tensor(numbers.flatten()).long(), torch.ones(numbers.size))


def _like_in_size(chosen: Items, sizes: Values, rng: np.random.Generator) -> list[int]:
    """For each chosen key, one of the few others that are about as active."""
    taken = [*chosen]
    for key in chosen:
        gaps = np.abs(sizes - sizes[key])
        gaps[taken] = np.inf
        taken.append(rng.choice(np.argsort(gaps)[: min(3, len(sizes) - len(taken))]))
    return taken[len(chosen) :]


class KeyFinder:
    def __init__(self, rig: ModelPair, blocks: Sequence[int]) -> None:
        self.rig, self.blocks, self.paper_score = rig, blocks, _paper_scorer(rig, blocks)

    def shared(self, suspects: Items, peers: Items, seed: int) -> dict[str, Neurons]:
        def measure(batch: TeacherForcedBatch) -> dict[str, torch.Tensor]:
            sizes = activations(self.rig.tuned.model, self.blocks, batch)
            slopes = attribution(self.rig.tuned.model, self.blocks, batch)
            return {"sizes": sizes, "paper": self.paper_score(batch, sizes), "slopes": slopes}

        found = self.rig.measure("Choosing keys", np.r_[suspects, peers], measure, self.blocks)
        ours, theirs = (
            {k: np.split(v, 2, -1)[i].mean(-1) for k, v in found.items()} for i in (0, 1)
        )
        count, rng = min(PER_BLOCK, ours["sizes"].shape[1] // 2), np.random.default_rng(seed)
        scores = {"paper": ours["paper"], "attribution": ours["slopes"] - theirs["slopes"]}
        top = {name: np.argsort(-score, axis=1)[:, :count] for name, score in scores.items()}
        pairs = zip(top["attribution"], ours["sizes"], strict=True)
        top["random"] = np.array([_like_in_size(*pair, rng) for pair in pairs])
        return {name: _keys(self.blocks, numbers) for name, numbers in top.items()}

    def per_item(self, items: Items, watched: Neurons) -> tuple[list[Neurons], Arrays]:
        """Each item's own keys by the paper's score, and how active `watched` are on it."""
        rows = torch.searchsorted(torch.tensor(self.blocks), watched.blocks)

        def measure(batch: TeacherForcedBatch) -> dict[str, torch.Tensor]:
            before, after = (
                activations(session.model, self.blocks, batch)
                for session in (self.rig.base, self.rig.tuned)
            )
            count = len(watched) // len(self.blocks)
            return {
                "own": self.paper_score(batch, after).topk(count, dim=1).indices,
                "activity_before": before[rows, watched.numbers].mean(0),
                "activity_after": after[rows, watched.numbers].mean(0),
            }

        found = self.rig.measure("Reading each item's keys", items, measure, watched)
        return [_keys(self.blocks, own) for own in np.moveaxis(found.pop("own"), -1, 0)], found


def dose_response(rig: ModelPair, key_sets: dict[str, Neurons], items: Items) -> Arrays:
    """For each set, by measure (log-probability, exactness), scale and item."""

    def measure(batch: TeacherForcedBatch) -> dict[str, torch.Tensor]:
        trace, found = Trace(rig.tuned.model, batch), {}
        for name, keys in key_sets.items():
            states, start = [], int(keys.blocks.min())
            for scale in SCALES:
                with scaling(trace.model, replace(keys, scale=scale).factors(trace.model)):
                    rest = (start, trace.residuals[start])
                    states.append(trace.states if scale == 1 else trace.resumed(*rest))
            found[name] = torch.stack([*trace.marks_of(states)])
        return found

    return rig.measure("Scaling keys", items, measure, key_sets)
