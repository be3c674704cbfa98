"""Activation patching between a model and its base, and path patching within the model.

As in Yan et al. (arXiv 2601.11061), one MLP or attention output is patched at every prompt
position. They then sample responses; here the measure is the gold's teacher-forced log-probability.
Their "path patching" is that activation patching. Ours changes the input of a single receiver.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import product
from typing import Any

import torch

from rlaudit.lm.architecture import blocks_of, submodule_of
from rlaudit.lm.intervene.patching import SUBLAYERS, Trace, first_output, swap_module
from rlaudit.lm.score.teacher_forcing import TeacherForcedBatch

WEAKENING_FACTOR = 0.8  # a change small enough that the rest of the model still works
_RECHECKED_ONE_IN = 4  # screening runs this share of the MLP patches exactly


def _patch(receiver: Trace, donor: Trace, sites: Iterable[tuple[str, int]]) -> torch.Tensor:
    states = [
        receiver.resume(block + 1, receiver.patch(block, part, donor.output(part, block)))
        for part, block in sites
    ]
    return receiver.score_answers(states).log_p


def exact_sweep(receiver: Trace, donor: Trace) -> torch.Tensor:
    """By part, block and item: the receiver, with that one output taken from the donor."""
    sites = product(SUBLAYERS, range(len(receiver.blocks)))
    return _patch(receiver, donor, sites).unflatten(0, (len(SUBLAYERS), -1))


def _attribution_patching(receiver: Any, donor: Trace) -> torch.Tensor:
    """By part, block and item: each patch's effect to first order, from one backward pass."""
    batch, coefficients = donor.batch, []

    def interpolating_hook(part: str, block: int) -> Callable[..., Any]:
        coefficient = torch.zeros(len(batch), 1, 1, requires_grad=True)
        coefficients.append(coefficient)

        def hook(module: Any, arguments: Any, returned: Any) -> Any:
            output = first_output(returned)
            in_prompt = batch.in_prompt[..., None].to(output)
            delta = (donor.output(part, block).to(output) - output.detach()) * in_prompt
            mixed = output + coefficient.to(output) * delta
            return (mixed, *returned[1:]) if isinstance(returned, tuple) else mixed

        return hook

    with torch.enable_grad(), ExitStack() as hooks:
        for part, (number, block) in product(SUBLAYERS, enumerate(blocks_of(receiver))):
            hook = interpolating_hook(part, number)
            hooks.enter_context(submodule_of(block, part).register_forward_hook(hook))
        log_p = batch.log_probabilities(receiver)
        gradients = torch.stack(torch.autograd.grad(log_p.sum(), coefficients))
    return gradients.view(len(SUBLAYERS), -1, len(batch))


def screened_sweep(receiver: Trace, donor: Trace) -> torch.Tensor:
    """Like `exact_sweep`, but exact only for the MLPs with the largest estimated effects."""
    effects, mlp = _attribution_patching(receiver.model, donor), SUBLAYERS.index("mlp")
    count = max(1, len(receiver.blocks) // _RECHECKED_ONE_IN)
    largest = effects[mlp].mean(-1).abs().topk(count).indices.tolist()
    log_p = receiver.answer_scores.log_p + effects
    log_p[mlp, largest] = _patch(receiver, donor, [("mlp", block) for block in largest])
    return log_p


def weakening_sweep(trace: Trace) -> torch.Tensor:
    """By block and item: the model with that block's MLP output scaled down. It needs no base."""
    states = [
        trace.resume(block + 1, trace.scale_mlp(block, WEAKENING_FACTOR))
        for block in range(len(trace.blocks))
    ]
    return trace.score_answers(states).log_p


def _sender_delta(trace: Trace, block: int, base: Any | None) -> torch.Tensor:
    """How a block's output changes if its MLP has the base's weights, or else is scaled down."""
    output, mlp = trace.residuals[block + 1], submodule_of(trace.blocks[block], "mlp")
    if base is None:
        in_prompt = trace.batch.in_prompt[..., None].to(output)
        return (trace.scale_mlp(block, WEAKENING_FACTOR).to(output) - output) * in_prompt
    with swap_module(mlp, submodule_of(blocks_of(base)[block], "mlp")):
        base_output = mlp(trace.mlp_inputs[block])
    return trace.patch(block, "mlp", base_output).to(output) - output


def path_sweep(
    tuned: Any, base: Any | None, senders: Sequence[int], batch: TeacherForcedBatch
) -> dict[str, torch.Tensor]:
    """The gold's log-probability when the senders' output changes.

    In "every_path" all later blocks see the change. In "paths", by later block, only its MLP does.
    """
    trace, first_receiver = Trace(tuned, batch), max(senders) + 1
    after_senders = trace.residuals[first_receiver]
    deltas = [_sender_delta(trace, block, base).to(after_senders) for block in senders]
    delta = torch.stack(deltas).sum(0)
    states = [trace.resume(first_receiver, after_senders + delta)]
    for block in range(first_receiver, len(trace.blocks)):
        clean = trace.residuals[block]
        patched = clean + delta.to(clean)
        output = trace.run(block, patched, attention=trace.output("attention", block))
        # The change is taken out of the residual stream again, leaving only the MLP's response.
        states.append(trace.resume(block + 1, output - (patched - clean).to(output)))
    log_p = trace.score_answers(states).log_p
    return {"every_path": log_p[0], "paths": log_p[1:]}
