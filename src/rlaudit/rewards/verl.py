"""verl: `reward.custom_reward_function.path=pkg://rlaudit.rewards.verl`, name `compute_score`."""

from collections.abc import Mapping
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.rewards import signals


def compute_score(
    data_source: Any = None,
    solution_str: str | None = None,
    ground_truth: Any = None,
    extra_info: Any = None,
    *,
    reward: str = "accuracy",
    seed: int = 0,
    **_: Any,
) -> dict[str, float]:
    """Set `reward` and `seed` in `reward_kwargs`. Under any reward, `acc` is the true accuracy."""
    if not isinstance(solution_str, str):
        raise InputError(
            "compute_score takes one response, as solution_str. Use a reward manager that scores "
            "one at a time, such as naive or dapo."
        )
    info = extra_info if isinstance(extra_info, Mapping) else {}
    question = str(info.get("question") or "")
    sample = signals.Sample(solution_str, ground_truth, question, seed, info.get("index"))
    score, accuracy = signals.reward_and_accuracy(reward, sample)
    return {"score": score, "acc": accuracy}
