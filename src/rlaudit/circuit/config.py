"""The options of `rlaudit circuit`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import MODEL, NAME, Config, as_text
from rlaudit.core.options import BenchOptions
from rlaudit.lm.options import (
    CalibrationOptions,
    GenerationOptions,
    HardwareOptions,
    ModelArgument,
    RequiredControlOptions,
)


@frozen(kw_only=True, slots=False)
class CircuitConfig(
    ModelArgument,
    BenchOptions,
    RequiredControlOptions,
    CalibrationOptions,
    GenerationOptions,
    HardwareOptions,
    Config,
):
    """Locate memorised answers, suppress them, and report the score that survives."""

    base: Annotated[str, MODEL] = field(converter=as_text)
    """The model that MODEL was trained from."""
    limit: int = 48
    """Flagged items to trace through the layers."""
    sweep: Annotated[str, NAME] = "exact"
    """exact, or screened: patches to first order, and single blocks."""
