"""Run work in batches of like length under a token budget, which shrinks when memory runs out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil
import torch

from rlaudit.core.errors import AuditError

Result = TypeVar("Result")
_ADVICE = "Finished work is kept: run again with --dtype bfloat16, or on more GPUs."
# Of the free memory. The rest is for fragmentation and, on a CPU, for other programs.
_SHARE_ON_CPU, _SHARE_ELSEWHERE = 0.5, 0.85
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The limit and what counts against it for good, in cgroups v2 and v1.
_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def _left_in_cgroups() -> Iterator[int]:
    """A container or a Slurm job is killed at its own limit, however much the host has left."""
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controller, own in (line.split(":", 2) for line in lines):
        if controller not in _CGROUP_FILES:
            continue
        (limit, used), path = _CGROUP_FILES[controller], Path(own.lstrip("/"))
        for folder in (_CGROUPS / controller / part for part in (path, *path.parents)):
            with suppress(OSError, ValueError, KeyError):  # no such folder, or no limit
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield int((folder / limit).read_text()) - int(counts[used])


def free_memory(device: torch.device) -> int:
    """In bytes. Devices other than CUDA's are taken to share the host's memory."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + cached)
    return max(0, min([int(psutil.virtual_memory().available), *_left_in_cgroups()]))


def usable_memory(device: torch.device) -> int:
    return int(free_memory(device) * (_SHARE_ELSEWHERE if device.type == "cuda" else _SHARE_ON_CPU))


def no_memory_for(tokens: int) -> AuditError:
    return AuditError(f"The device has no memory for one text of {tokens:,} tokens. {_ADVICE}")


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
        raise AuditError(f"The device has no memory to train this model. {_ADVICE}") from None


class TokenBudget:
    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    def run(self, lengths: Sequence[int], work: Callable[[list[int]], Result]) -> Iterator[Result]:
        """`work` gets positions in `lengths`. The longest go first, so that a failure is early."""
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
                    raise no_memory_for(longest) from None
                self.tokens = len(batch) // 2 * longest
                continue
            del pending[-len(batch) :]
            yield result
