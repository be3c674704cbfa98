"""Logits for chosen positions only, a chunk at a time."""

from typing import Any

import torch

# On a CPU a larger chunk is fresh memory each time, which costs more than the arithmetic.
_AT_ONCE_ON_CPU, _AT_ONCE_ELSEWHERE = 1 << 22, 1 << 27


def chunk_rows(model: Any) -> int:
    at_once = _AT_ONCE_ON_CPU if model.device.type == "cpu" else _AT_ONCE_ELSEWHERE
    return max(1, at_once // int(model.config.get_text_config().vocab_size))


def final_states(model: Any, **inputs: Any) -> torch.Tensor:
    """What the model feeds its unembedding, which is given no position instead."""
    captured = []

    def intercept(module: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        captured.append(arguments[0])
        return (arguments[0].new_zeros(1, 0, arguments[0].shape[-1]),)

    with model.get_output_embeddings().register_forward_pre_hook(intercept):
        model(**inputs, use_cache=False)
    return captured[0]


def logits_of(model: Any, states: torch.Tensor) -> torch.Tensor:
    config = model.config.get_text_config()
    logits: torch.Tensor = model.get_output_embeddings()(states).float()
    scale = (getattr(config, "logit_scale", 1) or 1) / (getattr(config, "logits_scaling", 1) or 1)
    if scale != 1:
        logits = logits * scale
    cap = getattr(config, "final_logit_softcapping", None)
    return torch.tanh(logits / cap) * cap if cap else logits


def log_probabilities(model: Any, states: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Differentiable in `states`. A chunk's gradient is taken at once, so its logits can go."""
    values, rows = [], chunk_rows(model)
    for part, wanted in zip(states.split(rows), targets.split(rows), strict=True):
        leaf = part.detach().requires_grad_(part.requires_grad)
        logits = logits_of(model, leaf)
        at = (torch.arange(len(wanted)), wanted.to(logits.device))
        with torch.no_grad():
            log_p = logits.log_softmax(-1)
            value = log_p[at].to(part.device)
        if part.requires_grad:
            error = log_p.exp_().neg_()
            error[at] += 1
            (slope,) = torch.autograd.grad(logits, leaf, error)
            value = value + ((part - leaf.detach()) * slope).sum(-1)
        values.append(value)
    return torch.cat(values)
