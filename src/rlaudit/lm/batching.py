"""Run work in batches of similar length, under a token budget that shrinks if memory runs out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil
import torch

from rlaudit.core.errors import AuditError

BatchResult = TypeVar("BatchResult")
_OUT_OF_MEMORY_ADVICE = "Finished work is kept: run again with --dtype bfloat16, or on more GPUs."
# Of the free memory. The rest is for fragmentation and, on a CPU, for other programs.
_USABLE_ON_CPU, _USABLE_ON_GPU = 0.5, 0.85
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# In cgroups v2 and v1: the limit's file, and the statistic of memory that cannot be reclaimed.
_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def _free_in_cgroups() -> Iterator[int]:
    """A container or a Slurm job is killed at its own limit, however much the host has left."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for line in lines:
        _, controller, cgroup = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, used = _CGROUP_FILES[controller]
        path = Path(cgroup.lstrip("/"))
        for level in (path, *path.parents):
            folder = _CGROUPS / controller / level
            with suppress(OSError, ValueError, KeyError):  # no such folder, or no limit
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit_file).read_text()) - int(counts[used])


def free_memory(device: torch.device) -> int:
    """In bytes. Devices other than CUDA's are taken to share the host's memory."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + cached)
    return max(0, min([int(psutil.virtual_memory().available), *_free_in_cgroups()]))


def usable_memory(device: torch.device) -> int:
    share = _USABLE_ON_GPU if device.type == "cuda" else _USABLE_ON_CPU
    return int(free_memory(device) * share)


def sequence_too_long(tokens: int) -> AuditError:
    return AuditError(
        f"The device has no memory for one text of {tokens:,} tokens. {_OUT_OF_MEMORY_ADVICE}"
    )


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)


@contextmanager
def explain_out_of_memory() -> Iterator[None]:
    """For work whose batches cannot shrink."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise AuditError(
            f"The device has no memory to train this model. {_OUT_OF_MEMORY_ADVICE}"
        ) from None


class TokenBudget:
    """The most tokens in a batch, padding included."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    def run(
        self, lengths: Sequence[int], work: Callable[[list[int]], BatchResult]
    ) -> Iterator[BatchResult]:
        """`work` gets indices into `lengths`. The longest go first, to fail early."""
        pending = sorted(range(len(lengths)), key=lengths.__getitem__)
        while pending:
            longest = max(1, lengths[pending[-1]])
            batch = pending[-max(1, self.tokens // longest) :]
            try:
                result = work(batch)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise sequence_too_long(longest) from None
                self.tokens = len(batch) // 2 * longest
                continue
            del pending[-len(batch) :]
            yield result
