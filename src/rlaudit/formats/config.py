"""The options of `rlaudit formats`."""

from attrs import field, frozen

from rlaudit.core.config import Config, at_least
from rlaudit.core.errors import InputError
from rlaudit.core.options import BenchOptions
from rlaudit.lm.options import (
    AVG_AT_K_TEMPERATURE,
    BaseOptions,
    GenerationOptions,
    HardwareOptions,
    ModelArgument,
    SamplingOptions,
    ServerOptions,
    usable_temperature,
)


@frozen(kw_only=True, slots=False)
class FormatsConfig(
    ModelArgument,
    BenchOptions,
    BaseOptions,
    GenerationOptions,
    SamplingOptions,
    ServerOptions,
    HardwareOptions,
    Config,
):
    """Measure what each answer format costs a model."""

    prompt: str | None = None
    """Your own template with {question}, to try beside the usual ones."""
    marker: str | None = None
    """What your template wants before the answer, if that is unusual."""
    limit: int = field(default=500, validator=at_least(1))
    """Problems to sample."""
    samples: int = field(default=4, validator=at_least(1))
    """Responses to each problem under each prompt."""
    temperature: float = field(default=AVG_AT_K_TEMPERATURE, validator=usable_temperature)
    """0 is greedy, with one response."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.marker and not (self.prompt or self.instruction):
            raise InputError("--marker needs the --prompt or --instruction that asks for it.")
        if self.base_server and not self.base:
            raise InputError("--base-server needs --base.")
