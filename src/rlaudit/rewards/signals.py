"""The reward functions behind every trainer's plug-in and `rlaudit train`. Each gives 1 or 0.

`random`, `format` and `python` are spurious rewards: they do not depend on the answer's value.
"""

import hashlib
import math
import warnings
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import box_end
from rlaudit.grading.gold import parse_gold
from rlaudit.grading.reward import earns_reward
from rlaudit.logs.reading.questions.turns import last_turn
from rlaudit.rewards.repeats import count_in_job


class Sample(NamedTuple):
    """One rollout, as a reward function sees it. The last three fields seed `random`."""

    response: str
    gold: Any = None
    prompt: str = ""
    seed: int = 0
    position: object = None  # the rollout's step, rank or index, as far as the trainer passes them
    count_repeat: Callable[[int], object] | None = count_in_job  # None if `position` is unique


RewardFunction = Callable[[Sample], float]


def is_missing(gold: Any) -> bool:
    """None, NaN or blank."""
    return gold is None or (isinstance(gold, float) and math.isnan(gold)) or not str(gold).strip()


def accuracy(sample: Sample) -> float:
    """1 if the response commits to one answer and that is correct; 0 in any doubt."""
    gold = sample.gold.tolist() if hasattr(sample.gold, "tolist") else sample.gold
    if is_missing(gold):
        warnings.warn(
            "rlaudit: a rollout has no gold, so its accuracy is 0. Check the trainer's label key.",
            stacklevel=1,  # Python shows a warning once per location
        )
    extraction = Extraction(sample.response, last_turn(sample.prompt), sample.prompt)
    return float(earns_reward(extraction, parse_gold(gold)))


def _hash(*parts: object) -> int:
    text = repr([str(part) for part in parts])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def random(sample: Sample) -> float:
    """Bernoulli(0.5). It is a hash, so it does not depend on which worker draws it, or when.

    A repeated response gets a new draw. Otherwise a model could learn which responses are lucky.
    """
    rollout_hash = _hash(sample.seed, sample.position, sample.prompt, sample.response)
    repeat = sample.count_repeat(rollout_hash) if sample.count_repeat else None
    return float(_hash(rollout_hash, repeat) & 1)


def format_only(sample: Sample) -> float:
    """1 if the last box is closed and not empty."""
    _, box, rest = sample.response.rpartition("\\boxed")
    rest = rest.lstrip()
    if not box or not rest.startswith("{"):
        return 0.0
    end = box_end(rest, 1, len(rest))
    return float(bool(end and rest[1:end].strip()))


def mentions_python(sample: Sample) -> float:
    return float("python" in sample.response.lower())


SPURIOUS_REWARDS: dict[str, RewardFunction] = {
    "random": random,
    "format": format_only,
    "python": mentions_python,
}
REWARDS: dict[str, RewardFunction] = {"accuracy": accuracy, **SPURIOUS_REWARDS}


def reward_function(name: str) -> RewardFunction:
    if name not in REWARDS:
        raise InputError(f"There is no reward {name!r}. Choose one of: {', '.join(REWARDS)}.")
    return REWARDS[name]


def spurious_reward(name: str, response: str, position: Hashable) -> float:
    """For a trainer that gives each rollout of a run its own `position`, its seed included."""
    return SPURIOUS_REWARDS[name](Sample(response, position=position, count_repeat=None))


def reward_and_accuracy(name: str, sample: Sample) -> tuple[float, float]:
    """The named reward, and the true accuracy for the trainer to log beside it."""
    reward = reward_function(name)(sample)
    return reward, reward if name == "accuracy" else accuracy(sample)
