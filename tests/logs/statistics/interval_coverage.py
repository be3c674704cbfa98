"""How often the intervals of core.stats hold the truth. Run this file to print the table."""

import numpy as np

from rlaudit.core import stats
from rlaudit.core.stats import Stratum, Sums


def sums_of(totals, sizes):
    y, n = np.asarray(totals, float), np.asarray(sizes, float)
    return Sums(int((n > 0).sum()), y.sum(), n.sum(), y @ y, y @ n, n @ n)


def chances(rng, problems, rate, likeness):
    """Each problem's own rate. `likeness` is the correlation between its rollouts."""
    if not likeness:
        return np.full(problems, rate)
    return rng.beta(rate * (1 / likeness - 1), (1 - rate) * (1 / likeness - 1), problems)


def share(rng, problems, size, rate, likeness):
    sizes = np.full(problems, size) if size else rng.lognormal(1.5, 1.2, problems).astype(int) + 1
    totals = rng.binomial(sizes, chances(rng, problems, rate, likeness))
    return stats.share(sums_of(totals, sizes)), rate


def mean(rng, problems, spread):
    lengths = rng.lognormal(0, spread, (problems, 1)) * rng.lognormal(0, 0.4, (problems, 8))
    return stats.mean(sums_of(lengths.sum(1), [8] * problems)), np.exp((spread**2 + 0.16) / 2)


def paired(rng, problems, size, rate, factor):
    base = chances(rng, problems, rate, 0.4)
    gaps = (rng.binomial(size, base * factor) - rng.binomial(size, base)) / size
    return stats.change(sums_of(gaps, [1] * problems)), rate * (factor - 1)


def change(rng, problems, gained, lost):
    up = rng.binomial(8, chances(rng, problems, gained, 0.3))
    down = rng.binomial(8 - up, chances(rng, problems, lost / (1 - gained), 0.3))
    return stats.change(sums_of(up - down, [8] * problems)), gained - lost


def unpaired(rng, problems, first, second):
    (a, _), (b, _) = (share(rng, problems, 8, rate, 0.3) for rate in (first, second))
    return stats.difference(a, b), first - second


def ratio(rng, problems, oops_rate, aha_rate):
    oops, aha = (rng.binomial(8, chances(rng, problems, p, 0.2)) for p in (oops_rate, aha_rate))
    return stats.odds(sums_of(oops, oops + aha)), oops_rate / aha_rate


def stratified(rng, *design):
    strata = [
        Stratum(size, reviewed, rng.hypergeometric(positive, size - positive, reviewed))
        for size, positive, reviewed in design
    ]
    truth = sum(stratum[1] for stratum in design) / sum(stratum[0] for stratum in design)
    return stats.stratified_share(strata), truth


CASES = {
    "share of 50%, 20 single rollouts": (share, 20, 1, 0.5, 0),
    "share of 0.17%, 100 single rollouts": (share, 100, 1, 0.0017, 0),
    "share of 50%, 5 problems x 8": (share, 5, 8, 0.5, 0.5),
    "share of 50%, 100 problems x 8": (share, 100, 8, 0.5, 0.5),
    "share of 30%, 30 problems of uneven size": (share, 30, 0, 0.3, 0.5),
    "share of 3%, 100 problems x 16": (share, 100, 16, 0.03, 0.3),
    "share of 0.5%, 500 problems x 8, unrelated": (share, 500, 8, 0.005, 0),
    "share of 0.5%, 500 problems x 8, clumped": (share, 500, 8, 0.005, 0.6),
    "share of 1%, 128 problems x 16, clumped": (share, 128, 16, 0.01, 0.6),
    "mean length, 10 problems": (mean, 10, 0.5),
    "mean length, 200 problems": (mean, 200, 1.0),
    "net effect, +1% and -3%, 50 problems": (change, 50, 0.01, 0.03),
    "net effect, +1% and -3%, 500 problems": (change, 500, 0.01, 0.03),
    "paired, 50% to 40%, 30 problems x 1": (paired, 30, 1, 0.5, 0.8),
    "paired, 50% to 40%, 100 problems x 8": (paired, 100, 8, 0.5, 0.8),
    "paired, 2% to 0.2%, 100 problems x 1": (paired, 100, 1, 0.02, 0.1),
    "paired, 2% to 0.2%, 100 problems x 8": (paired, 100, 8, 0.02, 0.1),
    "unpaired, 50% and 40%, 30 problems": (unpaired, 30, 0.5, 0.4),
    "unpaired, 2% and 0.5%, 200 problems": (unpaired, 200, 0.02, 0.005),
    "oops per aha, 100 problems": (ratio, 100, 0.03, 0.01),
    "oops per aha, 1,000 problems": (ratio, 1000, 0.03, 0.01),
    "stratified, 51%": (stratified, (5000, 4900, 75), (4800, 100, 75), (200, 100, 50)),
    "stratified, 3.4%": (stratified, (5000, 10, 75), (4700, 60, 75), (300, 270, 50)),
    "stratified, 0.3%": (stratified, (5000, 10, 75), (4980, 5, 75), (20, 15, 20)),
}


def coverage(case, trials):
    """The share of intervals that hold the truth, and their median width."""
    rng, (draw, *arguments) = np.random.default_rng(0), CASES[case]
    held, widths = [], []
    for _ in range(trials):
        estimate, truth = draw(rng, *arguments)
        if estimate and estimate.low is not None:
            high = np.inf if estimate.high is None else estimate.high
            held.append(estimate.low <= truth <= high)
            widths.append(high - estimate.low)
    return np.mean(held), np.median(widths)


if __name__ == "__main__":
    for name in CASES:
        print("| {} | {:.1%} | {:.3g} |".format(name, *coverage(name, 4_000)))
