"""The groups of options that commands on models share. Nothing here imports torch."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import (
    FILE,
    MODEL,
    NAME,
    URL,
    Options,
    as_list,
    as_optional_text,
    as_text,
    at_least,
    must_be,
)
from rlaudit.core.errors import InputError
from rlaudit.core.options import SeedOptions

SMALL_MODEL = "EleutherAI/pythia-70m"  # trains on a CPU in minutes
AVG_AT_K_TEMPERATURE = 0.6  # what most reports of avg@k use
_HIGHEST_TEMPERATURE = 100  # above this, sampling is uniform, and the value surely a slip
usable_temperature = must_be("0 or more", lambda value: 0 <= value < _HIGHEST_TEMPERATURE)


@frozen(slots=False)
class ModelArgument(Options):
    """Argument"""

    model: Annotated[str, MODEL] = field(converter=as_text)
    """A Hub id or a folder: a model or a PEFT adapter."""


@frozen(slots=False)
class SmallModelArgument(Options):
    """Argument"""

    model: Annotated[str, MODEL] = field(default=SMALL_MODEL, converter=as_text)
    """A Hub id or a folder: a model or a PEFT adapter."""


@frozen(kw_only=True, slots=False)
class BaseOptions(Options):
    """Models"""

    base: Annotated[str | None, MODEL] = field(default=None, converter=as_optional_text)
    """The model that MODEL was trained from."""


@frozen(kw_only=True, slots=False)
class ControlOptions(Options):
    """Items"""

    control: Annotated[list[str], FILE] = field(default=None, converter=as_list)
    """Problems like the benchmark's, which the model cannot have seen."""


@frozen(kw_only=True, slots=False)
class RequiredControlOptions(Options):
    """Items"""

    control: Annotated[list[str], FILE] = field(converter=as_list)
    """Problems like the benchmark's, which the model cannot have seen."""


@frozen(kw_only=True, slots=False)
class CalibrationOptions(Options):
    """Models"""

    calibration: Annotated[str | None, FILE] = field(default=None, converter=as_optional_text)
    """The calibration.json of `rlaudit calibrate`. Detectors that failed there get no weight."""


@frozen(kw_only=True, slots=False)
class HardwareOptions(Options):
    """Running"""

    device: Annotated[str, NAME] = "auto"
    """cpu, cuda:0 and so on; auto uses every GPU."""
    dtype: Annotated[str, NAME] = "auto"
    """auto, float32, bfloat16 or float16."""


@frozen(kw_only=True, slots=False)
class PromptOptions(Options):
    """Prompt"""

    prompt: str | None = None
    r"""The whole prompt, in place of the chat template: 'Q: {question}\nA:'."""


@frozen(kw_only=True, slots=False)
class GenerationOptions(PromptOptions, SeedOptions):
    """Prompt"""

    system: str | None = None
    """A system prompt."""
    instruction: str | None = None
    """Follows the question, or holds {question}, inside the template."""
    thinking: bool | None = None
    """The chat template's switch for thinking. Default: the template's own."""
    max_new_tokens: int | None = field(default=None, validator=at_least(1))
    """The longest response. Default: the model's context."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.prompt and self.thinking is not None:
            raise InputError(
                "--thinking is a switch in the chat template, which --prompt replaces."
            )


@frozen(kw_only=True, slots=False)
class SamplingOptions(Options):
    """Sampling"""

    samples: int = field(default=1, validator=at_least(1))
    """Responses to each item, for avg@k and pass@k."""
    temperature: float | None = field(default=None, validator=usable_temperature)
    """Default: 0, or 0.6 with several --samples."""
    top_p: float = field(
        default=1.0, validator=must_be("above 0 and at most 1", lambda p: 0 < p <= 1)
    )
    """Sample from the likeliest tokens with this mass."""
    top_k: int = field(default=0, validator=must_be("0 or more", lambda k: k >= -1))  # vLLM's -1
    """Sample from this many tokens; 0 for all."""

    @property
    def sampling_temperature(self) -> float:
        if self.temperature is None:
            return AVG_AT_K_TEMPERATURE if self.samples > 1 else 0.0
        return self.temperature


@frozen(kw_only=True, slots=False)
class ServerOptions(Options):
    """Servers"""

    server: Annotated[str | None, URL] = None
    """Generate MODEL's text on this OpenAI-compatible server."""
    server_model: Annotated[str | None, NAME] = None
    """MODEL's name on the server."""
    base_server: Annotated[str | None, URL] = None
    """Generate the base's text on this server."""
    base_server_model: Annotated[str | None, NAME] = None
    """The base's name on its server."""
