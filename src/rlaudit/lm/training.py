"""Continue training a model on short documents."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch

from rlaudit.lm.architecture import blocks_of
from rlaudit.lm.logits import final_states, log_probabilities
from rlaudit.lm.packing import Tokens
from rlaudit.lm.precision import is_bfloat16_fast, mix_precision

_WARM_UP = 0.05
_FINAL_RATE = 0.2


class Document(NamedTuple):
    tokens: Tokens
    weights: tuple[float, ...]  # of each token's loss


class Step(NamedTuple):
    free: list[Document]  # may change every block
    confined: list[Document]  # may change only the chosen blocks


def _loss(model: Any, documents: list[Document]) -> torch.Tensor:
    width = max(len(document.tokens) for document in documents)
    tokens = torch.tensor([[*d.tokens, *[0] * (width - len(d.tokens))] for d in documents])
    weights = torch.tensor([[*d.weights, *[0.0] * (width - len(d.weights))] for d in documents])
    states = final_states(model, input_ids=tokens.to(model.device))
    read = weights[:, 1:] > 0
    log_p = log_probabilities(model, states[:, :-1][read.to(states.device)], tokens[:, 1:][read])
    return -log_p @ weights[:, 1:][read].to(log_p.device)


def _by_length(documents: list[Document]) -> list[list[Document]]:
    """Groups in which little is padding."""
    groups: list[list[Document]] = []
    for document in sorted(documents, key=lambda document: len(document.tokens)):
        if not groups or len(document.tokens) > 1.4 * len(groups[-1][0].tokens):
            groups.append([])
        groups[-1].append(document)
    return groups


def train(
    model: Any,
    steps: Sequence[Step],
    rate: float,
    chosen_blocks: Sequence[int],
    progress: Callable[[int, int], None],
) -> None:
    """AdamW on the blocks; the embeddings stay as they are. No blocks chosen means all."""
    model.requires_grad_(False)
    blocks = blocks_of(model).requires_grad_(True)
    everything = list(blocks.parameters())
    chosen = [parameter for number in {*chosen_blocks} for parameter in blocks[number].parameters()]
    optimizer = torch.optim.AdamW(everything, rate, betas=(0.9, 0.95), weight_decay=0, fused=True)
    can_mix = model.dtype == torch.float32 and is_bfloat16_fast(model.device)
    with mix_precision(model) if can_mix else nullcontext():
        for done, (free, confined) in enumerate(steps, 1):
            share = done / len(steps)
            for group in optimizer.param_groups:
                group["lr"] = rate * min(share / _WARM_UP, 1 - (1 - _FINAL_RATE) * share)
            parts = [(free, everything), (confined, chosen)]
            for documents, parameters in parts if chosen else [(free + confined, everything)]:
                for alike in _by_length(documents):
                    torch.autograd.backward(_loss(model, alike), inputs=parameters)
            torch.nn.utils.clip_grad_norm_(everything, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            progress(done, len(steps))
