"""One exposure score per item, the flags, and the verdict on the set."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize, stats

from rlaudit.exposure.calibration import combined, standard_scores, threshold
from rlaudit.exposure.neighbours import Kinds, Mask, Values
from rlaudit.exposure.signals import Signals

Verdict = Literal["contaminated", "no_evidence", "inconclusive"]

# These read the question alone, and do not depend on the size of its numbers. So neither an easy
# answer nor a control of other difficulty moves them.
QUESTION_WEIGHTS = {"wording": 1.0, "number_swap": 0.6}
FEWEST_CONTROLS = 20
MOST_UNMATCHED = 0.25
_SUSPECT_RATE = 0.01
_MISMATCH_RATE = 0.06  # the share of suspects that a slightly unlike control could explain
_SIGNIFICANCE = 0.005
_FAR_BEYOND = 2.0  # times the threshold
_SHRINKAGE = 0.3


@dataclass(frozen=True)
class Detection:
    """Each array runs over the benchmark and then the control."""

    verdict: Verdict
    reason: str
    scores: Signals  # each signal as a standard score
    weights: dict[str, float]
    from_question: Values
    exposure: Values
    threshold: float | None
    flagged: Mask
    matched: Mask  # the control has items like this one


def _beyond_chance(count: int, of: int, rate: float) -> bool:
    return count >= 3 and bool(stats.binom.sf(count - 1, of, rate) < _SIGNIFICANCE)


def _learned_weights(scores: Signals, suspects: Mask, control: Mask) -> dict[str, float]:
    """Fisher's discriminant between the suspects and the control, with no weight below zero."""
    names = [name for name, z in scores.items() if (~np.isnan(z[control])).sum() >= FEWEST_CONTROLS]
    table = np.nan_to_num(np.column_stack([scores[name] for name in names]))
    covariance = (1 - _SHRINKAGE) * np.cov(table[control].T) + _SHRINKAGE * np.eye(len(names))
    root = np.linalg.cholesky(covariance)
    weights = optimize.nnls(root.T, np.linalg.solve(root, np.median(table[suspects], 0)))[0]
    return {name: float(w / weights.max()) for name, w in zip(names, weights, strict=True) if w > 0}


def _verdict(
    from_question: Values, bench: Mask, matched: Mask, recited: Mask
) -> tuple[Verdict, str, Mask]:
    """Also the suspects that the verdict rests on."""
    control, testable = ~bench, bench & matched
    suspects, plain_cases = np.zeros(len(bench), bool), 0
    if testable.any():
        bar = threshold(from_question[control], _SUSPECT_RATE)
        suspects = testable & (from_question > bar)
        plain_cases = int((testable & (from_question > _FAR_BEYOND * bar)).sum())
    count, of = int(suspects.sum()), int(testable.sum())
    found = f"{count:,} of {of:,} questions are more familiar than 99% of like control questions"
    if _beyond_chance(count, of, _MISMATCH_RATE) or _beyond_chance(plain_cases, of, 0.002):
        return "contaminated", f"{found}.", suspects
    by_chance = (recited[control].sum() + 0.5) / (control.sum() + 1) if control.any() else 0.002
    if _beyond_chance(int(recited[bench].sum()), int(bench.sum()), max(0.002, by_chance)):
        reason = f"The model completes {recited[bench].sum():,} questions word for word."
        return "contaminated", reason, suspects | (recited & bench)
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
        reason = (
            f"{found}. That is above chance, but a small difference between the sets could explain "
            "it. To settle it, use a control written in the same way as the benchmark."
        )
    else:
        return "no_evidence", f"{found}, which is no more than chance gives.", suspects
    return "inconclusive", reason, suspects


def detect(
    signals: Signals,
    features: Values,
    kinds: Kinds,
    bench: Mask,
    recited: Mask,
    false_alarms: float,
) -> Detection:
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
    weights = QUESTION_WEIGHTS
    exposure = from_question = combined(scores, weights, reference)
    verdict, reason, suspects = _verdict(from_question, bench, matched, recited)
    if verdict == "contaminated" and (suspects & matched).sum() >= 3:
        # Any signal finds the plainest cases. The fainter half shows which ones find the rest.
        faint = from_question <= np.nanmedian(from_question[suspects & matched])
        weights = _learned_weights(scores, suspects & matched & faint, control) or weights
        exposure = combined(scores, weights, control)
    bar = threshold(exposure[control], false_alarms) if has_control else None
    flagged = matched & (exposure > bar) if bar is not None else np.zeros(len(bench), bool)
    if verdict == "contaminated":
        flagged |= recited
        exposure = np.where(recited, np.maximum(exposure, bar or 3.0), exposure)
    return Detection(
        verdict, reason, scores, weights, from_question, exposure, bar, flagged, matched
    )
