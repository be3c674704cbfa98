"""The memory that a job may use, and the message when that is too little."""

import math
import os
from collections.abc import Sequence

import torch

from rlaudit.core.errors import InputError
from rlaudit.lm.batching import free_memory

MEMORY_VARIABLE = "RLAUDIT_MEMORY_GB"


class NotEnoughMemory(InputError):
    need: int  # in bytes


def memory_override() -> int | None:
    """In bytes: the user's figure, for a machine where the free memory misleads."""
    text = os.environ.get(MEMORY_VARIABLE)
    if not text:
        return None
    try:
        return math.ceil(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f"{MEMORY_VARIABLE} must be a number of gigabytes, such as 80.") from None


def free_on_gpus() -> dict[int, int]:
    return {n: free_memory(torch.device("cuda", n)) for n in range(torch.cuda.device_count())}


def available_memory(device: str) -> int:
    """In bytes. "auto" is every GPU together."""
    override = memory_override()
    if override is not None:
        return override
    return sum(free_on_gpus().values()) if device == "auto" else free_memory(torch.device(device))


def not_enough_memory(
    job: str, need: int, available: int, device: str, remedies: Sequence[str]
) -> NotEnoughMemory:
    """`remedies` are options that the caller has checked would make the job fit."""
    where = {"auto": "the GPUs", "cpu": "this machine"}.get(device, device)
    if remedies:
        advice = f"It would fit with {', or with '.join(remedies)}."
    else:
        advice = "It needs more memory, or a smaller model."
    error = NotEnoughMemory(
        f"{job} needs about {need / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is free "
        f"on {where}. {advice} To try regardless, set {MEMORY_VARIABLE}={math.ceil(need / 1e9)}."
    )
    error.need = need
    return error
