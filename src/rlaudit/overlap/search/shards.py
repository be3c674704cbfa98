"""Split a corpus file into shards, and a shard into documents."""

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
from rlaudit.data.sources import Source, open_source
from rlaudit.data.text_formats import (
    MAX_RECORD_BYTES,
    SPANS_LINES,
    BadRecord,
    RawRecord,
    decode_json,
    record_too_long,
)
from rlaudit.data.usual_names import GOLD_NAMES, PROMPT_NAMES, QUESTION_NAMES

SHARD_BYTES = 4 << 20  # a round number: about a tenth of a second's work
MARGIN = 32 << 10  # of plain text, read on both sides of a shard so that no question is split
_SNIFF_BYTES = 8 << 10  # of a file's start, which show whether it is binary, JSON or plain text
_BODY_FIELDS = ("text", "content")
_QUESTION_FIELDS = {name for row in QUESTION_NAMES + PROMPT_NAMES for name in row}
_QUESTION_FIELDS |= {"messages", "conversations"}
_GOLD_FIELDS = {name for row in GOLD_NAMES for name in row}
_TOKEN_ID_FIELDS = {"inputids", "tokenids", "tokens", "prompttokenids"}
_MAX_DEDUPLICATED = 16  # strings of a row, up to which the quadratic search for duplicates is cheap
_DECODE = msgspec.json.Decoder().decode


class NotText(InputError):
    """A binary file. It is only a warning if it was found in a folder."""


@dataclass(frozen=True)
class CorpusShard:
    """Lines of JSON as they were read, plain text, or records."""

    content: bytes | list[RawRecord]
    first_row: int
    digest: str  # of the file as far as it had been read
    body: range | None = None  # only for plain text: the bytes that are not in a margin


class ShardDocuments(NamedTuple):
    texts: list[bytes]  # one for each row
    bad_rows: list[tuple[int, str]]  # a row, and what is wrong with it


def _json_lines(file: io.BufferedReader, path: str, digest: Any) -> Iterator[CorpusShard]:
    row = 0
    while data := file.read(SHARD_BYTES):
        rest = file.readline(MAX_RECORD_BYTES)
        if len(rest) == MAX_RECORD_BYTES:
            raise record_too_long(path, row + data.count(b"\n") + 1)
        data += rest
        yield CorpusShard(data, row, digest.hexdigest())
        row += data.count(b"\n")


def _plain_text(file: io.BufferedReader, digest: Any) -> Iterator[CorpusShard]:
    def read() -> bytes:
        text = file.read(SHARD_BYTES).decode(errors="surrogateescape")
        return normalize("NFC", text).encode(errors="surrogateescape")

    row, before, data = 0, b"", read()
    while data:
        following = read()
        content = before + data + following[:MARGIN]
        body = range(len(before), len(before) + len(data))
        yield CorpusShard(content, row - before.count(b"\n"), digest.hexdigest(), body)
        row, before, data = row + data.count(b"\n"), data[-MARGIN:], following


def read_shards(source: Source) -> Iterator[CorpusShard]:
    """A file of no known format is plain text. The last shard's digest is the whole file's."""
    if source.format in (None, "jsonl", "json"):
        digest = hashlib.sha256()
        with open_source(source, digest) as file:
            head = file.peek(_SNIFF_BYTES)[:_SNIFF_BYTES]
            if b"\0" in head:
                raise NotText(f"{source.path} is not UTF-8 text, or its name hides its format.")
            is_json = source.format or head.lstrip(b"\xef\xbb\xbf").startswith(b'{"')
            # Dolma's and C4's .json.gz files hold JSON lines too.
            if not is_json or not SPANS_LINES.match(head):
                if is_json:
                    yield from _json_lines(file, source.path, digest)
                else:
                    yield from _plain_text(file, digest)
                yield CorpusShard([], 0, digest.hexdigest())
                return
    if source.format in (None, "torch"):
        raise NotText(f"{source.path} is not a corpus file, or its name hides its format.")
    for block in read_blocks(source):
        yield CorpusShard(block.entries, block.first_row, block.digest)


def _gather(value: Any, parts: list[str], golds: list[str], *, is_gold: bool = False) -> None:
    if isinstance(value, dict):
        for key, inner in value.items():
            _gather(inner, parts, golds, is_gold=fields.simple_name(str(key)) in _GOLD_FIELDS)
    elif isinstance(value, list):
        for inner in value:
            _gather(inner, parts, golds, is_gold=is_gold)
    elif is_gold and value is not None:
        golds.append(f"Answer: {value}")
    elif isinstance(value, str | bytes):
        parts.append(value if isinstance(value, str) else value.decode(errors="replace"))


def _all_text(value: Any) -> str:
    """Answers go last. A question that a row holds twice, as verl's do, counts once."""
    parts: list[str] = []
    golds: list[str] = []
    _gather(value, parts, golds)
    parts = list(dict.fromkeys(parts))
    if len(parts) <= _MAX_DEDUPLICATED:
        parts = [part for part in parts if sum(part in other for other in parts) == 1]
    return "\n".join(parts + golds)


def _row_text(record: dict[str, Any]) -> str:
    """A tokenised row is an error, even if it keeps a short string such as an id or a source."""
    text = _all_text(record)
    for key, value in record.items():
        is_ids = isinstance(value, list) and value and isinstance(value[0], int)
        if is_ids and fields.simple_name(str(key)) in _TOKEN_ID_FIELDS and len(text) < len(value):
            raise BadRecord(f"has token ids in {key!r}, and not their text")
    return text


class _TextSelector:
    """A document is its `text` or `content`. Any other row is all of the text in it."""

    def __init__(self, chosen_fields: list[str]) -> None:
        self.chosen_fields = chosen_fields
        self.bodies: dict[tuple[str, ...], str | None] = {}

    def _body(self, keys: tuple[str, ...]) -> str | None:
        names = {fields.simple_name(str(key)): key for key in keys}
        bodies = [names[name] for name in _BODY_FIELDS if name in names]
        return (
            bodies[0]
            if len(bodies) == 1 and not names.keys() & (_QUESTION_FIELDS | _GOLD_FIELDS)
            else None
        )

    def __call__(self, record: Any) -> str:
        if self.chosen_fields:
            paths = fields.paths_in([record])
            chosen = [path for name in self.chosen_fields if (path := fields.resolve(name, paths))]
            if not chosen:
                raise BadRecord(
                    f"has no field {self.chosen_fields[0]!r}, only: {fields.list_names(paths)}"
                )
            return _all_text({path[-1]: fields.get(record, path) for path in chosen})
        if isinstance(record, dict):
            keys = tuple(record)
            if keys not in self.bodies:
                self.bodies[keys] = self._body(keys)
            body = self.bodies[keys]
            if body and record[body] and isinstance(record[body], str):
                return str(record[body])
            return _row_text(record)
        return _all_text(record)


def _line_record(line: bytes) -> Any:
    try:
        return _DECODE(line)
    except (ValueError, RecursionError):
        line = line.removeprefix(b"\xef\xbb\xbf")
        record = decode_json(line) if line.strip() else ""
        if isinstance(record, BadRecord):
            raise record from None
        return record


def read_documents(shard: CorpusShard, chosen_fields: list[str]) -> ShardDocuments:
    content, select_text, documents = (
        shard.content,
        _TextSelector(chosen_fields),
        ShardDocuments([], []),
    )
    if isinstance(content, bytes) and shard.body is not None:
        return ShardDocuments([content], [])
    rows: list[Any] = content.split(b"\n") if isinstance(content, bytes) else content
    decode: Any = _line_record if isinstance(content, bytes) else record_of
    for row in rows:
        try:
            record = decode(row)
            text = select_text(record) if record else ""
        except (BadRecord, RecursionError) as problem:
            reason = str(problem) if isinstance(problem, BadRecord) else "is nested too deeply"
            documents.bad_rows.append((shard.first_row + len(documents.texts), reason))
            text = ""
        documents.texts.append(normalize("NFC", text).encode(errors="replace"))
    return documents
