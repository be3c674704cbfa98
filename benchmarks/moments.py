"""Precision and recall of the moments on labelled traces."""

import tempfile

import polars as pl
from inputs import arguments, rows

import rlaudit

if __name__ == "__main__":
    path = arguments(__doc__).parse_args().shared / "cases/moments.jsonl.gz"
    labels = pl.Series([row["label"] for row in rows(path)])
    with tempfile.TemporaryDirectory() as out:
        rlaudit.logs(path, out=out)
        detected = pl.read_parquet(f"{out}/rollouts.parquet")["moment"]
    print("| Moment | Precision | Recall |\n|---|---|---|")
    for moment in ("oops", "aha", "stalled"):
        flagged, labelled = detected == moment, labels == moment
        hits = (flagged & labelled).sum()
        shares = (f"{hits / n:.2f} ({hits} of {n})" for n in (flagged.sum(), labelled.sum()))
        print(f"| {moment} | {' | '.join(shares)} |")
