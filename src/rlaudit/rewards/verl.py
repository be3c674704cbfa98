"""verl: `reward.custom_reward_function.path=pkg://rlaudit.rewards.verl`, name `compute_score`."""

from typing import Any

from rlaudit.rewards import signals


def compute_score(
    data_source: Any = None,
    solution_str: str = "",
    ground_truth: Any = None,
    extra_info: Any = None,
    *,
    reward: str = "accuracy",
    seed: int = 0,
    **_: Any,
) -> dict[str, float]:
    """Set `reward` and `seed` in `reward_kwargs`. Under any reward, `acc` is the true accuracy."""
    info = extra_info if isinstance(extra_info, dict) else {}
    gold = ground_truth.tolist() if hasattr(ground_truth, "tolist") else ground_truth
    sample = signals.Sample(
        solution_str, gold, str(info.get("question") or ""), seed, info.get("index")
    )
    score = signals.named(reward)(sample)
    # verl reports `acc` as the run's accuracy, so a spurious reward must not be called that.
    return {"score": score, "acc": score if reward == "accuracy" else signals.accuracy(sample)}
