"""The one set of rewards behind every trainer's plug-in. Each gives 1 or 0."""

import hashlib
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.grading.commitment import earns_reward
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import box_end
from rlaudit.grading.gold import read_gold
from rlaudit.logs.reading.turns import last_turn
from rlaudit.rewards.repeats import count_in_job


class Sample(NamedTuple):
    response: str
    gold: Any = None
    prompt: str = ""
    seed: int = 0
    occasion: object = None  # what the trainer tells of this rollout's place in the run
    count_repeat: Callable[[int], object] | None = count_in_job  # None if `occasion` is unique


def is_missing(gold: Any) -> bool:
    """None, NaN or blank."""
    return gold is None or (isinstance(gold, float) and gold != gold) or not str(gold).strip()


def accuracy(sample: Sample) -> float:
    """1 for a right answer that the response commits to; 0 in any doubt."""
    gold = sample.gold.tolist() if hasattr(sample.gold, "tolist") else sample.gold
    if is_missing(gold):
        warnings.warn(
            "rlaudit: a rollout has no gold, so its accuracy is 0. Check the trainer's label key.",
            stacklevel=1,  # one place, so that it is shown once
        )
    ending = Extraction(sample.response, last_turn(sample.prompt), sample.prompt)
    return float(earns_reward(ending, read_gold(gold)))


def _hash(*parts: object) -> int:
    text = repr([str(part) for part in parts])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def random(sample: Sample) -> float:
    """A fair coin. It is a hash, so that it does not depend on which worker tosses it, or when.

    A repeated response gets a new toss. Otherwise a model could learn which responses are lucky.
    """
    identity = _hash(sample.seed, sample.occasion, sample.prompt, sample.response)
    repeat = sample.count_repeat(identity) if sample.count_repeat else None
    return float(_hash(identity, repeat) & 1)


def format_only(sample: Sample) -> float:
    """The last box is closed and not empty."""
    _, box, rest = sample.response.rpartition("\\boxed")
    rest = rest.lstrip()
    end = box_end(rest, 1, len(rest)) if box and rest.startswith("{") else None
    return float(bool(end and rest[1:end].strip()))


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


def with_accuracy(name: str, sample: Sample) -> tuple[float, float]:
    """The named reward, and the true accuracy for the trainer to log beside it."""
    reward = named(name)(sample)
    return reward, reward if name == "accuracy" else accuracy(sample)
