"""Mixed precision: bfloat16 for the parts of a float32 model that tolerate it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from accelerate.utils import align_module_device

from rlaudit.lm.architecture import blocks_of, device_of, patch_forward

_LARGE_LOGIT = 32.0  # bfloat16 rounds a logit of this size to a quarter of a nat


@torch.inference_mode()
def has_large_logits(model: Any) -> bool:
    """Whether they are too large for bfloat16: Pythia's lie near 1,000, and GPT-2's near -100."""
    logits = model(input_ids=torch.arange(1, 9, device=device_of(model))[None]).logits
    return bool(logits.float().mean(-1).abs().max() > _LARGE_LOGIT)


def is_bfloat16_fast(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return device.type == "cpu" and bool(
        capabilities.get("avx512_bf16") or capabilities.get("amx_bf16")
    )


def _in_bfloat16(forward: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        with torch.autocast(arguments[0].device.type, torch.bfloat16):
            output = forward(*arguments, **options)
        return output.float() if isinstance(output, torch.Tensor) else output

    return run


def run_mlps_in_bfloat16(model: Any) -> ExitStack:
    """Runs the MLPs in bfloat16, until it is closed."""
    restore = ExitStack()
    for block in blocks_of(model):
        if mlp := getattr(block, "mlp", None):
            restore.enter_context(patch_forward(mlp, _in_bfloat16(mlp.forward)))
    return restore


def mix_precision(model: Any) -> ExitStack:
    """Runs the MLPs and the unembedding in bfloat16, until the result is closed.

    They are most of the arithmetic. The unembedding is centred, which softmax ignores.
    """
    restore, head = run_mlps_in_bfloat16(model), model.get_output_embeddings()
    if head.bias is None and not getattr(model.config, "final_logit_softcapping", None):
        with align_module_device(head):
            head.centred = centred = (head.weight - head.weight.mean(0)).detach().bfloat16()
        restore.callback(delattr, head, "centred")
        linear = torch.nn.functional.linear
        restore.enter_context(
            patch_forward(head, lambda states: linear(states.to(centred), centred))
        )
    return restore


def autocast(model: Any) -> ExitStack:
    """Mixed precision where that is faster, for fitting. Nothing that is reported runs in it."""
    is_mixed_already = hasattr(model.get_output_embeddings(), "centred")
    if model.dtype == torch.float32 and not is_mixed_already and is_bfloat16_fast(device_of(model)):
        return mix_precision(model)
    return ExitStack()
