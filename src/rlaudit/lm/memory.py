"""The memory that a job may use, and the message when that is too little."""

import math
import os
from collections.abc import Sequence

import torch

from rlaudit.core.errors import InputError
from rlaudit.lm.batching import free_memory

STATED = "RLAUDIT_MEMORY_GB"


class TooLarge(InputError):
    need: int  # in bytes


def stated_room() -> int | None:
    """What the user says there is, for a machine where the free memory misleads."""
    if not (text := os.environ.get(STATED)):
        return None
    try:
        return math.ceil(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f"{STATED} must be a number of gigabytes, such as 80.") from None


def free_on_gpus() -> dict[int, int]:
    return {n: free_memory(torch.device("cuda", n)) for n in range(torch.cuda.device_count())}


def available_memory(device: str) -> int:
    """In bytes. "auto" is every GPU together."""
    if (stated := stated_room()) is not None:
        return stated
    return sum(free_on_gpus().values()) if device == "auto" else free_memory(torch.device(device))


def not_enough_memory(
    job: str, need: int, room: int, device: str, remedies: Sequence[str]
) -> TooLarge:
    """Each of `remedies` is to have been checked against `room`."""
    place = {"auto": "the GPUs", "cpu": "this machine"}.get(device, device)
    advice = f"It would fit with {', or with '.join(remedies)}."
    error = TooLarge(
        f"{job} needs about {need / 1e9:,.1f} GB of memory, and {room / 1e9:,.1f} GB is free on "
        f"{place}. {advice if remedies else 'It needs more memory, or a smaller model.'} "
        f"To try regardless, set {STATED}={math.ceil(need / 1e9)}."
    )
    error.need = need
    return error
