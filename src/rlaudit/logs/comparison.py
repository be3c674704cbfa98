"""Differences between runs, and between a run's first and last steps, paired by problem."""

from dataclasses import dataclass, replace

import polars as pl

from rlaudit.core import stats
from rlaudit.core.findings import counted, points
from rlaudit.core.stats import Estimate, Sums
from rlaudit.logs.measures import COMPARED, MATERIAL, MEASURES

_FEWEST_PAIRS = 10
_LEAST_OVERLAP = 0.25  # of the smaller side: a sliver of shared problems cannot speak for it
_GAINS = ("pass_rate", "accuracy", "reward_gap")
# Where one of these is unknown, the rollout may have been a yes or a no. Each has the measure that
# counts the rollouts for which it should be known.
_DUE = {"accuracy": "regraded.y", "accepted": "regraded.y", "pass_rate": "length.n"}
# A difference is withheld if rollouts with an unknown outcome could move it by more than both a
# quarter of itself and the leeway here. What was rewarded is a claim about the log, and gets almost
# none; any grader leaves a few answers undecided.
_LEEWAY_OF_THE_GAIN, _LEEWAY = 0.25, {"pass_rate": 0.01, "accuracy": 0.1, "accepted": 0.1}
_WHOLE = "whole."  # marks the sums over all problems, regraded or not

Bounds = dict[str, tuple[float, float]]  # of each difference, whatever the unknown rollouts were
Totals = dict[tuple[object, ...], dict[str, Sums]]


@dataclass(frozen=True)
class Comparison:
    """`run` minus `baseline`."""

    run: str
    baseline: str
    shared_problems: int
    paired: bool  # if so, the shared problems count, each with equal weight; if not, nothing does
    differences: dict[str, Estimate | None]
    bounds: Bounds

    @property
    def subject(self) -> str:
        shared = counted(self.shared_problems, "shared problem")
        return f"{self.run} minus {self.baseline}, on {shared}"


@dataclass(frozen=True)
class Ends:
    run: str
    split: str
    first_step: int
    last_step: int
    is_regraded: bool  # in some part, at both ends
    same_responses: bool


@dataclass(frozen=True)
class Gain:
    """A run's last step minus its first, on the problems that both asked."""

    run: str
    split: str
    task: str | None  # None: all tasks together
    first_step: int
    last_step: int
    shared_problems: int
    left_out: int  # shared too, but not regraded, while the others are
    paired: bool  # if not, there is no difference
    differences: dict[str, Estimate | None]
    leeway: dict[str, float]  # how far the rollouts that are unknown could move each difference
    bounds: Bounds
    same_responses: bool  # at both steps, as a frozen model gives them
    whole: "Gain | None" = None  # with the problems that are left out, if there are any

    @property
    def subject(self) -> str:
        shared = counted(self.shared_problems, "shared problem")
        return f"{self.split} step {self.last_step} minus step {self.first_step}, on {shared}"


def open_bounds(change: Comparison | Gain, name: str) -> tuple[float, float] | None:
    """The bounds of a difference, if they are apart enough to matter, and say anything at all."""
    least, most = change.bounds.get(name, (0, 0))
    is_material = most - least > MATERIAL or (most > least and not change.differences[name])
    return (least, most) if is_material and most - least < 2 else None


def figure_of(change: Comparison | Gain, name: str) -> str | None:
    estimate, bounds = change.differences[name], open_bounds(change, name)
    if not bounds:
        return points(estimate) if estimate else None
    unknown = "undecided answers" if name == "accuracy" else "rewards that could not be read"
    left = f"{unknown} leave {100 * bounds[0]:+.1f} to {100 * bounds[1]:+.1f} points"
    return f"{points(estimate) if estimate else 'withheld'}; {left}"


def leading_changes(change: Comparison | Gain, subject: str) -> list[tuple[str, Estimate | None]]:
    """The change in accuracy, and where that has no figure, in what the reward accepted."""
    lines = []
    for name, title in (("accuracy", "Accuracy"), ("pass_rate", "Accepted by the reward")):
        if figure := figure_of(change, name):
            lines.append((f"{title}, {subject}: {figure}", change.differences[name]))
        if change.differences[name]:
            break
    return lines


def _paired(before: pl.DataFrame, after: pl.DataFrame, names: tuple[str, ...]) -> dict[str, Sums]:
    """From the totals of each side's problems, the sums of the differences of those shared."""
    columns = {}
    for name in names:
        total, known = pl.col(f"{name}.y").sum(), pl.col(f"{name}.n").sum()
        columns[name] = (total / known).fill_nan(None)
        if name in _DUE:
            due = pl.col(_DUE[name]).sum()
            columns[f"{name}.least"] = (total / due).fill_nan(None)
            columns[f"{name}.most"] = ((total + (due - known)) / due).fill_nan(None)
    start, end = (side.group_by("problem").agg(**columns) for side in (before, after))
    pairs = end.join(start, on="problem", suffix=".start")
    sums = {"before": Sums(len(start)), "after": Sums(len(end)), "shared": Sums(len(pairs))}
    for name in columns:
        measure, _, bound = name.partition(".")
        other = {"": name, "least": f"{measure}.most", "most": f"{measure}.least"}[bound]
        sums[name] = Sums.of((pairs[name] - pairs[f"{other}.start"]).to_list())
    return sums


def _are_enough(shared: float, *sizes: float) -> bool:
    return shared >= max(_FEWEST_PAIRS, _LEAST_OVERLAP * min(sizes)) or 1 < shared == max(sizes)


def _can_pair(sums: dict[str, Sums]) -> bool:
    return _are_enough(*(sums[name].clusters for name in ("shared", "before", "after")))


def _difference(name: str, sums: dict[str, Sums]) -> Estimate | None:
    """Its interval holds whatever the unknown rollouts would have been."""
    if MEASURES[name].estimate is stats.mean:
        return stats.mean(sums[name])
    found = stats.change(sums[name])
    if not found or name not in _DUE:
        return found
    ends = [stats.change(sums[f"{name}.{bound}"]) or found for bound in ("least", "most")]
    limits = [x for one in (found, *ends) for x in (one.low, one.high) if x is not None]
    return Estimate(found.value, min(limits), max(limits), of=found.of)


def _bounds(sums: dict[str, Sums], names: tuple[str, ...]) -> Bounds:
    return {
        name: (sums[f"{name}.least"].y / size, sums[f"{name}.most"].y / size)
        for name in names
        if name in _DUE and (size := sums[f"{name}.most"].n)
    }


def _differences(
    sums: dict[str, Sums], names: tuple[str, ...]
) -> tuple[dict[str, Estimate | None], Bounds]:
    if not _can_pair(sums):
        return dict.fromkeys(names), {}
    differences, bounds = {name: _difference(name, sums) for name in names}, _bounds(sums, names)
    for name, (least, most) in bounds.items():
        found = differences[name]
        if found and most - least > max(_LEEWAY[name], _LEEWAY_OF_THE_GAIN * abs(found.value)):
            differences[name] = None
    return differences, bounds


def baselines_of(asked: pl.DataFrame, runs: list[str]) -> dict[str, str]:
    """For each later run, the earliest that asks its problems. `asked` has `run` and `problem`."""
    position = pl.col("run").replace_strict(runs, range(len(runs)), return_dtype=pl.Int32)
    asked = asked.unique().select("problem", own=position)
    sizes = dict(asked.group_by("own").len().rows())
    shared = asked.with_columns(first=pl.col("own").min().over("problem")).group_by("own", "first")
    found: dict[str, str] = {}
    for own, first, count in sorted(shared.len().rows()):
        if first < own and _are_enough(count, sizes[own], sizes[first]):
            found.setdefault(runs[own], runs[first])
    return {run: found.get(run, runs[0]) for run in runs[1:]}


def run_pairs(problems: pl.DataFrame, baselines: dict[str, str]) -> Totals:
    """Each run against its baseline. The sums of separate problems add up."""
    return {
        (run, baseline): _paired(problems.filter(run=baseline), problems.filter(run=run), COMPARED)
        for run, baseline in baselines.items()
    }


def compare_runs(pairs: Totals) -> list[Comparison]:
    comparisons = []
    for (run, baseline), sums in pairs.items():
        paired, shared = _can_pair(sums), int(sums["shared"].clusters)
        differences = _differences(sums, COMPARED)
        comparisons.append(Comparison(str(run), str(baseline), shared, paired, *differences))
    return comparisons


def _end_pairs(rows: pl.DataFrame, ends: Ends, only_regraded: bool) -> dict[str, Sums]:
    def sides(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        return rows.filter(step=ends.first_step), rows.filter(step=ends.last_step)

    before, after = sides(rows)
    shared = before.join(after, "problem", "semi")["problem"].n_unique()
    whole = _paired(before, after, _GAINS) if only_regraded else {}
    if only_regraded:  # so that the gain as rewarded and the gain as regraded are of one set
        before, after = sides(rows.filter(pl.col("regraded.y").sum().over("problem") > 0))
    sums = _paired(before, after, _GAINS)
    left_out = {"left_out": Sums(shared - sums["shared"].clusters)}
    return sums | left_out | {_WHOLE + name: one for name, one in whole.items()}


def end_pairs(problems: pl.DataFrame, all_ends: list[Ends], by_task: bool) -> Totals:
    totals: Totals = {}
    for ends in all_ends:
        rows = problems.filter(
            pl.col("step").is_in([ends.first_step, ends.last_step]), run=ends.run, split=ends.split
        )
        totals[ends, None] = _end_pairs(rows, ends, ends.is_regraded)
        for (task,), own in rows.partition_by("task", as_dict=True).items() if by_task else ():
            totals[ends, task] = _end_pairs(own, ends, False)
    return totals


def _gain(ends: Ends, task: object, sums: dict[str, Sums]) -> Gain:
    differences, bounds = _differences(sums, _GAINS)
    return Gain(
        ends.run,
        ends.split,
        None if task is None else str(task),
        ends.first_step,
        ends.last_step,
        int(sums["shared"].clusters),
        int(sums["left_out"].clusters) if "left_out" in sums else 0,
        _can_pair(sums),
        differences,
        {name: most - least for name, (least, most) in _bounds(sums, _GAINS).items()},
        bounds,
        ends.same_responses,
    )


def gains(pairs: Totals) -> list[Gain]:
    found = []
    for (ends, task), sums in pairs.items():
        assert isinstance(ends, Ends)
        gain = _gain(ends, task, sums)
        if gain.left_out:
            whole = {n.removeprefix(_WHOLE): x for n, x in sums.items() if n.startswith(_WHOLE)}
            gain = replace(gain, whole=_gain(ends, task, whole))
        found.append(gain)
    return sorted(found, key=lambda gain: (gain.task is not None, gain.task or ""))
