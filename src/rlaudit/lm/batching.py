"""Run work in batches of like length under a token budget, which shrinks when memory runs out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch

from rlaudit.errors import AuditError

Result = TypeVar("Result")
_ADVICE = "Finished work is kept: run again with --dtype bfloat16, or on more GPUs."


def _is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)


@contextmanager
def running_out_of_memory() -> Iterator[None]:
    """For work whose batches cannot shrink."""
    try:
        yield
    except RuntimeError as error:
        if not _is_out_of_memory(error):
            raise
        raise AuditError(f"The device has no memory to train this model. {_ADVICE}") from None


class Budget:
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
                if not _is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    lack = f"The device has no memory for one text of {longest:,} tokens."
                    raise AuditError(f"{lack} {_ADVICE}") from None
                self.tokens = len(batch) // 2 * longest
                continue
            del pending[-len(batch) :]
            yield result
