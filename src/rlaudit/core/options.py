"""What the commands share: options that take one value or several, and reports of progress."""

import os
from collections.abc import Callable, Iterable

DEFAULT_OUT = "rlaudit-out"

OneOrMore = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
OnProgress = Callable[[str, int, int], None]  # the stage, how much of it is done, and of how much


def as_list(value: OneOrMore) -> list[str]:
    if isinstance(value, str | os.PathLike):
        return [os.fspath(value)]
    return [os.fspath(item) for item in value or ()]


def silently(stage: str, done: int, total: int) -> None:
    """Reports no progress."""
