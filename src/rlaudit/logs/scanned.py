"""What is known of one log file, and its stored facts."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from rlaudit.core.store import digest_of
from rlaudit.logs.contents import Restart, Skips, Strand
from rlaudit.logs.reading.mapping import Mapping
from rlaudit.logs.runs import Remark


@dataclass
class ScannedLog:
    sha256: str = ""
    parts: list[str] = field(default_factory=list)
    mapping: Mapping | None = None
    skips: Skips = field(default_factory=Skips)
    strands: list[Strand] = field(default_factory=list)
    restarts: list[Restart] = field(default_factory=list)
    ignored: str | None = None  # why it plainly has no rollouts
    unread: str | None = None  # why it, or the rest of it, was not read, though it may have some
    only_verdicts: bool = False  # it has ids and verdicts, and no responses
    path: str = ""
    excused: bool = False  # by --skip-bad-rows
    # By origin. These depend on the other files, and so are not stored.
    runs: dict[str, str] = field(default_factory=dict)
    tasks: dict[str, str] = field(default_factory=dict)
    has_no_step: bool = False  # the number in its name is a problem's or a shard's
    is_evaluation: bool = False  # though neither its path nor its rows say so
    copy: str | None = None  # whose responses it repeats
    spare_parts: list[str] = field(default_factory=list)  # of a copy: stored, and not counted
    shares_folder: bool = False  # perhaps, with another run
    remarks: list[Remark] = field(default_factory=list)

    def drop_steps(self) -> None:
        self.has_no_step = True
        for strand in self.strands:
            strand.steps = []

    def facts(self, store: Path, part: str, columns: list[str] | None) -> pl.DataFrame:
        """One of its `parts`, with what could be told only once every file was read."""
        more = [name for name in ("run", "row") if columns and name not in columns]
        table = pl.read_ipc((store / part).read_bytes(), columns=columns and columns + more)
        changes = []
        if "run" not in more:
            changes.append(self._by_origin(table, self.runs, pl.String))
        if self.tasks and "task" in table.columns:
            changes.append(table["task"].fill_null(self._by_origin(table, self.tasks, pl.String)))
        if "group" in table.columns and (self.shares_folder or self.restarts):
            changes.append(self._groups(table))
        if self.is_evaluation and "split" in table.columns:
            changes.append(pl.Series("split", ["eval"]).new_from_index(0, len(table)))
        if self.has_no_step and "step" in table.columns:
            changes.append(table["step"].clear(len(table)))
        for change in changes:
            table.replace_column(table.get_column_index(change.name), change)
        for name in more:
            table.drop_in_place(name)
        return table

    def _by_origin(self, table: pl.DataFrame, values: dict[str, Any], kind: Any) -> pl.Series:
        if len(self.runs) == 1:  # nearly always; a query would cost more than reading the part
            return pl.Series("run", [*values.values()], kind).new_from_index(0, len(table))
        return table["run"].replace_strict(values, default=None, return_dtype=kind)

    def _groups(self, table: pl.DataFrame) -> pl.Series:
        """Rollouts that share a folder and a step are a group only within a run and attempt."""
        groups = table["group"]
        if self.shares_folder:
            salts = {origin: int(digest_of(run)[:15], 16) for origin, run in self.runs.items()}
            groups ^= self._by_origin(table, salts, pl.Int64)
        for attempt, restart in enumerate(self.restarts):
            groups ^= (table["row"] >= restart.row).cast(pl.Int64) * (1 << attempt % 60)
        return groups
