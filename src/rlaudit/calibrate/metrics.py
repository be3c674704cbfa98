"""How well a score tells seen items from unseen ones, with 95% intervals."""

import math

import numpy as np
from scipy import optimize, sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from rlaudit.core.arrays import Mask, Values, bootstrap_weights
from rlaudit.core.stats import Estimate, Z, wilson

CHANCE_AUROC = 0.5
_RESAMPLES = 500
_FOLDS = 5
_TAIL_QUANTILE = 0.9  # the scores from here up set the scale of the tail beyond the highest


def _placements(seen: Values, unseen: Values) -> tuple[Values, Values]:
    """DeLong's placement values: each item's share of rightly ordered pairs."""
    ranks = stats.rankdata(np.r_[seen, unseen])
    of_seen = (ranks[: len(seen)] - stats.rankdata(seen)) / len(unseen)
    return of_seen, 1 - (ranks[len(seen) :] - stats.rankdata(unseen)) / len(seen)


def auroc(seen: Values, unseen: Values) -> Estimate:
    """With Newcombe's score interval, which keeps a width even where the ranking is perfect."""
    value = float(_placements(seen, unseen)[0].mean())
    mean_size = (len(seen) + len(unseen)) / 2

    def outside_by(x: float) -> float:
        variance = x * (1 - x) * (1 + (mean_size - 1) * ((1 - x) / (2 - x) + x / (1 + x)))
        return abs(value - x) - Z * math.sqrt(variance / (len(seen) * len(unseen)))

    interior = min(1 - 1e-9, max(1e-9, value))
    low = optimize.brentq(outside_by, 0, interior) if value > 0 else 0.0
    high = optimize.brentq(outside_by, interior, 1) if value < 1 else 1.0
    return Estimate(value, min(low, value), max(high, value), of=len(seen))


def beats_baseline(score: Values, baseline: Values, seen: Mask, unseen: Mask) -> bool:
    """By DeLong's paired test. It must also beat chance, which the baseline may fall below."""
    of_score, of_baseline = (_placements(x[seen], x[unseen]) for x in (score, baseline))
    gaps = [a - b for a, b in zip(of_score, of_baseline, strict=True)]
    standard_error = math.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
    beats_chance = (auroc(score[seen], score[unseen]).low or 0) > CHANCE_AUROC
    return bool(gaps[0].mean() > Z * standard_error and beats_chance)


def threshold_at(unseen: Values, false_alarms: float) -> float:
    """The score that at most that share of `unseen` lie above."""
    return float(np.sort(unseen)[-1 - int(false_alarms * len(unseen))])


def recall(seen: Values, unseen: Values, false_alarms: float) -> Estimate:
    """The interval covers the sampling of the seen items, and that of the threshold."""
    detected = int((seen > threshold_at(unseen, false_alarms)).sum())
    value = detected / len(seen)
    wilson_low, wilson_high = wilson(value, len(seen))
    # The true threshold lies between two order statistics, or is extrapolated past the highest.
    count, ordered = len(unseen), np.r_[-np.inf, np.sort(unseen)]
    first, last = (int(stats.binom.ppf(p, count, 1 - false_alarms)) for p in (0.025, 0.975))
    if last < count:
        strictest = ordered[last + 1]
    else:
        strictest = 2 * ordered[count] - ordered[int(_TAIL_QUANTILE * count)]
    low = value - math.hypot(value - wilson_low, value - (seen > strictest).mean())
    high = value + math.hypot(wilson_high - value, (seen > ordered[first]).mean() - value)
    return Estimate(value, max(0.0, low), min(1.0, high), detected, len(seen))


def filtering_error(correct: Values, flagged: Mask, truth: Values, seed: int) -> Estimate | None:
    """The score on the unflagged items, minus the mean of `truth`, which is NaN where unknown.

    This judges a detector by the simplest use of it, dropping what it flags. It is not the clean
    score of `rlaudit model`, which imputes each flagged item from similar ones.
    """
    is_kept, has_truth = ~flagged & ~np.isnan(correct), ~np.isnan(truth)
    if not is_kept.any() or not has_truth.any():
        return None
    weights = bootstrap_weights(len(correct), _RESAMPLES, seed)

    def resampled_mean(values: Values, mask: Mask) -> Values:
        return np.asarray(weights[:, mask] @ values[mask] / weights[:, mask].sum(1).clip(min=1))

    value = float(correct[is_kept].mean() - truth[has_truth].mean())
    errors = resampled_mean(correct, is_kept) - resampled_mean(truth, has_truth)
    low, high = np.quantile(errors, [0.025, 0.975]).tolist()
    return Estimate(value, min(value, low), max(value, high), of=len(correct))


def text_baseline(questions: list[str], seen: Mask, seed: int) -> Values:
    """Each item's log-odds of being seen, from a cross-validated classifier on the text alone."""
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
    ngrams, lengths = vectorizer.fit_transform(questions), np.log([len(q) for q in questions])
    features = sparse.hstack([ngrams, (lengths - lengths.mean())[:, None]]).tocsr()
    folds = StratifiedKFold(min(_FOLDS, seen.sum(), (~seen).sum()), shuffle=True, random_state=seed)
    classifier = LogisticRegression(class_weight="balanced")
    return np.asarray(
        cross_val_predict(classifier, features, seen, cv=folds, method="decision_function")
    )
