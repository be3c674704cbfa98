"""Continue training a model on short documents."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from rlaudit.lm.architecture import mlps_of
from rlaudit.lm.batching import running_out_of_memory
from rlaudit.lm.logits import Unembedding, final_states
from rlaudit.lm.packing import Tokens
from rlaudit.lm.precision import quickened

_WARM_UP = 0.05
_FINAL_RATE = 0.05
_MOST_BOOST = 4.0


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


def _optimizer(mlps: Iterable[Any], rate: float, steps: int) -> tuple[Any, Any]:
    parameters = [parameter for mlp in mlps for parameter in mlp.parameters()]
    adam = torch.optim.AdamW(parameters, rate, betas=(0.9, 0.95), weight_decay=0, fused=True)

    def factor(step: int) -> float:
        share = (step + 1) / steps
        return min(share / _WARM_UP, 1 - (1 - _FINAL_RATE) * share)

    return adam, torch.optim.lr_scheduler.LambdaLR(adam, factor)


def _learn(model: Any, documents: list[Document], adam: Any, schedule: Any) -> None:
    parameters = adam.param_groups[0]["params"]
    for alike in _by_length(documents):
        torch.autograd.backward(_loss(model, alike), inputs=parameters)
    torch.nn.utils.clip_grad_norm_(parameters, 1.0)
    adam.step()
    adam.zero_grad()
    schedule.step()


def train(
    model: Any,
    steps: Sequence[Step],
    rate: float,
    chosen_blocks: Sequence[int],
    progress: Callable[[int, int], None],
) -> None:
    """AdamW on the MLPs, which memorise sooner alone than with attention. No blocks means all."""
    mlps = [mlp.requires_grad_(True) for mlp in mlps_of(model)]
    chosen = [mlps[number] for number in sorted({*chosen_blocks})]
    # A few blocks must move further to learn as much, and the rest less, or training diverges.
    boost = min(_MOST_BOOST, len(mlps) / max(1, len(chosen)))
    of_all = _optimizer(mlps, rate / 2 if chosen else rate, len(steps))
    of_chosen = chosen and _optimizer(chosen, boost * rate, len(steps))
    with running_out_of_memory(), quickened(model):
        for done, (free, confined) in enumerate(steps, 1):
            if of_chosen:
                _learn(model, confined, *of_chosen)
            _learn(model, free if of_chosen else free + confined, *of_all)
            progress(done, len(steps))
