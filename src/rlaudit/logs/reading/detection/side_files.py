"""Files beside a log that have a field named like a response, and yet are no logs."""

import re
from typing import Any

from rlaudit.data import fields
from rlaudit.logs.reading.detection.names import verdict_names, vocabulary
from rlaudit.logs.reading.detection.sample import RowSample
from rlaudit.logs.reading.mapping import QUESTION_ROLES, FieldMapping

_FILE_PATH = re.compile(
    r"[\w.~:=@%+/\\-]+\.(?:jsonl?|csv|tsv|parquet|txt|log|md|html|ya?ml|toml|pt|pkl|bin|safetensors"
    r"|png|jpe?g|pdf|wav|mp4|gz|zip)"
)


def is_summary(mapping: FieldMapping, records: list[dict[str, Any]]) -> bool:
    """For files of one row, which may have hashes or folders under a response's name."""
    if QUESTION_ROLES & mapping.paths.keys() or "gold" in mapping.paths or mapping.rows:
        return False
    path = mapping.paths["response"][0]
    values = [fields.get(record, path) for record in records]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    is_unusual = len(path) > 1 or "response" in mapping.guessed_roles
    return is_unusual and all(isinstance(v, str) and v.isascii() and " " not in v for v in items)


def lists_files(mapping: FieldMapping, records: list[dict[str, Any]]) -> bool:
    """Whether the responses are all names of files, as a manifest's outputs are."""
    if mapping.is_graded or mapping.rows or "response" not in mapping.paths:
        return False
    values = RowSample(records).leaves(mapping.paths["response"][0])
    return bool(values) and all(isinstance(v, str) and _FILE_PATH.fullmatch(v) for v in values)


def _is_tally(record: dict[str, Any]) -> bool:
    """A row of numbers that counts the right answers."""
    if not all(type(value) in (int, float) for value in record.values()):
        return False
    counted = {word for name in record for word in vocabulary.words(name)}
    return "total" in counted and not counted.isdisjoint(("correct", "passed", "accuracy"))


def lists_only_failures(records: list[dict[str, Any]]) -> bool:
    """Whether a tally is followed by rows that all failed, as in BFCL's files of scores."""
    if not records or not _is_tally(records[0]):
        return False
    rows = [record for record in records if not _is_tally(record)]
    failed = [{name for name, value in row.items() if value is False} for row in rows]
    return bool(rows) and any(
        verdict_names.names_a_pass(name) or verdict_names.names_an_outcome(name)
        for name in set.intersection(*failed)
    )
