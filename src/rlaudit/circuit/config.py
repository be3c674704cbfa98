"""The options of `rlaudit circuit`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import MODEL, NAME, Config, as_text, at_least, one_of
from rlaudit.core.options import BenchOptions
from rlaudit.lm.options import (
    CalibrationOptions,
    GenerationOptions,
    HardwareOptions,
    ModelArgument,
    RequiredControlOptions,
)

MIN_TRACED_ITEMS = 8  # a round number; it leaves four pairs to select neurons on and four to test
NEURON_SETS = ("gates", "attribution", "paper", "random")  # the sets in keys.parquet
WIDEST_WINDOW = {"exact": 3, "screened": 1}  # by --sweep: the most blocks that are reset together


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
    limit: int = field(default=48, validator=at_least(MIN_TRACED_ITEMS))
    """Flagged items to trace through the layers."""
    sweep: Annotated[str, NAME] = field(default="exact", validator=one_of(WIDEST_WINDOW))
    """exact, or screened: patches to first order, and single blocks."""
