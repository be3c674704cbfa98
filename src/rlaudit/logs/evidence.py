"""Fetch sampled rollouts back from their files, as text with its answers and cues located."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import polars as pl

from rlaudit.core.errors import InputError
from rlaudit.core.output import write_whole
from rlaudit.data.records import read_rows, record_of
from rlaudit.data.text_formats import BadRecord
from rlaudit.logs.examine import examine
from rlaudit.logs.facts import Facts
from rlaudit.logs.reading.prompts import QuestionIndex
from rlaudit.logs.reading.rollout import rollouts_in

Mark = tuple[int, int, str]  # start, end, and what it is


@dataclass(frozen=True)
class Evidence:
    question: str
    gold: str | None
    response: str
    answer: str | None
    verdict: str
    reason: str
    marks: list[Mark]


def _fetch(
    facts: Facts, number: int, rows: pl.DataFrame, dataset: QuestionIndex | None
) -> Iterator[tuple[int, Evidence]]:
    place, known = facts.files[number]
    assert known.mapping
    wanted = rows.partition_by("row", as_dict=True)
    for row, entry in read_rows(place.source, dict(rows.select("row", "offset").rows())):
        rollouts = rollouts_in(record_of(entry), known.mapping)
        for index, sample, length in wanted[row,].select("index", "sample", "length").rows():
            if sample >= len(rollouts) or len(rollouts[sample].response) != length:
                continue  # the trainer has rewritten the file since it was read
            response = rollouts[sample].response
            seen = examine(rollouts[sample], dataset, check_reasoning=True)
            grade = seen.grade
            marks = [
                (stated.start, stated.end, stated.verdict.value) for stated in seen.timeline.stated
            ]
            marks += [(cue.start, cue.end, "cue") for cue in seen.timeline.cues]
            marks += [(seen.fault.start, seen.fault.end, "fault")] if seen.fault else []
            marks += (
                [(len(seen.ending.text), len(response), "run_on")] if seen.ending.ran_on else []
            )
            yield (
                index,
                Evidence(
                    seen.question,
                    seen.shown_gold,
                    response,
                    grade.answer,
                    grade.verdict.value,
                    grade.reason.explanation,
                    sorted(marks),
                ),
            )


def fetch_evidence(
    facts: Facts, rows: pl.DataFrame, dataset: QuestionIndex | None, store: Path
) -> dict[int, Evidence]:
    """Evidence by `index`. It is kept in `store`, so that a rerun need not unpack old files."""
    found: dict[int, Evidence] = {}
    kept = set()
    for (number,), group in rows.unique("index").partition_by("file_number", as_dict=True).items():
        file = store / f"{facts.files[number][1].parts[-1]}.json"
        kept.add(file)
        known: dict[str, Evidence] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            known = msgspec.json.decode(file.read_bytes(), type=dict[str, Evidence])
        keys = {
            index: f"{row}.{sample}"
            for index, row, sample in group.select("index", "row", "sample").rows()
        }
        missing = group.filter(
            pl.col("index").is_in([i for i, key in keys.items() if key not in known])
        )
        if len(missing):
            with suppress(InputError, BadRecord):  # rewritten or removed since it was read
                known |= {
                    keys[index]: item for index, item in _fetch(facts, number, missing, dataset)
                }
            write_whole(
                file,
                msgspec.json.encode({key: known[key] for key in keys.values() if key in known}),
            )
        found |= {index: known[key] for index, key in keys.items() if key in known}
    for file in {*store.iterdir()} - kept:
        file.unlink()
    return found
