"""Read a verifier's yes or no out of a reward that may also pay for format and charge for length.

The rule is learned from how right and wrong responses are paid. Where shaping could explain a
reward as well as the verifier could, the response is "cannot tell", and is no verifier error.
Rewards are first mapped onto 0..1, so neither their offset nor their scale can bear on the rule.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rlaudit.core.arrays import Mask, Values

_DIGITS, _TINY = 6, 1e-5  # of the rewards' range; less than this is float32's rounding
_SMALLEST_CREDIT = 0.05  # of that range: a smaller step from wrong to right answers is shaping
_MILD_PENALTY = 0.35  # of the credit for a right answer: even twice this is less than the credit
_FEW_LEVELS = 4  # a verdict and one bonus make four
_WELL_SAMPLED = 20  # lowered rewards, after which a much larger penalty would have shown
_CHANCE = 0.005
_FEWEST_PEERS = 3
_LENGTH_SLACK = 200  # characters that make no rollout longer than another
OVERLONG = 2_000  # characters; no length limit is shorter
_SMALL_RUN = 200
_ADVICE = (
    "so it is not known which answers the verifier accepted. Say so with --accept-above, or name "
    "the verifier's own field with --field accuracy=NAME."
)


@dataclass(frozen=True)
class AcceptanceRule:
    description: str
    accept_above: float = math.inf
    reject_up_to: float = -math.inf
    # Shaping could bring an accepted rollout down to here,
    doubt_from: float = math.inf
    # unless it is paid at least this, and is shorter than the length given for its `marks`.
    unshaped_from: float = math.inf
    unshaped_below: dict[int, float] = field(default_factory=dict)
    rejected_length: float = math.inf  # no longer rollout counts as rejected

    @property
    def tells(self) -> bool:
        return self.accept_above < math.inf

    def accepted(self) -> pl.Expr:
        """True, false, or null for "cannot tell", from `signal`, `length` and `marks`."""
        signal = pl.col("signal")
        beyond_doubt = signal < self.doubt_from
        if self.unshaped_below and self.doubt_from <= self.reject_up_to:
            limit = pl.col("marks").replace_strict(
                self.unshaped_below, default=0.0, return_dtype=pl.Float64
            )
            beyond_doubt |= (signal >= self.unshaped_from) & (pl.col("length") < limit)
        rejected = (signal <= self.reject_up_to) & beyond_doubt
        if self.rejected_length < math.inf:
            rejected &= pl.col("length") <= self.rejected_length
        return pl.when(signal > self.accept_above).then(True).when(rejected).then(False)


NO_REWARD = AcceptanceRule("No usable reward was found.")


class _Sample(NamedTuple):
    """The graded responses. A reward of 0 is `least` as logged, and one of 1 is `most`."""

    rewards: Values
    right: Mask
    lengths: Values
    marks: NDArray[np.int64]
    least: float
    most: float

    def logged(self, reward: float) -> float:
        return self.least + reward * (self.most - self.least)

    def shown(self, reward: float) -> str:
        digits = 3 - math.floor(math.log10(self.most - self.least))
        return f"{round(self.logged(reward), digits) + 0.0:.4g}"


def fixed_rule(threshold: float, reason: str) -> AcceptanceRule:
    return AcceptanceRule(f"{reason}: above {threshold:zg} is accepted.", threshold, threshold)


def _pays_for_format(sample: _Sample, fewest_wrong: int) -> bool:
    """Whether the way an answer is marked sets the reward, be the answer right or wrong."""
    paid = sample.rewards >= sample.rewards.max(initial=0) - _TINY
    _, kind = np.unique(sample.marks, return_inverse=True)
    expected = (np.bincount(kind, paid) > np.bincount(kind) / 2)[kind]
    exceptions = (paid != expected).sum()
    wrong_paid = (paid & expected & ~sample.right).sum()
    return bool(not expected.all() and wrong_paid >= max(fewest_wrong, 20 * exceptions))


def _sparing_the_longest(rule: AcceptanceRule, sample: _Sample, ceiling: float) -> AcceptanceRule:
    """In a small run, a length penalty may have hit right answers alone, and so left no trace."""
    unpaid = sample.right & (sample.rewards <= ceiling)
    limit = max(OVERLONG, int(sample.lengths[~unpaid].max(initial=0)))
    if len(unpaid) > _SMALL_RUN or unpaid.all() or not (sample.lengths[unpaid] > limit).any():
        return rule
    caveat = f" Past {limit:,} characters, a length penalty cannot be told from a rejection."
    return replace(rule, description=rule.description + caveat, rejected_length=limit)


def _constant_rule(reward: float, right: Mask) -> AcceptanceRule:
    """One value shows no scale, so the usual one is presumed: 1 is a yes, and 0 or less a no."""
    is_mixed = right.any() and not right.all()  # so whichever it is, the verifier errs
    if reward in (-1, 0, 1) or (is_mixed and reward != 0.5):
        return fixed_rule(0.5, f"Every reward is {reward:zg}")
    return AcceptanceRule(f"Every reward is {reward:zg}, {_ADVICE}")


def _binary_rule(sample: _Sample) -> AcceptanceRule:
    levels = f"Rewards of {sample.least:zg} or {sample.most:zg}"
    rule, paid = fixed_rule(sample.logged(0.5), levels), sample.rewards == 1
    if not len(paid):
        return rule
    if _pays_for_format(sample, fewest_wrong=5):
        return AcceptanceRule(f"{levels} follow the answer's format, not its value, {_ADVICE}")
    # Unless a right answer earns it and a wrong one is there to miss it, the step may be a bonus
    # for format. Only the usual scales are then taken for a verdict.
    is_shown = sample.right[paid].any() and not sample.right.all()
    if not is_shown and (sample.least, sample.most) not in ((0, 1), (-1, 1)):
        return AcceptanceRule(f"{levels} do not part right from wrong answers, {_ADVICE}")
    return rule


def _follows_length(rewards: Values, lengths: Values) -> bool:
    if len(rewards) < 6 or np.ptp(rewards) == 0 or np.ptp(lengths) == 0:
        return False
    ranks = [pl.Series(values).rank().to_numpy() for values in (rewards, lengths)]
    return bool(abs(np.corrcoef(ranks)[0, 1]) >= 0.8)


def _is_rating(sample: _Sample, cut: float) -> bool:
    """Marks out of ten or fewer, on which right and wrong answers overlap."""
    gaps = np.diff(np.unique(sample.rewards))
    notches = gaps / gaps.min()
    is_scale = np.abs(notches - notches.round()).max() < 1e-3 and notches.sum() < 10.5
    is_scale &= len(gaps) >= _FEW_LEVELS and notches.max() < 0.6 * notches.sum()
    agreement = ((sample.rewards > cut) == sample.right).mean()
    return bool(is_scale and not (len(sample.rewards) >= 2 * _WELL_SAMPLED and agreement >= 0.9))


def _has_steps(sample: _Sample, ceiling: float) -> bool:
    """Whether rewards stand at levels, as a verifier's do. A reward model's are spread evenly."""
    levels, counts = np.unique(sample.rewards, return_counts=True)
    rows, gaps = len(sample.rewards), np.diff(levels)
    ties = np.sort(counts[counts > 1])[::-1]
    if ties[:4].sum() >= 0.5 * rows and (ties[4:] < 0.05 * rows).all():
        return True
    sides = (~sample.right, sample.right)
    low, high = (
        min(ceiling, np.median(sample.rewards[sides[0]])),
        np.median(sample.rewards[sides[1]]),
    )
    gap = gaps[(levels[1:] > low) & (levels[:-1] < high)].max(initial=0) / np.ptp(levels)
    if gap >= 0.2 and (rows - 1) * (1 - gap) ** (rows - 2) < _CHANCE:
        return True
    return all(_follows_length(sample.rewards[side], sample.lengths[side]) for side in sides)


def _unpaid(right: Values, wrong: Values) -> Values:
    """The wrong answers that show what a rejection earns: all, unless most are paid as if right."""
    lowest = np.quantile(right, 0.05, method="lower")
    below = wrong[wrong < lowest - _TINY]
    is_fooled = max(_WELL_SAMPLED, 0.1 * len(wrong)) <= len(below) <= 0.6 * len(wrong)
    is_apart = is_fooled and lowest - np.quantile(below, 0.95) >= 0.6 * (right.max() - below.min())
    return below if is_apart else wrong


def _ceiling(wrong: Values, top: float) -> float:
    """The most that a rejected answer is known to get."""
    usual = float(np.quantile(wrong, 0.5, method="lower"))
    if top - usual < _SMALLEST_CREDIT:
        return usual
    unpaid = wrong[wrong <= top - 0.25 * (top - usual) + _TINY]
    common = float(np.quantile(unpaid, 0.9, method="lower"))
    return float(wrong[wrong <= common + 0.25 * (top - common) + _TINY].max())


def _accept_above(right: Values, wrong: Values, ceiling: float, top: float) -> float:
    """An accepted wrong answer is paid as right answers are, and more than a bonus could pay."""
    credit = top - ceiling
    # Up to halfway, the bonus that parts two right answers could have lifted the lowest wrong one.
    lowest = wrong.min() if len(wrong) > _SMALL_RUN / 2 else np.median(wrong[wrong <= ceiling])
    cut = max(ceiling + 0.25 * credit, (lowest + top) / 2) + _TINY
    # The wider that shaping spreads the wrong answers, the nearer one may come to the right ones.
    spread = ceiling - wrong.min()
    margin = min(
        0.15 * max(0.0, credit - spread), max(spread, top - right[right > cut].min(initial=top))
    )
    cut = max(cut, right[right > cut].min(initial=top) - margin - 2 * _TINY)
    high = ceiling + 0.75 * credit + _TINY
    (right_low, right_high), (wrong_low, wrong_high) = (
        (((side > cut) & (side <= high)).sum(), (side > high).sum()) for side in (right, wrong)
    )
    wrong_gather_low = wrong_low * right_high > 3 * (wrong_high + 0.3) * right_low
    return float(high if wrong_gather_low else cut)


def _parts_right_from_wrong(right: Values, wrong: Values, cut: float) -> bool:
    hits, slips = (right > cut).mean(), (wrong > cut).mean()
    if hits >= 0.98 and (wrong <= cut).sum() >= max(_WELL_SAMPLED, 0.1 * len(wrong)):
        return True  # it is often fooled, but all that it refuses is wrong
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


def _reach(shortfalls: Values, below_ceiling: float, credit: float) -> float:
    """How far shaping could lower an accepted rollout, given the shortfalls that it did cause."""
    lowered = shortfalls[shortfalls > _TINY]
    seen = max(float(lowered.max(initial=0)), below_ceiling)
    levels, counts = np.unique(lowered.round(_DIGITS), return_counts=True)
    # A lost bonus, or a penalty at its largest.
    fixed = float(levels[counts >= max(2, 0.1 * len(lowered))].max(initial=0))
    is_sampled = len(lowered) >= _WELL_SAMPLED
    if fixed >= 0.8 * seen > 0 and (len(levels) <= 2 or is_sampled):
        return seen
    if is_sampled and seen < 0.8 * credit:  # a larger one would be hidden among the rejections
        return 1.25 * seen
    if len(lowered) >= 4 and seen <= _MILD_PENALTY * credit:
        return 2 * seen
    # A penalty can be far larger than the few that were seen, and comes on top of a lost bonus.
    return max(seen, credit + fixed)


def _with_doubt(sample: _Sample, cut: float, ceiling: float, top: float) -> AcceptanceRule:
    """The rule, with how far shaping could lower an accepted rollout, and which it leaves alone."""
    rewards, right, lengths, marks = sample[:4]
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
    lowest = top - _reach(shortfalls[clear], ceiling - float(rewards.min()), top - ceiling)
    text = (
        f"Shaped rewards, in which right answers get up to {sample.shown(top)} and wrong ones up "
        f"to {sample.shown(ceiling)}: above {sample.shown(cut)} is accepted, and "
        f"{sample.shown(ceiling)} or less is rejected"
    )
    if lowest <= ceiling + 2 * _TINY:
        text += f", unless it is {sample.shown(lowest)} or more and shaping could explain it"
    return AcceptanceRule(
        text + ".",
        accept_above=sample.logged(cut),
        reject_up_to=sample.logged(ceiling + _TINY),
        doubt_from=sample.logged(lowest - _TINY),
        unshaped_from=sample.logged(ceiling - _TINY),
        unshaped_below={kind: min(onset, limit) for kind, onset in onsets.items() if onset},
    )


def _shaped_rule(sample: _Sample) -> AcceptanceRule:
    right, wrong = sample.rewards[sample.right], sample.rewards[~sample.right]
    span = f"Rewards run from {sample.least:zg} to {sample.most:zg}"
    if not len(sample.rewards):
        return AcceptanceRule(f"{span} and no answer was regraded, {_ADVICE}")
    no_level = AcceptanceRule(f"{span} and no level parts right from wrong answers, {_ADVICE}")
    if not len(right) or not len(wrong):
        return no_level
    top = float(right.max())
    ceiling = _ceiling(_unpaid(right, wrong), top)
    if top - ceiling < _SMALLEST_CREDIT:
        return no_level
    if _pays_for_format(sample, fewest_wrong=1):
        return AcceptanceRule(f"{span} and follow the answer's format, not its value, {_ADVICE}")
    cut = _accept_above(right, wrong, ceiling, top)
    if not _parts_right_from_wrong(right, wrong, cut):
        return no_level
    if _is_rating(sample, cut) or not _has_steps(sample, ceiling):
        return AcceptanceRule(
            f"{span} with no step between them, as a reward model's do, {_ADVICE}"
        )
    return _sparing_the_longest(_with_doubt(sample, cut, ceiling, top), sample, ceiling + _TINY)


def infer_rule(responses: pl.DataFrame, accept_above: float | None = None) -> AcceptanceRule:
    """From `signal`, `length`, `marks` and `right`, which is null where it is not known."""
    responses = responses.drop_nulls("signal")
    if responses.is_empty():
        return NO_REWARD
    if accept_above is not None:
        return fixed_rule(accept_above, "As --accept-above says")
    signals, graded = responses["signal"].to_numpy(), responses["right"].is_not_null().to_numpy()
    right, lengths, marks = (
        responses[name].filter(graded).to_numpy() for name in ("right", "length", "marks")
    )
    least, most = float(signals.min()), float(signals.max())
    if math.isclose(least, most, rel_tol=1e-7):
        return _constant_rule(most, right)
    rewards = ((signals - least) / (most - least)).round(_DIGITS)
    sample = _Sample(rewards[graded], right, lengths, marks, least, most)
    is_binary = (np.minimum(rewards, 1 - rewards) <= _TINY).all()
    return (
        _binary_rule(sample._replace(rewards=sample.rewards.round()))
        if is_binary
        else _shaped_rule(sample)
    )
