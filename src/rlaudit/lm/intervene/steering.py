"""Scale chosen MLP neurons: the activations that enter the down projection."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch

from rlaudit.core.errors import InputError
from rlaudit.lm.architecture import device_of, mlps_of, neuron_count, submodule_of, value_vectors


@dataclass(frozen=True, eq=False)
class Neurons:
    """Each neuron's activation is multiplied by 1 + weight * (scale - 1)."""

    blocks: torch.Tensor
    indices: torch.Tensor  # each neuron's index within its block
    weights: torch.Tensor
    scale: float = 0.0

    @classmethod
    def of(cls, weights: torch.Tensor) -> "Neurons":
        """From a table of shape (blocks, neurons), in which 0 leaves a neuron alone."""
        blocks, indices = weights.nonzero().T
        return cls(blocks, indices, weights[blocks, indices].float())

    @cached_property
    def _digest(self) -> str:
        parts = (self.blocks.tolist(), self.indices.tolist(), self.weights.tolist(), self.scale)
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"Neurons({self._digest})"  # part of the key of a stored generation

    def __len__(self) -> int:
        return len(self.blocks)

    def factors(self, model: Any) -> dict[int, torch.Tensor]:
        """For each block that has any of these neurons, a factor for every one of its neurons."""
        mlps, factors = mlps_of(model), {}
        for block in self.blocks.unique().tolist():
            in_block = self.blocks == block
            indices = self.indices[in_block]
            width = neuron_count(mlps[block]) if 0 <= block < len(mlps) else 0
            if indices.min() < 0 or indices.max() >= width:
                raise InputError("These neurons were chosen for a model of another shape.")
            factors[block] = torch.ones(width)
            factors[block][indices] += self.weights[in_block] * (self.scale - 1)
        return factors


def _multiply(factor: torch.Tensor, _: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    (activations,) = arguments
    return (activations * factor.to(activations),)


def scale_neurons(model: Any, factors: Mapping[int, torch.Tensor]) -> ExitStack:
    """Multiplies each block's neurons by its factors, at every position, until it is closed."""
    hooks = ExitStack()
    mlps = mlps_of(model) if factors else []  # a model with unknown MLPs can still run unsteered
    for block, factor in factors.items():
        down = submodule_of(mlps[block], "down")
        hooks.enter_context(down.register_forward_pre_hook(partial(_multiply, factor)))
    return hooks


def scale_neurons_by_row(model: Any, neurons_by_row: Sequence[Neurons | None]) -> ExitStack:
    """Scales different neurons in each row of a batch, until it is closed."""
    factors = {neurons: neurons.factors(model) for neurons in set(neurons_by_row) if neurons}
    tables: dict[int, torch.Tensor] = {}
    for row, neurons in enumerate(neurons_by_row):
        if not neurons:
            continue
        for block, factor in factors[neurons].items():
            if block not in tables:
                shape = (len(neurons_by_row), 1, len(factor))
                tables[block] = torch.ones(shape, device=device_of(model))
            tables[block][row] = factor
    return scale_neurons(model, tables)


@torch.no_grad()
def fold_into_weights(model: Any, neurons: Neurons) -> None:
    """Scaling a neuron is scaling its value vector, so the result is an ordinary model."""
    for block, factor in neurons.factors(model).items():
        vectors = value_vectors(mlps_of(model)[block])
        vectors.mul_(factor[:, None].to(vectors))
