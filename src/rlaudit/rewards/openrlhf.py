"""OpenRLHF: give this file's path to `--reward.remote_url`.

OpenRLHF passes no options, so `RLAUDIT_REWARD` and `RLAUDIT_SEED` choose the reward.
"""

import os
from typing import Any

from rlaudit.rewards import signals


def reward_func(
    queries: list[str], prompts: list[str], labels: list[Any], **_: Any
) -> dict[str, Any]:
    signal = signals.named(os.environ.get("RLAUDIT_REWARD", "accuracy"))
    seed = int(os.environ.get("RLAUDIT_SEED", "0"))
    samples = [
        signals.Sample(_response(query, prompt), label, prompt, seed)
        for query, prompt, label in zip(queries, prompts, labels, strict=True)
    ]
    rewards = [signal(sample) for sample in samples]
    right = rewards if signal is signals.accuracy else list(map(signals.accuracy, samples))
    return {
        "rewards": _packed(rewards),
        "scores": _packed(rewards),
        "extra_logs": {"accuracy": _packed(right)},
    }


def _packed(values: list[float]) -> Any:
    # OpenRLHF sends one rollout at a time, and wraps what it gets in `torch.tensor([reward])`.
    return values[0] if len(values) == 1 else values


def _response(query: str, prompt: str) -> str:
    """The query without its prompt, whose worked examples and instructions are not the answer."""
    _, found, response = query.partition(prompt) if prompt else ("", "", "")
    if not found and prompt:  # decoding can change a long prompt a little, or cut its start
        _, found, response = query.partition(prompt[-24:])
    return response if found else query
