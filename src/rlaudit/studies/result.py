"""The result of `rlaudit study`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from rlaudit.core.findings import Finding, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate

TableRows = Mapping[str, Mapping[str, Estimate | None]]  # by row title and column title


@dataclass(frozen=True)
class StudyTable:
    title: str
    values: TableRows = field(default_factory=dict)
    differences: TableRows = field(default_factory=dict)  # of shares, and so shown in points
    is_share: bool = True  # of `values`

    def summary(self) -> dict[str, Any]:
        rows = {**self.values, **self.differences}
        return {"title": self.title, "rows": rows, "is_share": self.is_share}


class StepChart(NamedTuple):
    title: str
    curves: dict[str, list[tuple[float, Estimate]]]
    is_share: bool


@dataclass(frozen=True)
class StudyOutcome:
    reproduced: bool
    findings: list[Finding]
    tables: list[StudyTable]
    charts: list[StepChart]


@dataclass(frozen=True)
class StudyResult(Result):
    name: str
    claim: str
    setup: str
    outcome: StudyOutcome
    runs: pl.DataFrame

    @property
    def findings(self) -> list[Finding]:
        verdict = "Reproduced" if self.outcome.reproduced else "Not reproduced"
        claim = Finding("claim", "note", f"{verdict} at this scale", self.claim)
        return worst_first([claim, *self.outcome.findings])

    def summary(self) -> dict[str, Any]:
        return {
            "study": self.name,
            "claim": self.claim,
            "reproduced": self.outcome.reproduced,
            "tables": [table.summary() for table in self.outcome.tables],
            "findings": self.findings,
        }
