"""Choose a device and a precision that fit in memory, and load a checkpoint's weights there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import accelerate
import torch
import transformers
from safetensors import SafetensorError

from rlaudit.core.errors import InputError
from rlaudit.lm.load.adapters import apply_adapter
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.memory_estimates import ModelShape, inference_bytes, tracing_bytes
from rlaudit.lm.load.memory_limits import (
    available_memory,
    free_on_gpus,
    memory_override,
    not_enough_memory,
)
from rlaudit.lm.precision import has_large_logits, is_bfloat16_fast, mix_precision

_DTYPE_ALIASES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_MIN_WEIGHT_SHARE = 0.25  # of a GPU's free memory goes to weights, however large the activations


def needs_float32(checkpoint: Checkpoint) -> bool:
    return not all(adapter.is_plain_lora for adapter in checkpoint.adapters)


class MemoryNeed(NamedTuple):
    description: str  # opens the error message: "Running"
    need: Callable[[ModelShape, str], int]  # in bytes, for a model's shape and dtype
    may_offload: bool = True  # weights that the GPUs cannot hold may go to the host's memory


INFERENCE = MemoryNeed("Running", inference_bytes)


def _uses_gpu(device: str) -> bool:
    return device.startswith(("auto", "cuda"))


def _allowed_dtypes(checkpoints: Sequence[Checkpoint], device: str, dtype: str) -> list[str]:
    """Those that `--dtype` allows, in order of preference."""
    if dtype != "auto":
        if named := [name for name, alias in _DTYPE_ALIASES.items() if dtype in (name, alias)]:
            return named
        raise InputError(f"--dtype must be auto, {', '.join(_DTYPE_ALIASES)}.")
    if any(map(needs_float32, checkpoints)):
        return ["float32"]
    stored = [getattr(checkpoint.config, "dtype", None) for checkpoint in checkpoints]
    if torch.bfloat16 in stored and _uses_gpu(device) and is_bfloat16_fast(torch.device("cuda")):
        return ["bfloat16"]
    return ["float32", "bfloat16"]


def _first_to_fit(
    job: MemoryNeed, checkpoints: Sequence[Checkpoint], device: str, dtypes: list[str]
) -> str:
    """The first of `dtypes` in which the largest model fits, or an error that says what would."""
    shapes = {checkpoint.name: ModelShape.of(checkpoint.config) for checkpoint in checkpoints}
    largest = max(shapes, key=lambda name: shapes[name].weights)
    need = {dtype: job.need(shapes[largest], dtype) for dtype in _DTYPE_ALIASES}
    available = available_memory(device)
    if fitting := [dtype for dtype in dtypes if need[dtype] <= available]:
        return fitting[0]
    smallest, remedies = dtypes[-1], []
    if need["bfloat16"] <= available and not any(map(needs_float32, checkpoints)):
        remedies.append("--dtype bfloat16")
    if _uses_gpu(device) and memory_override() is None:
        offloadable = available_memory("cpu") if job.may_offload else 0
        if need[smallest] <= available_memory("auto") + offloadable:
            if device == "auto":
                return smallest
            remedies.append("--device auto")
        elif need[smallest] <= available_memory("cpu"):
            remedies.append("--device cpu")
    description = f"{job.description} {largest} in {smallest}"
    raise not_enough_memory(description, need[smallest], available, device, remedies)


@dataclass(frozen=True)
class Hardware:
    device: str  # "auto" spreads the model over every GPU
    dtype: str

    @classmethod
    def choose(
        cls,
        checkpoints: Sequence[Checkpoint],
        device: str = "auto",
        dtype: str = "auto",
        job: MemoryNeed | None = INFERENCE,
    ) -> "Hardware":
        """Models that are compared share one precision, so that rounding does not set them apart.

        Raises `InputError` if the `job` does not fit in memory.
        """
        if device == "auto" and not torch.cuda.is_available():
            device = "cpu"
        try:
            torch.empty(1, device="cuda" if device == "auto" else device)
        except (RuntimeError, AssertionError):
            raise InputError(f"--device {device} is not available here. Try cpu.") from None
        dtypes = _allowed_dtypes(checkpoints, device, dtype)
        if job and checkpoints:
            return cls(device, _first_to_fit(job, checkpoints, device, dtypes))
        return cls(device, dtypes[0])


def _make_contiguous(_: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    """Given a slice of the last positions, torch would copy a frozen unembedding for each row."""
    return (arguments[0].contiguous(),)


def _offload_limits(checkpoint: Checkpoint, hardware: Hardware) -> dict[int | str, int] | None:
    """`max_memory` for a model that must be offloaded. It leaves the GPUs room for activations."""
    if hardware.device != "auto":
        return None
    shape, free = ModelShape.of(checkpoint.config), free_on_gpus()
    if inference_bytes(shape, hardware.dtype) <= sum(free.values()):
        return None
    pair_of_weights = 2 * shape.weights * shape.size(hardware.dtype)
    activations = tracing_bytes(shape, hardware.dtype) - pair_of_weights
    on_gpus = {
        gpu: max(size - activations, int(size * _MIN_WEIGHT_SHARE)) for gpu, size in free.items()
    }
    return {**on_gpus, "cpu": available_memory("cpu")}  # type: ignore[dict-item]


def _dispatch(model: Any, device: str, limits: dict[int | str, int] | None) -> Any:
    if device != "auto":
        return model.to(device)
    unsplit = list(model._no_split_modules or ())
    limits = limits or accelerate.utils.get_balanced_memory(model, no_split_module_classes=unsplit)
    device_map = accelerate.infer_auto_device_map(model, limits, no_split_module_classes=unsplit)
    return accelerate.dispatch_model(model, device_map)


def _from_pretrained(checkpoint: Checkpoint, hardware: Hardware) -> Any:
    limits = _offload_limits(checkpoint, hardware)
    try:
        if hardware.dtype != "float32" and needs_float32(checkpoint):
            raise InputError(
                f"Merging {checkpoint.name} in {hardware.dtype} would round its training away. "
                "Give --dtype float32."
            )
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.weights,
            dtype=getattr(torch, hardware.dtype),
            # An adapter cannot be applied to weights that have been offloaded.
            device_map="cpu" if checkpoint.adapters else hardware.device,
            max_memory=limits,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):  # they would be left at random values
            raise InputError(
                f"{checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}."
            )
        for adapter in checkpoint.adapters:
            model = apply_adapter(model, adapter)
        return _dispatch(model, hardware.device, limits) if checkpoint.adapters else model
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        reason = " ".join(line.strip() for line in str(error).strip().splitlines()[:2])
        raise InputError(f"Cannot load {checkpoint.name}: {reason}") from error


def load_weights(checkpoint: Checkpoint, hardware: Hardware, *, may_mix: bool = True) -> Any:
    """A frozen model in evaluation mode.

    One whose logits are too large for half precision is loaded in float32 instead, and runs in
    mixed precision if `may_mix`.
    """
    model, eos = _from_pretrained(checkpoint, hardware), list(checkpoint.eos_token_ids)
    # A model's own sampling settings, such as a repetition penalty, would change its answers.
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=eos or None, pad_token_id=eos[0] if eos else 0
    )
    model.get_output_embeddings().register_forward_pre_hook(_make_contiguous)
    if hardware.dtype != "float32" and has_large_logits(model.eval()):
        del model
        model = load_weights(checkpoint, Hardware(hardware.device, "float32"))
        if may_mix and not checkpoint.adapters:  # a merged adapter's update would be rounded away
            mix_precision(model)
    return model.eval().requires_grad_(False)
