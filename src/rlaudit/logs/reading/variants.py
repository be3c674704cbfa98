"""A field of any name that tells models apart: each problem comes once for each of its values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path
from rlaudit.data.records import read_blocks, record_of
from rlaudit.data.sources import Source
from rlaudit.data.text_formats import BadRecord
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.layouts import HOME_MADE
from rlaudit.logs.reading.mapping import Mapping

_MAX_VALUES = 24
_LONGEST_NAME = 100
_MAX_BYTES = 64 << 20  # of one file: the models may follow one another, so a sample shows nothing
_FEWEST_PROBLEMS = 5
_NEARLY_ALL = 0.8  # some requests fail
_A_REPEAT = re.compile(r"(?:seed|sample|trial|rep(?:eat)?|attempt|rollout|gen|run)?[\d\W_T]*", re.I)
# A number counts only by its name: a sample's index is dealt just as evenly.
_A_SETTING = re.compile(
    r"temp(?:erature)?|top_?[pk]|min_?p|max_(?:new_)?tokens|(?:\w+_)?budget|(?:n|num|k)?_?(?:few)?"
    r"shots?|lr|learning_rate|(?:kl_)?(?:alpha|beta|coef)|lambda|rank|(?:model_)?size",
    re.I,
)
_ALREADY_APART = ("step", "model", "section", "split", "task")


def _candidates(mapping: Mapping, sample: list[dict[str, Any]], is_spread: bool) -> list[Path]:
    used = {path for paths in mapping.paths.values() for path in paths}
    found = []
    for path in fields.paths_in(sample, 3):
        if path in used or EACH in path or any(map(name_words.is_a_judge, path)):
            continue
        values = [fields.get(record, path) for record in sample]
        if _A_SETTING.fullmatch(str(path[-1])) and all(isinstance(v, int | float) for v in values):
            found += [path] * (is_spread < len(set(values)) <= _MAX_VALUES)
        elif all(isinstance(value, str) and len(value) <= _LONGEST_NAME for value in values):
            if is_spread < len(set(values)) <= _MAX_VALUES:
                found += [path] * (not all(map(_A_REPEAT.fullmatch, set(values))))
    return found


def _records(source: Source) -> Iterator[dict[str, Any]]:
    size = 0
    with suppress(InputError):  # damage is reported when the file is graded
        for block in read_blocks(source):
            for entry in block.entries:
                with suppress(BadRecord):
                    yield record_of(entry)
            if (size := size + sum(entry.size for entry in block.entries)) > _MAX_BYTES:
                return


def _divides(counts: dict[str, Counter[int]]) -> bool:
    """A label of the outcome, unlike a model's name, is not dealt evenly over each problem."""

    def is_matched(value: str, own: Counter[int]) -> bool:
        others = [other for name, other in counts.items() if name != value]
        even = sum(any(other[key] == n for other in others) for key, n in own.items())
        return even >= max(_FEWEST_PROBLEMS, _NEARLY_ALL * len(own))

    return len(counts) > 1 and all(is_matched(*item) for item in counts.items())


def with_variants(mapping: Mapping, sample: list[dict[str, Any]], source: Source) -> Mapping:
    """`sample` has rows of `source`, and of other files like it."""
    paths = mapping.paths
    role = next((role for role in ("model", "section") if role not in paths), None)
    asked = [paths[name][0] for name in ("question", "problem", "prompt") if name in paths]
    if mapping.layout is not HOME_MADE or mapping.sections or mapping.rows or not role or not asked:
        return mapping
    if not (candidates := _candidates(mapping, sample, source.can_seek)):
        return mapping
    keys = [asked[0], *(paths[name][0] for name in _ALREADY_APART if name in paths)]
    counts: dict[Path, dict[str, Counter[int]]] = {p: defaultdict(Counter) for p in candidates}
    for record in _records(source):
        key = hash(repr([fields.get(record, path) for path in keys]))
        for path, own in list(counts.items()):
            own[str(fields.get(record, path))][key] += 1
            if len(own) > _MAX_VALUES:
                del counts[path]
    if not (found := [path for path, own in counts.items() if _divides(own)]):
        return mapping
    # The finest division, and of equals the one that has names and not numbers.
    letters = {path: sum(map(str.isalpha, set("".join(counts[path])))) for path in found}
    best = max(found, key=lambda p: (len(counts[p]), letters[p]))
    return replace(mapping, paths=paths | {role: (best,)}, guessed=(*mapping.guessed, role))
