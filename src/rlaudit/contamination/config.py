"""The options of `rlaudit model`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import MODEL, PATH, Config, as_list, must_be
from rlaudit.core.errors import InputError
from rlaudit.core.options import BenchOptions
from rlaudit.lm.options import (
    BaseOptions,
    CalibrationOptions,
    ControlOptions,
    GenerationOptions,
    HardwareOptions,
    ModelArgument,
    SamplingOptions,
    ServerOptions,
)


@frozen(kw_only=True, slots=False)
class ComparisonOptions(BaseOptions, ServerOptions):
    """Models"""

    checkpoint: Annotated[list[str], MODEL] = field(default=None, converter=as_list)
    """A checkpoint between the base and MODEL. Give them in order."""
    responses: Annotated[list[str], PATH] = field(default=None, converter=as_list)
    """The model's logged responses, used as they are."""
    base_responses: Annotated[list[str], PATH] = field(default=None, converter=as_list)
    """The base's logged responses, used as they are."""


@frozen(kw_only=True, slots=False)
class ModelConfig(
    ModelArgument,
    BenchOptions,
    ControlOptions,
    ComparisonOptions,
    CalibrationOptions,
    GenerationOptions,
    SamplingOptions,
    HardwareOptions,
    Config,
):
    """Score a model against its base, and tell whether that rests on memorisation."""

    false_alarms: float = field(
        default=0.01, validator=must_be("between 0 and 0.5", lambda share: 0 < share < 0.5)
    )
    """The share of unseen items to flag."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        for_base = self.checkpoint, self.base_responses, self.base_server, self.base_server_model
        if any(for_base) and not self.base:
            raise InputError("--checkpoint, --base-responses and --base-server need --base.")
