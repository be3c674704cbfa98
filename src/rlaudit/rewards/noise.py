"""Noise on advantages, for `rlaudit train` and for verl."""

from collections.abc import Hashable
from random import Random


def advantage_factors(count: int, noise: float, flips: float, seed: Hashable) -> list[float]:
    """For each response, 1 + u with u uniform within `noise`, and negated with chance `flips`."""
    rng = Random(repr(seed))
    return [
        (1 + rng.uniform(-noise, noise)) * (-1 if rng.random() < flips else 1) for _ in range(count)
    ]
