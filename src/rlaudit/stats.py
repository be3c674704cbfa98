"""Estimates with 95% intervals, for samples that come in clusters."""

import math
from dataclasses import dataclass
from typing import NamedTuple

Z = 1.959964
_SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value and its 95% interval. A share also has the counts that it came from."""

    value: float
    low: float | None
    high: float | None
    count: int | None = None
    of: int | None = None


class Sums(NamedTuple):
    """Sums over clusters, each with a total y over n samples. Those of disjoint clusters add."""

    clusters: float = 0
    y: float = 0
    n: float = 0
    yy: float = 0
    yn: float = 0
    nn: float = 0

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*(a + b for a, b in zip(self, other, strict=True)))

    @property
    def variance(self) -> float:
        """The cluster-robust variance of y/n."""
        ratio = self.y / self.n
        residual = max(0.0, self.yy - 2 * ratio * self.yn + ratio**2 * self.nn)
        return self.clusters / max(1, self.clusters - 1) * residual / self.n**2


def t_quantile(degrees: float) -> float:
    """Student's 97.5% quantile, by the Cornish-Fisher series."""
    if degrees < 5:
        return _SMALL_T[max(1, int(degrees))]
    return Z + 2.372272 / degrees + 2.822499 / degrees**2 + 2.555850 / degrees**3


def wilson(p: float, n: float) -> tuple[float, float]:
    centre = (p + Z**2 / (2 * n)) / (1 + Z**2 / n)
    reach = Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2)) / (1 + Z**2 / n)
    return min(p, max(0.0, centre - reach)), max(p, min(1.0, centre + reach))


def share(sums: Sums) -> Estimate | None:
    """Wilson's interval at the effective sample size that the clusters leave (Korn and Graubard)."""
    if not sums.n:
        return None
    p = sums.y / sums.n
    if p in (0, 1) or sums.clusters < 2:
        effective = sums.n**2 / sums.nn  # nothing shows how alike a cluster is: assume wholly
    else:
        spread = sums.variance * (t_quantile(sums.clusters - 1) / Z) ** 2
        effective = max(1.0, min(sums.n, p * (1 - p) / spread)) if spread else sums.n
    return Estimate(p, *wilson(p, effective), round(sums.y), round(sums.n))


def mean(sums: Sums) -> Estimate | None:
    if not sums.n:
        return None
    value = sums.y / sums.n
    if sums.clusters < 2:
        return Estimate(value, None, None, of=round(sums.n))
    reach = t_quantile(sums.clusters - 1) * math.sqrt(sums.variance)
    return Estimate(value, value - reach, value + reach, of=round(sums.n))


def change(sums: Sums) -> Estimate | None:
    """The mean of differences of -1, 0 or 1. Seeing none does not show that there are none."""
    estimate = mean(sums)
    if estimate is None or sums.yy:
        return estimate
    reach = wilson(0, sums.clusters)[1]
    return Estimate(0.0, -reach, reach, of=estimate.of)


def odds(sums: Sums) -> Estimate | None:
    """From the share of A among A and B, the ratio of A to B."""
    part = share(sums)
    if part is None or part.value == 1:
        return None
    assert part.low is not None and part.high is not None
    high = part.high / (1 - part.high) if part.high < 1 else None
    return Estimate(part.value / (1 - part.value), part.low / (1 - part.low), high, of=part.of)


def difference(a: Estimate | None, b: Estimate | None) -> Estimate | None:
    """a - b for independent estimates, with their intervals combined as Newcombe does."""
    if a is None or b is None:
        return None
    value = a.value - b.value
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Estimate(value, None, None)
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - below, value + above)


class Stratum(NamedTuple):
    size: int
    reviewed: int
    positive: int


def stratified_share(strata: list[Stratum]) -> Estimate | None:
    """A population's share from a simple random sample of each stratum.

    The strata's Wilson intervals are combined in quadrature, so that a large stratum in which no
    positive was seen still widens the result. Withheld if a stratum has no sample.
    """
    strata = [stratum for stratum in strata if stratum.size]
    if not strata or not all(stratum.reviewed for stratum in strata):
        return None
    population = sum(stratum.size for stratum in strata)
    value = below = above = 0.0
    for size, reviewed, positive in strata:
        p, weight = positive / reviewed, size / population
        value += weight * p
        if reviewed < size:
            low, high = wilson(p, reviewed * (size - 1) / (size - reviewed))
            below += (weight * (p - low)) ** 2
            above += (weight * (high - p)) ** 2
    low, high = max(0.0, value - math.sqrt(below)), min(1.0, value + math.sqrt(above))
    return Estimate(value, low, high, of=population)
