"""Stored facts as batches in input order, with each task's rule of acceptance applied."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import polars as pl

from rlaudit.logs.causes import IN_FORM
from rlaudit.logs.disputes import DisputeCounts, TaskKey, evidence_in
from rlaudit.logs.examine import FORMAT_BITS
from rlaudit.logs.judging import SAMPLED, Disputes, with_acceptance, with_correctness
from rlaudit.logs.layout import required
from rlaudit.logs.reading.log_files import LogFile
from rlaudit.logs.reference import names_task
from rlaudit.logs.runs import in_order
from rlaudit.logs.scales import TASK, AcceptanceRules
from rlaudit.logs.scanned import ScannedLog
from rlaudit.verifier.acceptance import OVERLONG

BATCH_ROWS = 20_000
_RULE_SAMPLE = 100_000
_NEARLY_ALL = 0.95  # of the paid responses: limits are in tokens, and we count characters
_NEIGHBOURS = 4_096  # rows among which the rollouts of one problem are sampled together


@dataclass(frozen=True)
class Series:
    """Files that differ only in their step, and so share their reward functions."""

    name: str
    rule: AcceptanceRules
    paid_formats: list[str]  # the formats in which right answers are mostly accepted
    unpaid_formats: list[str]
    layouts: dict[str, int]  # by task, the features that every accepted response has
    paid_length: float | None  # past this and OVERLONG, a refusal may be a length limit's
    tasks: set[TaskKey]
    is_constant: bool  # it shows one reward only


class Facts:
    def __init__(
        self,
        store: Path,
        places: list[LogFile],
        scanned: list[ScannedLog],
        accept_above: float | None,
        no_regrade: Sequence[str] = (),
    ) -> None:
        self.store = store
        self.files = [
            (place, known) for place, known in zip(places, scanned, strict=True) if known.parts
        ]
        self.runs = in_order([(p.run, r) for p, known in self.files for r in known.runs.values()])
        members = defaultdict(list)
        for number, (place, _) in enumerate(self.files):
            members[place.series].append(number)
        self.rows = 0
        self.tasks: dict[str, bool] = {}  # each task, or "", and whether --no-regrade names it
        self._no_regrade = no_regrade
        self._evidence: dict[TaskKey, DisputeCounts] = defaultdict(DisputeCounts)
        self._unweighed: list[pl.DataFrame] = []  # the samples of small series share a pass
        self.series = {
            name: self._series(name, numbers, accept_above) for name, numbers in members.items()
        }
        self._weigh()
        self.disputes = Disputes.of(self._evidence)

    def _read(self, numbers: list[int], columns: list[str] | None) -> Iterator[pl.DataFrame]:
        """The facts of the files with these numbers. Small files share a batch."""
        parts = [(number, part) for number in numbers for part in self.files[number][1].parts]
        tables, rows = [], 0
        for i, (number, part) in enumerate(parts):
            table = self.files[number][1].facts(self.store, part, columns)
            tables.append(table.with_columns(file_number=pl.lit(number, pl.Int32)))
            rows += len(table)
            if rows >= BATCH_ROWS or i == len(parts) - 1:
                yield pl.concat(tables, rechunk=True)
                tables, rows = [], 0

    def _graded(self, batch: pl.DataFrame) -> pl.DataFrame:
        tasks = batch.select(TASK.unique())["task"].to_list()
        for task in sorted({*tasks} - self.tasks.keys()):
            self.tasks[task] = any(names_task(pattern, task) for pattern in self._no_regrade)
        return with_correctness(batch, [task for task in tasks if self.tasks[task]])

    def _sample(self, numbers: list[int]) -> pl.DataFrame:
        """Thinned at random as it grows, so that every step weighs alike. Rare tasks stay whole."""
        kept, draw = [], pl.col("draw")
        strides: dict[str, int] = {}
        for batch in self._read(numbers, SAMPLED):
            batch = self._graded(batch).drop("gold", "answer").with_row_index("draw", self.rows)
            self.rows += len(batch)
            batch = batch.with_columns(draw=pl.struct("problem", draw // _NEIGHBOURS).hash(0))
            kept.append(_thinned(batch, strides))
            if sum(map(len, kept)) > _RULE_SAMPLE:
                sizes = pl.concat(kept).group_by(TASK).len().rows()
                large = [task for task, size in sizes if 2 * size * len(sizes) > _RULE_SAMPLE]
                strides |= {task: 2 * strides.get(task, 1) for task in large}
                kept = [_thinned(pl.concat(kept), strides)]
        return pl.concat(kept)

    def _weigh(self) -> None:
        if self._unweighed:
            for key, counts in evidence_in(pl.concat(self._unweighed, rechunk=True)).items():
                self._evidence[key] += counts
        self._unweighed = []

    def _series(self, name: str, numbers: list[int], accept_above: float | None) -> Series:
        sample = self._sample(numbers)
        rules = AcceptanceRules.of(sample, accept_above)
        mapping = self.files[numbers[0]][1].mapping
        if mapping and {"accuracy", "reward"} <= mapping.paths.keys():
            field = mapping.describe()["accuracy"]
            rules = replace(
                rules, preface=f"Acceptance is read from '{field}', apart from shaping. "
            )
        sample = with_acceptance(sample, rules)
        self._unweighed.append(sample)
        if sum(map(len, self._unweighed)) >= BATCH_ROWS:
            self._weigh()
        is_paid = pl.col("accepted").fill_null(False)
        seen = sample.group_by(TASK).agg(pl.col("layout").filter(is_paid).unique(), is_paid.sum())
        layouts = {task: required(own, count) for task, own, count in sorted(seen.rows())}
        laid_out = sample.filter(pl.col("right") & ~_lacks(layouts))
        shares = laid_out.group_by("format").agg(paid=pl.col("accepted").mean())
        mostly = shares.filter(pl.col("paid") >= 0.5)["format"].to_list()
        seldom = shares.filter(pl.col("paid") < 0.2)["format"].to_list() if mostly else []
        longest, levels = sample.select(
            pl.col("length").filter(is_paid).quantile(_NEARLY_ALL, "higher"),
            pl.col("signal").drop_nulls().n_unique(),
        ).row(0)
        tasks = {*sample.select("run", TASK).unique().rows()}
        return Series(
            name, rules, sorted(mostly), sorted(seldom), layouts, longest, tasks, levels == 1
        )

    def _judged(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Only what differs between series is done apart, since a run may have hundreds."""
        form, off_form = pl.col("format"), (pl.col("demanded") > 0) & ~IN_FORM
        parts, start = [], 0
        runs = batch["file_number"].rle().struct.unnest().rows()
        for name, own in groupby(runs, lambda run: self.files[run[1]][0].series):
            series, size = self.series[name], sum(length for length, _ in own)
            paid_bits = sum(bit for one, bit in FORMAT_BITS.items() if one in series.paid_formats)
            is_as_paid = IN_FORM & ((pl.col("demanded") & paid_bits) > 0)
            missing = ~(form.is_in(series.paid_formats) | is_as_paid) & (
                off_form | form.is_in([*series.unpaid_formats, "prose"])
            )
            part, lacking = (
                with_acceptance(batch.slice(start, size), series.rule),
                _lacks(series.layouts),
            )
            limit = math.inf if series.paid_length is None else max(OVERLONG, series.paid_length)
            parts.append(
                part.with_columns(
                    format_missing=missing | lacking,
                    layout_missing=lacking,
                    overlong=pl.col("length") > limit,
                )
            )
            start += size
        return self.disputes.applied(pl.concat(parts, rechunk=True))

    def batches(self, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
        """Every rollout, numbered by `index`."""
        index = 0
        places = pl.DataFrame({"file": [place.source.path for place, _ in self.files]})
        for batch in self._read(list(range(len(self.files))), columns):
            if len(batch):
                batch = self._judged(self._graded(batch))
                yield batch.hstack(places[batch["file_number"]]).with_row_index("index", index)
                index += len(batch)


def _lacks(layouts: dict[str, int]) -> pl.Expr:
    wanted = TASK.replace_strict(layouts, default=0, return_dtype=pl.Int32)
    return (pl.col("layout") & wanted) != wanted


def _thinned(rows: pl.DataFrame, strides: dict[str, int]) -> pl.DataFrame:
    stride = TASK.replace_strict(strides, default=1, return_dtype=pl.UInt64)
    return rows.filter(pl.col("draw") % stride == 0) if strides else rows
