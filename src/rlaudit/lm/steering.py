"""Scale chosen MLP keys: the activations that the down matrix reads."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch

from rlaudit.core.errors import InputError
from rlaudit.lm.architecture import device_of, mlps_of, neuron_count, part_of, value_vectors


@dataclass(frozen=True, eq=False)
class Neurons:
    """At `scale`, a key is multiplied by 1 + weight * (scale - 1)."""

    blocks: torch.Tensor
    numbers: torch.Tensor
    weights: torch.Tensor
    scale: float = 0.0

    @classmethod
    def of(cls, weights: torch.Tensor) -> "Neurons":
        """From a table with a row for each block, in which 0 leaves a key alone."""
        blocks, numbers = weights.nonzero().T
        return cls(blocks, numbers, weights[blocks, numbers].float())

    @cached_property
    def _digest(self) -> str:
        parts = (self.blocks.tolist(), self.numbers.tolist(), self.weights.tolist(), self.scale)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"Keys({self._digest})"  # stored passes are found by it

    def __len__(self) -> int:
        return len(self.blocks)

    def factors(self, model: Any) -> dict[int, torch.Tensor]:
        """For each block that has any of these keys, a factor for every one of its keys."""
        mlps, factors = mlps_of(model), {}
        for block in self.blocks.unique().tolist():
            here = self.blocks == block
            width = neuron_count(mlps[block]) if 0 <= block < len(mlps) else 0
            if not 0 <= self.numbers[here].min() <= self.numbers[here].max() < width:
                raise InputError("These keys were chosen for a model of another shape.")
            factors[block] = torch.ones(width)
            factors[block][self.numbers[here]] += self.weights[here] * (self.scale - 1)
        return factors


def _scaled(factor: torch.Tensor, _: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    return (arguments[0] * factor.to(arguments[0]),)


def scaling(model: Any, factors: Mapping[int, torch.Tensor]) -> ExitStack:
    """Multiplies each block's keys by its factors, at every position, until it is closed."""
    hooks, mlps = ExitStack(), factors and mlps_of(model)
    for block, factor in factors.items():
        down = part_of(mlps[block], "down")
        hooks.enter_context(down.register_forward_pre_hook(partial(_scaled, factor)))
    return hooks


def scaling_rows(model: Any, keys: Sequence[Neurons | None]) -> ExitStack:
    """Each row of a batch has its own keys."""
    found = {one: one.factors(model) for one in {*keys} if one}
    table: dict[int, torch.Tensor] = {}
    for row, one in enumerate(keys):
        for block, factor in found[one].items() if one else ():
            if block not in table:
                table[block] = torch.ones(len(keys), 1, len(factor), device=device_of(model))
            table[block][row] = factor
    return scaling(model, table)


@torch.no_grad()
def fold_into(model: Any, keys: Neurons) -> None:
    """Scaling a key is scaling its value vector, so the result is an ordinary model."""
    for block, factor in keys.factors(model).items():
        vectors = value_vectors(mlps_of(model)[block])
        vectors.mul_(factor[:, None].to(vectors))
