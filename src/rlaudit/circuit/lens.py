"""What each block would answer, and how far the base's differs, just before the answer."""

from typing import Any

import torch

from rlaudit.lm.architecture import matrices_of, mlps_of
from rlaudit.lm.kernels import fast_linears
from rlaudit.lm.tracing import PARTS, Trace, weights_from

STREAMS = ("residual", *PARTS)


def divergence(log_p: torch.Tensor, log_q: torch.Tensor) -> torch.Tensor:
    """Jensen and Shannon's, in nats."""
    log_q = log_q.to(log_p.device)
    log_mean = torch.logaddexp(log_p, log_q) - torch.tensor(2.0).log()
    both = torch.stack([log_p, log_q])
    return (both.exp() * (both - log_mean)).sum(-1).mean(0).clamp(min=0)


def _swapped(trace: Trace, block: int, ours: Any, theirs: Any) -> torch.Tensor:
    mlp, attention = mlps_of(trace.model)[block], trace.output("attention", block)
    with fast_linears(mlp), weights_from(ours, theirs):
        output = mlp(trace.mlp_inputs[block])
    left = trace.run(block, trace.residuals[block], mlp=output, attention=attention)
    return trace.lens(trace.batch.asking(left))


def lens_sweep(tuned: Trace, base: Trace) -> dict[str, torch.Tensor]:
    """Each by block and item."""
    batch, found = tuned.batch, dict[str, list[torch.Tensor]]()

    def note(name: str, values: torch.Tensor) -> None:
        found.setdefault(name, []).append(values.cpu())

    def read(name: str, trace: Trace, vectors: torch.Tensor) -> torch.Tensor:
        log_p = trace.lens(batch.asking(vectors))
        gold = log_p.gather(1, batch.first_targets[:, None].to(log_p.device))
        note(f"lens_{name}", gold[:, 0])
        note(f"rank_{name}", (log_p > gold).sum(1) + 1)
        return log_p

    for block, (ours, theirs) in enumerate(
        zip(mlps_of(tuned.model), mlps_of(base.model), strict=True)
    ):
        own = read("residual", tuned, tuned.residuals[block + 1])
        note("jsd_layer", divergence(own, read("base", base, base.residuals[block + 1])))
        for part in PARTS:
            read(part, tuned, tuned.written(part, block))
        for role, matrix in matrices_of(ours).items():
            swapped = _swapped(tuned, block, matrix, matrices_of(theirs)[role])
            note(f"jsd_{role}", divergence(own, swapped))
    return {name: torch.stack(rows) for name, rows in found.items()}
