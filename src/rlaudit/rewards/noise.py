"""Noise on advantages, for `rlaudit train` and for verl."""

from collections.abc import Hashable
from random import Random


def advantage_factors(count: int, noise: float, flips: float, seed: Hashable) -> list[float]:
    """For each response, 1 + u with u ~ Uniform(-noise, noise), negated with chance `flips`."""
    rng = Random(repr(seed))
    factors = []
    for _ in range(count):
        factor = 1 + rng.uniform(-noise, noise)
        factors.append(-factor if rng.random() < flips else factor)
    return factors
