"""The result of `rlaudit train`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rlaudit.core.findings import Finding, counted, percent, points, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, difference
from rlaudit.train.checkpoints import FINAL_MODEL
from rlaudit.train.config import TrainingOptions
from rlaudit.train.metrics import MIN_MIXED_GROUPS, StepMetrics, metrics_table, pool
from rlaudit.train.rollout_log import ROLLOUTS_FOLDER

_MAX_TRUNCATED = 0.25  # a round share of the responses, above which there is a warning


@dataclass(frozen=True)
class TrainResult(Result):
    options: TrainingOptions
    steps: list[StepMetrics]
    problems: int
    too_long: int

    @property
    def model(self) -> Path:
        return self.out / FINAL_MODEL

    @property
    def rollouts(self) -> Path:
        return self.out / ROLLOUTS_FOLDER

    @property
    def tenth(self) -> int:
        """How many steps the first and the last accuracy each cover."""
        return max(1, len(self.steps) // 10)

    @property
    def first_accuracy(self) -> Estimate | None:
        """Of the rollouts in the first tenth of the steps."""
        return pool(self.steps[: self.tenth], "right")

    @property
    def last_accuracy(self) -> Estimate | None:
        """Of the rollouts in the last tenth of the steps."""
        return pool(self.steps[-self.tenth :], "right")

    @property
    def table(self) -> pl.DataFrame:
        return metrics_table(self.steps)

    def _caveats(self) -> Iterator[Finding]:
        mixed, truncated = pool(self.steps, "mixed"), pool(self.steps, "cut_off")
        if mixed and mixed.value < MIN_MIXED_GROUPS:
            detail = "Where all rollouts of a problem get the same reward, they give no gradient."
            yield Finding("mixed", "warning", "Few groups had unequal rewards", detail, mixed)
        if truncated and truncated.value > _MAX_TRUNCATED:
            headline = "Many responses were truncated"
            yield Finding("cut_off", "warning", headline, "Raise --max-new-tokens.", truncated)
        if self.options.updates == 1:
            detail = "Nothing is then clipped, so the clipping bias of spurious rewards is absent."
            yield Finding("updates", "note", "Each step made a single update", detail)
        if self.too_long:
            headline = f"{counted(self.too_long, 'problem')} left no room for --max-new-tokens"
            yield Finding("too_long", "warning", headline, "Left out, and not shortened.")

    @property
    def findings(self) -> list[Finding]:
        first, last = self.first_accuracy, self.last_accuracy
        headline = f"Trained for {counted(len(self.steps), 'step')}"
        detail = f"The model is in {self.model}. To audit the run: rlaudit logs {self.rollouts}"
        gain = difference(last, first)
        if first and last and gain and len(self.steps) > 1:
            headline += f": rollout accuracy went from {percent(first.value)} to "
            headline += percent(last.value)
            detail = f"On the training problems, the change is {points(gain)}. {detail}"
        return worst_first([Finding("trained", "note", headline, detail), *self._caveats()])

    def summary(self) -> dict[str, Any]:
        return {
            "first_accuracy": self.first_accuracy,
            "last_accuracy": self.last_accuracy,
            "counts": {"problems": self.problems, "too_long": self.too_long},
            "steps": self.table.to_dicts(),
            "findings": self.findings,
        }
