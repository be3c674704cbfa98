"""A user's own labels, from a file."""

from pathlib import PurePosixPath
from typing import Any

import polars as pl

from rlaudit.data.fields import simple_name
from rlaudit.data.records import read_records
from rlaudit.data.sources import find_sources
from rlaudit.errors import InputError
from rlaudit.rollouts.reading.values import as_number, as_step, is_blank
from rlaudit.rollouts.reflection.timeline import Moment
from rlaudit.rollouts.review.estimates import Label

Key = tuple[int, int, int]  # file number, row, sample


def _yes_or_no(value: Any, where: str, column: str) -> bool | None:
    number = as_number(value)
    if number not in (0, 1) and not (number is None and is_blank(value)):
        raise InputError(f"{where}: {column} must be true or false, not {value!r}.")
    return None if number is None else bool(number)


def _file_number(name: Any, files: list[str], where: str) -> int:
    if name in files:
        return files.index(name)
    tail = PurePosixPath(str(name)).parts if name else ()
    matches = [
        i
        for i, file in enumerate(files)
        if not tail or PurePosixPath(file).parts[-len(tail) :] == tail
    ]
    if len(matches) != 1:
        raise InputError(
            f"{where}: 'file' must name exactly one of the audited files, not {name!r}."
        )
    return matches[0]


def read_labels(path: str, files: list[str], digests: dict[str, str]) -> dict[Key, Label]:
    labels: dict[Key, Label] = {}
    records = (record for source in find_sources(path) for record in read_records(source, digests))
    for number, record in enumerate(records, 1):
        cells, where = {simple_name(k): v for k, v in record.items()}, f"{path}, label {number}"
        row, sample = as_step(cells.get("row")), as_step(cells.get("sample") or 0)
        if row is None or sample is None:
            raise InputError(f"{where} needs the 'row' that rollouts.parquet gives its rollout.")
        moment = str(cells.get("moment") or "").strip().lower() or None
        if moment not in (None, *Moment):
            raise InputError(f"{where}: moment must be one of {', '.join(Moment)}, not {moment!r}.")
        label = Label(
            _yes_or_no(cells.get("correct"), where, "correct"),
            moment,
            _yes_or_no(cells.get("wrongreasoning"), where, "wrong_reasoning"),
        )
        key = (_file_number(cells.get("file"), files, where), row, sample)
        if label != Label() and labels.setdefault(key, label) != label:
            raise InputError(f"{where} contradicts an earlier label of the same rollout.")
    if not labels:
        raise InputError(f"{path} has no labels. Fill in 'correct', 'moment' or 'wrong_reasoning'.")
    return labels


def label_keys(labels: dict[Key, Label]) -> pl.DataFrame:
    schema = {"file_number": pl.Int32, "row": pl.Int64, "sample": pl.Int32}
    return pl.DataFrame(list(labels), schema, orient="row")
