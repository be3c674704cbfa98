"""Gather second opinions for an audit, and write the sample that they are about."""

from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from rlaudit.errors import InputError
from rlaudit.rollouts.evidence import Evidence
from rlaudit.rollouts.review.estimates import Label, Review, Reviewed, estimate
from rlaudit.rollouts.review.labels import Key
from rlaudit.rollouts.sampling import Sampler


def judged(
    source: str,
    sample: pl.DataFrame,
    labels: dict[int, Label],
    failures: dict[str, int],
    sampler: Sampler,
) -> Review:
    rows = sample.select("index", "stratum", "accepted").rows()
    reviewed = [
        Reviewed(stratum, paid, labels[index]) for index, stratum, paid in rows if index in labels
    ]
    return estimate(source, reviewed, dict(sampler.stratum_sizes), failures)


def labelled(path: str, labels: dict[Key, Label], sampler: Sampler) -> Review:
    rows = sampler.labelled.select("file_number", "row", "sample", "stratum", "accepted").rows()
    if unknown := labels.keys() - {row[:3] for row in rows}:
        _, row, sample = min(unknown)
        raise InputError(
            f"{path} labels row {row}, sample {sample}, which is no rollout with a gold."
        )
    reviewed = [
        Reviewed(stratum, paid, labels[file, row, sample])
        for file, row, sample, stratum, paid in rows
    ]
    return estimate(path, reviewed, dict(sampler.stratum_sizes), {})


def write_sample(
    folder: Path,
    sample: pl.DataFrame,
    files: list[str],
    evidence: dict[int, Evidence],
    labels: dict[int, Label],
) -> None:
    """`reviews.parquet`: the judge's labels, or empty columns for the user's own."""
    schema = {"file": pl.String, "row": pl.Int64, "sample": pl.Int32}
    schema |= dict.fromkeys(("stratum", "question", "gold", "response"), pl.String)
    schema |= {"correct": pl.Boolean, "moment": pl.String, "wrong_reasoning": pl.Boolean}
    rows = [
        (
            files[file],
            row,
            position,
            stratum,
            item.question,
            item.gold,
            item.response,
            *labels.get(index, Label()),
        )
        for index, file, row, position, stratum in sample.select(
            "index", "file_number", "row", "sample", "stratum"
        ).rows()
        if (item := evidence.get(index))
    ]
    pq.write_table(pl.DataFrame(rows, schema, orient="row").to_arrow(), folder / "reviews.parquet")
