"""One exposure score per item, the flags, and the verdict on the set."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize, stats

from rlaudit.contamination.neighbours import NeighbourIndex
from rlaudit.contamination.signals import Signals
from rlaudit.contamination.standardising import (
    combined,
    is_comparable,
    standard_scores,
    threshold,
    widening,
)
from rlaudit.core.arrays import Mask, Values

ContaminationVerdict = Literal["contaminated", "no_evidence", "inconclusive"]

_READ_THE_ANSWER = ("answer", "solution")
FEWEST_CONTROLS = 20
MOST_UNMATCHED = 0.25
_SUSPECT_RATE = 0.01
# By multiple of the threshold: the share of items beyond it that an unlike control could explain.
_MISMATCH_RATES = {1.0: 0.06, 1.5: 0.015, 2.0: 0.002}
_SIGNIFICANCE = 0.005
_SHRINKAGE = 0.3
_SHIFTED = 0.4  # standard deviations, by which parts of one unseen set can differ
_UNLIKE = (
    "a small difference between the sets. To settle it, use a control written in the same way as "
    "the benchmark."
)


@dataclass(frozen=True)
class Detection:
    """Each array runs over the benchmark and then the control."""

    verdict: ContaminationVerdict
    reason: str
    scores: Signals  # each signal as a standard score
    weights: dict[str, float]
    familiarity: Values  # from the question alone
    exposure: Values
    threshold: float | None
    flagged: Mask
    matched: Mask  # the control has items like this one


def _beyond_chance(count: int, of: int, rate: float) -> bool:
    return count >= 3 and bool(stats.binom.sf(count - 1, of, rate) < _SIGNIFICANCE)


def _first_weights(
    number_share: Values, kinds: NeighbourIndex, reference: Mask
) -> dict[str, Values]:
    """The verdict's signals, which neither an easy answer nor a control's larger numbers move.

    There is as much to memorise in a question's words and numbers as is uncertain in them. In a
    bare template that is the numbers alone.
    """
    share = kinds.nearest(reference, 25).mean(number_share) if reference.any() else number_share
    return {"wording": 1 - share, "number_swap": share}


def _learned_weights(scores: Signals, suspects: Mask, control: Mask) -> dict[str, float]:
    """Fisher's discriminant between the suspects and the control, with no weight below zero."""
    names = [name for name, z in scores.items() if (~np.isnan(z[control])).sum() >= FEWEST_CONTROLS]
    table = np.nan_to_num(np.column_stack([scores[name] for name in names]))
    covariance = (1 - _SHRINKAGE) * np.atleast_2d(np.cov(table[control].T)) + _SHRINKAGE * np.eye(
        len(names)
    )
    root = np.linalg.cholesky(covariance)
    weights = optimize.nnls(root.T, np.linalg.solve(root, np.median(table[suspects], 0)))[0]
    return {name: float(w / weights.max()) for name, w in zip(names, weights, strict=True) if w > 0}


def _refined(first: Values, scores: Signals, weights: dict[str, float], control: Mask) -> Values:
    """The first score stands for an item that lacks most of the weighted signals."""
    if not weights:
        return first
    present = sum(weight * ~np.isnan(scores[name]) for name, weight in weights.items())
    return np.where(present > sum(weights.values()) / 3, combined(scores, weights, control), first)


def _recites(recited: Mask, bench: Mask) -> str | None:
    """The reason for a verdict, if more of the benchmark is recited than chance explains."""
    control = ~bench
    by_chance = (recited[control].sum() + 0.5) / (control.sum() + 1) if control.any() else 0.002
    if _beyond_chance(int(recited[bench].sum()), int(bench.sum()), max(0.002, by_chance)):
        return f"The model completes {recited[bench].sum():,} questions word for word."
    return None


def from_recitals(recited: Mask, bench: Mask) -> Detection:
    """For a model without weights. Recital can prove exposure, and never rule it out."""
    reason, unknown, none = _recites(recited, bench), np.full(len(bench), np.nan), bench & False
    if reason:
        return Detection("contaminated", reason, {}, {}, unknown, unknown, None, recited, none)
    reason = (
        "Without the weights, only questions completed word for word through --server could "
        "prove exposure, and too few were."
    )
    return Detection("inconclusive", reason, {}, {}, unknown, unknown, None, none, none)


def _verdict(
    from_question: Values, bench: Mask, matched: Mask, recited: Mask
) -> tuple[ContaminationVerdict, str, Mask]:
    """Also the suspects that the verdict rests on."""
    control, testable = ~bench, bench & matched
    bar = threshold(from_question[control], _SUSPECT_RATE) if testable.any() else np.inf
    suspects = testable & (from_question > bar)
    count, of = int(suspects.sum()), int(testable.sum())
    found = f"{count:,} of {of:,} questions are more familiar than 99% of like control questions"
    for multiple, rate in _MISMATCH_RATES.items():
        if _beyond_chance(int((testable & (from_question > multiple * bar)).sum()), of, rate):
            return "contaminated", f"{found}.", suspects
    if reason := _recites(recited, bench):
        return "contaminated", reason, suspects | (recited & bench)
    error = 1 / max(1, of) + 1 / max(1, control.sum())
    if control.sum() < FEWEST_CONTROLS:
        reason = (
            "There is no usable control set, and the model recites too little to prove exposure. "
            "To settle it, give --control: 100 or more items of the benchmark's kinds, written "
            "after the model was trained."
        )
    elif of < (1 - MOST_UNMATCHED) * bench.sum():
        reason = (
            f"The control has nothing like {bench.sum() - of:,} of the {bench.sum():,} items. To "
            "settle it, add unseen items like those that items.parquet marks as not `matched`."
        )
    elif _beyond_chance(count, of, 2 * _SUSPECT_RATE):
        reason = f"{found}. That is above chance, as exposure would give, and so would {_UNLIKE}"
    elif (shift := np.nanmean(from_question[testable])) > _SHIFTED + 2 * np.sqrt(error):
        reason = (
            f"Few questions stand out, but on average they are {shift:.1f} standard deviations "
            f"more familiar than the control's. Faint exposure could do that, or {_UNLIKE}"
        )
    else:
        return "no_evidence", f"{found}, which is no more than chance gives.", suspects
    return "inconclusive", reason, suspects


def detect(
    signals: Signals,
    features: Values,
    number_share: Values,
    kinds: NeighbourIndex,
    bench: Mask,
    recited: Mask,
    false_alarms: float,
    barred: Collection[str] = (),
) -> Detection:
    """`barred` detectors did no better than the text alone, and carry no weight."""
    recited = recited & ("partial_prompt" not in barred)
    measured = ~np.isnan(signals["loss"])
    control = ~bench & measured
    has_control = control.sum() >= FEWEST_CONTROLS
    matched = measured & (kinds.have_peers(control, bench) | control) & has_control

    def against(reference: Mask) -> Signals:
        return {name: standard_scores(v, features, kinds, reference) for name, v in signals.items()}

    scores = against(control if has_control else bench)
    if has_control and (measured & ~matched).any():  # these can only be ranked among their own kind
        scores = {name: np.where(matched, scores[name], z) for name, z in against(bench).items()}
    reference = control if has_control else bench
    first = _first_weights(number_share, kinds, reference & measured)
    is_blind = first.keys() <= {*barred}
    first = {name: values for name, values in first.items() if is_blind or name not in barred}
    weights = {name: float(values[bench].mean()) for name, values in first.items()}
    from_question = combined(scores, first, reference)
    from_question /= widening(from_question, kinds, bench & matched, control)
    verdict, reason, suspects = _verdict(from_question, bench, matched & (not is_blind), recited)
    if is_blind and verdict != "contaminated":
        reason = "In the calibration, the signals that the verdict rests on earned no weight."
    exposure = familiarity = from_question
    count, of = int((suspects & matched).sum()), int((bench & matched).sum())
    if count >= 3 and (verdict == "contaminated" or _beyond_chance(count, of, 2 * _SUSPECT_RATE)):
        low = matched & (from_question < 0) & ~recited
        trusted = {
            name: np.where(control | is_comparable(z, kinds, low & bench, low & control), z, np.nan)
            for name, z in scores.items()
            if name not in barred
        } | {name: scores[name] for name in first}
        # Any signal finds the plainest cases. The fainter half shows which ones find the rest.
        faint = from_question <= np.nanmedian(from_question[suspects & matched])
        weights = _learned_weights(trusted, suspects & matched & faint, control) or weights
        blind = {name: w for name, w in weights.items() if name not in _READ_THE_ANSWER}
        exposure, familiarity = (
            _refined(from_question, trusted, chosen, control) for chosen in (weights, blind)
        )
    bar = threshold(exposure[control], false_alarms) if has_control else None
    if is_blind or "combined" in barred:
        bar = None
    flagged = matched & (exposure > bar) if bar is not None else np.zeros(len(bench), bool)
    if verdict == "contaminated":
        flagged |= recited
        exposure = np.where(recited, np.maximum(exposure, bar or 3.0), exposure)
    return Detection(verdict, reason, scores, weights, familiarity, exposure, bar, flagged, matched)
