"""Differences between runs, paired by problem where the runs share problems."""

from dataclasses import dataclass

import polars as pl

from rlaudit import stats
from rlaudit.rollouts.measures import COMPARED, MEASURES, Rates
from rlaudit.stats import Estimate, Sums

_FEWEST_PAIRS = 10
_LEAST_OVERLAP = 0.25  # of the smaller run: a sliver of shared problems cannot speak for the runs
_OWN = "own problems"


@dataclass(frozen=True)
class Comparison:
    """`run` minus `baseline`."""

    run: str
    baseline: str
    shared_problems: int
    paired: bool  # if so, only the shared problems count, each with equal weight
    differences: dict[str, Estimate | None]


def paired_sums(problems: pl.DataFrame, baseline: str) -> dict[tuple[object, ...], dict[str, Sums]]:
    """For each run, its count of problems and the sums of their differences from the baseline."""
    means = problems.group_by("run", "problem").agg(
        **{
            name: (pl.col(f"{name}.y").sum() / pl.col(f"{name}.n").sum()).fill_nan(None)
            for name in COMPARED
        }
    )
    is_baseline = pl.col("run") == baseline
    pairs = means.filter(~is_baseline).join(means.filter(is_baseline), on="problem", suffix=".base")
    sizes = dict(means["run"].value_counts().rows())
    sums: dict[tuple[object, ...], dict[str, Sums]] = {}
    for run in sizes:
        frame = pairs.filter(pl.col("run") == run)
        sums[run,] = {_OWN: Sums(sizes[run])}
        for name in COMPARED:
            sums[run,][name] = Sums.of((frame[name] - frame[f"{name}.base"]).to_list())
    return sums


def _paired_difference(name: str, sums: Sums) -> Estimate | None:
    return stats.change(sums) if MEASURES[name].estimate is stats.share else stats.mean(sums)


def compare_runs(
    runs: dict[str, Rates], pairs: dict[tuple[object, ...], dict[str, Sums]]
) -> list[Comparison]:
    baseline, *others = runs
    comparisons = []
    for run in others:
        sums = pairs[run,]
        shared = int(sums["length"].clusters)
        fewer, more = sorted(pairs[name,][_OWN].clusters for name in (run, baseline))
        paired = shared >= max(_FEWEST_PAIRS, _LEAST_OVERLAP * fewer) or 1 < shared == more
        differences = {
            name: _paired_difference(name, sums[name])
            if paired
            else stats.difference(runs[run][name], runs[baseline][name])
            for name in COMPARED
        }
        comparisons.append(Comparison(run, baseline, shared, paired, differences))
    return comparisons
