"""The settings of a training run, checked and with their defaults filled in."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from rlaudit.core.errors import InputError
from rlaudit.formats.conditions import INSTRUCTIONS

REWARDS = ("accuracy", "random", "format", "python", "majority", "incorrect", "verifier")
LABELLED = ("majority", "incorrect")
_OTHER_NAMES = {
    "accuracy": ("ground_truth", "truth", "true", "gold"),
    "format": ("format_only",),
    "python": ("mentions_python",),
    "majority": ("majority_vote",),
    "incorrect": ("incorrect_label",),
    "verifier": ("noisy", "noisy_verifier"),
}
_USUAL_UPDATES = 4
_DAPO_CLIP_RATIO, _DAPO_ROUNDS, _DAPO_BUFFER = 1.4, 10, 0.2


def reward_name(text: str) -> str:
    """One of REWARDS, or a verifier as MODULE:FUNCTION."""
    name = text.strip().lower().replace("-", "_")
    for reward in REWARDS:
        if name == reward or name in _OTHER_NAMES.get(reward, ()):
            return reward
    if ":" not in text:
        raise InputError(f"--reward is one of {', '.join(REWARDS)}, or MODULE:FUNCTION.")
    return text


@dataclass(frozen=True)
class Recipe:
    """Each field is the option of `rlaudit train` with its name. 0 or None stands for a default."""

    reward: str = "accuracy"
    steps: int = 100
    prompts: int = 16
    samples: int = 8
    updates: int | None = None
    algorithm: str = "grpo"
    learning_rate: float | None = None
    clip: float = 0.2
    clip_high: float | None = None
    rounds: int | None = None
    overlong_buffer: int | None = None
    false_accept: float = 0.0
    false_reject: float = 0.0
    label_samples: int = 64
    advantage_noise: float = 0.0
    sign_flips: float = 0.0
    answer_format: str = "free"
    temperature: float = 1.0
    max_new_tokens: int = 1_024
    lora: int = 0
    freeze_embeddings: bool = False
    seed: int = 0

    def _check(self, processes: int) -> None:
        if self.algorithm not in ("grpo", "dapo"):
            raise InputError("--algorithm is grpo or dapo.")
        if self.answer_format not in INSTRUCTIONS:
            raise InputError(f"--answer-format is one of: {', '.join(INSTRUCTIONS)}.")
        counts = ("steps", "prompts", "updates", "rounds", "label_samples", "max_new_tokens")
        shares = ("false_accept", "false_reject", "sign_flips")
        rules: tuple[tuple[tuple[str, ...], Callable[[float], bool], str], ...] = (
            (counts, lambda x: x >= 1, "1 or more"),
            (("samples",), lambda x: x >= 2, "2 or more, for a group to have advantages"),
            (("clip", "clip_high"), lambda x: x > 0, "above 0; inf turns clipping off"),
            (("learning_rate", "temperature"), lambda x: 0 < x < math.inf, "above 0"),
            (("advantage_noise", "lora", "seed"), lambda x: 0 <= x < 1 << 31, "0 or more"),
            (shares, lambda x: 0 <= x <= 1, "a share, from 0 to 1"),
            (("overlong_buffer",), lambda x: 0 <= x <= self.max_new_tokens, "within the limit"),
        )
        for names, holds, demand in rules:
            for name in names:
                if (value := getattr(self, name)) is not None and not holds(value):
                    raise InputError(f"--{name.replace('_', '-')} must be {demand}.")
        if (self.reward == "verifier") != bool(self.false_accept or self.false_reject):
            raise InputError("--reward verifier goes with --false-accept or --false-reject.")
        if self.prompts % processes:
            raise InputError(f"--prompts must be a multiple of the {processes} processes.")
        if self.updates and self.prompts * self.samples % (self.updates * processes):
            raise InputError(
                f"--updates must divide the {self.prompts * self.samples // processes} rollouts "
                "that a process makes in a step."
            )

    def settled(self, processes: int = 1, context: int | None = None) -> "Recipe":
        """A limit that the model's `context` cannot hold is lowered to half of that."""
        if context and self.max_new_tokens >= context:
            self = replace(self, max_new_tokens=context // 2)
        self = replace(self, reward=reward_name(self.reward), algorithm=self.algorithm.lower())
        self._check(processes)
        rollouts, dapo = self.prompts * self.samples // processes, self.algorithm == "dapo"
        divisors = [n for n in range(2, rollouts + 1) if not rollouts % n]
        buffer = round(_DAPO_BUFFER * self.max_new_tokens) if dapo else 0
        return replace(
            self,
            updates=self.updates or min(divisors, key=lambda n: abs(n - _USUAL_UPDATES)),
            learning_rate=self.learning_rate or (1e-5 if self.lora else 1e-6),
            clip_high=self.clip_high or round(self.clip * (_DAPO_CLIP_RATIO if dapo else 1), 9),
            rounds=self.rounds or (_DAPO_ROUNDS if dapo else 1),
            overlong_buffer=buffer if self.overlong_buffer is None else self.overlong_buffer,
        )
