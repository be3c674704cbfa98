"""The options of `rlaudit probe`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import FILE, NAME, Config, as_optional_text, at_least, one_of
from rlaudit.core.options import BenchOptions, SeedOptions
from rlaudit.lm.options import (
    CalibrationOptions,
    HardwareOptions,
    ModelArgument,
    PromptOptions,
    RequiredControlOptions,
)
from rlaudit.train.config import BatchOptions, TrainingDataOptions, as_reward_name

_SPURIOUS_REWARDS = ("random", "incorrect", "majority", "format", "python")


@frozen(kw_only=True, slots=False)
class ProbeConfig(
    ModelArgument,
    BenchOptions,
    RequiredControlOptions,
    TrainingDataOptions,
    BatchOptions,
    PromptOptions,
    CalibrationOptions,
    SeedOptions,
    HardwareOptions,
    Config,
):
    """Train copies on a spurious reward, and see if the benchmark gains more than the control."""

    reward: Annotated[str, NAME] = field(
        default="random", converter=as_reward_name, validator=one_of(_SPURIOUS_REWARDS)
    )
    """random, incorrect, majority, format or python."""
    seeds: int = field(default=3, validator=at_least(1))
    """Training runs."""
    steps: int = 16
    """Rollout batches."""
    learning_rate: float | None = None
    """Default: scaled to the weights."""
    lora: int | None = None
    """The rank of a LoRA adapter; 0 trains all weights. Default: 0 if that fits, else 16."""
    keys: Annotated[str | None, FILE] = field(default=None, converter=as_optional_text)
    """Track the neurons in this keys.parquet of `rlaudit circuit`."""
