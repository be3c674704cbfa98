"""The rates of each task of each run, and how much of it was regraded."""

from dataclasses import dataclass
from typing import Self

from rlaudit.core.stats import Sums
from rlaudit.logs.measures import Rates, estimate_rates
from rlaudit.logs.per_rollout.regradable import NotRegraded

_IN_SUMMARY = (
    "accuracy accuracy_least accuracy_most pass_rate accepted reward wrong_accepted "
    "right_rejected undecided unsure acceptance_unknown no_signal length "
    "truncated repetitive oops aha"
).split()


@dataclass(frozen=True)
class TaskRates:
    run: str
    task: str | None
    rollouts: int
    regraded: int
    not_regraded: dict[str, int]  # by reason, the commonest first
    doubt: str | None  # why our grading of it is in doubt
    rates: Rates

    @classmethod
    def of(cls, run: str, task: str, sums: dict[str, Sums], doubt: str | None) -> Self:
        counts = {reason.value: round(sums[f"not_regraded_{reason}"].y) for reason in NotRegraded}
        reasons = sorted(filter(counts.get, counts), key=lambda reason: -counts[reason])
        rollouts = round(sums["length"].n)
        return cls(
            run=run,
            task=task or None,
            rollouts=rollouts,
            regraded=rollouts - sum(counts.values()),
            not_regraded={reason: counts[reason] for reason in reasons},
            doubt=doubt,
            rates=estimate_rates(sums),
        )

    @property
    def label(self) -> str:
        return f"the task {self.task}" if self.task else "these rollouts"

    def summary(self) -> dict[str, object]:
        return vars(self) | {"rates": {name: self.rates[name] for name in _IN_SUMMARY}}
