"""Records from Parquet, Inspect's `.eval` archives and slime's `.pt` dumps."""

import pickle
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from rlaudit.data.sources import zipfile
from rlaudit.data.text_formats import MAX_RECORD_BYTES, Entry, decode_line
from rlaudit.errors import InputError, require

_PER_TOKEN = re.compile(r"(?:token|input|completion|prompt|response)_ids$|log_?probs|mask")
_ATTACHMENT = "attachment://"
_SLIME_FIELDS = "prompt response label reward status group_index index response_length".split()


def parquet_rows(file: BinaryIO, path: str) -> Iterator[Entry]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        columns = [name for name in table.schema_arrow.names if not _PER_TOKEN.search(name)]
        for batch in table.iter_batches(128, columns=columns, use_threads=False):
            size = batch.nbytes // max(1, len(batch))
            yield from (Entry(None, record, size) for record in batch.to_pylist())
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from None


def _resolved(value: Any, attachments: dict[str, str]) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value


def inspect_samples(file: BinaryIO, path: str) -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        # A sample that was retried is stored again under the same name; the last one counts.
        members = {member.filename: member for member in archive.infolist()}
        for name, member in members.items():
            if not (name.startswith("samples/") and name.endswith(".json")):
                continue
            if member.file_size > MAX_RECORD_BYTES:
                raise InputError(
                    f"{path}: {name} is over the limit of {MAX_RECORD_BYTES >> 20} MB."
                )
            sample = decode_line(archive.read(member))
            if isinstance(sample, dict):
                sample.pop("events", None)
                sample = _resolved(sample, sample.pop("attachments", None) or {})
            yield Entry(None, sample, member.file_size)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def torch_samples(file: BinaryIO, path: str) -> Iterator[Entry]:
    torch = require("torch", "models", f"Reading {path}")
    import numpy as np

    # Rewards and routing tables are often NumPy values. These rebuild data and run nothing.
    arrays = [np.ndarray, np.dtype, np.zeros(1).__reduce__()[0], np.float64().__reduce__()[0]]
    arrays += [type(np.dtype(name)) for name in ("f8", "f4", "f2", "i8", "i4", "i2", "u1", "?")]
    try:
        with torch.serialization.safe_globals(arrays):
            dump = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{path} is damaged or holds Python objects. rlaudit loads only plain data, because "
            "loading anything else from a pickle can run code."
        ) from None
    except (RuntimeError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path} is not a whole PyTorch file: {error}") from None
    if not isinstance(dump, dict) or not isinstance(dump.get("samples"), list):
        raise InputError(f"{path} is not a slime rollout dump: it has no list of samples.")
    for sample in dump["samples"]:
        if isinstance(sample, dict):
            sample = {name: _plain(sample[name]) for name in _SLIME_FIELDS if name in sample}
            sample["rollout_id"] = dump.get("rollout_id")
        yield Entry(None, sample, len(str(sample)))
