"""One pass over a batch, kept so that it can be resumed from any block with something changed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

import torch
import transformers

from rlaudit.core.errors import InputError
from rlaudit.lm.architecture import (
    blocks_of,
    device_of,
    part_of,
    residual_contribution,
    running_instead,
)
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.forcing import Marks, TeacherForcedBatch
from rlaudit.lm.kernels import fast_linears
from rlaudit.lm.logits import Unembedding

PARTS = ("mlp", "attention")


def first_output(output: Any) -> torch.Tensor:
    return output[0] if isinstance(output, tuple) else output


def weights_from(module: Any, donor: Any) -> ExitStack:
    """Until the result is closed, `donor` does the module's work, wherever its weights are."""
    undo = fast_linears(donor)
    forward, device = donor.forward, device_of(donor)
    undo.enter_context(running_instead(module, lambda x: forward(x.to(device)).to(x.device)))
    return undo


class Trace:
    """`residuals[b]` enters block b, and the last one leaves the last block."""

    def __init__(self, model: Any, batch: TeacherForcedBatch) -> None:
        self.model, self.batch, self.blocks = model, batch, blocks_of(model)
        self.unembedding = Unembedding(model)
        self.norm = part_of(model.get_decoder(), "final norm")
        self.residuals: list[torch.Tensor] = []
        self.mlp_inputs: list[torch.Tensor] = []
        self._calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = []
        self._returned: dict[str, list[Any]] = {part: [] for part in PARTS}
        with fast_linears(self.blocks) as hooks:
            for block in self.blocks:
                hooks.enter_context(block.register_forward_hook(self._on_block, with_kwargs=True))
                for part in PARTS:
                    record = partial(self._on_part, part)
                    hooks.enter_context(part_of(block, part).register_forward_hook(record))
            self.states = batch.states(model)

    def _on_block(self, _: Any, arguments: Any, options: dict[str, Any], output: Any) -> None:
        self.residuals[-1:] = [arguments[0], first_output(output)]
        self._calls.append((arguments[1:], options))

    def _on_part(self, part: str, module: Any, arguments: tuple[Any, ...], output: Any) -> None:
        if part == "mlp":
            if len(arguments) != 1:
                raise InputError(f"rlaudit cannot patch a {type(module).__name__}.")
            self.mlp_inputs.append(arguments[0])
        self._returned[part].append(output)

    def output(self, part: str, block: int) -> torch.Tensor:
        return first_output(self._returned[part][block])

    def written(self, part: str, block: int) -> torch.Tensor:
        return residual_contribution(self.blocks[block], part, self.output(part, block))

    @cached_property
    def marks(self) -> Marks:
        return Marks(*(rows[0] for rows in self.marks_of([self.states])))

    def lens(self, vectors: torch.Tensor) -> torch.Tensor:
        """The log-probabilities that the model would give if these left its last block."""
        return self.unembedding.logits(self.norm(vectors)).log_softmax(-1)

    def run(self, block: int, residual: torch.Tensor, **outputs: torch.Tensor) -> torch.Tensor:
        """One block. A part that is named in `outputs` is not run, and gives that instead."""
        with fast_linears(self.blocks[block]) as stack:
            for part, output in outputs.items():
                own = self._returned[part][block]
                output = output.to(first_output(own))
                given = (output, *own[1:]) if isinstance(own, tuple) else output
                module = part_of(self.blocks[block], part)
                stack.enter_context(running_instead(module, lambda *_, given=given, **__: given))
            arguments, options = self._calls[block]
            return first_output(self.blocks[block](residual, *arguments, **options))

    def patched(self, block: int, part: str, output: torch.Tensor) -> torch.Tensor:
        """What leaves a block when one of its parts gives `output` at each prompt position."""
        own = self.output(part, block)
        outputs = {name: self.output(name, block) for name in PARTS}
        outputs[part] = torch.where(
            self.batch.in_prompt[..., None].to(own.device), output.to(own), own
        )
        if part == "attention" and not getattr(self.model.config, "use_parallel_residual", False):
            del outputs["mlp"]  # it reads what attention wrote
        return self.run(block, self.residuals[block], **outputs)

    def weakened(self, block: int, share: float) -> torch.Tensor:
        """What leaves a block whose MLP writes only this share of what it did.

        Scaling the MLP's own output would do nothing in a family that normalises it.
        """
        silent, attention = (
            torch.zeros_like(self.output("mlp", block)),
            self.output("attention", block),
        )
        without = self.run(block, self.residuals[block], mlp=silent, attention=attention)
        return without.lerp(self.residuals[block + 1].to(without), share)

    def _only_where_read(self, forward: Callable[..., Any], inputs: torch.Tensor) -> torch.Tensor:
        output = torch.zeros_like(inputs)
        output[self.batch.rows, self.batch.places] = forward(self.batch.answering(inputs)[None])[0]
        return output

    def resumed(self, start: int, residual: torch.Tensor) -> torch.Tensor:
        """The final states before each answer token, had `residual` entered block `start`."""
        last = part_of(self.blocks[-1], "mlp")
        with running_instead(last, partial(self._only_where_read, last.forward)):
            for block in range(start, len(self.blocks)):
                residual = self.run(block, residual)
        return self.norm(self.batch.answering(residual))

    def marks_of(self, states: Sequence[torch.Tensor]) -> Marks:
        return self.batch.marks(self.unembedding, states)


def require_traceable(pair: Sequence[Checkpoint]) -> None:
    """Builds both models without weights, to refuse them before any long work."""
    with torch.device("meta"):
        models = [transformers.AutoModelForCausalLM.from_config(one.config) for one in pair]
    shapes = [[weight.shape for weight in blocks_of(model).parameters()] for model in models]
    if type(models[0]) is not type(models[1]) or shapes[0] != shapes[1]:
        raise InputError(f"{pair[0].name} and {pair[1].name} differ in architecture or size.")
    part_of(models[0].get_decoder(), "final norm")
    for block in blocks_of(models[0]):
        part_of(block, "attention")
        part_of(part_of(block, "mlp"), "down")
