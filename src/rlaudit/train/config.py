"""The options of `rlaudit train`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import FILE, NAME, Config, as_list, at_least
from rlaudit.core.options import SeedOptions
from rlaudit.lm.options import HardwareOptions, ModelArgument, PromptOptions


@frozen(kw_only=True, slots=False)
class BatchOptions(PromptOptions, SeedOptions):
    """Training"""

    data: Annotated[list[str], FILE] = field(converter=as_list)
    """Problems to train on, with their golds."""
    prompts: int = 16
    """Problems in a step."""
    samples: int = 8
    """Rollouts of each problem."""
    updates: int | None = None
    """Optimizer updates in a step, each on an equal part of it. Default: about 4."""
    max_new_tokens: int = 1_024
    """The longest response."""


@frozen(kw_only=True, slots=False)
class TrainConfig(ModelArgument, BatchOptions, HardwareOptions, Config):
    """Train by GRPO or DAPO, with a true, spurious or noisy reward."""

    reward: Annotated[str, NAME] = "accuracy"
    """accuracy, random, format, python, majority, incorrect, verifier, or MODULE:FUNCTION."""
    steps: int = 100
    """Rollout batches."""
    algorithm: Annotated[str, NAME] = "grpo"
    """grpo or dapo."""
    learning_rate: float | None = None
    """Constant. Default: 1e-6; with LoRA, 1e-5."""
    clip: float = 0.2
    """How far a token's probability ratio may fall; inf is no limit."""
    clip_high: float | None = None
    """How far it may rise. Default: --clip; DAPO: 1.4 times that."""
    rounds: int | None = None
    """Tries to fill a step with groups of unequal rewards. Default: 1; DAPO: 10."""
    overlong_buffer: int | None = None
    """Last tokens that are penalised. Default: 0; DAPO: a fifth."""
    false_accept: float = 0.0
    """With --reward verifier: the chance of accepting a wrong answer."""
    false_reject: float = 0.0
    """With --reward verifier: the chance of rejecting a right answer."""
    label_samples: int = 64
    """With --reward majority or incorrect: votes for a label."""
    advantage_noise: float = 0.0
    """Multiply each advantage by 1 + u, with u uniform within this."""
    sign_flips: float = 0.0
    """The chance of negating an advantage."""
    answer_format: Annotated[str, NAME] = "free"
    """Ask for and demand: free, boxed, answer_line, hashes or answer_tag."""
    temperature: float = 1.0
    """Of the rollouts."""
    lora: int = 0
    """Train a LoRA adapter of this rank."""
    freeze_embeddings: bool = False
    """Leave both embedding matrices as they are."""
    save_every: int | None = field(default=None, validator=at_least(0))
    """Steps between checkpoints; 0 is none. Default: a fifth of the steps."""
    micro_batch: int | None = field(default=None, validator=at_least(1))
    """The most rollouts in one pass."""
    vllm: bool = False
    """Generate with vLLM, on the training GPUs."""
