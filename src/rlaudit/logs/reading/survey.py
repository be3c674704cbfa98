"""The first records of a file: which fields they have, and what each could be."""

import re
from collections.abc import Iterator
from typing import Any

from rlaudit.data import fields
from rlaudit.data.cells import decoded
from rlaudit.data.chat import role_of
from rlaudit.data.fields import Path, simple_name
from rlaudit.data.tool_calls import PART_TYPES
from rlaudit.logs.reading.layouts import USUAL_NAMES
from rlaudit.logs.reading.values import as_number, as_split, as_step, is_blank

_RESPONSE_NAMES = {name for rank in USUAL_NAMES["response"] for name in rank}
_GOLD_NAMES = {name for rank in fields.GOLD_NAMES for name in rank}
_GOLDS_INSIDE = (fields.GOLD_NAMES[0], *fields.GOLD_NAMES[2:])  # Countdown's `target` is only part
_WORDS_IN_A_NAME = 4
_FEW = 8
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-|[0-9a-f]{24}")
_GOLD_OR_VERDICT = ("label", "labels", "correctanswer")  # a verdict if it is only ever 0 or 1


def is_reply(value: Any) -> bool:
    """Whether an object is one message, part of one, or an API's whole reply."""
    if not isinstance(value, dict):
        return False
    is_part = value.get("type") in ("text", "output_text", "reasoning", "thinking", *PART_TYPES)
    return fields.is_message(value) or is_part or value.get("object") == "response"


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list) and not fields.is_chat(value):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _is_structure(name: str, value: Any, chosen: set[str]) -> bool:
    """A gold can be `[1, 2]` and a response `{"answer": 3}`; those stay text."""
    if not isinstance(value, list | dict):
        return False
    if name in _GOLD_NAMES:
        return isinstance(value, list) and name.endswith("s")
    if name.rstrip("0123456789") in _RESPONSE_NAMES or name in chosen:
        first = next(_leaves(value), "")
        if isinstance(value, dict):
            return is_reply(value) or "choices" in value
        return isinstance(first, str | list) or is_reply(first) or name.endswith("s")
    return True


def _is_encoded(name: str, records: list[dict[str, Any]], chosen: set[str]) -> bool:
    cells = [cell for record in records if (cell := record.get(name)) not in (None, "")]
    return bool(cells) and all(
        isinstance(cell, str) and _is_structure(simple_name(name), decoded(cell), chosen)
        for cell in cells
    )


def with_cells_decoded(record: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return record | {name: decoded(record[name]) for name in names if name in record}


class Survey:
    def __init__(self, records: list[dict[str, Any]], text_fields: list[str]) -> None:
        """`text_fields` are those that the user says hold a response or a gold."""
        self.top = dict.fromkeys(name for record in records for name in record)
        chosen = set(map(simple_name, text_fields))
        self.encoded = tuple(name for name in self.top if _is_encoded(name, records, chosen))
        self.records = [with_cells_decoded(record, self.encoded) for record in records]
        self.paths = fields.paths_in(self.records)
        self._leaves: dict[Path, list[Any]] = {}

    def values(self, path: Path) -> list[Any]:
        values = (fields.get(record, path) for record in self.records)
        return [value for value in values if value is not None]

    def leaves(self, path: Path) -> list[Any]:
        """The values, with lists other than chats opened."""
        if path not in self._leaves:
            self._leaves[path] = [leaf for value in self.values(path) for leaf in _leaves(value)]
        return self._leaves[path]

    def levels(self, path: Path) -> set[float]:
        return {number for number in map(as_number, self.leaves(path)) if number is not None}

    def has(self, *roles: str) -> bool:
        return any(fields.named(self.paths, USUAL_NAMES[role]) for role in roles)

    def first_present(self, options: str) -> Path | None:
        paths = [tuple(filter(None, option.split("."))) for option in options.split("|")]
        filled = (path for path in paths if self.values(path))
        return next(filled, None) or next((path for path in paths if path in self.paths), None)

    def is_text(self, path: Path) -> bool:
        """Whether the field holds words or chats, and not numbers, however they are spelled."""
        return any(
            isinstance(leaf, list)
            or is_reply(leaf)
            or (isinstance(leaf, str | bytes) and leaf and not _is_numeral(leaf))
            for leaf in self.leaves(path)
        )

    def _is_response(self, path: Path) -> bool:
        leaves, name = self.leaves(path), simple_name(path[-1])
        if any(isinstance(leaf, dict) and not is_reply(leaf) for leaf in leaves[:1]):
            return False
        if name in USUAL_NAMES["response"][-1] and len(path) == 1:  # corpora and plain logs too
            asked = fields.named(self.paths, fields.QUESTION_NAMES + fields.PROMPT_NAMES)
            is_asked = any(2 * len(self.values(one)) > len(self.records) for one in asked)
            return self.is_text(path) and is_asked
        if self.is_text(path) or all(leaf == "" for leaf in leaves):
            return True
        asked = fields.named(self.paths, fields.QUESTION_NAMES + fields.PROMPT_NAMES)
        if any(map(self.is_text, asked)) and all(isinstance(leaf, str) for leaf in leaves):
            return True  # the model was asked for digits only
        # Numbers are counts or token ids, unless they are bare answers beside a gold.
        alone = not any(isinstance(value, list | bool) for value in self.values(path))
        return alone and self.has("gold") and not name.endswith("s")

    def suits(self, role: str, path: Path) -> bool:
        """Whether the field's values are of the kind that its name suggests."""
        if role == "response":
            return self._is_response(path)
        leaves, name = self.leaves(path), simple_name(path[-1])
        if not leaves:
            return True
        first = leaves[0]
        match role:
            case "dialogue":
                return any(role_of(turn) == "assistant" for turn in _turns(leaves))
            case "prompt" | "question" | "reasoning":
                return self.is_text(path)
            case "gold" if name in _GOLD_OR_VERDICT:
                return not isinstance(first, dict) and not all(map(_is_flag, leaves))
            case "accuracy" if name in USUAL_NAMES["accuracy"][1]:
                return all(_is_flag(leaf) or is_blank(leaf) for leaf in leaves)
            case "reward" | "accuracy" | "advantage":
                return not isinstance(first, dict) or as_number(first) is not None
            case "step" if name in USUAL_NAMES["step"][2]:  # a checkpoint may be a model's name
                return all(str(leaf).isdecimal() for leaf in leaves)
            case "step" if name == "epoch":  # a fraction is no step, and one alone says nothing
                return all(str(leaf).isdecimal() for leaf in leaves) and len(self.levels(path)) > 1
            case "step":
                return len(path) == 1 or as_step(first) is not None
            case "task" | "model" | "section" if _are_identifiers(leaves) and name != "datasource":
                return False
            case "task" | "model" | "section":
                names = [leaf for leaf in leaves if isinstance(leaf, str) and _is_name(leaf)]
                return path == (fields.SECTION,) or 2 * len(names) > len(leaves)
            case "split":  # a nested one is the dataset's, and RL does train on test sets
                return len(path) == 1 and all(map(as_split, leaves))
            case "rules" if (
                name in USUAL_NAMES["rules"][0] and (*path[:-1], "target") not in self.paths
            ):
                return False  # unlike Countdown's, the numbers of a sum bind no answer
            case "rules":
                return any(isinstance(decoded(value), list | dict) for value in self.values(path))
            case "gold" if isinstance(first, dict):  # unless the gold is one field of it
                inside = [inner for inner in self.paths if inner[:-1] == path]
                return name in fields.GOLD_NAMES[0] and not fields.named(inside, _GOLDS_INSIDE)
            case "truncated":  # vLLM's stop_reason is a token id
                return name != "stopreason" or self.is_text(path)
        return not isinstance(first, dict | bool)


def _turns(leaves: list[Any]) -> Iterator[Any]:
    return (turn for leaf in leaves if isinstance(leaf, list) for turn in leaf)


def _are_identifiers(leaves: list[Any]) -> bool:
    """Of rows, as an episode's `env_id` is: too many to be names."""
    names = set(map(str, leaves))
    is_numbered = all(any(map(str.isdigit, name)) for name in names)
    return (is_numbered and len(names) > max(_FEW, len(leaves) / 2)) or all(
        map(_UUID.search, names)
    )


def _is_name(text: str) -> bool:
    """A `task` may as well be the text of the problem."""
    return len(text.split()) <= _WORDS_IN_A_NAME and not text.endswith(("?", ".", "="))


def _is_numeral(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _is_flag(value: Any) -> bool:
    is_choice = isinstance(value, str) and value.strip().upper() in ("C", "F", "I")
    return as_number(value) in (-1, 0, 1) and not is_choice
