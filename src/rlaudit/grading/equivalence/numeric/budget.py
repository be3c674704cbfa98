"""A limit on one comparison's arithmetic. It counts work, so no verdict depends on load."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rlaudit.grading.equivalence.syntax import Undecidable

_LIMIT = 50_000  # about 50 ms: a unit of work is about a microsecond


class TooCostly(Undecidable):
    """The comparison has used up its budget."""


class Budget:
    def __init__(self) -> None:
        self.left: float = _LIMIT

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise TooCostly("too large to compare")


_shared: ContextVar[Budget | None] = ContextVar("budget", default=None)


def current_budget() -> Budget:
    return _shared.get() or Budget()


@contextmanager
def one_budget() -> Iterator[None]:
    """Makes all the evaluations inside it draw on the same budget."""
    token = _shared.set(Budget())
    try:
        yield
    finally:
        _shared.reset(token)
