"""verl: GRPO with noisy advantages. Importing this registers the estimator `grpo_noisy`."""

import os
from typing import Any

from verl.trainer.ppo.core_algos import compute_grpo_outcome_advantage, register_adv_est

from rlaudit.rewards.noise import advantage_factors

_DEFAULT_NOISE = "0.2"  # each advantage is scaled by up to 20% either way


@register_adv_est("grpo_noisy")
def grpo_noisy(
    token_level_rewards: Any, response_mask: Any, index: Any, config: Any = None, **_: Any
) -> tuple[Any, Any]:
    """verl's configuration admits no new keys, so the noise levels come from the environment."""
    advantages, _returns = compute_grpo_outcome_advantage(
        token_level_rewards=token_level_rewards,
        response_mask=response_mask,
        index=index,
        norm_adv_by_std_in_grpo=config.get("norm_adv_by_std_in_grpo", True) if config else True,
    )
    noise = float(os.environ.get("RLAUDIT_ADVANTAGE_NOISE", _DEFAULT_NOISE))
    flips = float(os.environ.get("RLAUDIT_SIGN_FLIPS", "0"))
    # verl draws new group ids in every step, which makes them a fresh seed.
    factors = advantage_factors(len(advantages), noise, flips, tuple(map(str, index)))
    advantages = advantages * advantages.new_tensor(factors)[:, None]
    return advantages, advantages
