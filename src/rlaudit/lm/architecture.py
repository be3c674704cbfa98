"""Where a model keeps its blocks, and a block its parts. A new family adds its names here."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from rlaudit.errors import InputError

_NAMES = {
    "mlp": ("mlp",),
    "attention": ("self_attn", "attention", "attn"),
    "gate": ("gate_proj",),
    "up": ("up_proj", "gate_up_proj", "dense_h_to_4h", "c_fc", "fc_in", "fc1"),
    "down": ("down_proj", "dense_4h_to_h", "c_proj", "fc_out", "fc2"),
    "final norm": ("norm", "final_layer_norm", "ln_f", "final_layernorm"),
}


def _find(owner: Any, role: str) -> Any:
    return next((getattr(owner, name) for name in _NAMES[role] if hasattr(owner, name)), None)


def part_of(owner: Any, role: str) -> Any:
    if (part := _find(owner, role)) is None:
        raise InputError(f"rlaudit cannot find the {role} part of a {type(owner).__name__}.")
    return part


def block_count(config: Any) -> int:
    return int(config.get_text_config().num_hidden_layers)


def blocks_of(model: Any) -> torch.nn.ModuleList:
    for module in model.get_decoder().modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == block_count(model.config):
            return module
    raise InputError(f"rlaudit cannot find the blocks of {type(model).__name__}.")


def mlps_of(model: Any) -> list[Any]:
    return [part_of(block, "mlp") for block in blocks_of(model)]


def matrices_of(mlp: Any) -> dict[str, Any]:
    return {role: part for role in ("gate", "up", "down") if (part := _find(mlp, role))}


def value_vectors(mlp: Any) -> torch.Tensor:
    """A view of the down matrix with one row for each key. GPT-2 stores it that way round."""
    down = part_of(mlp, "down")
    return down.weight.T if isinstance(down, torch.nn.Linear) else down.weight


def running_instead(module: Any, forward: Callable[..., Any]) -> ExitStack:
    """Until the result is closed. Unlike a hook, this spares the module's own work."""
    undo = ExitStack()
    undo.callback(setattr, module, "forward", module.forward)
    module.forward = forward
    return undo


@contextmanager
def weights_from(module: Any, donor: Any) -> Iterator[None]:
    pairs = list(zip(module.parameters(), donor.parameters(), strict=True))
    own = [parameter.data for parameter, _ in pairs]
    try:
        for parameter, other in pairs:
            parameter.data = other.data.to(parameter.device)
        yield
    finally:
        for (parameter, _), data in zip(pairs, own, strict=True):
            parameter.data = data
