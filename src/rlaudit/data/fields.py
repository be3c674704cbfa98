"""Paths into nested records, and the usual names of a question and its gold."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

Path = tuple[str, ...]  # keys or list positions; "*" stands for each item
EACH = "*"
_MAX_DEPTH = 4

# Each inner tuple is one rank of names: an earlier rank wins, and a tie is ambiguous.
Ranks = tuple[tuple[str, ...], ...]


def ranks(*rows: str) -> Ranks:
    return tuple(tuple(row.split()) for row in rows)


QUESTION_NAMES = ranks("question problem", "questiontext problemtext problemstatement")
PROMPT_NAMES = ranks(
    "prompt prompts", "input inputs query", "modelinput prompttext inputtext instruction"
)
GOLD_NAMES = ranks(
    "gold golds goldanswer groundtruth groundtruths groundtruthanswer gt gts gtanswer "
    "expectedanswer referenceanswer correctanswer trueanswer targetanswer goldlabel",
    "target targets reference expected expectedoutput",
    "answer answers",
    "finalanswer label labels",
    "solution goldsolution referencesolution",
)


@lru_cache(maxsize=4_096)
def simple_name(name: str) -> str:
    """ "Ground Truth", "ground_truth" and "groundTruth" are one name."""
    return re.sub(r"[\W_]+", "", name).lower()


def get(value: Any, path: Path) -> Any:
    """None where the path leads nowhere; a list where it passes through "*"."""
    for i, key in enumerate(path):
        if key == EACH:
            items = value.values() if isinstance(value, dict) else value
            return (
                [get(item, path[i + 1 :]) for item in items]
                if isinstance(value, dict | list)
                else None
            )
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and key.isdigit() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def is_chat(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and isinstance(value[0], dict)
        and "role" in value[0]
    )


def _walk(value: Any, path: Path) -> Iterator[Path]:
    if path:
        yield path
    if len(path) >= _MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, (*path, str(key)))
    elif isinstance(value, list) and value and isinstance(value[0], dict) and not is_chat(value):
        yield from _walk(value[0], (*path, EACH))


def paths_in(records: Iterable[dict[str, Any]]) -> list[Path]:
    """Every field of any of the records, outermost first."""
    found = dict.fromkeys(path for record in records for path in _walk(record, ()))
    return sorted(found, key=len)


def named(paths: list[Path], names: Ranks) -> list[Path]:
    """The outermost paths that end in the best rank of `names`."""
    matches = [
        ((len(path), rank), path)
        for path in paths
        for rank, row in enumerate(names)
        if simple_name(path[-1]) in row
    ]
    return [path for order, path in matches if order == min(matches)[0]]


def resolve(name: str, paths: list[Path]) -> Path | None:
    """The path that a user means by `name`, in any case or spacing; dots go into nested fields."""
    if (name,) in paths:
        return (name,)
    wanted = simple_name(name.replace(EACH, "each"))
    for path in paths:
        if simple_name("".join(path).replace(EACH, "each")) == wanted:
            return path
    return None


def shown(path: Path) -> str:
    return ".".join(path)


def listing(paths: list[Path], limit: int = 40) -> str:
    names = [shown(path) for path in paths if len(path) <= 3 and path[-1] != EACH]
    return ", ".join(names[:limit]) + (", ..." if len(names) > limit else "")
