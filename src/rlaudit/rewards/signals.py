"""The one set of rewards behind every trainer's plug-in. Each gives 1 or 0."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from rlaudit.answers.grading import Verdict, grade
from rlaudit.answers.markers import box_end
from rlaudit.errors import InputError


class Sample(NamedTuple):
    response: str
    gold: object = None
    question: str = ""
    seed: int = 0
    occasion: object = None  # whatever tells two draws of the same response apart


def accuracy(sample: Sample) -> float:
    """An answer that the grader cannot decide earns 0."""
    return float(grade(sample.response, sample.gold, sample.question).verdict is Verdict.CORRECT)


def random(sample: Sample) -> float:
    """A fair coin. It is a hash, so that it does not depend on which worker tosses it, or when."""
    identity = repr((sample.seed, sample.occasion, sample.question, sample.response))
    return float(hashlib.blake2b(identity.encode(), digest_size=1).digest()[0] & 1)


def format_only(sample: Sample) -> float:
    """The last box is closed and not empty."""
    _, box, rest = sample.response.rpartition("\\boxed{")
    end = box_end(rest, 0, len(rest)) if box else None
    return float(bool(end and rest[:end].strip()))


def mentions_python(sample: Sample) -> float:
    return float("python" in sample.response.lower())


REWARDS: dict[str, Callable[[Sample], float]] = {
    "accuracy": accuracy,
    "random": random,
    "format": format_only,
    "python": mentions_python,
}


def named(name: str) -> Callable[[Sample], float]:
    if name not in REWARDS:
        raise InputError(f"There is no reward {name!r}. Choose one of: {', '.join(REWARDS)}.")
    return REWARDS[name]
