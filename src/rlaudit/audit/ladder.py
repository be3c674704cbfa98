"""A headline figure, and what remains of it after each correction in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rlaudit.core.findings import counted, percent
from rlaudit.core.stats import Estimate
from rlaudit.logs.comparison import Gain, figure_of, open_bounds
from rlaudit.logs.result import LogsResult
from rlaudit.logs.runs import stage_of

# Whether a response passes, given its gold and its question; None if that is not known.
Reported = Callable[[str, str, str], bool | None]

TITLES = {
    "headline": "Headline",
    "regraded": "After regrading",
    "best_prompt": "Against the base's best prompt",
    "unmemorised": "Without memorisation",
}


class Rung(NamedTuple):
    estimate: Estimate | None
    basis: str  # how it was measured, or why it is withheld
    bounds: tuple[float, float] | None = None  # whatever the rollouts of unknown outcome were


@dataclass(frozen=True)
class Ladder:
    """Each rung keeps the corrections of those before it, so no effect is taken off twice."""

    subject: str
    rungs: dict[str, Rung]
    misgraded: float  # the part of the headline that is due to answers known to be misgraded
    gain: Gain | None = None  # if it is from the logs

    @property
    def measured(self) -> dict[str, Estimate]:
        return {name: rung.estimate for name, rung in self.rungs.items() if rung.estimate}

    @property
    def drops(self) -> dict[str, float]:
        """What each correction takes off. What we could not grade is no fault of the verifier."""
        values = [estimate.value for estimate in self.measured.values()]
        return {
            name: self.misgraded if name == "regraded" else before - after
            for name, before, after in zip([*self.measured][1:], values, values[1:], strict=False)
        }


def _rung(gain: Gain, measure: str, basis: str, unknown: str) -> Rung:
    if not gain.paired:
        shared = f"The two steps share {counted(gain.shared_problems, 'problem')}"
        why = (
            ", too few to measure a gain on"
            if gain.shared_problems
            else ", and a gain needs the same problems at both ends"
        )
        return Rung(None, f"{shared}{why}. Log a validation set.")
    bounds = open_bounds(gain, measure)
    left = f" That leaves {' to '.join(map(percent, bounds))}." if bounds else ""
    if estimate := gain.differences[measure]:
        return Rung(estimate, basis + f" {unknown} for some rollouts.{left}" * bool(bounds), bounds)
    if (leeway := gain.leeway.get(measure, 2)) < 2:  # at 2, nothing is known at either end
        return Rung(
            None,
            f"{unknown} for enough rollouts to move the gain by {100 * leeway:.0f} points.{left}",
            bounds,
        )
    return Rung(None, f"{unknown}.")


def regraded_part(gain: Gain | None) -> str:
    """The problems that regrading covers, if they are not all."""
    if not gain or not gain.whole:
        return ""
    return (
        f"the {gain.shared_problems:,} of {gain.whole.shared_problems:,} problems that are regraded"
    )


def _ladder(gain: Gain, names_run: bool) -> Ladder:
    whole = gain.whole or gain
    pairs = f"paired on the {counted(whole.shared_problems, 'problem')} that both steps share"
    scope = f" on {gain.task}" if gain.task else ""
    regraded = f"As regraded, {pairs}."
    if part := regraded_part(gain):
        rewarded = figure_of(gain, "pass_rate") or "withheld"
        regraded = f"As regraded, paired on {part}. As rewarded, on those: {rewarded}."
    unpaid = "It is not known whether the answer was accepted"
    needs = Rung(None, "It needs --model, --base and --bench.")
    gap = gain.differences["reward_gap"]
    return Ladder(
        f"Gain in the {gain.split} log{f' of {gain.run}' * names_run}"
        f"{scope}, from step {gain.first_step} to {gain.last_step}",
        {
            "headline": _rung(whole, "pass_rate", f"As rewarded, {pairs}.", unpaid),
            "regraded": _rung(gain, "accuracy", regraded, "The answer could not be regraded"),
            "best_prompt": needs,
            "unmemorised": needs,
        },
        gap.value if gap else 0.0,
        gain,
    )


def _movement(gain: Gain) -> int:
    """2 if it moved beyond chance, 1 if at all. Not its size: that would pick the luckiest run."""
    changes = (gain.whole or gain).differences["pass_rate"], gain.differences["accuracy"]
    found = [e for e in changes if e]
    is_clear = any((e.low or 0) > 0 or (e.high or 0) < 0 for e in found)
    return is_clear + any(e.value for e in found)


def ladders_in(logs: LogsResult) -> list[Ladder]:
    """For each run, from its first step to its last: in validation, if that can be paired.

    A run that was trained leads, and a baseline comes last. Among equals, one that moved leads.
    The gains on each task follow those on all tasks together.
    """
    gains, several = logs.tally.gains, len(logs.tally.runs) > 1
    chosen = [
        min(own, key=lambda gain: (not gain.paired, gain.split == "train"))
        for run in logs.tally.runs
        if (own := [gain for gain in gains if gain.run == run and gain.task is None])
    ]
    chosen.sort(key=lambda g: (g.same_responses, not g.paired, -stage_of(g.run), -_movement(g)))
    sizes = {(g.run, g.split): g.shared_problems + g.left_out for g in chosen}
    chosen += [  # a run's only task would repeat the run
        g
        for g in gains
        if g.task and g.paired and g.shared_problems < sizes.get((g.run, g.split), 0)
    ]
    return [_ladder(gain, several) for gain in chosen]
