"""Gather second opinions for an audit, and write the sample that they are about."""

from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from rlaudit.core.errors import InputError
from rlaudit.core.findings import Finding
from rlaudit.logs.evidence import Evidence
from rlaudit.logs.review.estimates import Label, Review, Reviewed, estimate
from rlaudit.logs.review.labels import Key, OwnLabel
from rlaudit.logs.review.server import CUT_OFF
from rlaudit.logs.sampling import Sampler

_KEY = ("file_number", "row", "sample")
_NEARLY_ALL = 0.8
_FEWEST_DRAWN = 5


def judged(
    source: str,
    sample: pl.DataFrame,
    labels: dict[int, Label],
    failures: dict[str, int],
    sampler: Sampler,
) -> Review:
    rows = sample.select("index", "stratum", "accepted").rows()
    reviewed = [Reviewed(name, paid, labels.get(index, Label())) for index, name, paid in rows]
    return estimate(source, reviewed, dict(sampler.stratum_sizes), failures)


def _random_part(size: int, order: list[Key], given: dict[Key, OwnLabel]) -> tuple[set[Key], int]:
    """Those of a stratum's labels that are a random sample, and the size of that sample.

    `order` is the order in which --review draws. The sample is the longest start of it that is
    nearly all labelled; the rollouts that were passed over count as unanswered.
    """
    if len(given) >= _NEARLY_ALL * size:
        return set(given), size
    if declared := {key for key, own in given.items() if own.random}:
        return declared, len(declared)
    found = drawn = 0
    for place, key in enumerate(order, 1):
        found += key in given
        if key in given and found >= _NEARLY_ALL * place:
            drawn = place
    sample = given.keys() & order[:drawn]
    # A few picked labels can open the order by chance.
    return (sample, drawn) if len(sample) >= min(_FEWEST_DRAWN, len(given)) else (set(), 0)


def labelled(path: str, labels: dict[Key, OwnLabel], sampler: Sampler) -> Review:
    rows = sampler.labelled.select(*_KEY, "stratum", "accepted").rows()
    if unknown := labels.keys() - {row[:3] for row in rows}:
        _, row, sample = min(unknown)
        raise InputError(
            f"{path} labels row {row}, sample {sample}, which is no rollout with a gold."
        )
    reviewed = []
    for name, size in sampler.stratum_sizes.items():
        paid = {row[:3]: row[4] for row in rows if row[3] == name}
        order = sampler.strata.filter(pl.col("stratum") == name).select(_KEY).rows()
        random, drawn = _random_part(size, order, {key: labels[key] for key in paid})
        reviewed += [Reviewed(name, paid[key], labels[key].label, key in random) for key in paid]
        reviewed += [Reviewed(name, None, Label())] * (drawn - len(random))
    return estimate(path, reviewed, dict(sampler.stratum_sizes), {})


def _failed(failures: dict[str, int]) -> Finding:
    names = {kind: kind.replace("_", " ") for kind in failures}
    names[CUT_OFF] = "cut off at the token limit"
    detail = ", ".join(f"{names[kind]}: {count:,}" for kind, count in failures.items())
    detail += ". They are left out of the corrected rates, and the next run asks again."
    if CUT_OFF in failures:
        detail += " Raise the limit with --judge-max-tokens."
    headline = f"The judge gave no usable label for {sum(failures.values()):,} of the sample"
    return Finding("judge_failures", "warning", headline, detail)


def caveats(reviews: list[Review]) -> list[Finding]:
    return [_failed(review.failures) for review in reviews if review.failures] + [
        Finding("review_notes", "warning", "The review is incomplete", " ".join(review.notes))
        for review in reviews
        if review.notes
    ]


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
