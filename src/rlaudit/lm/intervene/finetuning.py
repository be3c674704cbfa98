"""Fine-tune a model's MLPs on short documents, as continued pretraining would."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import torch

from rlaudit.lm.architecture import mlps_of, value_vectors
from rlaudit.lm.batching import explain_out_of_memory
from rlaudit.lm.precision import autocast
from rlaudit.lm.prefix_trees import Tokens
from rlaudit.lm.score.logits import Unembedding, final_states

# A usual pretraining recipe: a linear warm-up and decay, these betas, and gradient clipping.
_WARM_UP_SHARE, _FINAL_RATE_SHARE = 0.05, 0.05
_ADAM_BETAS, _MAX_GRADIENT_NORM = (0.9, 0.95), 1.0
_MIN_RATE = 2e-4  # `plant`'s default; at twice this, Pythia-70m can diverge
_RATE_PER_WEIGHT_RMS = 0.006
# Rate multipliers for when some blocks are chosen: see `_rate_multiplier`.
_MAX_BOOST, _FIRST_BLOCK_MULTIPLIER, _UNCHOSEN_MULTIPLIER = 4.0, 0.75, 0.25
_MAX_LENGTH_RATIO = 1.4  # within one forward pass, which bounds the padding


class Document(NamedTuple):
    tokens: Tokens
    weights: tuple[float, ...]  # of each token's loss


class TrainingBatch(NamedTuple):
    free: list[Document]  # their gradients reach every block
    confined: list[Document]  # their gradients reach only the chosen blocks


def _loss(model: Any, documents: list[Document]) -> torch.Tensor:
    width = max(len(document.tokens) for document in documents)
    tokens = torch.tensor([d.tokens + (0,) * (width - len(d.tokens)) for d in documents])
    weights = torch.tensor([d.weights + (0.0,) * (width - len(d.weights)) for d in documents])
    states = final_states(model, input_ids=tokens.to(model.device))
    has_loss = weights[:, 1:] > 0
    states = states[:, :-1][has_loss.to(states.device)]
    log_p = Unembedding(model).log_probabilities(states, tokens[:, 1:][has_loss])
    return -log_p @ weights[:, 1:][has_loss].to(log_p.device)


def _length_buckets(documents: list[Document]) -> list[list[Document]]:
    buckets: list[list[Document]] = []
    for document in sorted(documents, key=lambda document: len(document.tokens)):
        if not buckets or len(document.tokens) > _MAX_LENGTH_RATIO * len(buckets[-1][0].tokens):
            buckets.append([])
        buckets[-1].append(document)
    return buckets


def _accumulate_gradients(
    model: Any, documents: list[Document], parameters: list[torch.Tensor]
) -> None:
    for bucket in _length_buckets(documents):
        torch.autograd.backward(_loss(model, bucket), inputs=parameters)


def _rate_multiplier(block: int, chosen: set[int], block_count: int) -> float:
    """A few blocks need a higher rate to memorise as much as all, and late ones more so.

    The other blocks then need a lower one, or training diverges.
    """
    if not chosen:
        return 1.0
    if block not in chosen:
        return _UNCHOSEN_MULTIPLIER
    boost = min(_MAX_BOOST, block_count / len(chosen))
    return boost * (_FIRST_BLOCK_MULTIPLIER + block / block_count)


def _schedule(share_done: float) -> float:
    return min(share_done / _WARM_UP_SHARE, 1 - (1 - _FINAL_RATE_SHARE) * share_done)


def learning_rate_for(model: Any) -> float:
    """Adam moves every weight by about the rate, so larger weights need a larger one."""
    rms = [value_vectors(mlp).float().square().mean().sqrt() for mlp in mlps_of(model)]
    rate = _RATE_PER_WEIGHT_RMS * torch.stack(rms).median().item()
    return max(_MIN_RATE, float(f"{rate:.1g}"))


def finetune(
    model: Any,
    steps: Sequence[TrainingBatch],
    rate: float,
    chosen_blocks: Sequence[int],
    progress: Callable[[int, int], None],
) -> None:
    """AdamW on the MLPs, which memorise sooner alone than with attention.

    Without `chosen_blocks`, every document trains every block.
    """
    mlps = [list(mlp.requires_grad_(True).parameters()) for mlp in mlps_of(model)]
    chosen = set(chosen_blocks)
    all_parameters = list(chain(*mlps))
    chosen_parameters = list(chain(*(mlps[block] for block in sorted(chosen))))
    peak_rates = [rate * _rate_multiplier(block, chosen, len(mlps)) for block in range(len(mlps))]
    groups = [{"params": mlp, "lr": peak} for mlp, peak in zip(mlps, peak_rates, strict=True)]
    optimizer = torch.optim.AdamW(groups, betas=_ADAM_BETAS, weight_decay=0, fused=True)
    with explain_out_of_memory(), autocast(model):
        for step, (free, confined) in enumerate(steps, 1):
            for group, peak in zip(optimizer.param_groups, peak_rates, strict=True):
                group["lr"] = peak * _schedule(step / len(steps))
            if chosen:
                _accumulate_gradients(model, free, all_parameters)
                _accumulate_gradients(model, confined, chosen_parameters)
            else:
                _accumulate_gradients(model, free + confined, all_parameters)
            torch.nn.utils.clip_grad_norm_(all_parameters, _MAX_GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            progress(step, len(steps))
