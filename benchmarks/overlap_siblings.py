"""Copies found and siblings falsely flagged by `rlaudit overlap`, on each item file in a folder.

Up to 300 distinct questions of a file are the benchmark, and the rest are the corpus. A third of
the benchmark is planted on pages as it is, and a third with other case, spacing and markup.
"""

import html
import json
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import rlaudit
from rlaudit.data.items import Item, read_items

_MAX_BENCH_ITEMS = 300
_CHANGES = ("exact", "reformatted", "absent")


def reformat(question: str, rng: random.Random) -> str:
    text = rng.choice((str.upper, str.lower, html.escape))(question)
    if "&" not in text:
        text = re.sub(r"\d[\d,.]*\d|\d", rng.choice((r"$\g<0>$", r"<b>\g<0></b>")), text)
    return text.replace(" ", rng.choice(("  ", "&nbsp;")))


def measure(bench: list[Item], others: list[Item], folder: Path) -> pl.DataFrame:
    rng, changes = random.Random(0), [_CHANGES[number % 3] for number in range(len(bench))]
    pages = [(item.question, item.gold) for item in others] + [
        (item.question if change == "exact" else reformat(item.question, rng), item.gold)
        for item, change in zip(bench, changes, strict=True)
        if change != "absent"
    ]
    files = {
        "bench.jsonl": [{"question": item.question, "answer": item.gold} for item in bench],
        "corpus.jsonl": [{"text": f"Homework page. {q}\nSolution: {gold}"} for q, gold in pages],
    }
    for name, rows in files.items():
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = rlaudit.overlap(
        folder / "corpus.jsonl", bench=folder / "bench.jsonl", out=folder / "out", workers=1
    )
    return result.items.with_columns(change=pl.Series(changes))


def split_items(file: Path) -> tuple[list[Item], list[Item]]:
    rows = read_items([str(file)], need_gold=False).items
    items = list({" ".join(item.question.lower().split()): item for item in rows}.values())
    random.Random(0).shuffle(items)
    size = min(_MAX_BENCH_ITEMS, len(items) // 2)
    return items[:size], items[size:]


def counts(items: pl.DataFrame) -> dict[str, int]:
    sums = {"too_short": pl.col("too_short")}
    for change in _CHANGES:
        has_change = pl.col("change") == change
        sums |= {change: has_change, f"{change}_flagged": has_change & (pl.col("match") != "none")}
    return items.select(**sums).sum().row(0, named=True)


if __name__ == "__main__":
    rows = []
    for file in sorted(Path(sys.argv[1]).iterdir()):
        with tempfile.TemporaryDirectory() as scratch:
            began, items = time.process_time(), measure(*split_items(file), Path(scratch))
        rows.append(counts(items) | {"seconds": round(time.process_time() - began, 1)})
        print(file.name, rows[-1], flush=True)
    print("In all", pl.DataFrame(rows).sum().row(0, named=True))
