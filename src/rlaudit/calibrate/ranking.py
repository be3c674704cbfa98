"""How well a score tells seen items from unseen ones, with 95% intervals."""

import math

import numpy as np
from scipy import optimize, sparse, stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from rlaudit.core.arrays import Mask, Values, bootstrap_weights
from rlaudit.core.stats import Estimate, Z, wilson

_RESAMPLES = 500
_FOLDS = 5


def _placements(seen: Values, unseen: Values) -> tuple[Values, Values]:
    """For each item, the share of the other side that it is in the right order with (DeLong)."""
    ranks = stats.rankdata(np.r_[seen, unseen])
    above = (ranks[: len(seen)] - stats.rankdata(seen)) / len(unseen)
    return above, 1 - (ranks[len(seen) :] - stats.rankdata(unseen)) / len(seen)


def auroc(seen: Values, unseen: Values) -> Estimate:
    """Newcombe's score interval, which keeps a width where every item is ranked rightly."""
    value, middle = float(_placements(seen, unseen)[0].mean()), (len(seen) + len(unseen)) / 2 - 1

    def excess(x: float) -> float:
        spread = x * (1 - x) * (1 + middle * ((1 - x) / (2 - x) + x / (1 + x)))
        return abs(value - x) - Z * math.sqrt(spread / (len(seen) * len(unseen)))

    inside = min(1 - 1e-9, max(1e-9, value))
    low = optimize.brentq(excess, 0, inside) if value > 0 else 0.0
    high = optimize.brentq(excess, inside, 1) if value < 1 else 1.0
    return Estimate(value, min(low, value), max(high, value), of=len(seen))


def beats(score: Values, baseline: Values, seen: Mask, unseen: Mask) -> bool:
    """By DeLong's paired test. A baseline that is unluckily below chance counts as chance."""
    ours, theirs = (_placements(x[seen], x[unseen]) for x in (score, baseline))
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    error = math.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps))
    return bool(gaps[0].mean() > Z * error and (auroc(score[seen], score[unseen]).low or 0) > 0.5)


def bar(unseen: Values, false_alarms: float) -> Values:
    """The score that at most that share of `unseen` lie above, along the last axis."""
    return np.asarray(np.sort(unseen)[..., -1 - int(false_alarms * unseen.shape[-1])])


def recall(seen: Values, unseen: Values, false_alarms: float) -> Estimate:
    """The interval covers the luck of the seen items, and that of the threshold."""
    count, ordered = len(unseen), np.r_[-np.inf, np.sort(unseen), np.inf]
    found = int((seen > bar(unseen, false_alarms)).sum())
    value, (least, most) = found / len(seen), wilson(found / len(seen), len(seen))
    # The true threshold lies between these order statistics, or beyond the highest.
    first, last = (int(stats.binom.ppf(p, count, 1 - false_alarms)) for p in (0.025, 0.975))
    highest = ordered[last + 1] if last < count else 2 * ordered[count] - ordered[int(0.9 * count)]
    low = value - math.hypot(value - least, value - (seen > highest).mean())
    high = value + math.hypot(most - value, (seen > ordered[first]).mean() - value)
    return Estimate(value, max(0.0, low), min(1.0, high), found, len(seen))


def correction_error(correct: Values, flagged: Mask, truth: Values, seed: int) -> Estimate | None:
    """The score on the unflagged items, minus the mean of `truth`, which is NaN where unknown."""
    kept, known = ~flagged & ~np.isnan(correct), ~np.isnan(truth)
    if not kept.any() or not known.any():
        return None
    count = len(correct)
    weights = bootstrap_weights(count, _RESAMPLES, seed)
    ours, theirs = (
        weights[:, mask] @ x[mask] / weights[:, mask].sum(1).clip(min=1)
        for x, mask in ((correct, kept), (truth, known))
    )
    value = float(correct[kept].mean() - truth[known].mean())
    low, high = np.quantile(ours - theirs, [0.025, 0.975]).tolist()
    return Estimate(value, min(value, low), max(value, high), of=count)


def text_baseline(questions: list[str], seen: Mask, seed: int) -> Values:
    """Each item's chance of being a seen one, learned from the other items' text alone."""
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
    vectors, lengths = letters.fit_transform(questions), np.log([len(q) for q in questions])
    features = sparse.hstack([vectors, (lengths - lengths.mean())[:, None]]).tocsr()
    folds = StratifiedKFold(min(_FOLDS, seen.sum(), (~seen).sum()), shuffle=True, random_state=seed)
    learner = LogisticRegression(class_weight="balanced")
    return np.asarray(
        cross_val_predict(learner, features, seen, cv=folds, method="decision_function")
    )
