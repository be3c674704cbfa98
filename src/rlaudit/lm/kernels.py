"""float32 matrix products through oneDNN, which some CPUs run much faster than torch's default."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from rlaudit.lm.architecture import running_instead


def _suits(weight: torch.Tensor) -> bool:
    is_plain = weight.device.type == "cpu" and weight.dtype == torch.float32
    return bool(is_plain and torch.backends.mkldnn.is_available())


def linear(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    is_inference = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if is_inference and _suits(weight) and states.numel():
        return torch.nn.functional.linear(states.to_mkldnn(), weight, bias).to_dense()
    return torch.nn.functional.linear(states, weight, bias)


def fast_linears(part: Any) -> ExitStack:
    undo = ExitStack()
    for module in part.modules():
        # Accelerate moves tensors inside `forward`, and a centred unembedding has its own.
        is_own = not vars(module).keys() & {"_hf_hook", "centred"}
        if type(module) is torch.nn.Linear and _suits(module.weight) and is_own:
            forward = partial(linear, weight=module.weight, bias=module.bias)
            undo.enter_context(running_instead(module, forward))
    return undo
