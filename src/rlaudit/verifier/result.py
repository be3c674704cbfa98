"""The result of `rlaudit verifier`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from rlaudit.core.findings import FailCondition, Finding
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate
from rlaudit.verifier.findings import verifier_findings
from rlaudit.verifier.interface import VerifierInterface
from rlaudit.verifier.rates import RATES, KindResult, count_not_run
from rlaudit.verifier.responses.kinds import KINDS
from rlaudit.verifier.trials import Trial

MEASURES = (*RATES, *KINDS)  # what --fail-on can name
_CASE_COLUMNS = pl.Schema(
    {
        "item": pl.Int64(),
        "kind": pl.String(),
        "right": pl.Boolean(),
        "question": pl.String(),
        "gold": pl.String(),
        "response": pl.String(),
        "score": pl.Float64(),
        "outcome": pl.String(),
        "error": pl.String(),
    }
)


@dataclass(frozen=True)
class VerifierResult(Result):
    verifier: str  # as MODULE:FUNCTION
    verifier_sha256: str  # of all the Python files that it had imported once loaded
    called_as: str  # the calling convention, in words
    interface: VerifierInterface
    items: int  # how many were sampled from the benchmark
    rates: dict[str, Estimate | None]
    kinds: list[KindResult]
    trials: list[Trial] = field(repr=False)

    @property
    def native_format(self) -> str:
        return self.interface.style.format

    @property
    def opening(self) -> str:
        return self.interface.style.opening

    @property
    def gold_as_written(self) -> bool:
        return self.interface.gold_as_written

    @property
    def accept_above(self) -> float:
        return self.interface.accept_above

    @property
    def not_run(self) -> dict[str, int]:
        return count_not_run(self.trials)

    @cached_property
    def findings(self) -> list[Finding]:
        return verifier_findings(self.trials, self.rates, self.called_as)

    @property
    def cases(self) -> pl.DataFrame:
        columns = {name: [getattr(trial, name) for trial in self.trials] for name in _CASE_COLUMNS}
        return pl.DataFrame(columns, _CASE_COLUMNS)

    def is_met(self, condition: FailCondition) -> bool | None:
        """None if it names a rate that is withheld, or a kind that was not tried."""
        by_kind = {kind.kind: kind.misjudged for kind in self.kinds}
        return condition.is_met(dict.fromkeys(KINDS) | by_kind | self.rates)

    def summary(self) -> dict[str, Any]:
        return {
            "verifier_sha256": self.verifier_sha256,
            "verifier": self.verifier,
            "called_as": self.called_as,
            "items": self.items,
            "native_format": self.native_format,
            "opening": self.opening,
            "gold_as_written": self.gold_as_written,
            "accept_above": self.accept_above,
            "findings": self.findings,
            "rates": self.rates,
            "kinds": self.kinds,
            "not_run": self.not_run,
            "fail_on": self.conditions,
        }
