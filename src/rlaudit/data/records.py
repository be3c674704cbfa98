"""Read any supported file as a stream of records, in blocks of bounded size."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data import binary_formats, csv_format, text_formats
from rlaudit.data.sources import Reader, Source, open_source
from rlaudit.data.text_formats import BadRecord, RawRecord, decode_json

# A block is the unit of work that goes to a worker, and is stored. It ends at either limit.
BLOCK_BYTES = 2 << 20
BLOCK_RECORDS = 2_000

_READERS: dict[str | None, Reader] = {
    "jsonl": text_formats.json_lines,
    "json": text_formats.json_document,
    "csv": csv_format.csv_rows,
    "parquet": binary_formats.parquet_rows,
    "arrow": binary_formats.arrow_rows,
    "inspect": binary_formats.inspect_samples,
    "torch": binary_formats.torch_samples,
}
_TEXT_FORMATS = ("jsonl", "json", "csv", "text")
_LINES_PER_SEEK = 4  # consecutive lines, so that a sample has several rollouts of one problem
_SAMPLE_BYTES = 8 << 20  # bounds the memory of a sample of very long rows


class NotATable(InputError):
    """A valid file whose content is not rows with named fields."""


@dataclass(frozen=True, slots=True)
class RecordBlock:
    entries: list[RawRecord]
    first_row: int
    digest: str  # SHA-256 of the file as far as it had been read; of the whole, in the last block


def entries_of(source: Source, file: Any) -> Iterator[RawRecord]:
    return (source.reader or _READERS[source.format])(file, source.path)


def read_blocks(source: Source) -> Iterator[RecordBlock]:
    """Always ends with a block, perhaps empty, whose digest is the whole file's."""
    digest = hashlib.sha256()
    entries: list[RawRecord] = []
    row = size = 0
    is_binary = source.format not in _TEXT_FORMATS
    salt = source.stamp if source.reads_other_files else ""  # its entries depend on those too
    with open_source(source, digest, seekable=is_binary) as file:
        just_created = is_binary and not source.size
        reader = iter(()) if just_created else entries_of(source, file)
        for entry in reader:
            entries.append(entry)
            size += entry.size
            if size >= BLOCK_BYTES or len(entries) >= BLOCK_RECORDS:
                yield RecordBlock(entries, row, digest.hexdigest() + salt)
                entries, row, size = [], row + len(entries), 0
    if salt:
        yield RecordBlock(entries, row, digest.hexdigest() + salt)
        entries, row = [], row + len(entries)
    yield RecordBlock(entries, row, digest.hexdigest())


def read_rows(source: Source, offsets: dict[int, int | None]) -> Iterator[tuple[int, RawRecord]]:
    """The entries at the given rows, by seeking where their offsets are known and can be used."""
    if source.can_seek and None not in offsets.values():
        with open_source(source) as file:
            for row, offset in sorted(offsets.items()):
                file.seek(offset)
                yield row, RawRecord(None, file.readline(), 0)
        return
    last = max(offsets)
    for block in read_blocks(source):
        numbered = enumerate(block.entries, block.first_row)
        yield from ((row, entry) for row, entry in numbered if row in offsets)
        if block.first_row + len(block.entries) > last:
            return


def record_of(entry: RawRecord) -> dict[str, Any]:
    """Lines of JSON are decoded here, and not by the reader, so that workers can share the cost."""
    record = entry.content
    if isinstance(record, bytes):
        record = decode_json(record)
    if isinstance(record, BadRecord):
        raise record
    if not isinstance(record, dict):
        raise BadRecord("is not an object with named fields")
    return record


def locate(source: Source, row: int, line: int | None) -> str:
    return f"{source.path}, " + (f"line {line}" if line else f"row {row}")


def _spread_lines(source: Source, start: int, count: int) -> Iterator[RawRecord]:
    """Whole lines from evenly spaced places after `start`."""
    seeks, reached = count // _LINES_PER_SEEK, start
    with open_source(source) as file:
        for number in range(seeks):
            file.seek(max(reached, start + (source.size - start) * number // seeks) - 1)
            file.readline(text_formats.MAX_RECORD_BYTES)
            for _ in range(_LINES_PER_SEEK):
                if line := file.readline(text_formats.MAX_RECORD_BYTES):
                    yield RawRecord(None, line, len(line))
            reached = file.tell()


def _take(entries: Iterator[RawRecord], count: int) -> Iterator[RawRecord]:
    size = 0
    for entry in islice(entries, count):
        yield entry
        size += entry.size
        if size > _SAMPLE_BYTES:
            return


def sample_records(source: Source, count: int) -> list[dict[str, Any]]:
    """The first records and, where lines can be sought cheaply, as many from the rest.

    Empty where not one row is whole yet.
    """
    if not source.size and source.format not in _TEXT_FORMATS:
        return []
    with open_source(source, seekable=source.format not in _TEXT_FORMATS) as file:
        entries = list(_take(entries_of(source, file), count))
    offset = entries[-1].offset if entries else None
    if offset is not None and source.can_seek:
        entries += _take(_spread_lines(source, offset + entries[-1].size, count), count)
    records = []
    for entry in entries:
        with suppress(BadRecord):
            records.append(record_of(entry))
    if entries and not records and not (entries[0].unfinished and source.format == "jsonl"):
        try:
            record_of(entries[0])
        except BadRecord as problem:
            # A folder may hold JSON that is no table at all; a damaged log is another matter.
            is_valid = source.format in ("json", "csv", "text") and not entries[0].unfinished
            error_type = NotATable if is_valid else InputError
            raise error_type(f"{locate(source, 0, entries[0].line)} {problem}.") from None
    return records


def read_records(source: Source, digests: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Every record of a file that must be whole. Its hash is left in `digests`."""
    for block in read_blocks(source):
        digests[source.path] = block.digest
        for row, entry in enumerate(block.entries, block.first_row):
            try:
                yield record_of(entry)
            except BadRecord as problem:
                raise InputError(f"{locate(source, row, entry.line)} {problem}.") from None
