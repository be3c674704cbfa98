"""The options of `rlaudit calibrate`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import FILE, NAME, PATH, Config, as_list, as_optional_text
from rlaudit.core.options import SeedOptions, WorkerOptions
from rlaudit.lm.options import (
    BaseOptions,
    ControlOptions,
    HardwareOptions,
    PromptOptions,
    SmallModelArgument,
)


@frozen(kw_only=True, slots=False)
class CalibrateConfig(
    SmallModelArgument,
    ControlOptions,
    BaseOptions,
    PromptOptions,
    WorkerOptions,
    SeedOptions,
    HardwareOptions,
    Config,
):
    """Measure every detector's error rates where exposure is known."""

    corpus: Annotated[list[str], PATH] = field(default=None, converter=as_list)
    """What MODEL was trained on. Default: plant a corpus."""
    bench: Annotated[list[str], FILE] = field(default=None, converter=as_list)
    """Items to look for in the corpus, or to plant too."""
    data: Annotated[list[str], FILE] = field(default=None, converter=as_list)
    """Problems for the probe. Default: synthetic ones."""
    items: int = 216
    """Synthetic problems in a planted benchmark."""
    skip: Annotated[list[str], NAME] = field(default=None, converter=as_list)
    """Leave out circuit or probe."""
    calibration: Annotated[str | None, FILE] = field(default=None, converter=as_optional_text)
    """Another calibration, to see if its thresholds hold here."""
    max_new_tokens: int | None = None
    """The longest response. Default: 1,024; if planted, 8."""
