"""Of several fields that are named like the gold, those that hold the final answer."""

from contextlib import suppress
from statistics import fmean
from typing import Any

from rlaudit.data.fields import Path

MAX_ANSWER_CHARS = 40  # characters, on average, of a final answer; a worked solution is longer
_TIMES_LONGER = 3  # than the shortest column, for a column to be a worked solution


def _normalised(value: Any) -> object:
    text = "".join(str(value).rpartition("####")[2].split()).strip("$").lower()
    with suppress(ValueError):
        return repr(float(text))
    return text


def distinct_golds(columns: dict[Path, list[Any]]) -> list[Path]:
    """Drops worked solutions beside a short answer, and other spellings of the same answer."""
    lengths = {
        path: fmean([len(str(v)) for v in values] or [0]) for path, values in columns.items()
    }
    shortest = min(lengths.values())
    limit = max(MAX_ANSWER_CHARS, _TIMES_LONGER * shortest) if shortest < MAX_ANSWER_CHARS else None
    kept: dict[tuple[object, ...], Path] = {}
    for path in sorted(columns, key=lambda path: lengths[path] > _TIMES_LONGER * shortest):
        if limit is None or lengths[path] <= limit:
            kept.setdefault(tuple(map(_normalised, columns[path])), path)
    return list(kept.values())
