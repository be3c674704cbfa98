"""Records from JSON Lines and JSON."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from rlaudit.core.errors import InputError
from rlaudit.data.fields import POSITION, TEXTS
from rlaudit.data.wrappers import in_inner_array, unwrapped

MAX_RECORD_BYTES = 128 << 20
_CHUNK = 1 << 20
_LONGEST_TOKEN = 12  # an error this near the end of a chunk may be the fault of the cut
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_VALUES = re.compile(r"[\s,]*")
SPANS_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*\{|\{\s*\n)")


class BadRecord(Exception):
    """Says what is wrong with a record, in words that follow its file and line."""


class Entry(NamedTuple):
    line: int | None
    content: Any  # a record, a line of JSON that is yet to be decoded, or a BadRecord
    size: int
    offset: int | None = None
    unfinished: bool = False  # the file ends inside it, as it does while it is being written


def cut_short(line: int) -> Entry:
    return Entry(line, BadRecord("is cut short"), 0, unfinished=True)


def too_long(path: str, line: int) -> InputError:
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


def json_lines(file: io.BufferedReader, path: str) -> Iterator[Entry]:
    number = offset = 0
    try:
        if SPANS_LINES.match(file.peek(64)):  # json.dump() into a file named .jsonl
            yield from json_document(file, path)
            return
        while line := file.readline(MAX_RECORD_BYTES):
            number, start, offset = number + 1, offset, offset + len(line)
            if len(line) == MAX_RECORD_BYTES:
                raise too_long(path, number)
            if line.startswith(codecs.BOM_UTF8):
                line, start = line[3:], start + 3
            if line and not line.isspace():
                is_open = not line.endswith(b"\n") and b"\r" not in line[:-1]
                yield Entry(number, line, len(line), start, is_open)
    except EOFError:  # a compressed file that is still being written
        yield cut_short(number + 1)


def _entries(line: int, text: str, in_array: bool, position: int) -> list[Entry]:
    content = text.encode()
    if not in_array:
        records = unwrapped(decode_line(content))
    elif text.startswith(("[", '"')):
        value = decode_line(content)
        texts = value if isinstance(value, list) and value else [value]
        if all(isinstance(one, str) for one in texts):
            return [Entry(line, {TEXTS: value, POSITION: position}, len(content))]
        records = in_inner_array(value)
    else:
        records = None
    if records is None:
        return [Entry(line, content, len(content))]
    return [Entry(None, record, len(content) // len(records)) for record in records]


def json_document(file: io.BufferedReader, path: str) -> Iterator[Entry]:
    """Arrays of records, read one record at a time; or objects one after another."""
    text, decoder = io.TextIOWrapper(file, "utf-8-sig"), json.JSONDecoder()
    buffer, at, counted, line, in_array = "", 0, 0, 1, False
    position = 0
    while True:
        gap = _BETWEEN_VALUES.match(buffer, at)
        at = gap.end() if gap else at
        line, counted = line + buffer.count("\n", counted, at), at
        if buffer.startswith("]" if in_array else "[", at):
            at, in_array = at + 1, not in_array
            continue
        try:
            end = decoder.raw_decode(buffer, at)[1]
        except RecursionError:
            raise InputError(f"{path}, line {line} is nested too deeply.") from None
        except ValueError as error:
            stop, message = getattr(error, "pos", at), getattr(error, "msg", str(error))
            rest = buffer[stop : stop + _LONGEST_TOKEN + 1]
            is_inside = len(rest) > _LONGEST_TOKEN or "]" in rest or "}" in rest
            if is_inside and not message.startswith("Unterminated"):
                line += buffer.count("\n", at, stop)
                raise InputError(f"{path}, line {line} is not valid JSON ({message}).") from None
            if len(buffer) - at > MAX_RECORD_BYTES:
                raise too_long(path, line) from None
            if more := text.read(max(_CHUNK, len(buffer) - at)):
                buffer, at, counted = buffer[at:] + more, 0, 0
                continue
            if in_array or at < len(buffer):
                yield cut_short(line)
            return
        yield from _entries(line, buffer[at:end], in_array, position)
        at, position = end, position + 1
