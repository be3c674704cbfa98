"""Where a model keeps its blocks, and a block its parts."""

from typing import Any

import torch

from rlaudit.errors import InputError


def block_count(config: Any) -> int:
    return int(config.get_text_config().num_hidden_layers)


def blocks_of(model: Any) -> torch.nn.ModuleList:
    for module in model.get_decoder().modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == block_count(model.config):
            return module
    raise InputError(f"rlaudit cannot find the blocks of {type(model).__name__}.")


def mlp_of(block: Any) -> Any:
    if not hasattr(block, "mlp"):
        raise InputError(f"rlaudit cannot find the MLP of a {type(block).__name__}.")
    return block.mlp
