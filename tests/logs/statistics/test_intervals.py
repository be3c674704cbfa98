import numpy as np
import pytest
from interval_coverage import CASES, coverage, sums_of
from scipy import stats as reference

from rlaudit.core import stats
from rlaudit.core.stats import Stratum, Sums


def singles(values):
    return sums_of(values, [1] * len(values))


def limits(estimate):
    return estimate.low, estimate.high


@pytest.mark.parametrize("case", CASES)
def test_intervals_hold_the_truth(case):
    # Student's interval falls a little short for skewed lengths.
    assert coverage(case, 600)[0] >= (0.90 if case.startswith("mean") else 0.93)


def test_t_quantiles_match_scipy():
    for degrees in (1, 2, 3, 4, 5, 7, 12, 30, 1_000):
        assert stats.t_quantile(degrees) == pytest.approx(reference.t.ppf(0.975, degrees), rel=2e-3)


@pytest.mark.parametrize(("count", "of"), [(0, 10), (10, 10), (5, 20), (66, 128), (9, 5_000)])
def test_independent_rollouts_get_wilsons_interval(count, of):
    estimate = stats.share(singles([1] * count + [0] * (of - count)))
    expected = reference.binomtest(count, of).proportion_ci(method="wilson")
    assert limits(estimate) == pytest.approx(tuple(expected), abs=1e-6)
    assert (estimate.count, estimate.of) == (count, of)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_events_get_poissons_lower_limit(count):
    expected = reference.chi2.ppf(0.05, 2 * count) / 2 / 1_000
    assert 0.75 * expected < stats.wilson(count / 1_000, 1_000)[0] <= expected


def test_copies_of_a_rollout_add_no_certainty():
    values = np.array([1] * 30 + [0] * 70)
    copied = stats.share(sums_of(16 * values, [16] * 100))
    assert limits(copied) == pytest.approx(limits(stats.share(singles(values))))


def test_the_upper_limit_allows_for_clumps_that_were_not_seen():
    highs = [stats.share(sums_of([1] * k + [0] * (200 - k), [16] * 200)).high for k in range(30)]
    assert min(highs) > 0.9 * highs[0] > 3 / 200


def test_a_mean_gets_students_interval():
    values = np.random.default_rng(0).normal(500, 80, 25)
    expected = reference.ttest_1samp(values, 0).confidence_interval()
    assert limits(stats.mean(singles(values))) == pytest.approx(tuple(expected), rel=1e-4)


def test_a_common_change_gets_the_paired_t_interval():
    gaps = np.random.default_rng(0).choice([-1, 0, 1], 400, p=[0.1, 0.6, 0.3])
    expected = reference.ttest_1samp(gaps, 0).confidence_interval()
    assert limits(stats.change(singles(gaps))) == pytest.approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize("gap", [0, 1])
def test_changes_that_are_all_alike_still_leave_doubt(gap):
    estimate = stats.change(singles([gap] * 20))
    assert estimate.value == gap and gap - 0.25 < estimate.low < gap - 0.14 and estimate.high <= 1


def test_a_difference_matches_newcombes_example():
    a, b = (stats.share(singles([1] * k + [0] * (n - k))) for k, n in ((56, 70), (48, 80)))
    assert limits(stats.difference(a, b)) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_ratio_is_withheld_without_a_denominator():
    assert stats.odds(singles([1, 1, 1])) is None
    assert stats.odds(singles([1] * 30 + [0] * 10)).value == 3


def test_nothing_is_estimated_from_nothing():
    assert [f(Sums()) for f in (stats.share, stats.mean, stats.change, stats.odds)] == [None] * 4
    assert stats.mean(sums_of([900], [8])).low is None


def test_every_interval_holds_its_value_and_stays_in_range():
    rng = np.random.default_rng(0)
    for _ in range(1_000):
        sizes = rng.integers(1, rng.choice([2, 5, 300]), rng.integers(1, 6))
        sums = sums_of(rng.binomial(sizes, rng.choice([0, 0.01, 0.5, 1])), sizes)
        for estimate, least in ((stats.share(sums), 0), (stats.change(sums), -1)):
            assert least <= estimate.low <= estimate.value <= estimate.high <= 1
            assert estimate.low < estimate.high


def test_strata_are_weighted_by_size():
    estimate = stats.stratified_share([Stratum(900, 30, 0), Stratum(100, 20, 18)])
    assert estimate.value == pytest.approx(0.09) and estimate.high > 0.18


def test_a_census_is_exact_and_an_unreviewed_stratum_withholds():
    assert limits(stats.stratified_share([Stratum(10, 10, 3), Stratum(30, 30, 7)])) == (0.25, 0.25)
    assert stats.stratified_share([Stratum(10, 10, 3), Stratum(30, 0, 0)]) is None


def test_the_unanswered_could_have_gone_either_way():
    estimate = stats.stratified_share([Stratum(10, 8, 4, unanswered=2)])
    assert (estimate.value, *limits(estimate)) == (0.5, 0.4, 0.6)
