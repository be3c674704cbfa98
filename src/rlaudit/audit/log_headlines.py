"""Headlines from the logs alone: each run's gain from its first step to its last."""

from dataclasses import dataclass, field

from rlaudit.audit.headline import CorrectedFigure, Headline, point_range
from rlaudit.core.findings import counted
from rlaudit.core.stats import fell, rose
from rlaudit.logs.aggregation.comparison import Gain, format_difference, material_bounds
from rlaudit.logs.grouping.runs import training_stage
from rlaudit.logs.result import LogsResult

_WHOLE_RANGE = 2  # of a gain, from -100 to +100 points: nothing is known at either step
_NEEDS_MODELS = CorrectedFigure(None, "It needs --model, --base and --bench.")


@dataclass(frozen=True)
class LogHeadline(Headline):
    gain: Gain = field(kw_only=True)


def _figure(gain: Gain, measure: str, basis: str, unknown: str) -> CorrectedFigure:
    """`unknown` says what is not known of a rollout that has no value of `measure`."""
    if not gain.paired:
        why = "and a gain needs the same problems at both ends"
        if gain.shared_problems:
            why = "too few to measure a gain on"
        shared = counted(gain.shared_problems, "problem")
        return CorrectedFigure(None, f"The two steps share {shared}, {why}. Log a validation set.")
    estimate, bounds = gain.differences[measure], material_bounds(gain, measure)
    remaining = f" That leaves {point_range(*bounds)}." if bounds else ""
    if estimate:
        if bounds:
            basis += f" {unknown} for some rollouts.{remaining}"
        return CorrectedFigure(estimate, basis, bounds)
    leeway = gain.leeway.get(measure, _WHOLE_RANGE)
    if leeway >= _WHOLE_RANGE:
        return CorrectedFigure(None, f"{unknown}.")
    reason = f"{unknown} for enough rollouts to move the gain by {100 * leeway:.0f} points."
    return CorrectedFigure(None, reason + remaining, bounds)


def _headline(gain: Gain, *, name_the_run: bool) -> LogHeadline:
    whole = gain.whole or gain
    pairing = f"paired on the {counted(whole.shared_problems, 'problem')} that both steps share"
    subset, regraded_basis = "", f"As regraded, {pairing}."
    if gain.whole:
        subset = (
            f"the {gain.shared_problems:,} of {whole.shared_problems:,} problems that are regraded"
        )
        rewarded = format_difference(gain, "pass_rate") or "withheld"
        regraded_basis = f"As regraded, paired on {subset}. As rewarded, on those: {rewarded}."
    run = f" of {gain.run}" if name_the_run else ""
    task = f" on {gain.task}" if gain.task else ""
    steps = f"from step {gain.first_step} to {gain.last_step}"
    unknown_reward = "It is not known whether the answer was accepted"
    reward_gap = gain.differences["reward_gap"]
    return LogHeadline(
        subject=f"Gain in the {gain.split} log{run}{task}, {steps}",
        figures={
            "headline": _figure(whole, "pass_rate", f"As rewarded, {pairing}.", unknown_reward),
            "regraded": _figure(
                gain, "accuracy", regraded_basis, "The answer could not be regraded"
            ),
            "best_prompt": _NEEDS_MODELS,
            "unmemorised": _NEEDS_MODELS,
        },
        is_gain=True,
        misgraded=reward_gap.value if reward_gap else 0.0,
        regraded_subset=subset,
        gain=gain,
    )


def _priority(gain: Gain) -> tuple[int, ...]:
    """Lowest first. It ignores the gain's size, which would pick the luckiest run."""
    changes = (gain.whole or gain).differences["pass_rate"], gain.differences["accuracy"]
    moved_clearly = any(rose(change) or fell(change) for change in changes)
    moved = any(change and change.value for change in changes)
    return (
        gain.same_responses,
        not gain.paired,
        -training_stage(gain.run),
        not moved_clearly,
        not moved,
    )


def log_headlines(logs: LogsResult) -> list[LogHeadline]:
    """One for each run: from its validation log if that can be paired, or else from training.

    A run that was trained leads, and a baseline comes last. Among equals, one that moved leads.
    The gains on single tasks follow those on all tasks together.
    """
    gains, runs = logs.statistics.gains, logs.statistics.runs
    overall = []
    for run in runs:
        if by_split := [gain for gain in gains if gain.run == run and gain.task is None]:
            overall.append(min(by_split, key=lambda gain: (not gain.paired, gain.split == "train")))
    overall.sort(key=_priority)
    sizes = {(gain.run, gain.split): gain.shared_problems + gain.left_out for gain in overall}
    by_task = [  # a run's only task would repeat the run
        gain
        for gain in gains
        if gain.task and gain.paired and gain.shared_problems < sizes.get((gain.run, gain.split), 0)
    ]
    return [_headline(gain, name_the_run=len(runs) > 1) for gain in overall + by_task]
