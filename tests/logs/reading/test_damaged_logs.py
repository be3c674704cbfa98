"""Through the whole command, since that is where a file's faults are reported."""

import gzip
import json
import random

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile
from reading_support import QUESTION, RIGHT

from rlaudit.core.errors import InputError

LINE = (
    json.dumps({"prompt": QUESTION, "response": RIGHT, "gold": "5", "reward": 1}).encode() + b"\n"
)
NOISE = random.Random(0).randbytes(3_000)


def test_a_half_written_line_is_reported_and_the_log_is_unchanged(tmp_path, audit):
    path, content = tmp_path / "log.jsonl", LINE * 2 + LINE[:30]
    path.write_bytes(content)
    assert audit(path, "row verdict") == [(0, "correct"), (1, "correct")]
    assert audit.result.reading.unfinished_lines == [f"{path}, line 3"]
    assert path.read_bytes() == content


def test_a_bad_row_is_named_or_skipped(tmp_path, audit):
    path = tmp_path / "log.jsonl"
    path.write_bytes(LINE + b"\n" + LINE[:30] + b"\n" + LINE)
    with pytest.raises(InputError, match=r"log\.jsonl, line 3 is not valid JSON.*--skip-bad-rows"):
        audit(path)
    assert audit(path, "row line", skip_bad_rows=True) == [(0, 1), (2, 4)]


DEEP = b'{"response": ' + b"[" * 900 + b'"a"' + b"]" * 900 + b', "gold": "5"}\n'
USELESS = {
    **{f"empty.{kind}": b"" for kind in ("jsonl", "json", "csv", "parquet", "eval", "jsonl.gz")},
    **{f"noise.{kind}": NOISE for kind in ("jsonl", "json", "csv", "parquet", "eval", "json.zst")},
    "zipped.jsonl": gzip.compress(LINE),
    "plain.jsonl.gz": LINE,
    "lines.parquet": LINE,
    "table.jsonl": b"prompt,response\nq,a\n",
    "wide.jsonl": LINE.decode().encode("utf-16"),
    "header.csv": b"prompt,response\n",
    "numbers.json": b"[1, 2, 3]",
    "deep.jsonl": DEEP,
    "deep.json": DEEP,
    "deeper.jsonl": b"[" * 100_000 + b"\n",
    "deeper.json": b"[" * 100_000,
    "log.txt": b"Loading the model.\nstep 1: loss 0.5\n",
}


@pytest.mark.parametrize("name", USELESS)
def test_a_useless_file_is_named_in_a_plain_error(tmp_path, audit, name):
    (tmp_path / name).write_bytes(USELESS[name])
    with pytest.raises(InputError, match=name):
        audit(tmp_path / name)
    assert not (tmp_path / "out/summary.json").exists()


class Ranged(AbstractBufferedFile):
    def _fetch_range(self, start, end):
        return MemoryFileSystem().cat_file(self.path, start, end)


class Bucket(MemoryFileSystem):
    """Hands out the ranged files that S3 and GCS do, which lack some methods of local ones."""

    protocol = "bucket"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("bucket://"))

    def _open(self, path, mode="rb", **options):
        return Ranged(self, path, mode)


@pytest.mark.parametrize("scheme", ["memory", "bucket"])
def test_remote_folder(audit, scheme):
    fsspec.register_implementation("bucket", Bucket)
    memory, rejected = fsspec.filesystem("memory"), LINE.replace(b": 1}", b": 0}")
    memory.pipe({"/logs/run/2.jsonl.gz": gzip.compress(LINE), "/logs/run/1.jsonl": rejected})
    try:
        assert audit(f"{scheme}://logs/run", "run step reward_error") == [
            ("run", 1, "right_rejected"),
            ("run", 2, None),
        ]
    finally:
        memory.rm("/logs", recursive=True)


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL:"])
def test_a_sheets_row_of_sums_is_no_rollout(tmp_path, audit, label):
    rows = "".join(f"What is {n} + 1?,The answer is {n + 1}.,{n + 1},1,1\n" for n in range(4))
    (log := tmp_path / "log.csv").write_text(
        f"question,response,gold,reward,step\n{rows}{label},,10,4,4\n"
    )
    assert audit(log, "step reward") == [(1, 1)] * 4
