"""Differences between runs, paired by problem where the runs share problems."""

from dataclasses import dataclass

import polars as pl

from rlaudit import stats
from rlaudit.rollouts.measures import COMPARED, MEASURES, Rates
from rlaudit.stats import Estimate, Sums

_FEWEST_PAIRS = 10


@dataclass(frozen=True)
class Comparison:
    """`run` minus `baseline`."""

    run: str
    baseline: str
    shared_problems: int
    paired: bool  # if so, only the shared problems count, each with equal weight
    differences: dict[str, Estimate | None]


def paired_sums(problems: pl.DataFrame, baseline: str) -> dict[tuple[object, ...], dict[str, Sums]]:
    """For each other run, sums of its per-problem differences from the baseline."""
    means = problems.group_by("run", "problem").agg(
        **{
            name: (pl.col(f"{name}.y").sum() / pl.col(f"{name}.n").sum()).fill_nan(None)
            for name in COMPARED
        }
    )
    is_baseline = pl.col("run") == baseline
    pairs = means.filter(~is_baseline).join(means.filter(is_baseline), on="problem", suffix=".base")
    sums: dict[tuple[object, ...], dict[str, Sums]] = {}
    for key, frame in pairs.partition_by("run", as_dict=True).items():
        sums[key] = {}
        for name in COMPARED:
            gaps = (frame[name] - frame[f"{name}.base"]).drop_nulls().to_numpy()
            count, total = len(gaps), float(gaps.sum())
            sums[key][name] = Sums(count, total, count, float(gaps @ gaps), total, count)
    return sums


def compare_runs(
    runs: dict[str, Rates], pairs: dict[tuple[object, ...], dict[str, Sums]]
) -> list[Comparison]:
    baseline, *others = runs
    comparisons = []
    for run in others:
        sums = pairs.get((run,))
        shared = int(sums["length"].clusters) if sums else 0
        paired = shared >= _FEWEST_PAIRS
        differences = {
            name: (stats.change if MEASURES[name].estimate is stats.share else stats.mean)(
                sums[name]
            )
            if sums and paired
            else stats.difference(runs[run][name], runs[baseline][name])
            for name in COMPARED
        }
        comparisons.append(Comparison(run, baseline, shared, paired, differences))
    return comparisons
