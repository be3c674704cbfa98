"""The verdict on a benchmark, and an exposure score and a flag for each of its items.

The method is ours, in two stages:

1. The verdict uses only the question's wording and numbers, so that an easy benchmark is not
   accused. It asks whether more items are outliers than a slightly mismatched control explains.
2. If so, those outliers serve as labels, to learn which detectors find exposure in this model.
   The weighted sum of those is the exposure score, and the control sets its threshold.

Recitation (see recitation.py) is separate proof, which needs no control.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, stats

from rlaudit.contamination.membership.detectors import DETECTORS, Signals
from rlaudit.contamination.membership.neighbours import NeighbourIndex
from rlaudit.contamination.membership.z_scores import (
    combine,
    excess_spread,
    flag_threshold,
    is_comparable,
    standard_scores,
)
from rlaudit.core.arrays import Mask, Values

ContaminationVerdict = Literal["contaminated", "no_evidence", "inconclusive"]

# These thresholds were set by hand. Their error rates are in docs/results/contamination.md.
FEWEST_CONTROL_ITEMS = 20
MOST_UNMATCHED = 0.25  # of the benchmark; with more, the control cannot speak for it
_OUTLIER_RATE = 0.01  # an outlier is above this share of the control
_CHANCE_OUTLIER_RATE = 2 * _OUTLIER_RATE  # allows for error in the threshold itself
# By multiple of the threshold: the share of items beyond it that a mismatched control explains.
_MISMATCH_RATES = {1.0: 0.06, 1.5: 0.015, 2.0: 0.002}
_CHANCE_RECITATION_RATE = 0.002  # the least that is assumed, whatever the control shows
_CHANCE_SHIFT = 0.4  # standard deviations, by which parts of one unseen set can differ
_SIGNIFICANCE = 0.005
_FEWEST_EVENTS = 3  # one or two odd items prove nothing, however small their p-value
_NUMBER_SHARE_NEIGHBOURS = 25
_COVARIANCE_SHRINKAGE = 0.3  # towards the identity, as the signals are nearly collinear
_LEAST_WEIGHT_PRESENT = 1 / 3  # for an item to get the learned score
_RECITED_RANK_SCORE = 3.0  # ranks recited items first where no control sets a threshold

_MISMATCH_ADVICE = (
    "a small difference between the sets. To settle it, use a control written in the same way as "
    "the benchmark."
)


@dataclass(frozen=True)
class Detection:
    """Each array runs over the benchmark and then the control."""

    verdict: ContaminationVerdict
    reason: str
    scores: Signals  # each detector's signal as a z-score
    weights: dict[str, float]
    question_score: Values  # the exposure score without the detectors that use the answer
    likelihood_score: Values  # the exposure score as the likelihoods alone give it
    exposure: Values  # the same, but with recited items raised to rank among the flagged
    threshold: float | None
    outliers: Mask  # the benchmark items that the verdict counts
    flagged: Mask
    matched: Mask  # the control has items similar to this one


class _Decision(NamedTuple):
    verdict: ContaminationVerdict
    reason: str
    outliers: Mask
    likely_seen: Mask  # the outliers, and the recited items if the verdict rests on those


def _is_beyond_chance(count: int, total: int, rate: float) -> bool:
    return count >= _FEWEST_EVENTS and bool(stats.binom.sf(count - 1, total, rate) < _SIGNIFICANCE)


def _recitation_proof(recited: Mask, bench: Mask) -> str | None:
    """The reason for a verdict, if more of the benchmark is recited than chance explains."""
    control, count = ~bench, int(recited[bench].sum())
    rate = _CHANCE_RECITATION_RATE
    if control.any():
        rate = max(rate, (recited[control].sum() + 0.5) / (control.sum() + 1))  # Jeffreys' prior
    if _is_beyond_chance(count, int(bench.sum()), rate):
        return f"Given their start, the model completes {count:,} questions word for word."
    return None


def detect_by_recitation(recited: Mask, bench: Mask) -> Detection:
    """For a model without weights. Recitation can prove exposure, and never rule it out."""
    proof = _recitation_proof(recited, bench)
    no_scores, no_items = np.full(len(bench), np.nan), np.zeros(len(bench), bool)
    no_proof = (
        "Without the weights, only questions completed word for word through --server could "
        "prove exposure, and too few were."
    )
    return Detection(
        verdict="contaminated" if proof else "inconclusive",
        reason=proof or no_proof,
        scores={},
        weights={},
        question_score=no_scores,
        likelihood_score=no_scores,
        exposure=no_scores,
        threshold=None,
        outliers=no_items,
        flagged=recited if proof else no_items,
        matched=no_items,
    )


def _decide(score: Values, bench: Mask, matched: Mask, recited: Mask) -> _Decision:
    """Stage 1. `score` is from the question's wording and numbers."""
    control, testable = ~bench, bench & matched
    threshold = flag_threshold(score[control], _OUTLIER_RATE) if testable.any() else np.inf
    outliers = testable & (score > threshold)
    count, total = int(outliers.sum()), int(testable.sum())
    evidence = (
        f"{count:,} of {total:,} questions have a higher likelihood than "
        f"{1 - _OUTLIER_RATE:.0%} of similar unseen questions"
    )

    def decision(verdict: ContaminationVerdict, reason: str) -> _Decision:
        return _Decision(verdict, reason, outliers, outliers)

    for multiple, rate in _MISMATCH_RATES.items():
        if _is_beyond_chance(int((testable & (score > multiple * threshold)).sum()), total, rate):
            return decision("contaminated", f"{evidence}.")
    if proof := _recitation_proof(recited, bench):
        return _Decision("contaminated", proof, outliers, outliers | (recited & bench))
    if control.sum() < FEWEST_CONTROL_ITEMS:
        return decision(
            "inconclusive",
            "There is no usable control set, and the model completes too few questions word for "
            "word to prove exposure. To settle it, give --control: 100 or more items similar to "
            "the benchmark's, written after the model was trained.",
        )
    if total < (1 - MOST_UNMATCHED) * bench.sum():
        return decision(
            "inconclusive",
            f"The control has nothing similar to {bench.sum() - total:,} of the {bench.sum():,} "
            "items. To settle it, add unseen items like those that items.parquet marks as not "
            "`matched`.",
        )
    if _is_beyond_chance(count, total, _CHANCE_OUTLIER_RATE):
        return decision(
            "inconclusive",
            f"{evidence}. That is above chance, as exposure would give, and so would "
            f"{_MISMATCH_ADVICE}",
        )
    shift = np.nanmean(score[testable])
    standard_error = np.sqrt(1 / total + 1 / control.sum())
    if shift > _CHANCE_SHIFT + 2 * standard_error:
        return decision(
            "inconclusive",
            f"Few questions stand out, but their mean likelihood is {shift:.1f} standard "
            f"deviations above the control's. Faint exposure could do that, or {_MISMATCH_ADVICE}",
        )
    return decision("no_evidence", f"{evidence}, which is no more than chance gives.")


def _verdict_weights(
    number_share: Values, index: NeighbourIndex, reference: Mask
) -> dict[str, Values]:
    """The two detectors that neither an easy answer nor a control's larger numbers move.

    Each is weighted by its share of the loss on similar questions, as that is how much there is
    to memorise. In a bare template, all of it is in the numbers.
    """
    if reference.any():
        number_share = index.nearest(reference, _NUMBER_SHARE_NEIGHBOURS).mean(number_share)
    return {"wording": 1 - number_share, "number_swap": number_share}


def _discriminant_weights(scores: Signals, seen: Mask, control: Mask) -> dict[str, float]:
    """Fisher's discriminant between the `seen` items and the control, with no weight below zero."""
    names = [
        name for name, z in scores.items() if (~np.isnan(z[control])).sum() >= FEWEST_CONTROL_ITEMS
    ]
    table = np.nan_to_num(np.column_stack([scores[name] for name in names]))
    covariance = (1 - _COVARIANCE_SHRINKAGE) * np.atleast_2d(np.cov(table[control].T))
    covariance += _COVARIANCE_SHRINKAGE * np.eye(len(names))
    root = np.linalg.cholesky(covariance)
    weights = optimize.nnls(root.T, np.linalg.solve(root, np.median(table[seen], 0)))[0]
    return {name: float(w / weights.max()) for name, w in zip(names, weights, strict=True) if w > 0}


def _weighted_score(
    scores: Signals, weights: Mapping[str, float], control: Mask, fallback: Values
) -> Values:
    """An item that lacks most of the weighted signals keeps its `fallback`."""
    if not weights:
        return fallback
    weight_present = sum(weight * ~np.isnan(scores[name]) for name, weight in weights.items())
    has_enough = weight_present > _LEAST_WEIGHT_PRESENT * sum(weights.values())
    return np.where(has_enough, combine(scores, weights, control), fallback)


def _z_scores(
    signals: Signals,
    features: Values,
    index: NeighbourIndex,
    reference: Mask,
    unmatched: Mask,
    bench: Mask,
) -> Signals:
    """Against the `reference` items. `unmatched` ones can only be ranked within the benchmark."""
    scores = {}
    for name, values in signals.items():
        scores[name] = standard_scores(values, features, index, reference)
        if unmatched.any():
            within_bench = standard_scores(values, features, index, bench)
            scores[name] = np.where(unmatched, within_bench, scores[name])
    return scores


def detect(
    signals: Signals,
    features: Values,
    number_share: Values,
    index: NeighbourIndex,
    bench: Mask,
    recited: Mask,
    false_alarms: float,
    barred: Collection[str] = (),
) -> Detection:
    """`barred` detectors failed their calibration, and get no weight."""
    no_items = np.zeros(len(bench), bool)
    if "partial_prompt" in barred:
        recited = no_items
    measured = ~np.isnan(signals["loss"])
    control = ~bench & measured
    has_control = control.sum() >= FEWEST_CONTROL_ITEMS
    reference, matched, unmatched = bench, no_items, no_items
    if has_control:
        reference, matched = control, measured & (index.has_matches(control, bench) | control)
        unmatched = measured & ~matched
    scores = _z_scores(signals, features, index, reference, unmatched, bench)

    verdict_weights = _verdict_weights(number_share, index, reference & measured)
    allowed = {name: w for name, w in verdict_weights.items() if name not in barred}
    verdict_weights = allowed or verdict_weights  # with none allowed, they only rank the items
    verdict_score = combine(scores, verdict_weights, reference)
    verdict_score /= excess_spread(verdict_score, index, bench & matched, control)
    decision = _decide(verdict_score, bench, matched if allowed else no_items, recited)
    is_contaminated, reason = decision.verdict == "contaminated", decision.reason
    if not allowed and not is_contaminated:
        reason = "The detectors that the verdict rests on failed the calibration."

    weights = {name: float(values[bench].mean()) for name, values in verdict_weights.items()}
    likelihood_score = question_score = verdict_score
    likely_seen = decision.likely_seen & matched
    count, total = int(likely_seen.sum()), int((bench & matched).sum())
    has_exposure = is_contaminated or _is_beyond_chance(count, total, _CHANCE_OUTLIER_RATE)
    if has_exposure and count >= _FEWEST_EVENTS:  # stage 2
        low = matched & (verdict_score < 0) & ~recited
        usable = {name: z for name, z in scores.items() if name not in barred}
        for name in usable.keys() - verdict_weights.keys():
            comparable = is_comparable(scores[name], index, low & bench, low & control)
            usable[name] = np.where(control | comparable, scores[name], np.nan)
        usable |= {name: scores[name] for name in verdict_weights}
        # Any detector finds the plainest cases. The fainter half shows which ones find the rest.
        faint = verdict_score <= np.nanmedian(verdict_score[likely_seen])
        weights = _discriminant_weights(usable, likely_seen & faint, control) or weights
        question_weights = {n: w for n, w in weights.items() if not DETECTORS[n].uses_answer}
        likelihood_score = _weighted_score(usable, weights, control, verdict_score)
        question_score = _weighted_score(usable, question_weights, control, verdict_score)

    threshold, flagged, exposure = None, no_items, likelihood_score
    if has_control and allowed and "combined" not in barred:
        threshold = flag_threshold(likelihood_score[control], false_alarms)
        flagged = matched & (likelihood_score > threshold)
    if is_contaminated:
        flagged = flagged | recited
        raised = np.maximum(likelihood_score, threshold or _RECITED_RANK_SCORE)
        exposure = np.where(recited, raised, likelihood_score)
    return Detection(
        verdict=decision.verdict,
        reason=reason,
        scores=scores,
        weights=weights,
        question_score=question_score,
        likelihood_score=likelihood_score,
        exposure=exposure,
        threshold=threshold,
        outliers=decision.outliers,
        flagged=flagged,
        matched=matched,
    )
