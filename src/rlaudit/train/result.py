"""The result of `rlaudit train`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl

from rlaudit.core.findings import Finding, counted, interval, percent, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, difference, mean, share
from rlaudit.train.recipe import Recipe

Record = dict[str, Any]
_FEW_MIXED = 0.1


@dataclass(frozen=True)
class Step:
    """The sums are over groups. Entropy and the clip rates are over the tokens trained on."""

    step: int
    right: Sums
    reward: Sums
    cut_off: Sums
    mixed: Sums  # groups whose rewards differ
    tokens: float
    entropy: float
    clip_rate: float
    clip_low: float
    clip_high: float


def summarise(step: int, records: list[Record], logs: dict[str, float]) -> Step:
    groups = defaultdict(list)
    for record in records:
        groups[record["group"]].append(record)

    def sums(value: Callable[[Record], float | None]) -> Sums:
        each = (Sums.of(map(value, group)) for group in groups.values())
        return Sums.of_totals((one.y, one.n) for one in each)

    return Step(
        step,
        sums(lambda record: record["training"]["right"]),
        sums(lambda record: record["reward"]),
        sums(lambda record: record["truncated"]),
        Sums.of(len({record["reward"] for record in group}) > 1 for group in groups.values()),
        fmean(record["training"]["tokens"] for record in records),
        logs["entropy"],
        *(logs[f"clip_ratio/{side}_mean"] for side in ("region", "low", "high")),
    )


def pooled(steps: list[Step], name: str) -> Estimate | None:
    total = Sums()
    for step in steps:
        total = total.plus(getattr(step, name))
    return mean(total) if name == "reward" else share(total)


@dataclass(frozen=True)
class TrainResult(Result):
    recipe: Recipe
    steps: list[Step]
    problems: int
    too_long: int

    @property
    def model(self) -> Path:
        return self.out / "model"

    @property
    def rollouts(self) -> Path:
        return self.out / "rollouts"

    @property
    def ends(self) -> tuple[Estimate | None, Estimate | None]:
        """The accuracy of the samples in the first and in the last tenth of the steps."""
        count = max(1, len(self.steps) // 10)
        return pooled(self.steps[:count], "right"), pooled(self.steps[-count:], "right")

    @property
    def table(self) -> pl.DataFrame:
        means = {"right": "accuracy", "mixed": "mixed_groups"}
        return pl.DataFrame(
            {
                means.get(name, name): (x.y / x.n if x.n else None) if isinstance(x, Sums) else x
                for name, x in vars(step).items()
            }
            | {"rollouts": round(step.reward.n)}
            for step in self.steps
        )

    def _caveats(self) -> Iterator[Finding]:
        mixed, cut_off = pooled(self.steps, "mixed"), pooled(self.steps, "cut_off")
        if mixed and mixed.value < _FEW_MIXED:
            detail = "A group whose rewards are all equal teaches nothing."
            yield Finding("mixed", "warning", "Few groups had unequal rewards", detail, mixed)
        if cut_off and cut_off.value > 0.25:
            detail = "Raise --max-new-tokens."
            yield Finding("cut_off", "warning", "Many responses were cut off", detail, cut_off)
        if self.recipe.updates == 1:
            detail = "Nothing is then clipped, so the clipping bias of spurious rewards is absent."
            yield Finding("updates", "note", "Each step made a single update", detail)
        if self.too_long:
            headline = f"{counted(self.too_long, 'problem')} left no room for --max-new-tokens"
            yield Finding("too_long", "warning", headline, "They were left out, and never cut.")

    @property
    def findings(self) -> list[Finding]:
        first, last = self.ends
        headline = f"Trained for {counted(len(self.steps), 'step')}"
        detail = f"The model is in {self.model}. To audit the run: rlaudit logs {self.rollouts}"
        if first and last and (gain := difference(last, first)) and len(self.steps) > 1:
            headline += f": sampled accuracy went from {percent(first.value)} to "
            headline += percent(last.value)
            detail = f"On the training problems, the change is {interval(gain)}. {detail}"
        return [Finding("trained", "note", headline, detail), *worst_first([*self._caveats()])]

    def summary(self) -> dict[str, Any]:
        first, last = self.ends
        return {
            "first_accuracy": first,
            "last_accuracy": last,
            "counts": {"problems": self.problems, "too_long": self.too_long},
            "steps": self.table.to_dicts(),
            "findings": self.findings,
        }
