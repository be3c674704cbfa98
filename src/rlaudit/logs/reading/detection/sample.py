"""A sample of a log's rows: which fields they have, and what their values are like."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from rlaudit.data import fields
from rlaudit.data.cell_values import decode_cell, with_cells_decoded
from rlaudit.data.chat import is_reply, role_of, text_of
from rlaudit.data.fields import Path, simple_name
from rlaudit.data.usual_names import GOLD_NAMES, USUAL_NAMES, is_among
from rlaudit.logs.reading.detection.names.response_names import names_only_a_response
from rlaudit.logs.reading.rows.values import as_number

WORDS_IN_PROSE = 4  # fewer are a name, a path or a date
WORDS_IN_A_RESPONSE = 12  # a sentence or so: shorter texts are often labels or answers
MIN_ROWS_TO_VARY = 3  # to tell a setting, which every row repeats, from what a model wrote
MIN_ROWS_FOR_A_PATTERN = 12  # for a correlation, an "always" or a "never" to mean anything
MOST_ROWS = 0.6  # a clear majority; scripts clean or clip some of their texts


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list) and not fields.is_chat(value):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _is_structure(name: str, value: Any, text_fields: set[str]) -> bool:
    """A gold can be `[1, 2]` and a response `{"answer": 3}`; those stay text."""
    if not isinstance(value, list | dict):
        return False
    if is_among(name, GOLD_NAMES):
        return isinstance(value, list) and name.endswith("s")
    if is_among(name.rstrip("0123456789"), USUAL_NAMES["response"]) or name in text_fields:
        if isinstance(value, dict):
            return is_reply(value) or "choices" in value
        first = next(_leaves(value), "")
        return isinstance(first, str | list) or is_reply(first) or name.endswith("s")
    return True


def _is_encoded(name: str, records: list[dict[str, Any]], text_fields: set[str]) -> bool:
    """Whether the field holds lists or objects as text, as a CSV cell must."""
    cells = [record[name] for record in records if record.get(name) not in (None, "")]
    return bool(cells) and all(
        isinstance(cell, str) and _is_structure(simple_name(name), decode_cell(cell), text_fields)
        for cell in cells
    )


def _is_numeral(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _word_count(text: str) -> float:
    """Chinese has no spaces. Its characters take three bytes, and two count as one word."""
    return len(text.split()) + (len(text.encode()) - len(text)) / 4


class RowSample:
    def __init__(self, records: list[dict[str, Any]], text_fields: Sequence[str] = ()) -> None:
        """`text_fields` are those that the user says hold a response or a gold."""
        self.top_fields = dict.fromkeys(name for record in records for name in record)
        responses = filter(names_only_a_response, self.top_fields)
        simple_names = set(map(simple_name, (*text_fields, *responses)))
        self.encoded_fields = tuple(
            name for name in self.top_fields if _is_encoded(name, records, simple_names)
        )
        self.records = [with_cells_decoded(record, self.encoded_fields) for record in records]
        self.paths = fields.paths_in(self.records)
        self._leaves: dict[Path, list[Any]] = {}

    def values(self, path: Path) -> list[Any]:
        """Without the rows that have none."""
        values = (fields.get(record, path) for record in self.records)
        return [value for value in values if value is not None]

    def pairs(self, first: Path, second: Path) -> Iterator[tuple[Any, Any]]:
        """The values of two fields in each row."""
        return ((fields.get(record, first), fields.get(record, second)) for record in self.records)

    def leaves(self, path: Path) -> list[Any]:
        """The values, with lists other than chats flattened."""
        if path not in self._leaves:
            self._leaves[path] = [leaf for value in self.values(path) for leaf in _leaves(value)]
        return self._leaves[path]

    def numbers(self, path: Path) -> set[float]:
        """The distinct numbers, with flags and words such as "correct" as 0 or 1."""
        return {number for number in map(as_number, self.leaves(path)) if number is not None}

    def has_usual_name(self, *roles: str) -> bool:
        """Whether any field is named as those of one of the roles usually are."""
        return any(fields.best_named(self.paths, USUAL_NAMES[role]) for role in roles)

    def first_present(self, alternatives: str) -> Path | None:
        """Resolves a layout's path, such as "env.name|env.id"."""
        paths = [tuple(filter(None, dotted.split("."))) for dotted in alternatives.split("|")]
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

    def mean_length(self, path: Path) -> float:
        """In characters."""
        return fmean([len(text_of(leaf)) for leaf in self.leaves(path)] or [0])

    def mean_words(self, path: Path) -> float:
        """Zero for a field that most rows lack, or that is the same in all."""
        leaves = self.leaves(path)
        messages = (message for leaf in leaves if isinstance(leaf, list) for message in leaf)
        if any(role_of(message) == "assistant" for message in messages):
            return WORDS_IN_A_RESPONSE
        texts = [leaf for leaf in leaves if isinstance(leaf, str)]
        is_sparse = 2 * len(texts) <= len(self.records)
        is_constant = len(texts) >= MIN_ROWS_TO_VARY and len(set(texts)) == 1
        return 0 if is_sparse or is_constant else fmean(map(_word_count, texts))

    def contains(self, outer: Path, inner: Path, share: float = MOST_ROWS) -> bool:
        """Whether, in that share of the rows, the text of `inner` is part of that of `outer`."""
        is_inside = [
            text_of(part[0] if isinstance(part, list) else part).strip() in text_of(whole)
            for whole, part in self.pairs(outer, inner)
            if whole and part
        ]
        return bool(is_inside) and fmean(is_inside) >= share
