"""Put a checkpoint's weights on a device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import accelerate
import torch
import transformers
from safetensors import SafetensorError

from rlaudit.core.errors import InputError
from rlaudit.lm.adapters import adapted
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.footprint import ModelShape, reading, tracing_bytes
from rlaudit.lm.memory import available_memory, free_on_gpus, not_enough_memory, stated_room
from rlaudit.lm.precision import has_coarse_logits, is_bfloat16_fast, mix_precision

_DTYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}


def needs_float32(checkpoint: Checkpoint) -> bool:
    return not all(adapter.is_plain_lora for adapter in checkpoint.adapters)


class MemoryNeed(NamedTuple):
    doing: str
    need: Callable[[ModelShape, str], int]
    may_offload: bool = True  # what the GPUs cannot hold then waits in the host's memory


READING = MemoryNeed("Running", reading)


def _dtypes(checkpoints: Sequence[Checkpoint], device: str, dtype: str) -> list[str]:
    """Those that the user's `dtype` allows, from the best."""
    if dtype != "auto":
        if named := [name for name, short in _DTYPES.items() if dtype in (name, short)]:
            return named
        raise InputError(f"--dtype must be auto, {', '.join(_DTYPES)}.")
    if any(map(needs_float32, checkpoints)):
        return ["float32"]
    stored = [getattr(one.config, "dtype", None) for one in checkpoints]
    on_gpu = device.startswith(("auto", "cuda")) and is_bfloat16_fast(torch.device("cuda"))
    return ["bfloat16"] if on_gpu and torch.bfloat16 in stored else ["float32", "bfloat16"]


def _first_to_fit(
    job: MemoryNeed, checkpoints: Sequence[Checkpoint], device: str, dtypes: list[str]
) -> str:
    shapes = {one.name: ModelShape.of(one.config) for one in checkpoints}
    name = max(shapes, key=lambda name: shapes[name].weights)
    need, room = (
        {dtype: job.need(shapes[name], dtype) for dtype in _DTYPES},
        available_memory(device),
    )
    if fitting := [dtype for dtype in dtypes if need[dtype] <= room]:
        return fitting[0]
    least, remedies = need[dtypes[-1]], []
    if device.startswith(("auto", "cuda")) and stated_room() is None:
        if least <= available_memory("auto") + job.may_offload * available_memory("cpu"):
            if device == "auto":
                return dtypes[-1]
            remedies.append("--device auto")
        elif least <= available_memory("cpu"):
            remedies.append("--device cpu")
    if need["bfloat16"] <= room and not any(map(needs_float32, checkpoints)):
        remedies.insert(0, "--dtype bfloat16")
    raise not_enough_memory(f"{job.doing} {name} in {dtypes[-1]}", least, room, device, remedies)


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
        job: MemoryNeed | None = READING,
    ) -> "Hardware":
        """Models that are compared share one precision, so that rounding is no difference.

        Raises `InputError` if the `job` does not fit in memory.
        """
        if device == "auto" and not torch.cuda.is_available():
            device = "cpu"
        try:
            torch.empty(1, device="cuda" if device == "auto" else device)
        except (RuntimeError, AssertionError):
            raise InputError(f"--device {device} is not available here. Try cpu.") from None
        wanted = _dtypes(checkpoints, device, dtype)
        fitting = _first_to_fit(job, checkpoints, device, wanted) if job and checkpoints else None
        return cls(device, fitting or wanted[0])


def _compact(_: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    """Given a slice of the last positions, torch would copy a frozen unembedding for each row."""
    return (arguments[0].contiguous(),)


def _limits(checkpoint: Checkpoint, hardware: Hardware) -> dict[int | str, int] | None:
    """Weights that must be offloaded in part are not to fill the GPUs, which have work to do."""
    if hardware.device != "auto":
        return None
    shape, free = ModelShape.of(checkpoint.config), free_on_gpus()
    if reading(shape, hardware.dtype) <= sum(free.values()):
        return None
    work = tracing_bytes(shape, hardware.dtype) - 2 * shape.weights * shape.size(hardware.dtype)
    on_gpus = {gpu: max(room - work, room // 4) for gpu, room in free.items()}
    return {**on_gpus, "cpu": available_memory("cpu")}  # type: ignore[dict-item]


def _placed(model: Any, device: str, limits: dict[int | str, int] | None) -> Any:
    if device != "auto":
        return model.to(device)
    whole = list(model._no_split_modules or ())
    room = limits or accelerate.utils.get_balanced_memory(model, no_split_module_classes=whole)
    places = accelerate.infer_auto_device_map(model, room, no_split_module_classes=whole)
    return accelerate.dispatch_model(model, places)


def _read(checkpoint: Checkpoint, hardware: Hardware) -> Any:
    limits = _limits(checkpoint, hardware)
    try:
        if hardware.dtype != "float32" and needs_float32(checkpoint):
            raise InputError(
                f"Merging {checkpoint.name} in {hardware.dtype} would round its training away. "
                "Give --dtype float32."
            )
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.weights,
            dtype=getattr(torch, hardware.dtype),
            # An adapter cannot join weights that have been offloaded.
            device_map="cpu" if checkpoint.adapters else hardware.device,
            max_memory=limits,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):  # they would be left at random values
            lack = f"lacks {len(missing)} weights, such as {missing[0]}"
            raise InputError(f"{checkpoint.name} {lack}.")
        for adapter in checkpoint.adapters:
            model = adapted(model, adapter)
        return _placed(model, hardware.device, limits) if checkpoint.adapters else model
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        reason = " ".join(line.strip() for line in str(error).strip().splitlines()[:2])
        raise InputError(f"Cannot load {checkpoint.name}: {reason}") from error


def load_weights(checkpoint: Checkpoint, hardware: Hardware, *, may_mix: bool = True) -> Any:
    """A model that half precision would drown comes in float32, with parts rounded if `may_mix`."""
    model, ends = _read(checkpoint, hardware), list(checkpoint.ends)
    # A model's own sampling settings, such as a repetition penalty, would change its answers.
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=ends or None, pad_token_id=ends[0] if ends else 0
    )
    model.get_output_embeddings().register_forward_pre_hook(_compact)
    if hardware.dtype != "float32" and has_coarse_logits(model.eval()):
        del model
        model = load_weights(checkpoint, Hardware(hardware.device, "float32"))
        if may_mix and not checkpoint.adapters:  # which are now merged
            mix_precision(model)
    return model.eval().requires_grad_(False)
