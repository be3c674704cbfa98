"""Cut a corpus file into shards, and a shard into documents."""

import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import normalize

import msgspec

from rlaudit.core.errors import InputError
from rlaudit.data import fields
from rlaudit.data.records import read_blocks, record_of
from rlaudit.data.sources import Source, opened
from rlaudit.data.text_formats import (
    MAX_RECORD_BYTES,
    SPANS_LINES,
    BadRecord,
    Entry,
    decode_line,
    too_long,
)

SHARD_BYTES = 4 << 20
MARGIN = 32 << 10  # of plain text, read on both sides of a shard so that no question is cut
_SNIFFED = 8 << 10
_BODIES = ("text", "content")
_ASKED = {name for row in fields.QUESTION_NAMES + fields.PROMPT_NAMES for name in row}
_ASKED |= {"messages", "conversations"}
_GOLDS = {name for row in fields.GOLD_NAMES for name in row}
_TOKEN_IDS = {"inputids", "tokenids", "tokens", "prompttokenids"}
_FEW_PARTS = 16
_DECODE = msgspec.json.Decoder().decode


class NotText(InputError):
    """Beside text files in a folder, that is no error."""


@dataclass(frozen=True)
class Shard:
    """Lines of JSON as they were read, plain text, or records."""

    content: bytes | list[Entry]
    first_row: int
    digest: str  # of the file as far as it had been read
    own: tuple[int, int] | None = None  # of plain text: the bytes that are not a margin


class Documents(NamedTuple):
    texts: list[bytes]  # one for each row
    bad: list[tuple[int, str]]  # a row, and what is wrong with it


def _json_lines(file: io.BufferedReader, path: str, digest: Any) -> Iterator[Shard]:
    row = 0
    while data := file.read(SHARD_BYTES):
        rest = file.readline(MAX_RECORD_BYTES)
        if len(rest) == MAX_RECORD_BYTES:
            raise too_long(path, row + data.count(b"\n") + 1)
        yield Shard(data := data + rest, row, digest.hexdigest())
        row += data.count(b"\n")


def _plain_text(file: io.BufferedReader, digest: Any) -> Iterator[Shard]:
    def read() -> bytes:
        text = file.read(SHARD_BYTES).decode(errors="surrogateescape")
        return normalize("NFC", text).encode(errors="surrogateescape")

    row, before, data = 0, b"", read()
    while data:
        following = read()
        content, own = before + data + following[:MARGIN], (len(before), len(before + data))
        yield Shard(content, row - before.count(b"\n"), digest.hexdigest(), own)
        row, before, data = row + data.count(b"\n"), data[-MARGIN:], following


def shards(source: Source) -> Iterator[Shard]:
    """A file of no known format is plain text. The last shard's digest is the whole file's."""
    if source.format in (None, "jsonl", "json"):
        digest = hashlib.sha256()
        with opened(source, digest) as file:
            head = file.peek(_SNIFFED)[:_SNIFFED]
            if b"\0" in head:
                raise NotText(f"{source.path} is not UTF-8 text, or its name hides its format.")
            is_json = source.format or head.lstrip(b"\xef\xbb\xbf").startswith(b'{"')
            if not is_json:
                yield from _plain_text(file, digest)
            elif is_lines := not SPANS_LINES.match(head):  # also Dolma's and C4's .json.gz
                yield from _json_lines(file, source.path, digest)
            if not is_json or is_lines:
                yield Shard([], 0, digest.hexdigest())
                return
    if source.format in (None, "torch"):
        raise NotText(f"{source.path} is not a corpus file, or its name hides its format.")
    for block in read_blocks(source):
        yield Shard(block.entries, block.first_row, block.digest)


def _gather(value: Any, is_gold: bool, parts: list[str], golds: list[str]) -> None:
    if isinstance(value, dict):
        for key, inner in value.items():
            _gather(inner, fields.simple_name(str(key)) in _GOLDS, parts, golds)
    elif isinstance(value, list):
        for inner in value:
            _gather(inner, is_gold, parts, golds)
    elif is_gold and value is not None:
        golds.append(f"Answer: {value}")
    elif isinstance(value, str | bytes):
        parts.append(value if isinstance(value, str) else value.decode(errors="replace"))


def _all_text(value: Any) -> str:
    """Answers go last. A question that a row holds twice, as verl's do, counts once."""
    parts: list[str] = []
    golds: list[str] = []
    _gather(value, False, parts, golds)
    if len(parts := list(dict.fromkeys(parts))) <= _FEW_PARTS:
        parts = [part for part in parts if sum(part in other for other in parts) == 1]
    return "\n".join(parts + golds)


def _row_text(record: dict[str, Any]) -> str:
    """A tokenised row may keep a short id or source, which is not the text that it stands for."""
    text = _all_text(record)
    for key, value in record.items():
        is_ids = isinstance(value, list) and value and isinstance(value[0], int)
        if is_ids and fields.simple_name(str(key)) in _TOKEN_IDS and len(text) < len(value):
            raise BadRecord(f"has token ids in {key!r}, and not their text")
    return text


class _Chooser:
    """A document is its `text` or `content`. Any other row is all of the text in it."""

    def __init__(self, named: list[str]) -> None:
        self.named = named
        self.bodies: dict[tuple[str, ...], str | None] = {}

    def _body(self, keys: tuple[str, ...]) -> str | None:
        names = {fields.simple_name(str(key)): key for key in keys}
        bodies = [names[name] for name in _BODIES if name in names]
        return bodies[0] if len(bodies) == 1 and not names.keys() & (_ASKED | _GOLDS) else None

    def __call__(self, record: Any) -> str:
        if self.named:
            paths = fields.paths_in([record])
            found = {name: fields.resolve(name, paths) for name in self.named}
            if not any(found.values()):
                raise BadRecord(f"has no field {self.named[0]!r}, only: {fields.listing(paths)}")
            return _all_text({p[-1]: fields.get(record, p) for p in found.values() if p})
        if isinstance(record, dict):
            if (keys := tuple(record)) not in self.bodies:
                self.bodies[keys] = self._body(keys)
            if (body := self.bodies[keys]) and record[body] and isinstance(record[body], str):
                return str(record[body])
            return _row_text(record)
        return _all_text(record)


def _line_record(line: bytes) -> Any:
    try:
        return _DECODE(line)
    except (ValueError, RecursionError):
        line = line.removeprefix(b"\xef\xbb\xbf")
        if isinstance(record := decode_line(line) if line.strip() else "", BadRecord):
            raise record from None
        return record


def documents(shard: Shard, named: list[str]) -> Documents:
    content, choose, found = shard.content, _Chooser(named), Documents([], [])
    if isinstance(content, bytes) and shard.own:
        return Documents([content], [])
    rows: list[Any] = content.split(b"\n") if isinstance(content, bytes) else content
    read: Any = _line_record if isinstance(content, bytes) else record_of
    for row in rows:
        try:
            text = choose(record) if (record := read(row)) else ""
        except (BadRecord, RecursionError) as problem:
            reason = str(problem) if isinstance(problem, BadRecord) else "is nested too deeply"
            found.bad.append((shard.first_row + len(found.texts), reason))
            text = ""
        found.texts.append(normalize("NFC", text).encode(errors="replace"))
    return found
