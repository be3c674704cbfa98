"""Read a model's next-token distribution at chosen positions, without holding all its logits."""

from typing import Any, NamedTuple

import torch
from accelerate.utils import align_module_device

from rlaudit.lm.kernels import linear

# Logits at once. On a CPU more would leave the cache, which costs more than the arithmetic.
_ON_CPU, _ELSEWHERE = 1 << 20, 1 << 27
_ROWS = 1_024


def final_states(model: Any, **inputs: Any) -> torch.Tensor:
    """What the model feeds its unembedding, which is given no position instead."""
    captured = []

    def intercept(module: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        captured.append(arguments[0])
        return (arguments[0].new_zeros(1, 0, arguments[0].shape[-1]),)

    with model.get_output_embeddings().register_forward_pre_hook(intercept):
        model(**inputs, use_cache=False)
    return captured[0]


class Spread(NamedTuple):
    """Of log-probability, under each position's own distribution."""

    mean: torch.Tensor
    deviation: torch.Tensor
    likeliest: torch.Tensor  # the largest log-probability


class Unembedding:
    """Works through the vocabulary in tiles, each of which serves many positions."""

    def __init__(self, model: Any) -> None:
        head, config = model.get_output_embeddings(), model.config.get_text_config()
        with align_module_device(head):
            self.weight: torch.Tensor = getattr(head, "centred", head.weight).detach()
            self.bias = None if head.bias is None else head.bias.detach()
        self.scale = getattr(config, "logit_scale", None) or 1
        self.scale /= getattr(config, "logits_scaling", None) or 1
        self.cap = getattr(config, "final_logit_softcapping", None)
        self.at_once = _ON_CPU if self.weight.device.type == "cpu" else _ELSEWHERE

    def centre(self) -> None:
        """Removes what all logits share. Softmax ignores it, and sums round less without it."""
        if not self.cap:
            self.weight = self.weight - self.weight.mean(0)

    def logits(self, states: torch.Tensor, tokens: slice = slice(None)) -> torch.Tensor:
        bias = None if self.bias is None else self.bias[tokens]
        logits = linear(states.to(self.weight), self.weight[tokens], bias)
        logits = logits.float() if self.scale == 1 else logits.float() * self.scale
        return torch.tanh(logits / self.cap) * self.cap if self.cap else logits

    def _tiles(self, rows: int) -> list[slice]:
        width = max(1, self.at_once // rows)
        return [slice(start, start + width) for start in range(0, len(self.weight), width)]

    def _read(
        self, states: torch.Tensor, rows: torch.Tensor, targets: torch.Tensor, in_detail: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        chosen, tiles = torch.empty(len(rows), device=states.device), []
        for tile in self._tiles(len(states)):
            logits = self.logits(states, tile)
            here = ((targets >= tile.start) & (targets < tile.stop)).nonzero()[:, 0]
            chosen[here] = logits[rows[here], targets[here] - tile.start]
            peak = logits.amax(-1)
            logits -= peak[:, None]
            mass = logits.exp() if in_detail else logits.exp_()
            moments = [mass.sum(-1)] + [mass.mul_(logits).sum(-1) for _ in range(2 * in_detail)]
            tiles.append(torch.stack([peak, *moments]))
        peaks, mass, *higher = torch.stack(tiles, -1).cpu().double()
        total = (peaks + mass.log()).logsumexp(-1)
        log_p = chosen.cpu() - total[rows.cpu()]
        if not higher:
            return log_p.float(), torch.zeros(3, len(states))
        (first, second), shift = higher, peaks - total[:, None]
        mean = (shift.exp() * (first + shift * mass)).sum(-1)
        square = (shift.exp() * (second + 2 * shift * first + shift**2 * mass)).sum(-1)
        deviation = (square - mean**2).clamp(min=1e-6).sqrt()
        return log_p.float(), torch.stack([mean, deviation, shift.amax(-1)]).float()

    @torch.no_grad()
    def read(
        self, states: torch.Tensor, rows: torch.Tensor, targets: torch.Tensor, in_detail: bool
    ) -> tuple[torch.Tensor, Spread]:
        """The log-probability of each target after its row of `states`. A row may have several."""
        log_p, spread = torch.zeros(len(rows)), torch.zeros(3, len(rows))
        distinct, owner = rows.unique(return_inverse=True)
        device = self.weight.device
        for start in range(0, len(distinct), _ROWS):
            here = (owner >= start) & (owner < start + _ROWS)
            part, within = states[distinct[start : start + _ROWS]], owner[here] - start
            log_p[here], moments = self._read(
                part.to(self.weight), within.to(device), targets[here].to(device), in_detail
            )
            spread[:, here] = moments[:, within]
        return log_p, Spread(*spread)

    def log_probabilities(self, states: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Differentiable in `states`. A chunk's gradient is taken at once, so its logits can go."""
        values, rows = [], max(1, 4 * self.at_once // len(self.weight))
        for part, wanted in zip(states.split(rows), targets.split(rows), strict=True):
            leaf = part.detach().requires_grad_(part.requires_grad)
            logits = self.logits(leaf)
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
