"""Records from JSON Lines, JSON and CSV."""

import codecs
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import msgspec

from rlaudit.errors import InputError

MAX_RECORD_BYTES = 128 << 20
_CHUNK = 1 << 20
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_RECORD_LISTS = ("samples", "results", "rollouts", "data", "records", "rows", "examples", "outputs")
_DELIMITERS = ",;\t|"


class BadRecord(Exception):
    """Says what is wrong with a record, in words that follow its file and line."""


class Entry(NamedTuple):
    line: int | None
    content: Any  # a record, a line of JSON that is yet to be decoded, or a BadRecord
    size: int
    offset: int | None = None
    unfinished: bool = False  # the file ends inside it, as it does while it is being written


def _cut_short(line: int) -> Entry:
    return Entry(line, BadRecord("is cut short"), 0, unfinished=True)


def _too_long(path: str, line: int) -> InputError:
    return InputError(
        f"{path}, line {line} starts a record of over {MAX_RECORD_BYTES >> 20} MB, which is the "
        "limit. Write one rollout to a line."
    )


def _mended(value: Any) -> Any:
    """Text cut between the halves of an emoji cannot be stored as UTF-8."""
    return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def decode_line(line: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(line)
        except msgspec.DecodeError:  # Python writes NaN, which is not JSON
            return _mended(json.loads(line.decode()))
    except RecursionError:
        return BadRecord("is nested too deeply")
    except UnicodeDecodeError:
        return BadRecord("is not UTF-8 text")
    except ValueError as error:
        return BadRecord(f"is not valid JSON ({getattr(error, 'msg', error)})")


def json_lines(file: BinaryIO, path: str) -> Iterator[Entry]:
    number = offset = 0
    try:
        while line := file.readline(MAX_RECORD_BYTES):
            number, start, offset = number + 1, offset, offset + len(line)
            if len(line) == MAX_RECORD_BYTES:
                raise _too_long(path, number)
            if number == 1 and line.startswith(codecs.BOM_UTF8):
                line, start = line[3:], 3
            if line and not line.isspace():
                yield Entry(number, line, len(line), start, not line.endswith(b"\n"))
    except EOFError:  # a compressed file that is still being written
        yield _cut_short(number + 1)


def _unwrapped(value: Any) -> list[Any]:
    """The records of {"results": [...]}, or of {"0": {...}, "1": {...}}."""
    if not isinstance(value, dict):
        return [value]
    for name, inner in value.items():
        if name.lower() in _RECORD_LISTS and isinstance(inner, list) and inner:
            beside_a_prompt = {"prompt", "question", "problem"} & value.keys()
            if isinstance(inner[0], dict) and not beside_a_prompt:
                step = {key: value[key] for key in ("step", "global_step") if key in value}
                return [step | item if isinstance(item, dict) else item for item in inner]
    nested = len(value) > 1 and all(isinstance(inner, dict) for inner in value.values())
    return (
        list(value.values()) if nested and len({*map(frozenset, value.values())}) == 1 else [value]
    )


def json_document(file: BinaryIO, path: str) -> Iterator[Entry]:
    """An array of records, read one at a time; or objects one after another."""
    text, decoder = io.TextIOWrapper(file, "utf-8-sig"), json.JSONDecoder()
    buffer = text.read(_CHUNK)
    in_array = buffer.lstrip().startswith("[")
    at = buffer.index("[") + 1 if in_array else 0
    line, counted, first = 1, 0, True
    while True:
        gap = _BETWEEN_VALUES.match(buffer, at)
        at = gap.end() if gap else at
        line, counted = line + buffer.count("\n", counted, at), at
        if in_array and buffer.startswith("]", at):
            if (buffer[at + 1 :] + text.read(_CHUNK)).strip():
                raise InputError(f"{path}, line {line}: more text follows the end of the array.")
            return
        try:
            value, end = decoder.raw_decode(buffer, at)
        except RecursionError:
            raise InputError(f"{path}, line {line} is nested too deeply.") from None
        except ValueError as error:
            stop, message = getattr(error, "pos", at), getattr(error, "msg", str(error))
            if len(buffer) - stop > 12 and not message.startswith("Unterminated"):
                line += buffer.count("\n", at, stop)
                raise InputError(f"{path}, line {line} is not valid JSON ({message}).") from None
            if len(buffer) - at > MAX_RECORD_BYTES:
                raise _too_long(path, line) from None
            if more := text.read(max(_CHUNK, len(buffer) - at)):
                buffer, at, counted = buffer[at:] + more, 0, 0
                continue
            if in_array or at < len(buffer):
                yield _cut_short(line)
            return
        if buffer.find("\\ud", at, end) >= 0:
            value = _mended(value)
        records = _unwrapped(value) if first and not in_array else [value]
        for record in records:
            yield Entry(line if len(records) == 1 else None, record, (end - at) // len(records))
        at, first = end, False


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    return [row for row in islice(csv.reader(lines, delimiter=delimiter), 40) if any(row)]


def _table_shape(lines: list[str]) -> tuple[str, int]:
    """The separator that makes the first rows most alike, and the header's count of cells."""
    shapes = []
    for delimiter in _DELIMITERS:
        widths = Counter(len(row) for row in _rows(lines, delimiter) if len(row) > 1)
        width, rows = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        total = max(1, len(_rows(lines, delimiter)))
        shapes.append((rows / total, width, delimiter))
    _, width, delimiter = max(shapes, key=lambda shape: shape[:2])
    return delimiter, width


def csv_rows(file: BinaryIO, path: str) -> Iterator[Entry]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")
    head = text.readlines(_CHUNK)
    delimiter, width = _table_shape(head)
    ended_line = True

    def lines() -> Iterator[str]:
        nonlocal ended_line
        for line in chain(head, text):
            ended_line = line.endswith(("\n", "\r"))
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    header: list[str] = []
    line = 1
    try:
        for row in reader:
            start, line = line, reader.line_num + 1
            filled = sum(1 for cell in row if cell.strip())
            if not header:  # a title above the header fills fewer cells
                if len(row) == width and filled >= max(2, (width + 1) // 2):
                    header = [cell.strip() for cell in row]
                    if repeated := [n for n, c in Counter(header).items() if n and c > 1]:
                        raise InputError(f"{path} has two columns named {repeated[0]!r}.")
            elif not filled or [cell.strip() for cell in row] == header:
                continue
            elif len(row) < width or any(row[width:]):
                problem = BadRecord(
                    f"has too {'few' if len(row) < width else 'many'} cells: {len(row)}, for {width} columns"
                )
                yield Entry(start, problem, 0, unfinished=not ended_line and len(row) < width)
            else:
                record = {
                    name: cell or None for name, cell in zip(header, row, strict=False) if name
                }
                yield Entry(start, record, sum(map(len, row)))
    except EOFError:
        yield _cut_short(line)
    except csv.Error as error:
        if "end of data" not in str(error):
            raise InputError(f"{path}, line {line} is not valid CSV ({error}).") from None
        yield _cut_short(line)
