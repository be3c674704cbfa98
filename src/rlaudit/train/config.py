"""The options of `rlaudit train`."""

import math
from typing import Annotated, Self

from attrs import evolve, field, frozen

from rlaudit.core.config import FILE, NAME, Config, Options, as_list, at_least, must_be, one_of
from rlaudit.core.errors import InputError
from rlaudit.core.options import SeedOptions
from rlaudit.grading.answer_formats import FREE, INSTRUCTIONS
from rlaudit.lm.options import HardwareOptions, ModelArgument, PromptOptions

# Each built-in reward, with the other names that --reward takes for it.
REWARDS = {
    "accuracy": ("ground_truth", "truth", "true", "gold"),
    "random": (),
    "format": ("format_only",),
    "python": ("mentions_python",),
    "majority": ("majority_vote",),
    "incorrect": ("incorrect_label",),
    "verifier": ("noisy", "noisy_verifier"),
}
PSEUDO_LABEL_REWARDS = ("majority", "incorrect")

_DEFAULT_UPDATES = 4  # with a single update nothing is clipped, so there is no clipping bias
_LEARNING_RATE, _LORA_LEARNING_RATE = 1e-6, 1e-5  # DAPO's, and ten times that
# From the DAPO recipe: a clip range of 0.2 to 0.28, ten rounds, and 4,096 of 20,480 tokens.
_DAPO_CLIP_RATIO, _DAPO_ROUNDS, _DAPO_BUFFER_SHARE = 1.4, 10, 0.2
_INT32_LIMIT = 1 << 31

_positive = must_be("above 0", lambda value: 0 < value < math.inf)
_non_negative = must_be("0 or more", lambda value: 0 <= value < _INT32_LIMIT)
_probability = must_be("a share, from 0 to 1", lambda value: 0 <= value <= 1)
_clip_range = must_be("above 0; inf turns clipping off", lambda value: value > 0)


def as_reward_name(text: str) -> str:
    """A key of `REWARDS`, or a reward function as MODULE:FUNCTION."""
    name = text.strip().lower().replace("-", "_")
    for reward, aliases in REWARDS.items():
        if name == reward or name in aliases:
            return reward
    if ":" not in text:
        raise InputError(f"--reward is one of {', '.join(REWARDS)}, or MODULE:FUNCTION.")
    return text


def _lower_case(text: str) -> str:
    return text.lower()


@frozen(kw_only=True, slots=False)
class TrainingDataOptions(Options):
    """Items"""

    data: Annotated[list[str], FILE] = field(converter=as_list)
    """Problems to train on, with their golds."""


@frozen(kw_only=True, slots=False)
class BatchOptions(Options):
    """Rollouts"""

    prompts: int = field(default=16, validator=at_least(1))
    """Problems in a step."""
    samples: int = field(
        default=8,
        validator=must_be("2 or more, for a group to have advantages", lambda count: count >= 2),
    )
    """Rollouts of each problem."""
    updates: int | None = field(default=None, validator=at_least(1))
    """Optimizer updates in a step, each on an equal part of it. Default: about 4."""
    max_new_tokens: int = field(default=1_024, validator=at_least(1))
    """The longest response."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self.require_divisible(processes=1)

    def require_divisible(self, processes: int) -> None:
        """Each process takes whole groups, and splits its rollouts evenly among the updates."""
        if self.prompts % processes:
            raise InputError(f"--prompts must be a multiple of the {processes} processes.")
        rollouts = self.rollouts_per_process(processes)
        if self.updates and rollouts % self.updates:
            raise InputError(
                f"--updates must divide the {rollouts} rollouts that a process makes in a step."
            )

    def rollouts_per_process(self, processes: int) -> int:
        return self.prompts * self.samples // processes

    def rollouts_per_update(self, processes: int) -> int:
        """In one process."""
        assert self.updates
        return self.rollouts_per_process(processes) // self.updates


@frozen(kw_only=True, slots=False)
class RewardOptions(Options):
    """Reward"""

    reward: Annotated[str, NAME] = field(default="accuracy", converter=as_reward_name)
    """accuracy, random, format, python, majority, incorrect, verifier, or MODULE:FUNCTION."""
    false_accept: float = field(default=0.0, validator=_probability)
    """With --reward verifier: the chance of accepting a wrong answer."""
    false_reject: float = field(default=0.0, validator=_probability)
    """With --reward verifier: the chance of rejecting a right answer."""
    label_samples: int = field(default=64, validator=at_least(1))
    """With --reward majority or incorrect: votes for a label."""
    answer_format: Annotated[str, NAME] = field(default=FREE, validator=one_of(INSTRUCTIONS))
    """Ask for and require: free, boxed, answer_line, hashes or answer_tag."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if (self.reward == "verifier") != bool(self.false_accept or self.false_reject):
            raise InputError("--reward verifier goes with --false-accept or --false-reject.")


@frozen(kw_only=True, slots=False)
class TrainingOptions(RewardOptions, BatchOptions, SeedOptions):
    """Training"""

    steps: int = field(default=100, validator=at_least(1))
    """Rollout batches."""
    algorithm: Annotated[str, NAME] = field(
        default="grpo", converter=_lower_case, validator=one_of(("grpo", "dapo"))
    )
    """grpo or dapo."""
    learning_rate: float | None = field(default=None, validator=_positive)
    """Constant. Default: 1e-6; with LoRA, 1e-5."""
    clip: float = field(default=0.2, validator=_clip_range)
    """How far a token's probability ratio may fall; inf is no limit."""
    clip_high: float | None = field(default=None, validator=_clip_range)
    """How far it may rise. Default: --clip; DAPO: 1.4 times that."""
    rounds: int | None = field(default=None, validator=at_least(1))
    """Tries to fill a step with groups of unequal rewards. Default: 1; DAPO: 10."""
    overlong_buffer: int | None = field(default=None, validator=_non_negative)
    """Last tokens that are penalised. Default: 0; DAPO: a fifth."""
    advantage_noise: float = field(default=0.0, validator=_non_negative)
    """Multiply each advantage by 1 + u, with u uniform within this."""
    sign_flips: float = field(default=0.0, validator=_probability)
    """The chance of negating an advantage."""
    temperature: float = field(default=1.0, validator=_positive)
    """Of the rollouts."""
    lora: int = field(default=0, validator=_non_negative)
    """Train a LoRA adapter of this rank."""
    freeze_embeddings: bool = False
    """Leave both embedding matrices as they are."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if not 0 <= self.seed < _INT32_LIMIT:
            raise InputError(f"--seed must be from 0 to {_INT32_LIMIT - 1}.")
        if (self.overlong_buffer or 0) > self.max_new_tokens:
            raise InputError(f"--overlong-buffer must be at most {self.max_new_tokens:,} tokens.")

    def with_defaults(self, processes: int = 1, context: int | None = None) -> Self:
        """Fills in each None. A limit that the model's `context` cannot hold becomes half of it."""
        self.require_divisible(processes)
        max_new_tokens = self.max_new_tokens
        if context and max_new_tokens >= context:
            max_new_tokens = context // 2
        clip_high, rounds, buffer = self.clip, 1, 0
        if self.algorithm == "dapo":
            clip_high, rounds = _DAPO_CLIP_RATIO * self.clip, _DAPO_ROUNDS
            buffer = round(_DAPO_BUFFER_SHARE * max_new_tokens)
        rollouts = self.rollouts_per_process(processes)
        divisors = [count for count in range(2, rollouts + 1) if not rollouts % count]
        learning_rate = _LORA_LEARNING_RATE if self.lora else _LEARNING_RATE
        return evolve(
            self,
            max_new_tokens=max_new_tokens,
            updates=self.updates or min(divisors, key=lambda count: abs(count - _DEFAULT_UPDATES)),
            learning_rate=self.learning_rate or learning_rate,
            clip_high=self.clip_high or round(clip_high, 9),
            rounds=self.rounds or rounds,
            overlong_buffer=buffer if self.overlong_buffer is None else self.overlong_buffer,
        )


@frozen(kw_only=True, slots=False)
class RuntimeOptions(Options):
    """Running"""

    save_every: int | None = field(default=None, validator=at_least(0))
    """Steps between checkpoints; 0 is none. Default: a fifth of the steps."""
    micro_batch: int | None = field(default=None, validator=at_least(1))
    """The most rollouts in one pass."""
    vllm: bool = False
    """Generate with vLLM, on the training GPUs."""


@frozen(kw_only=True, slots=False)
class TrainConfig(
    ModelArgument,
    TrainingDataOptions,
    TrainingOptions,
    PromptOptions,
    RuntimeOptions,
    HardwareOptions,
    Config,
):
    """Train by GRPO or DAPO, with a true, spurious or noisy reward."""
