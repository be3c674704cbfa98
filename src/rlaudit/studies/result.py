"""The result of `rlaudit study`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from rlaudit.core.findings import Finding
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate


@dataclass(frozen=True)
class Table:
    title: str
    rows: dict[str, dict[str, Estimate | None]]
    is_share: bool = True


class Plot(NamedTuple):
    title: str
    curves: dict[str, list[tuple[float, Estimate]]]
    is_share: bool = True


@dataclass(frozen=True)
class Outcome:
    reproduced: bool
    findings: list[Finding]
    tables: list[Table]
    plots: list[Plot]


@dataclass(frozen=True)
class StudyResult(Result):
    name: str
    claim: str
    outcome: Outcome
    runs: pl.DataFrame

    @property
    def findings(self) -> list[Finding]:
        words = "Reproduced" if self.outcome.reproduced else "Not reproduced"
        claim = Finding("claim", "note", f"{words} at this scale", self.claim)
        return [claim, *self.outcome.findings]

    def summary(self) -> dict[str, Any]:
        found = {"reproduced": self.outcome.reproduced, "tables": self.outcome.tables}
        return {"study": self.name, "claim": self.claim, **found, "findings": self.findings}
