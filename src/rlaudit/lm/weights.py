"""Put a checkpoint's weights on a device."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from rlaudit.errors import InputError, require
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.precision import has_coarse_logits, is_bfloat16_fast, mix_precision

_DTYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}


@dataclass(frozen=True)
class Hardware:
    device: str  # "auto" spreads the model over every GPU
    dtype: str

    @classmethod
    def choose(
        cls, checkpoints: Sequence[Checkpoint], device: str = "auto", dtype: str = "auto"
    ) -> "Hardware":
        """Models that are compared share one precision, so that rounding is no difference."""
        if device == "auto" and not torch.cuda.is_available():
            device = "cpu"
        try:
            torch.empty(1, device="cuda" if device == "auto" else device)
        except (RuntimeError, AssertionError):
            raise InputError(f"--device {device} is not available here. Try cpu.") from None
        if dtype == "auto":
            stored = [getattr(one.config, "dtype", None) for one in checkpoints]
            on_gpu = device.startswith(("auto", "cuda")) and is_bfloat16_fast(torch.device("cuda"))
            dtype = "bfloat16" if on_gpu and torch.bfloat16 in stored else "float32"
        for name, short in _DTYPES.items():
            if dtype in (name, short):
                return cls(device, name)
        raise InputError(f"--dtype must be auto, {', '.join(_DTYPES)}.")


def _compact(_: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    """Given a slice of the last positions, torch would copy a frozen unembedding for each row."""
    return (arguments[0].contiguous(),)


def load_weights(checkpoint: Checkpoint, hardware: Hardware) -> Any:
    try:
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.weights,
            dtype=getattr(torch, hardware.dtype),
            device_map=hardware.device,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if checkpoint.is_adapter:
            peft = require("peft", "models", f"The adapter {checkpoint.name}")
            model = peft.PeftModel.from_pretrained(model, checkpoint.name).merge_and_unload()
    except (OSError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"Cannot load {checkpoint.name}: {reason}") from error
    if missing := sorted(report["missing_keys"]):  # they would be left at random values
        raise InputError(f"{checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}.")
    # A model's own sampling settings, such as a repetition penalty, would change its answers.
    own, end = model.generation_config.eos_token_id, checkpoint.tokenizer.eos_token_id
    ends = sorted({*(own if isinstance(own, list) else [own]), end} - {None})
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=ends or None, pad_token_id=ends[0] if ends else 0
    )
    model.get_output_embeddings().register_forward_pre_hook(_compact)
    if hardware.dtype != "float32" and has_coarse_logits(model.eval()):
        del model
        model = load_weights(checkpoint, Hardware(hardware.device, "float32"))
        mix_precision(model)
    return model.eval().requires_grad_(False)
