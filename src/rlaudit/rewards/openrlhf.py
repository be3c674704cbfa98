"""OpenRLHF: give this file's path to `--reward.remote_url`.

OpenRLHF passes no options, so `RLAUDIT_REWARD` and `RLAUDIT_SEED` choose the reward.
"""

import os
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.rewards import signals
from rlaudit.rewards.queries import response_in


def _settings() -> tuple[str, int]:
    name, seed = os.environ.get("RLAUDIT_REWARD", "accuracy"), os.environ.get("RLAUDIT_SEED", "0")
    signals.reward_function(name)
    try:
        return name, int(seed)
    except ValueError:
        raise InputError(f"RLAUDIT_SEED must be a whole number, not {seed!r}.") from None


_settings()  # OpenRLHF only logs an error in a call, so a bad setting must stop the launch


def _scalar_if_single(values: list[float]) -> float | list[float]:
    # OpenRLHF sends one rollout at a time, and wraps what it gets in `torch.tensor([reward])`.
    return values[0] if len(values) == 1 else values


def reward_func(
    queries: list[str], prompts: list[str], labels: list[Any], **_: Any
) -> dict[str, Any]:
    """Under any reward, the logged `accuracy` is the true accuracy."""
    name, seed = _settings()
    samples = [
        signals.Sample(response_in(query, prompt), label, prompt, seed)
        for query, prompt, label in zip(queries, prompts, labels, strict=True)
    ]
    scores = [signals.reward_and_accuracy(name, sample) for sample in samples]
    rewards = _scalar_if_single([reward for reward, _accuracy in scores])
    accuracy = _scalar_if_single([accuracy for _reward, accuracy in scores])
    return {"rewards": rewards, "scores": rewards, "extra_logs": {"accuracy": accuracy}}
