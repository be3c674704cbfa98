"""The result of `rlaudit logs`."""

from dataclasses import dataclass
from typing import Any

from rlaudit.core.findings import Finding
from rlaudit.core.result import Result
from rlaudit.logs.accounting import InputReport
from rlaudit.logs.measures import ACCURACY_BOUNDS, COMPARED, Rates
from rlaudit.logs.review.estimates import Review
from rlaudit.logs.tally import Tally


@dataclass(frozen=True)
class LogsResult(Result):
    rollouts: int
    findings: list[Finding]
    tally: Tally
    reading: InputReport
    reward_rules: list[str]
    reviews: list[Review]

    @property
    def rates(self) -> Rates:
        return self.tally.rates

    def summary(self) -> dict[str, Any]:
        tally = self.tally
        return {
            "rollouts": self.rollouts,
            "problems": tally.problems,
            "findings": self.findings,
            "rates": tally.rates,
            "steps": [
                {"run": s.run, "split": s.split, "step": s.step, "rollouts": s.rollouts}
                | {name: s.rates[name] for name in (*COMPARED, *ACCURACY_BOUNDS)}
                for s in tally.steps
            ],
            "runs": tally.runs if len(tally.runs) > 1 else {},
            "tasks": [task.summary() for task in tally.tasks],
            "gains": tally.gains,
            "comparisons": tally.comparisons,
            "misaligned": tally.misaligned,
            "turning_cues": tally.turning_cues,
            "oops_problems": tally.oops_problems,
            "reviews": self.reviews,
            "reading": self.reading,
            "fail_on": self.conditions,
        }
