"""Read a verifier's yes or no out of a reward that may also pay for format and charge for length.

The rule is learned from how right and wrong rollouts are paid. Where shaping could explain a
reward as well as the verifier could, the rollout is "cannot tell", and is no verifier error.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_TINY = 1e-5
_SMALLEST_CREDIT = 0.25  # a smaller step between wrong and right answers passes for a bonus
_LARGEST_BONUS = 0.5  # and so does a best reward of no more than this
_FULL_PENALTY = 1.0  # DAPO's default for an overlong response
_MILD_PENALTY = 0.3
_CHANCE = 0.005
_FEWEST_PEERS = 3
_LENGTH_SLACK = 200  # characters that make no rollout longer than another
_OVERLONG = 2_000  # characters; no length limit is shorter
_SMALL_RUN = 200
_ADVICE = (
    "so acceptance cannot be told. Set it with --accept-above, or name the verifier's own field "
    "with --field accuracy=NAME."
)

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rule:
    description: str
    accept_above: float = math.inf
    reject_up_to: float = -math.inf
    # Shaping could bring an accepted rollout down to here,
    doubt_from: float = math.inf
    # unless it is shorter than the length given for its `marks`.
    unshaped_below: dict[int, float] = field(default_factory=dict)
    rejected_length: float = math.inf  # no longer rollout counts as rejected

    def accepted(self) -> pl.Expr:
        """True, false, or null for "cannot tell", from `signal`, `length` and `marks`."""
        signal = pl.col("signal")
        beyond_doubt = signal < self.doubt_from
        if self.unshaped_below and self.doubt_from <= self.reject_up_to:
            limit = pl.col("marks").replace_strict(
                self.unshaped_below, default=0.0, return_dtype=pl.Float64
            )
            beyond_doubt |= (signal >= self.reject_up_to - 2 * _TINY) & (pl.col("length") < limit)
        rejected = (signal <= self.reject_up_to) & beyond_doubt
        if self.rejected_length < math.inf:
            rejected &= pl.col("length") <= self.rejected_length
        return pl.when(signal > self.accept_above).then(True).when(rejected).then(False)


NO_REWARD = Rule("No reward is logged.")


class _Sample(NamedTuple):
    rewards: Values
    right: Mask
    lengths: Values
    marks: NDArray[np.int64]


def fixed_rule(threshold: float, reason: str) -> Rule:
    return Rule(f"{reason}: above {threshold:g} is accepted.", threshold, threshold)


def _pays_for_format(sample: _Sample, fewest_wrong: int) -> bool:
    """Whether the way an answer is marked sets the reward, be the answer right or wrong."""
    paid = sample.rewards >= sample.rewards.max() - _TINY
    _, kind = np.unique(sample.marks, return_inverse=True)
    expected = (np.bincount(kind, paid) > np.bincount(kind) / 2)[kind]
    exceptions = (paid != expected).sum()
    wrong_paid = (paid & expected & ~sample.right).sum()
    return bool(not expected.all() and wrong_paid >= max(fewest_wrong, 20 * exceptions))


def _sparing_the_longest(rule: Rule, sample: _Sample) -> Rule:
    """In a small run, a length penalty may have hit right answers alone, and so left no trace."""
    unpaid = sample.right & (sample.rewards <= rule.reject_up_to)
    limit = max(_OVERLONG, int(sample.lengths[~unpaid].max(initial=0)))
    if len(unpaid) > _SMALL_RUN or unpaid.all() or not (sample.lengths[unpaid] > limit).any():
        return rule
    caveat = f" Past {limit:,} characters, a length penalty cannot be told from a rejection."
    return replace(rule, description=rule.description + caveat, rejected_length=limit)


def _binary_rule(low: int, sample: _Sample) -> Rule:
    rule = fixed_rule((low + 1) / 2, f"Rewards of {low} or 1")
    paid = sample.rewards == 1
    if paid.all():
        return rule
    if _pays_for_format(sample, fewest_wrong=5):
        return Rule(f"Rewards of {low} or 1 follow the answer's format, not its value, {_ADVICE}")
    if low:
        return rule
    if not sample.right[~paid].all():
        return _sparing_the_longest(rule, sample)
    # No wrong answer shows that 0 is a rejection: it may be -1/1 less a full length penalty.
    longest = np.quantile(sample.lengths[paid], 0.75) if paid.any() else math.inf
    if np.median(sample.lengths[~paid]) < longest + _LENGTH_SLACK:
        return rule
    description = (
        "Rewards of 0 or 1: 1 is accepted. Only right answers get 0, and mostly long ones, so a "
        "length penalty could explain it."
    )
    return Rule(description, accept_above=0.5)


def _follows_length(rewards: Values, lengths: Values) -> bool:
    if len(rewards) < 6 or np.ptp(rewards) == 0 or np.ptp(lengths) == 0:
        return False
    ranks = [pl.Series(values).rank().to_numpy() for values in (rewards, lengths)]
    return bool(abs(np.corrcoef(ranks)[0, 1]) >= 0.8)


def _has_steps(sample: _Sample) -> bool:
    """Whether rewards stand at levels, as a verifier's do. A reward model's are spread evenly."""
    levels, counts = np.unique(sample.rewards, return_counts=True)
    rows = len(sample.rewards)
    ties = np.sort(counts[counts > 1])[::-1]
    is_rating = len(levels) > 4 and levels[0] >= 0 and not (levels % 1).any()
    if ties[:4].sum() >= 0.5 * rows and (ties[4:] < 0.05 * rows).all() and not is_rating:
        return True
    sides = (~sample.right, sample.right)
    low, high = (np.median(sample.rewards[side]) for side in sides)
    gap = np.diff(levels)[(levels[1:] > low) & (levels[:-1] < high)].max(initial=0) / np.ptp(levels)
    if gap >= 0.2 and (rows - 1) * (1 - gap) ** (rows - 2) < _CHANCE:
        return True
    return all(_follows_length(sample.rewards[side], sample.lengths[side]) for side in sides)


def _ceiling(wrong: Values, top: float) -> float:
    """The most that a rejected answer is known to get."""
    usual = float(np.quantile(wrong, 0.5, method="lower"))
    unpaid = wrong[wrong <= top - 0.25 * (top - usual)]
    common = float(np.quantile(unpaid, 0.9, method="lower"))
    return float(wrong[wrong <= common + 0.25 * (top - common)].max())


def _accept_above(right: Values, wrong: Values, ceiling: float, top: float) -> float:
    """An accepted wrong answer is paid as right answers are, and more than a bonus could pay."""
    credit = top - ceiling
    # Up to halfway, the bonus that parts two right answers could have lifted the lowest wrong one.
    cut = max(ceiling + 0.25 * credit, (wrong.min() + top) / 2)
    cut = max(cut, _LARGEST_BONUS if ceiling > -_LARGEST_BONUS else 0) + _TINY
    cut = max(cut, right[right > cut].min(initial=top) - 0.15 * credit)
    high = ceiling + 0.75 * credit + _TINY
    (right_low, right_high), (wrong_low, wrong_high) = (
        (((side > cut) & (side <= high)).sum(), (side > high).sum()) for side in (right, wrong)
    )
    wrong_gather_low = wrong_low * right_high > 3 * (wrong_high + 0.3) * right_low
    return float(high if wrong_gather_low else cut)


def _parts_right_from_wrong(right: Values, wrong: Values, cut: float) -> bool:
    hits, slips = (right > cut).mean(), (wrong > cut).mean()
    return bool(hits > 0 and hits >= 1.3 * slips + (0.1 if slips > 0.02 else slips))


def _onset(lengths: Values, lowered: Mask, level: Mask) -> float:
    """The length below which nothing is lowered; 0 unless the lowered ones are the long ones."""
    if level.sum() < _FEWEST_PEERS:
        return 0.0
    seen = 0.8 * float(lengths[level].max()) + _LENGTH_SLACK
    if not lowered.any():
        return seen
    first = float(lengths[lowered].min())
    longer, count = int((lengths[level] >= first).sum()), int(lowered.sum())
    by_chance = ((longer + count) / (level.sum() + count)) ** count
    if 4 * longer > level.sum() or (by_chance > _CHANCE and first < 1.5 * lengths[level].max()):
        return 0.0
    return min(seen, 0.75 * first)  # tokens set the penalty and characters are what is measured


def _lowest_accepted(rewards: Values, shortfalls: Values, ceiling: float, top: float) -> float:
    """How low shaping could bring an accepted rollout, given the shortfalls that it did cause."""
    lowered = shortfalls[shortfalls > _TINY]
    reach = max(float(lowered.max(initial=0)), ceiling - float(rewards.min()))
    tenths = np.unique(rewards) * 10
    graded = len(tenths) > 4 or np.abs(tenths - tenths.round()).max() > _TINY
    lowest = min(top - reach, 1.0)  # 1 may be the verifier's whole credit, without a bonus
    if not graded and rewards.min() >= 0 and (ceiling > _TINY or top > 1):
        return lowest
    if len(lowered) >= 4 and reach <= _MILD_PENALTY:
        return min(lowest, top - 2 * reach)
    # A penalty can be far larger than the few that were seen, and comes on top of a lost bonus.
    return min(lowest, (min(top, 1.0) if top <= 2 else top) - _FULL_PENALTY)


def _with_doubt(rule: Rule, sample: _Sample, ceiling: float, top: float) -> Rule:
    """Adds how far shaping could lower an accepted rollout, and which ones it leaves alone."""
    rewards, right, lengths, marks = sample
    # A right answer at or below the ceiling is what is in question, so it is no evidence.
    clear = np.where(right, rewards > ceiling + _TINY, rewards <= ceiling + _TINY)
    shortfalls = np.where(right, top, ceiling) - rewards
    level, lowered = clear & (shortfalls <= _TINY), clear & (shortfalls > _TINY)
    # Shaping that was never seen at work cannot be tied to format or length.
    onsets = {
        int(kind): _onset(lengths, lowered & (marks == kind), level & (marks == kind))
        for kind in (np.unique(marks) if lowered.any() else ())
    }
    limit = min(filter(None, (onsets[kind] for kind in np.unique(marks[lowered]))), default=np.inf)
    return replace(
        rule,
        doubt_from=_lowest_accepted(rewards, shortfalls[clear], ceiling, top) - _TINY,
        unshaped_below={kind: min(onset, limit) for kind, onset in onsets.items() if onset},
    )


def _describe(rule: Rule, ceiling: float, top: float) -> str:
    text = (
        f"Shaped rewards, in which right answers get up to {top:.4g} and wrong ones up to "
        f"{ceiling:.4g}: above {round(rule.accept_above, 3):g} is accepted, and {ceiling:.4g} or "
        "less is rejected"
    )
    if rule.doubt_from <= rule.reject_up_to:
        lowest = round(rule.doubt_from, 3) + 0.0
        text += f", unless it is {lowest:g} or more and shaping could explain it"
    return text + "."


def _shaped_rule(sample: _Sample) -> Rule:
    right, wrong = sample.rewards[sample.right], sample.rewards[~sample.right]
    least, most = sample.rewards.min(), sample.rewards.max()
    span = f"Every reward is {most:g}"
    if least < most:
        span = f"Rewards run from {least:g} to {most:g}"
    no_level = Rule(f"{span} and no level parts right from wrong answers, {_ADVICE}")
    if not len(right) or not len(wrong):
        return no_level
    top, usual = float(right.max()), float(np.quantile(wrong, 0.5, method="lower"))
    if top <= _LARGEST_BONUS or top - usual < _SMALLEST_CREDIT:
        return no_level
    if _pays_for_format(sample, fewest_wrong=1):
        return Rule(f"{span} and follow the answer's format, not its value, {_ADVICE}")
    ceiling = _ceiling(wrong, top)
    cut = _accept_above(right, wrong, ceiling, top)
    if top - ceiling < _SMALLEST_CREDIT or not _parts_right_from_wrong(right, wrong, cut):
        return no_level
    if not _has_steps(sample):
        return Rule(f"{span} with no step between them, as a reward model's do, {_ADVICE}")
    rule = _with_doubt(Rule("", cut, ceiling + _TINY), sample, ceiling, top)
    rule = replace(rule, description=_describe(rule, ceiling, top))
    return _sparing_the_longest(rule, sample) if ceiling >= 0 and top <= 2 else rule


def infer_rule(levels: set[float], sample: pl.DataFrame) -> Rule:
    """`levels` are distinct values of `signal`; `sample` has it with `right`, `length`, `marks`."""
    if not levels:
        return NO_REWARD
    columns = _Sample(*(sample[name].to_numpy() for name in ("signal", "right", "length", "marks")))
    for low in (0, -1):
        if levels <= {low, 1}:
            return _binary_rule(low, columns)
    if sample.is_empty():
        return Rule("No rollout could be graded, so acceptance cannot be told from shaping.")
    return _shaped_rule(columns)
