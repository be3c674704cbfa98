"""Find a model's transformer blocks and their submodules. A new family adds its names here."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from accelerate.utils import align_module_device

from rlaudit.core.errors import InputError
from rlaudit.lm.load.adapters import LoraLinear

_SUBMODULE_NAMES = {
    "mlp": ("mlp",),
    "attention": ("self_attn", "attention", "attn"),
    "gate": ("gate_proj",),
    "up": ("up_proj", "gate_up_proj", "dense_h_to_4h", "c_fc", "fc_in", "fc1"),
    "down": ("down_proj", "dense_4h_to_h", "c_proj", "fc_out", "fc2"),
    "final norm": ("norm", "final_layer_norm", "ln_f", "final_layernorm"),
    # OLMo 2 and 3, Gemma 2 and 3 and GLM-4 normalise the outputs of attention and of the MLP.
    "norm after mlp": ("post_feedforward_layernorm", "post_mlp_layernorm"),
    "norm after attention": ("post_self_attn_layernorm", "post_attention_layernorm"),
}

_FIRST_ORDINARY_TOKEN = 260  # past the byte tokens and leading special tokens of most vocabularies


def ordinary_tokens(offsets: Sequence[int], vocabulary: int) -> tuple[int, ...]:
    """Token ids for testing a fast path against a plain pass. Special tokens magnify rounding."""
    start = min(_FIRST_ORDINARY_TOKEN, vocabulary - max(offsets) - 1)
    return tuple(start + offset for offset in offsets)


def _find(owner: Any, role: str) -> Any:
    names = _SUBMODULE_NAMES[role]
    return next((getattr(owner, name) for name in names if hasattr(owner, name)), None)


def submodule_of(owner: Any, role: str) -> Any:
    part = _find(owner, role)
    if part is None:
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
    return [submodule_of(block, "mlp") for block in blocks_of(model)]


def projections_of(mlp: Any) -> dict[str, Any]:
    return {role: part for role in ("gate", "up", "down") if (part := _find(mlp, role))}


def residual_contribution(block: Any, part: str, output: torch.Tensor) -> torch.Tensor:
    """What the output of attention or of the MLP adds to the residual stream."""
    # Without a norm after the MLP, the one "after attention" is the MLP's input norm.
    has_norms = _find(block, "norm after mlp") is not None
    return submodule_of(block, f"norm after {part}")(output) if has_norms else output


def device_of(module: Any) -> torch.device:
    """Where a module computes. An offloaded one has its weights there only while it runs."""
    owner = next(m for m in module.modules() if list(m.parameters(recurse=False)))
    device = next(owner.parameters()).device
    return torch.device(owner._hf_hook.execution_device) if device.type == "meta" else device


def _by_neuron(down: Any, weight: torch.Tensor) -> torch.Tensor:
    """With a row for each neuron, as GPT-2's Conv1D stores it already."""
    return weight.T if isinstance(down, torch.nn.Linear) else weight


def neuron_count(mlp: Any) -> int:
    down = submodule_of(mlp, "down")
    return len(_by_neuron(down, down.weight))


def value_vectors(mlp: Any) -> torch.Tensor:
    """The down projection, a row for each neuron. A view, unless it is offloaded or has a LoRA."""
    down = submodule_of(mlp, "down")
    with align_module_device(down):
        weight = down.merged_weight() if isinstance(down, LoraLinear) else down.weight
        return _by_neuron(down, weight.detach())


def patch_forward(module: Any, forward: Callable[..., Any]) -> ExitStack:
    """Replaces a module's `forward` until it is closed. Unlike a hook, this skips the original."""
    restore = ExitStack()
    restore.callback(setattr, module, "forward", module.forward)
    module.forward = forward
    return restore
