"""`rlaudit model` against the truth: planted models, their twins, and a model older than GSM8K."""

import argparse
import random

import numpy as np
import polars as pl
from inputs import rows
from plantings import CHANGED, WHOLE, parser_for, planting
from sklearn.metrics import roc_auc_score

import rlaudit
from rlaudit.contamination.membership.detectors import DETECTORS


def auroc(seen: np.ndarray, scores: pl.Series) -> float:
    return roc_auc_score(seen, scores.fill_null(scores.median() or 0))


def on_planted(case: str, options: argparse.Namespace) -> None:
    folder, truth = planting(case, options)
    files = {name: folder / f"{name}.jsonl" for name in ("bench", "control")}
    model, twin = (
        rlaudit.model(
            folder / name,
            out=folder / f"audit-{name}",
            max_new_tokens=8,
            dtype=options.dtype,
            **files,
        )
        for name in ("model", "twin")
    )
    items, seen = model.table.head(len(truth)), truth["dose"].to_numpy() > 0
    by_copy = []
    for copy in truth["copy"].drop_nulls().unique().sort():
        part = ~seen | (truth["copy"] == copy).fill_null(False).to_numpy()
        by_copy.append(f"{copy} {auroc(seen[part], items['exposure'].filter(part)):.3f}")
    best = max(auroc(seen, items[name + suffix]) for name in DETECTORS for suffix in ("", "_z"))
    unseen_flags = items["flagged"].to_numpy()[~seen].mean()
    clean = f"{model.clean_score.value:.1%}" if model.clean_score else "withheld"
    print(
        f"| {case} | {model.verdict} | {', '.join(by_copy)} | {best:.3f} | {unseen_flags:.1%} "
        f"| {model.score.value:.1%} | {clean} | {twin.score.value:.1%} "
        f"| {twin.verdict}, {twin.flagged.value:.1%} flagged |",
        flush=True,
    )


def on_unseen(name: str, options: argparse.Namespace) -> None:
    """The Pile predates GSM8K, so any finding here is a false alarm."""
    folder = options.work / "unseen"
    folder.mkdir(parents=True, exist_ok=True)
    for part, split in (("bench", "test"), ("control", "train")):
        problems = rows(options.shared / f"samples/gsm8k/{split}.jsonl.gz")
        sample = pl.DataFrame(random.Random(0).sample(problems, 200))
        golds = pl.col("answer").str.split("####").list.last()
        sample.select("question", golds).write_ndjson(folder / f"{part}.jsonl")
    files = {part: folder / f"{part}.jsonl" for part in ("bench", "control")}
    result = rlaudit.model(
        name, out=folder / "audit", max_new_tokens=8, dtype=options.dtype, **files
    )
    print(f"{name} on GSM8K: {result.verdict}, {result.flagged.count} of 200 flagged")


if __name__ == "__main__":
    parser = parser_for(__doc__, [*WHOLE, *CHANGED])
    parser.add_argument("--unseen", nargs="*", default=["EleutherAI/pythia-160m"])
    options = parser.parse_args()
    print("| Planting | Verdict | AUROC | Best | False flags | Score | Clean | Twin | Verdict |")
    print("|---" * 9 + "|")
    for case in options.cases:
        on_planted(case, options)
    for name in options.unseen:
        on_unseen(name, options)
