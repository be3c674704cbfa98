"""From facts to rates and tables, in memory that does not grow with the run.

Intervals and groups need all the rollouts of a problem together. So the facts are dealt by problem
into piles of bounded size, and the sums of the piles are added up.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from rlaudit.core.findings import counted, percent
from rlaudit.logs.alignment import Misalignment, alignment_counts, misalignments
from rlaudit.logs.causes import CAUSES, REWARD_ERROR, with_context
from rlaudit.logs.comparison import (
    Comparison,
    Ends,
    Gain,
    Totals,
    baselines_of,
    compare_runs,
    end_pairs,
    gains,
    run_pairs,
)
from rlaudit.logs.contents import DIGEST
from rlaudit.logs.fact_row import FACTS
from rlaudit.logs.facts import Facts
from rlaudit.logs.measures import Rates, cluster_sums, per_problem, rates, regraded
from rlaudit.logs.sampling import Sampler
from rlaudit.logs.scales import TASK
from rlaudit.logs.tasks import TaskRates

PILE_ROWS = 40_000
_MAX_PILES = 800  # each is an open file
_TOP_PROBLEMS = 10
_FEW_PROBLEMS = 5  # with fewer, an interval spans most of the scale
_STEP = ["run", "split", "step"]
_TIMELINE = ["stated", "cues"]
_CONTEXT_FLAGS = ("no_signal", "outranks", "suspect_gold")
_PUBLIC = (
    "file row sample line run split task step problem gold answer answer_start answer_end "
    "verdict reason "
    "format reward logged_reward accepted reward_error cause moment first_verdict cue reflects "
    "after_settled reasoning_checked reasoning_fault length truncated repetitive ran_on no_signal "
    "outranks suspect_gold"
).split()


@dataclass(frozen=True)
class StepRates:
    run: str
    split: str
    step: int
    rollouts: int
    rates: Rates


@dataclass(frozen=True)
class Tally:
    rates: Rates
    runs: dict[str, Rates]
    steps: list[StepRates]
    tasks: list[TaskRates]
    gains: list[Gain]
    comparisons: list[Comparison]
    misaligned: list[Misalignment]
    problems: int
    turning_cues: dict[str, dict[str, int]]  # moment -> the cue that began it -> count
    oops_problems: list[dict[str, int]]
    reference_errors: dict[str, int]

    @property
    def why_wide(self) -> str:
        """A sentence, where the intervals are too wide to be of use."""
        if self.problems >= _FEW_PROBLEMS:
            return ""
        return (
            f"The logs hold only {counted(self.problems, 'problem')}. The intervals are wide "
            "because they say what other problems might give; the counts are exact."
        )

    def trend(self, measure: str) -> str:
        """A sentence, but only where the first and last steps' intervals are apart."""
        split = self.steps[0].split if self.steps else None  # training, if any is logged
        steps = [s for s in self.steps if s.split == split and s.rates[measure]]
        if len(self.runs) > 1 or len(steps) < 2:
            return ""
        first, last = (step.rates[measure] for step in (steps[0], steps[-1]))
        assert first and last and first.low is not None and last.low is not None
        if last.low <= (first.high or 1) and first.low <= (last.high or 1):
            return ""
        return (
            f" It went from {percent(first.value)} at step {steps[0].step} "
            f"to {percent(last.value)} at step {steps[-1].step}."
        )


def _add(totals: Totals, more: Totals) -> None:
    for key, sums in more.items():
        known = totals.get(key)
        totals[key] = {name: known[name].plus(s) for name, s in sums.items()} if known else sums


def _ends(steps: pl.DataFrame) -> list[Ends]:
    """`steps` says of each step, perhaps several times, whether any of it is regraded,
    and has a checksum of its responses.
    """
    totals = pl.col("regraded").any(), pl.col("responses").sum()
    steps = steps.drop_nulls("step").group_by(_STEP).agg(totals).sort(_STEP)
    return [
        Ends(
            str(run),
            str(split),
            own["step"][0],
            own["step"][-1],
            own["regraded"][[0, -1]].all(),
            own["responses"][0] == own["responses"][-1],
        )
        for (run, split), own in steps.partition_by("run", "split", as_dict=True).items()
        if len(own) > 1
    ]


def _deal(
    facts: Facts, scratch: Path
) -> tuple[list[Path], list[Misalignment], list[Ends], dict[str, str]]:
    count = min(_MAX_PILES, math.ceil(facts.rows / PILE_ROWS))
    paths = [scratch / f"pile{number}.arrow" for number in range(count)]
    writers: dict[int, Any] = {}
    counts, steps, asked = [], [], []
    columns = [name for name in FACTS if name not in (*_TIMELINE, "logged_reward")]
    checksum = (pl.col(DIGEST).hash(0) % 2**32).sum()
    with ExitStack() as stack:
        for batch in facts.batches([*columns, DIGEST]):
            counts.append(alignment_counts(batch))
            steps.append(batch.group_by(_STEP).agg(regraded=regraded.any(), responses=checksum))
            if len(facts.runs) > 1:
                asked.append(batch.select("run", "problem").unique())
            batch = batch.with_columns(
                task=TASK,
                pile=pl.col("problem") % count,
                has_gold=pl.col("gold").is_not_null(),
                rank=pl.coalesce("advantage", "reward"),
            ).drop("gold", "answer", "file")
            for (number,), rows in batch.partition_by("pile", as_dict=True).items():
                table = rows.to_arrow()
                if number not in writers:
                    writers[number] = stack.enter_context(
                        pa.ipc.new_stream(paths[number], table.schema)
                    )
                writers[number].write_table(table)
    return (
        [paths[number] for number in sorted(writers)],
        misalignments(counts),
        _ends(pl.concat(steps)),
        baselines_of(pl.concat(asked), facts.runs) if asked else {},
    )


def _piles(
    paths: list[Path], facts: Facts, misaligned: list[Misalignment]
) -> Iterator[pl.DataFrame]:
    numbers = {place.source.path: number for number, (place, _) in enumerate(facts.files)}
    # 2 explains every error of its step; 1 only those that nothing else explains.
    strength = pl.DataFrame(
        [(numbers[m.file], m.step, 1 if m.sign == "wrong_rows" else 2) for m in misaligned],
        schema={"file_number": pl.Int32, "step": pl.Int64, "misaligned": pl.Int8},
        orient="row",
    )
    for path in paths:
        pile = pl.read_ipc_stream(path).join(
            strength,
            on=["file_number", "step"],
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
        yield with_context(pile.with_columns(pl.col("misaligned").fill_null(0)))
        path.unlink()


def _write_tables(facts: Facts, causes: Any, flags: Any, folder: Path) -> None:
    names = pl.Series([None, *CAUSES], dtype=pl.String)
    writers: dict[str, Any] = {}
    with ExitStack() as stack:
        for batch in facts.batches():
            index = batch["index"].to_numpy()
            batch = batch.with_columns(
                *(
                    pl.Series(name, flags[index] >> bit & 1 > 0)
                    for bit, name in enumerate(_CONTEXT_FLAGS)
                ),
                reward_error=REWARD_ERROR,
                cause=names.gather(causes[index]),
            )
            for name, columns in (("rollouts", _PUBLIC), ("timeline", [*_PUBLIC[:3], *_TIMELINE])):
                table = batch.select(columns).to_arrow()
                if name not in writers:
                    writer = pq.ParquetWriter(
                        folder / f"{name}.parquet", table.schema, compression="zstd"
                    )
                    writers[name] = stack.enter_context(writer)
                writers[name].write_table(table)


def _write_steps(steps: list[StepRates], folder: Path) -> None:
    schema = dict.fromkeys(("run", "split"), pl.String) | {"step": pl.Int64, "measure": pl.String}
    schema |= dict.fromkeys(("value", "low", "high"), pl.Float64) | dict.fromkeys(
        ("count", "of"), pl.Int64
    )
    rows = [
        (step.run, step.split, step.step, name, e.value, e.low, e.high, e.count, e.of)
        for step in steps
        for name, e in step.rates.items()
        if e
    ]
    pq.write_table(pl.DataFrame(rows, schema, orient="row").to_arrow(), folder / "steps.parquet")


def tally(facts: Facts, sampler: Sampler, folder: Path) -> Tally:
    """Also writes the tables into `folder`, and offers every rollout to `sampler`."""
    paths, misaligned, ends, baselines = _deal(facts, folder)
    runs = facts.runs
    overall: Totals = {}
    by_run: Totals = {}
    by_step: Totals = {}
    by_task: Totals = {}
    pairs: Totals = {}
    first_to_last: Totals = {}
    failures: Counter[str] = Counter()
    has_tasks = len(facts.tasks) > 1
    cues: Counter[tuple[str, str]] = Counter()
    worst = []
    causes, flags = np.zeros(facts.rows, np.uint8), np.zeros(facts.rows, np.uint8)
    for pile in _piles(paths, facts, misaligned):
        index = pile["index"].to_numpy()
        codes = {name: code for code, name in enumerate(CAUSES, 1)}
        causes[index] = (
            pile["cause"].replace_strict(codes, default=0, return_dtype=pl.UInt8).to_numpy()
        )
        for bit, name in enumerate(_CONTEXT_FLAGS):
            flags[index] |= pile[name].to_numpy().astype(np.uint8) << bit
        problems = per_problem(pile, [*_STEP, "task"])
        _add(overall, cluster_sums(problems, []))
        _add(by_step, cluster_sums(problems.drop_nulls("step"), _STEP))
        if len(runs) > 1:
            _add(by_run, cluster_sums(problems, ["run"]))
            _add(pairs, run_pairs(problems, baselines))
        if len(runs) > 1 or has_tasks:
            _add(by_task, cluster_sums(problems, ["run", "task"]))
        _add(first_to_last, end_pairs(problems, ends, has_tasks))
        failures.update(pile["reference_error"].drop_nulls())
        cues.update(pile.drop_nulls("cue").select("moment", "cue").rows())
        is_oops = pl.col("moment") == "oops"
        of_problems = pile.group_by("problem").agg(
            oops=is_oops.sum(), rollouts=pl.len(), index=pl.col("index").filter(is_oops).min()
        )
        worst += (
            of_problems.filter(pl.col("oops") > 0)
            .sort(-pl.col("oops").cast(pl.Int64), "index")
            .head(_TOP_PROBLEMS)
            .to_dicts()
        )
        sampler.offer(pile, [problem["index"] for problem in worst])
    _write_tables(facts, causes, flags, folder)

    total = rates(overall[()])
    run_rates = {run: rates(by_run[run,]) for run in runs if (run,) in by_run} or {runs[0]: total}
    steps = [
        StepRates(str(run), str(split), int(str(step)), int(sums["length"].n), rates(sums))
        for (run, split, step), sums in by_step.items()
    ]
    steps.sort(key=lambda step: (runs.index(step.run), step.split != "train", step.step))
    _write_steps(steps, folder)
    by_task = by_task or {(runs[0], next(iter(facts.tasks))): overall[()]}
    tasks = [
        TaskRates.of(run, task, by_task[run, task], facts.disputes.doubts.get((run, task)))
        for run in runs
        for task in sorted(facts.tasks)
        if (run, task) in by_task
    ]
    turning: dict[str, dict[str, int]] = {}
    for (moment, cue), count in sorted(cues.items(), key=lambda item: (-item[1], item[0])):
        turning.setdefault(moment, {})[cue] = count
    return Tally(
        total,
        run_rates,
        steps,
        tasks,
        gains(first_to_last),
        compare_runs(pairs),
        misaligned,
        int(overall[()]["length"].clusters),
        turning,
        sorted(worst, key=lambda problem: (-problem["oops"], problem["index"]))[:_TOP_PROBLEMS],
        dict(failures.most_common()),
    )
