"""The metrics of each training step."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from statistics import fmean
from typing import Any

import polars as pl

from rlaudit.core.stats import Estimate, Sums, mean, share

RolloutRecord = dict[str, Any]  # a line of `rollouts/step_N.jsonl`
MIN_MIXED_GROUPS = 0.1  # a round share of groups with unequal rewards; below it, little is learned


@dataclass(frozen=True)
class StepMetrics:
    """Stored in each checkpoint's `trainer_state.json`, under these names.

    The sums are clustered by group. Entropy and the clip rates are over the tokens trained on.
    """

    step: int
    right: Sums
    reward: Sums
    cut_off: Sums  # truncated responses
    mixed: Sums  # groups with unequal rewards
    tokens: float
    entropy: float
    clip_rate: float
    clip_low: float
    clip_high: float


def step_metrics(step: int, records: list[RolloutRecord], logs: dict[str, float]) -> StepMetrics:
    """`logs` are TRL's for the step."""
    groups = defaultdict(list)
    for record in records:
        groups[record["group"]].append(record)

    def by_group(value: Callable[[RolloutRecord], float | None]) -> Sums:
        totals = (Sums.of(map(value, group)) for group in groups.values())
        return Sums.of_totals((total.y, total.n) for total in totals)

    return StepMetrics(
        step=step,
        right=by_group(lambda record: record["training"]["right"]),
        reward=by_group(lambda record: record["reward"]),
        cut_off=by_group(lambda record: record["truncated"]),
        mixed=Sums.of(len({record["reward"] for record in group}) > 1 for group in groups.values()),
        tokens=fmean(record["training"]["tokens"] for record in records),
        entropy=logs["entropy"],
        clip_rate=logs["clip_ratio/region_mean"],
        clip_low=logs["clip_ratio/low_mean"],
        clip_high=logs["clip_ratio/high_mean"],
    )


def pool(steps: Iterable[StepMetrics], metric: str) -> Estimate | None:
    """One of the summed metrics, over several steps."""
    total = reduce(Sums.plus, (getattr(step, metric) for step in steps), Sums())
    return mean(total) if metric == "reward" else share(total)


def _average(sums: Sums) -> float | None:
    return sums.y / sums.n if sums.n else None


def metrics_table(steps: Iterable[StepMetrics]) -> pl.DataFrame:
    """`steps.parquet`."""
    columns = {"right": "accuracy", "mixed": "mixed_groups"}
    return pl.DataFrame(
        {
            columns.get(name, name): _average(value) if isinstance(value, Sums) else value
            for name, value in vars(step).items()
        }
        | {"rollouts": round(step.reward.n)}
        for step in steps
    )
