"""Recall, false hits and speed of `rlaudit overlap` against Ai2's decon, on the same cores.

decon needs Python 3.12: name an interpreter that has `decontaminate` in DECON_PYTHON.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import overlap_corpus
import polars as pl

from rlaudit.core.parallel import core_count
from rlaudit.data.items import Item, read_items

_DECON = (
    "import decon, sys; decon.detect(decon.Config(*sys.argv[1:4], worker_threads=int(sys.argv[4])))"
)


def time_command(name: str, megabytes: int, command: list[object]) -> float:
    """Its CPU-seconds, which other work on the machine changes least."""
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    seconds = time.perf_counter() - began
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    print(f"{name}: {seconds:.1f} s, {megabytes / used:.1f} MB per CPU-second")
    return used


def run_decon(
    python: str, folder: Path, bench: list[Item], megabytes: int
) -> tuple[float, set[int]]:
    (folder / "evals").mkdir()
    rows = [
        {"eval_key": "bench", "eval_instance_index": number, "split": "test"}
        | {"question": item.question, "answer": str(item.gold), "doc_id": number + 1}
        for number, item in enumerate(bench)
    ]
    pl.DataFrame(rows).write_ndjson(folder / "evals" / "bench.jsonl")
    folders = [folder / name for name in ("corpus", "evals", "reports")]
    seconds = time_command("decon", megabytes, [python, "-c", _DECON, *folders, core_count()])
    lines = (line for file in folders[2].rglob("*.jsonl") for line in file.read_text().splitlines())
    return seconds, {json.loads(line)["eval_instance_index"] for line in lines}


def main(bench_file: Path, text_file: Path, megabytes: int, seed: int, folder: Path) -> None:
    bench, text = (read_items([str(file)]).items for file in (bench_file, text_file))
    changes = overlap_corpus.write(folder / "corpus", bench, text, megabytes, seed)
    command = ["overlap", folder / "corpus", "--bench", bench_file, "--out", folder / "out"]
    rlaudit_seconds = time_command(
        "rlaudit", megabytes, [sys.executable, "-m", "rlaudit", *command]
    )
    items = pl.read_parquet(folder / "out" / "items.parquet").with_columns(
        change=pl.Series(changes)
    )
    columns = {"rlaudit": pl.col("match") != "none", "as exact": pl.col("match") == "exact"}
    columns["too short"] = pl.col("too_short")
    if python := os.environ.get("DECON_PYTHON"):
        decon_seconds, flagged = run_decon(python, folder, bench, megabytes)
        columns["decon"] = pl.col("item").is_in(flagged)
        print(f"{decon_seconds / rlaudit_seconds:.1f} times as fast, in CPU-seconds")
    sums = {name: column.sum() for name, column in columns.items()}
    print(items.group_by("change").agg(items=pl.len(), **sums).sort("change"))


if __name__ == "__main__":
    samples = Path(sys.argv[1]) / "samples"
    if not samples.exists():
        sys.exit(print("Skipped: the samples are absent."))
    for bench_name, size in (("gsm8k/test.jsonl.gz", 300), ("math500/math500_test.json.gz", 20)):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{bench_name} in {size} MB")
            main(samples / bench_name, samples / "gsm8k/train.jsonl.gz", size, 2_027, Path(scratch))
