"""The unit of work: a block of records in, a table of facts out. It runs in any process."""

import hashlib
import io
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec
import polars as pl

from rlaudit.core.errors import InputError
from rlaudit.data.records import Block, locate, record_of
from rlaudit.data.text_formats import BadRecord, Entry
from rlaudit.logs.contents import DIGEST, FIRST_GOLDS, Contents, Skips, Strand, sketch
from rlaudit.logs.fact_row import FACTS, ScanSettings, fact_row
from rlaudit.logs.reading.log_files import LogFile, name_and_step, split_in
from rlaudit.logs.reading.mapping import Mapping
from rlaudit.logs.reading.name_words import words
from rlaudit.logs.reading.prompts import without_instruction
from rlaudit.logs.reading.rollout import Rollout, rollouts_in

_SCHEMA = FACTS | {DIGEST: pl.Int64}
_TELLING = 80  # characters; two models may well give the same shorter response


@dataclass(frozen=True)
class Shard:
    place: LogFile
    mapping: Mapping
    block: Block


@lru_cache(maxsize=1_024)
def _identifier(text: str) -> int:
    digest = hashlib.blake2b("".join(text.split()).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


class _Sorter:
    """Says what each rollout of a shard belongs to, and keeps a record of its strands."""

    def __init__(self, place: LogFile, mapping: Mapping) -> None:
        self.place, self.has_columns = place, bool(mapping.sections)
        self.strands: dict[tuple[str | None, str | None, str], Strand] = {}

    def _strand(self, rollout: Rollout) -> tuple[Strand, int | None]:
        step, split, names = self.place.step, rollout.split, [rollout.model, rollout.section]
        if rollout.model or rollout.section:
            split = split or split_in(rollout.section or "")
            for i, name in enumerate(names):
                names[i], named_step = name_and_step(name) if name else (None, None)
                step = named_step if step is None else step
            if self.has_columns and words(rollout.section or "") & {"base", "baseline"}:
                step = None  # the step in the file's name is the trained model's
        key = (names[0], names[1], split or self.place.split)
        if key not in self.strands:
            self.strands[key] = Strand(str(_identifier(repr(names))), *key)
        return self.strands[key], step if rollout.step is None else rollout.step

    def origin(self, rollout: Rollout) -> str:
        return self._strand(rollout)[0].origin

    def identity(
        self, rollout: Rollout, row: int, question: str, gold: str | None
    ) -> dict[str, Any]:
        strand, step = self._strand(rollout)
        known = question or (rollout.problem is not None and f"{rollout.problem}:{gold}")
        if question.endswith(("...", "…")):  # clipped for the log, perhaps to one shared prefix
            known = f"{gold}:{question}"
        # With nothing to tell problems apart, one gold is one cluster: intervals only widen.
        problem, group = _identifier(without_instruction(known or f"gold {gold}")), None
        if known or rollout.group is not None:
            path, asked = self.place.source.path, _identifier(known or f"gold {gold}")
            batch = f"{path if step is None else path.rpartition('/')[0]}:{strand.origin}"
            group = _identifier(f"{batch}:{strand.split}:{step}:{asked}:{rollout.group}")
        if rollout.task and len(strand.tasks) < 2 and rollout.task not in strand.tasks:
            strand.tasks.append(rollout.task)
        strand.rollouts += 1
        if known and strand.problems[-1:] != [problem]:
            strand.problems.append(problem)
            if gold and len(strand.first_golds) < FIRST_GOLDS:
                strand.first_golds.append(_identifier(gold))
        if step is not None and (not strand.steps or strand.steps[-1][1] != step):
            strand.steps.append((row, step, rollout.task))
        return {
            "run": strand.origin,  # it is named once every file has been read
            "split": strand.split,
            "task": rollout.task,
            "step": step,
            "problem": problem,
            "group": group,
        }

    def finished(self) -> list[Strand]:
        return [replace(s, problems=sketch(s.problems)) for s in self.strands.values()]


def _digest(response: str, problem: int) -> int:
    text = response.strip().encode(errors="replace")
    return (zlib.crc32(text) | len(text) << 32) ^ (problem if len(text) < _TELLING else 0)


def _remedy(shard: Shard) -> str:
    for entry in shard.block.entries:
        with suppress(BadRecord, RecursionError):
            rollouts_in(record_of(entry), shard.mapping)
            break
    else:
        if not shard.block.first_row and len(shard.block.entries) > 1:
            return (
                f"None of the first {len(shard.block.entries):,} rows can be read. Name another "
                "field with --field ROLE=NAME, or do without one with --field ROLE=none."
            )
    return "Mend it, or pass --skip-bad-rows to leave such rows out."


def _rollouts(
    entry: Entry,
    row: int,
    shard: Shard,
    settings: ScanSettings,
    skips: Skips,
    filters: Counter[str],
) -> list[Rollout]:
    try:
        record = record_of(entry)
        if keep := shard.mapping.keep:
            response = shard.mapping.values_in(record)[0]
            filters[str(record.get(keep[0]))] += zlib.crc32(ascii(response).encode())
        found = rollouts_in(record, shard.mapping)
        if not found and shard.mapping.keeps(record):
            rows = skips.empty_rows if shard.mapping.finds_a_problem(record) else skips.other_rows
            rows.append(locate(shard.place.source, row, entry.line))
        return found
    except (BadRecord, RecursionError) as error:
        where = locate(shard.place.source, row, entry.line)
        problem = "is nested too deeply" if isinstance(error, RecursionError) else str(error)
        if entry.unfinished and problem.startswith(
            ("is not valid", "is not UTF", "is cut", "has too few")
        ):
            skips.unfinished.append(where)
        elif settings.skip_bad_rows:
            skips.bad.append(f"{where} {problem}")
        else:
            raise InputError(f"{where} {problem}. {_remedy(shard)}") from None
        return []


def audit_shard(settings: ScanSettings, shard: Shard) -> tuple[bytes, Contents]:
    """The facts of each rollout in the shard, as an Arrow file."""
    table, skips, stride = [], Skips(), settings.reasoning_stride
    sorter = _Sorter(shard.place, shard.mapping)
    is_scored = bool({"reward", "accuracy"} & {*shard.mapping.paths})
    filters: Counter[str] = Counter()
    for row, entry in enumerate(shard.block.entries, shard.block.first_row):
        for sample, rollout in enumerate(_rollouts(entry, row, shard, settings, skips, filters)):
            sampled = stride == 1 or zlib.crc32(rollout.response[:400].encode(), row) % stride == 0
            if not rollout.task and shard.place.task:
                rollout = rollout._replace(task=shard.place.task)
            late = settings.late_tasks.get(shard.place.source.path)
            task = rollout.task or (late.get(sorter.origin(rollout)) if late else None)
            named = rollout if task == rollout.task else rollout._replace(task=task)
            facts, question, failed = fact_row(named, settings, sampled)
            facts.update(sorter.identity(rollout, row, question, facts["gold"]))
            facts[DIGEST] = _digest(rollout.response, facts["problem"])
            facts["row"], facts["sample"] = row, sample
            facts["line"], facts["offset"] = entry.line, entry.offset
            skips.verifier_failures += failed
            skips.empty_responses += not rollout.response
            if rollout.reward_is_nan:
                skips.nan_rewards += 1
            elif is_scored and rollout.reward is None and rollout.accuracy is None:
                skips.blank_rewards += 1
            table.append(facts)
    # Through JSON, as both of its ends are compiled: far quicker than a frame from Python objects.
    lines, sink = msgspec.json.Encoder().encode_lines(table), io.BytesIO()
    frame = pl.read_ndjson(lines, schema=_SCHEMA) if table else pl.DataFrame(schema=_SCHEMA)
    frame.rechunk().write_ipc(sink, compression="zstd")
    return sink.getvalue(), Contents(skips, sorter.finished(), dict(filters))
