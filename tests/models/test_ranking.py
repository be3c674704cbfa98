import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from rlaudit.calibrate.metrics import (
    auroc,
    beats_baseline,
    filtering_error,
    recall,
    text_baseline,
    threshold_at,
)
from rlaudit.plant.problems import make_problem


def test_auroc_is_scikit_learns_also_with_ties():
    rng = np.random.default_rng(0)
    for _ in range(20):
        seen, unseen = rng.integers(1, 6, 17), rng.integers(0, 5, 23)
        expected = roc_auc_score([1] * 17 + [0] * 23, np.r_[seen, unseen])
        assert auroc(seen, unseen).value == pytest.approx(expected)
    perfect = auroc(np.ones(10), np.zeros(10))
    assert perfect.value == perfect.high == 1 and 0.7 < perfect.low < 0.95


@pytest.mark.parametrize("shift", [0, 1.5, 3.5])
def test_intervals_cover_the_truth(shift):
    rng, misses = np.random.default_rng(1), np.zeros(3)
    truths = [stats.norm.cdf(shift / 2**0.5), *stats.norm.sf(stats.norm.isf([0.01, 0.05]) - shift)]
    for _ in range(200):
        seen, unseen = rng.normal(shift, 1, 60), rng.normal(0, 1, 108)
        found = [auroc(seen, unseen), recall(seen, unseen, 0.01), recall(seen, unseen, 0.05)]
        misses += [not e.low <= truth <= e.high for e, truth in zip(found, truths, strict=True)]
    assert misses.max() <= 16


def test_ties_never_raise_the_false_alarms():
    unseen = np.r_[np.zeros(90), np.ones(10)]
    assert (
        (unseen > threshold_at(unseen, 0.05)).sum() == 0 == recall(np.ones(9), unseen, 0.05).value
    )


def test_weight_is_earned_only_beyond_the_baseline():
    rng, seen = np.random.default_rng(2), np.arange(200) < 100

    def noisy(shift):
        return rng.normal(size=200) + shift * seen

    assert sum(beats_baseline(noisy(0), noisy(0), seen, ~seen) for _ in range(200)) <= 6
    assert beats_baseline(noisy(2), noisy(0), seen, ~seen) and not beats_baseline(
        noisy(2), noisy(3), seen, ~seen
    )
    assert not beats_baseline(rng.normal(size=200) * 0, noisy(-2), seen, ~seen)


def test_the_baseline_sees_sets_that_differ_and_no_others():
    questions = [make_problem(n).question for n in range(200)]
    by_kind, by_lot = np.arange(200) % 2 == 0, np.arange(200) < 100
    differing, alike = (roc_auc_score(s, text_baseline(questions, s, 0)) for s in (by_kind, by_lot))
    assert differing > 0.99 and 0.35 < alike < 0.62


def test_leaving_out_the_seen_items_corrects_the_score():
    seen, skill = np.arange(100) < 50, np.arange(100) % 2 * 1.0
    correct = np.maximum(seen, skill)
    assert filtering_error(correct, seen, skill, 0).value == 0
    missed = filtering_error(correct, seen & False, skill, 0)
    assert missed.value == 0.25 and missed.low > 0.1
