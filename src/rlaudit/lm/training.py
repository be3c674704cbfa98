"""Continue training a model on short documents."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch

from rlaudit.lm.architecture import mlps_of, value_vectors
from rlaudit.lm.batching import explain_out_of_memory
from rlaudit.lm.logits import Unembedding, final_states
from rlaudit.lm.packing import Tokens
from rlaudit.lm.precision import autocast

_WARM_UP = 0.05
_FINAL_RATE = 0.05
_RATE_PER_SIZE, _LEAST_RATE = 0.006, 2e-4
_MOST_BOOST, _OTHERS = 4.0, 0.25


class Document(NamedTuple):
    tokens: Tokens
    weights: tuple[float, ...]  # of each token's loss


class TrainingBatch(NamedTuple):
    free: list[Document]  # may change every block
    confined: list[Document]  # may change only the chosen blocks


def _loss(model: Any, documents: list[Document]) -> torch.Tensor:
    width = max(len(document.tokens) for document in documents)
    tokens = torch.tensor([[*d.tokens, *[0] * (width - len(d.tokens))] for d in documents])
    weights = torch.tensor([[*d.weights, *[0.0] * (width - len(d.weights))] for d in documents])
    states = final_states(model, input_ids=tokens.to(model.device))
    read = weights[:, 1:] > 0
    states = states[:, :-1][read.to(states.device)]
    log_p = Unembedding(model).log_probabilities(states, tokens[:, 1:][read])
    return -log_p @ weights[:, 1:][read].to(log_p.device)


def _by_length(documents: list[Document]) -> list[list[Document]]:
    """Groups in which little is padding."""
    groups: list[list[Document]] = []
    for document in sorted(documents, key=lambda document: len(document.tokens)):
        if not groups or len(document.tokens) > 1.4 * len(groups[-1][0].tokens):
            groups.append([])
        groups[-1].append(document)
    return groups


def _pace(block: int, chosen: set[int], count: int) -> float:
    """A few blocks must move further to learn as much, most of all late ones.

    The rest must then move less, or training diverges.
    """
    if block not in chosen:
        return _OTHERS if chosen else 1
    return min(_MOST_BOOST, count / len(chosen)) * (0.75 + block / count)


def learning_rate_for(model: Any) -> float:
    """Adam moves every weight by about the rate, so larger weights need a larger one."""
    sizes = [value_vectors(mlp).float().square().mean().sqrt() for mlp in mlps_of(model)]
    return max(_LEAST_RATE, float(f"{_RATE_PER_SIZE * torch.stack(sizes).median().item():.1g}"))


def train(
    model: Any,
    steps: Sequence[TrainingBatch],
    rate: float,
    chosen_blocks: Sequence[int],
    progress: Callable[[int, int], None],
) -> None:
    """AdamW on the MLPs, which memorise sooner alone than with attention. No blocks means all."""
    mlps = [list(mlp.requires_grad_(True).parameters()) for mlp in mlps_of(model)]
    chosen = {*chosen_blocks} or {*range(len(mlps))}
    rates = [rate * _pace(block, {*chosen_blocks}, len(mlps)) for block in range(len(mlps))]
    groups = [{"params": mlp, "lr": own} for mlp, own in zip(mlps, rates, strict=True)]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.95), weight_decay=0, fused=True)
    everything, confining = [*chain(*mlps)], [*chain(*(mlps[block] for block in sorted(chosen)))]
    with explain_out_of_memory(), autocast(model):
        for done, (free, confined) in enumerate(steps, 1):
            share = done / len(steps)
            for group, own in zip(adam.param_groups, rates, strict=True):
                group["lr"] = own * min(share / _WARM_UP, 1 - (1 - _FINAL_RATE) * share)
            parts = [(free, everything), (confined, confining)]
            for documents, inputs in parts if chosen_blocks else [(free + confined, everything)]:
                for alike in _by_length(documents):
                    torch.autograd.backward(_loss(model, alike), inputs=inputs)
            torch.nn.utils.clip_grad_norm_(everything, 1.0)
            adam.step()
            adam.zero_grad()
            progress(done, len(steps))
