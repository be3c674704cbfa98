"""Read a verifier's yes or no out of a reward that may also pay for format and charge for length.

The rule is learned from how right and wrong rollouts are paid. Where shaping could explain a
reward as well as a rejection could, the rollout is "cannot tell", and is no verifier error.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

_TINY = 1e-6
_MAX_WRONG_ACCEPTED = 0.25  # a cut that accepts more of the wrong answers marks a bonus instead
_FULL_LENGTH_PENALTY = 1.0  # DAPO's default
_TYPICAL = 0.9

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Rule:
    description: str
    accept_above: float = math.inf
    reject_up_to: float = -math.inf
    # Shaping could bring an accepted rollout down to here, unless it is short and of these marks.
    doubt_from: float = math.inf
    short_below: float = math.inf
    unshaped_marks: list[int] = field(default_factory=list)

    def accepted(self) -> pl.Expr:
        """True, false, or null for "cannot tell", from `signal`, `length` and `marks`."""
        signal = pl.col("signal")
        unshaped = (
            (signal >= self.reject_up_to - 2 * _TINY)
            & (pl.col("length") < self.short_below)
            & pl.col("marks").is_in(self.unshaped_marks)
        )
        rejected = (signal <= self.reject_up_to) & ((signal < self.doubt_from) | unshaped)
        return pl.when(signal > self.accept_above).then(True).when(rejected).then(False)


NO_REWARD = Rule("No reward is logged.")


def fixed_rule(threshold: float, reason: str) -> Rule:
    return Rule(f"{reason}: above {threshold:g} is accepted.", threshold, threshold)


def _best_cut(right: Values, wrong: Values) -> float | None:
    """The widest gap between rewards among those that part right from wrong about as well as any."""
    levels = np.unique(np.concatenate([right, wrong]))
    cuts, gaps = (levels[1:] + levels[:-1]) / 2, np.diff(levels)
    hits, slips = (1 - np.searchsorted(np.sort(v), cuts) / len(v) for v in (right, wrong))
    usable = (hits >= slips + 0.05) & ((slips <= _MAX_WRONG_ACCEPTED) | (slips * len(wrong) < 2.5))
    if not usable.any():
        return None
    merit = np.where(usable, hits - 2 * slips, -np.inf)
    near = usable & ((merit >= merit.max() - 0.25) | (gaps >= 3 * gaps[merit.argmax()]))
    return float(cuts[np.lexsort((merit, np.round(np.where(near, gaps, 0), 6)))[-1]])


def _penalty_onset(lengths: Values, lowered: NDArray[np.bool_], level: NDArray[np.bool_]) -> float:
    """The length from which rewards fall, if those that fall are the long ones."""
    if not lowered.any() or not level.any():
        return math.inf
    long = lengths[lowered & (lengths > np.quantile(lengths[level], 0.75))]
    # Tokens set the penalty and characters are what is measured, hence the margin.
    return 0.75 * float(long.min()) if 2 * len(long) >= lowered.sum() else math.inf


def _shaped_rule(sample: pl.DataFrame) -> Rule:
    values, is_right = sample["signal"].to_numpy(), sample["right"].to_numpy()
    lengths, marks = sample["length"].to_numpy(), sample["marks"].to_numpy()
    right, wrong = values[is_right], values[~is_right]
    cut = _best_cut(right, wrong) if len(right) and len(wrong) else None
    if cut is None:
        return Rule(
            f"Rewards run from {values.min():g} to {values.max():g} and no level parts right from "
            "wrong answers, so acceptance cannot be told. Set it with --accept-above, or name the "
            "verifier's own field with --field accuracy=NAME."
        )
    top, middle = (
        float(np.quantile(right[right > cut], 0.75, method="higher")),
        float(np.median(wrong)),
    )
    unpaid = wrong[wrong < top - 0.25 * (top - middle)]
    low = wrong[(wrong < cut) & (wrong <= middle + 0.55 * (top - middle))]
    ceiling = max(
        float(np.quantile(unpaid, _TYPICAL, method="lower")) if len(unpaid) else middle,
        float(low.max(initial=wrong.min())),
    )
    accept_above = max(min(cut, ceiling + 0.5 * (top - ceiling)), ceiling + 0.25 * (top - ceiling))

    accepted, rejected = is_right & (values > ceiling), ~is_right & (values <= ceiling)
    level = (accepted & (values >= top)) | (rejected & (values == ceiling))
    onset = _penalty_onset(lengths, (accepted | rejected) & ~level, level)
    reach = max(ceiling - float(wrong.min()), top - float(values[accepted].min(initial=top)))
    if onset < math.inf and level.mean() > 0.3:
        reach = max(reach, _FULL_LENGTH_PENALTY)
    short = rejected & (lengths < onset)
    always = level[short].all() if short.any() else False
    unshaped = [
        int(mark)
        for mark in np.unique(marks)
        if always
        or ((peers := level[short & (marks == mark)]).size >= 3 and peers.mean() >= _TYPICAL)
    ]
    doubt_from = top - reach - _TINY
    description = (
        f"Shaped rewards, in which right answers get about {top:g} and wrong ones up to {ceiling:g}: "
        f"above {accept_above:g} is accepted, and {ceiling:g} or less is rejected"
    )
    if doubt_from <= ceiling:
        description += (
            f", unless it is {round(top - reach, 6):g} or more and shaping could explain it"
        )
    return Rule(description + ".", accept_above, ceiling + _TINY, doubt_from, onset, unshaped)


def infer_rule(levels: set[float], sample: pl.DataFrame) -> Rule:
    """`levels` are the distinct values of the signal; `sample` has it beside `right`."""
    if not levels:
        return NO_REWARD
    if levels <= {0, 1}:
        return fixed_rule(0.5, "Rewards of 0 or 1")
    if levels <= {-1, 1}:
        return fixed_rule(0, "Rewards of -1 or 1")
    if sample.is_empty():
        return Rule("No rollout could be graded, so acceptance cannot be told from shaping.")
    return _shaped_rule(sample)
