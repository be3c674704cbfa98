"""A model's next-token distribution at chosen positions, without holding all of its logits."""

from typing import Any, NamedTuple

import torch
from accelerate.utils import align_module_device

from rlaudit.lm.kernels import linear

# Logits at once. On a CPU more would leave the cache, which costs more than the arithmetic.
_CPU_TILE, _GPU_TILE = 1 << 20, 1 << 27
_POSITIONS_PER_TILE = 1_024
_TILES_PER_GRADIENT_CHUNK = 4
_MIN_VARIANCE = 1e-6  # rounding can make it negative where the model is certain


def final_states(model: Any, **inputs: Any) -> torch.Tensor:
    """The hidden states that enter the unembedding. The logits themselves are not computed."""
    captured = []

    def intercept(_: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        captured.append(arguments[0])
        return (arguments[0].new_zeros(1, 0, arguments[0].shape[-1]),)

    with model.get_output_embeddings().register_forward_pre_hook(intercept):
        model(**inputs, use_cache=False)
    return captured[0]


class LogProbStatistics(NamedTuple):
    """Of a token's log-probability, under each position's own next-token distribution."""

    mean: torch.Tensor
    std: torch.Tensor
    max: torch.Tensor


class Unembedding:
    """Works through the vocabulary in tiles, each of which serves many positions."""

    def __init__(self, model: Any) -> None:
        head, config = model.get_output_embeddings(), model.config.get_text_config()
        with align_module_device(head):
            self.weight: torch.Tensor = getattr(head, "centred", head.weight).detach()
            self.bias = None if head.bias is None else head.bias.detach()
        self.scale = getattr(config, "logit_scale", None) or 1
        self.scale /= getattr(config, "logits_scaling", None) or 1
        self.softcap = getattr(config, "final_logit_softcapping", None)
        self.tile_size = _CPU_TILE if self.weight.device.type == "cpu" else _GPU_TILE

    def centre(self) -> None:
        """Removes the offset that all logits share: softmax ignores it, and it adds rounding."""
        if not self.softcap:
            self.weight = self.weight - self.weight.mean(0)

    def logits(self, states: torch.Tensor, tokens: slice = slice(None)) -> torch.Tensor:
        bias = None if self.bias is None else self.bias[tokens]
        logits = linear(states.to(self.weight), self.weight[tokens], bias)
        logits = logits.float() if self.scale == 1 else logits.float() * self.scale
        return torch.tanh(logits / self.softcap) * self.softcap if self.softcap else logits

    def _tiles(self, positions: int) -> list[slice]:
        width = max(1, self.tile_size // positions)
        return [slice(start, start + width) for start in range(0, len(self.weight), width)]

    def _score_chunk(
        self, states: torch.Tensor, rows: torch.Tensor, targets: torch.Tensor, with_statistics: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """An online softmax: each tile gives its maximum, and its moments about that maximum."""
        target_logits, tile_sums = torch.empty(len(rows), device=states.device), []
        for tile in self._tiles(len(states)):
            logits = self.logits(states, tile)
            in_tile = ((targets >= tile.start) & (targets < tile.stop)).nonzero()[:, 0]
            target_logits[in_tile] = logits[rows[in_tile], targets[in_tile] - tile.start]
            peak = logits.amax(-1)
            logits -= peak[:, None]
            if with_statistics:
                terms = logits.exp()
                moments = [terms.sum(-1), terms.mul_(logits).sum(-1), terms.mul_(logits).sum(-1)]
            else:
                moments = [logits.exp_().sum(-1)]
            tile_sums.append(torch.stack([peak, *moments]))
        peaks, mass, *higher_moments = torch.stack(tile_sums, -1).cpu().double()
        log_normaliser = (peaks + mass.log()).logsumexp(-1)
        log_p = target_logits.cpu() - log_normaliser[rows.cpu()]
        if not with_statistics:
            return log_p.float(), torch.zeros(len(LogProbStatistics._fields), len(states))
        first, second = higher_moments
        shift = peaks - log_normaliser[:, None]
        mean = (shift.exp() * (first + shift * mass)).sum(-1)
        mean_square = (shift.exp() * (second + 2 * shift * first + shift**2 * mass)).sum(-1)
        std = (mean_square - mean**2).clamp(min=_MIN_VARIANCE).sqrt()
        return log_p.float(), torch.stack([mean, std, shift.amax(-1)]).float()

    @torch.no_grad()
    def score_targets(
        self,
        states: torch.Tensor,
        rows: torch.Tensor,
        targets: torch.Tensor,
        *,
        with_statistics: bool,
    ) -> tuple[torch.Tensor, LogProbStatistics]:
        """The log-probability of each target after its row of `states`. A row may have several."""
        log_p = torch.zeros(len(rows))
        statistics = torch.zeros(len(LogProbStatistics._fields), len(rows))
        distinct, inverse = rows.unique(return_inverse=True)
        device = self.weight.device
        for start in range(0, len(distinct), _POSITIONS_PER_TILE):
            stop = start + _POSITIONS_PER_TILE
            in_chunk = (inverse >= start) & (inverse < stop)
            chunk, chunk_rows = states[distinct[start:stop]], inverse[in_chunk] - start
            log_p[in_chunk], chunk_statistics = self._score_chunk(
                chunk.to(self.weight),
                chunk_rows.to(device),
                targets[in_chunk].to(device),
                with_statistics,
            )
            statistics[:, in_chunk] = chunk_statistics[:, chunk_rows]
        return log_p, LogProbStatistics(*statistics)

    def log_probabilities(self, states: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Differentiable in `states`. Gradients are taken chunk by chunk, to free the logits."""
        values, size = [], max(1, _TILES_PER_GRADIENT_CHUNK * self.tile_size // len(self.weight))
        for chunk, chunk_targets in zip(states.split(size), targets.split(size), strict=True):
            leaf = chunk.detach().requires_grad_(chunk.requires_grad)
            logits = self.logits(leaf)
            at_targets = (torch.arange(len(chunk_targets)), chunk_targets.to(logits.device))
            with torch.no_grad():
                log_p = logits.log_softmax(-1)
                value = log_p[at_targets].to(chunk.device)
            if chunk.requires_grad:
                logit_gradient = log_p.exp_().neg_()  # one-hot minus softmax
                logit_gradient[at_targets] += 1
                (gradient,) = torch.autograd.grad(logits, leaf, logit_gradient)
                # This term is zero, and carries the gradient.
                value = value + ((chunk - leaf.detach()) * gradient).sum(-1)
            values.append(value)
        return torch.cat(values)
