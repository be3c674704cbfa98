"""The rates of each task of each run, and how much of it was regraded."""

from dataclasses import dataclass

from rlaudit.core.stats import Sums
from rlaudit.logs.measures import Rates, rates
from rlaudit.logs.regrading import Unchecked

REPORTED = (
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
    doubt: str | None  # why our reading of it is in doubt
    rates: Rates

    @classmethod
    def of(cls, run: str, task: str, sums: dict[str, Sums], doubt: str | None) -> "TaskRates":
        counts = {kind.value: round(sums[f"not_regraded_{kind}"].y) for kind in Unchecked}
        counts = {kind: n for kind, n in sorted(counts.items(), key=lambda item: -item[1]) if n}
        size = round(sums["length"].n)
        return cls(run, task or None, size, size - sum(counts.values()), counts, doubt, rates(sums))

    @property
    def label(self) -> str:
        return f"the task {self.task}" if self.task else "these rollouts"

    def summary(self) -> dict[str, object]:
        return vars(self) | {"rates": {name: self.rates[name] for name in REPORTED}}
