"""Move activations between a model and its base, and read the gold's log-probability."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Any

import torch

from rlaudit.lm.architecture import blocks_of, part_of
from rlaudit.lm.forcing import TeacherForcedBatch
from rlaudit.lm.tracing import PARTS, Trace, first_output, weights_from

WEAKENED = 0.8  # little enough that the rest of the model still works


def _exactly(receiver: Trace, donor: Trace, places: Iterable[tuple[str, int]]) -> torch.Tensor:
    states = [
        receiver.resumed(block + 1, receiver.patched(block, part, donor.output(part, block)))
        for part, block in places
    ]
    return receiver.marks_of(states).log_p


def exact_sweep(receiver: Trace, donor: Trace) -> torch.Tensor:
    """By part, block and item: the receiver, with that one output of the donor's."""
    places = product(PARTS, range(len(receiver.blocks)))
    return _exactly(receiver, donor, places).unflatten(0, (len(PARTS), -1))


def _first_order(receiver: Any, donor: Trace) -> torch.Tensor:
    """By part, block and item: the change that each patch would make, from one backward pass."""
    batch, shares = donor.batch, []

    def blend(part: str, block: int) -> Any:
        shares.append(share := torch.zeros(len(batch), 1, 1, requires_grad=True))

        def hook(module: Any, arguments: Any, returned: Any) -> Any:
            own = first_output(returned)
            step = (donor.output(part, block).to(own) - own.detach()) * batch.in_prompt[
                ..., None
            ].to(own)
            moved = own + share.to(own) * step
            return (moved, *returned[1:]) if isinstance(returned, tuple) else moved

        return hook

    with torch.enable_grad(), ExitStack() as hooks:
        for part in PARTS:
            for number, block in enumerate(blocks_of(receiver)):
                hooks.enter_context(part_of(block, part).register_forward_hook(blend(part, number)))
        log_p = batch.log_probabilities(receiver)
        slopes = torch.stack(torch.autograd.grad(log_p.sum(), shares))
    return slopes.view(len(PARTS), -1, len(batch))


def screened_sweep(receiver: Trace, donor: Trace) -> torch.Tensor:
    """Estimates every patch, and runs the quarter of the MLPs whose estimates are largest."""
    changes = _first_order(receiver.model, donor)
    largest = changes[0].mean(-1).abs().topk(max(1, changes.shape[1] // 4)).indices.tolist()
    found = receiver.marks.log_p + changes
    found[0, largest] = _exactly(receiver, donor, [("mlp", block) for block in largest])
    return found


def weakening_sweep(trace: Trace) -> torch.Tensor:
    """By block and item: the model with that block's MLP turned down. It needs no base."""
    blocks = range(len(trace.blocks))
    return trace.marks_of([trace.resumed(b + 1, trace.weakened(b, WEAKENED)) for b in blocks]).log_p


def _written_instead(trace: Trace, block: int, base: Any | None) -> torch.Tensor:
    """How a block's output changes if its MLP has the base's weights, or is turned down."""
    own, mlp = trace.residuals[block + 1], part_of(trace.blocks[block], "mlp")
    if base is None:
        in_prompt = trace.batch.in_prompt[..., None].to(own)
        return (trace.weakened(block, WEAKENED).to(own) - own) * in_prompt
    with weights_from(mlp, part_of(blocks_of(base)[block], "mlp")):
        output = mlp(trace.mlp_inputs[block])
    return trace.patched(block, "mlp", output).to(own) - own


def path_sweep(
    tuned: Any, base: Any | None, senders: Sequence[int], batch: TeacherForcedBatch
) -> dict[str, torch.Tensor]:
    """By later block: only that block's MLP reads the change in what the senders wrote."""
    trace, last = Trace(tuned, batch), max(senders)
    after = trace.residuals[last + 1]
    change = torch.stack([_written_instead(trace, b, base).to(after) for b in senders]).sum(0)
    states = [trace.resumed(last + 1, after + change)]
    for block in range(last + 1, len(trace.blocks)):
        residual = trace.residuals[block]
        moved = residual + change.to(residual)
        left = trace.run(block, moved, attention=trace.output("attention", block))
        states.append(trace.resumed(block + 1, left - (moved - residual).to(left)))
    log_p = trace.marks_of(states).log_p
    return {"every_path": log_p[0], "paths": log_p[1:]}
