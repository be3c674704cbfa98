"""The options of `rlaudit export`."""

import math
from pathlib import Path
from typing import Annotated

from attrs import field, frozen

from rlaudit.circuit.config import NEURON_SETS
from rlaudit.core.config import (
    FILE,
    NAME,
    UNRECORDED,
    Config,
    Metavar,
    Options,
    as_path,
    as_text,
    must_be,
    one_of,
)
from rlaudit.lm.options import ModelArgument


@frozen(kw_only=True, slots=False)
class SteeringOptions(Options):
    """Steering"""

    key_set: Annotated[str, NAME] = field(default="gates", validator=one_of(NEURON_SETS))
    """Which neurons: gates, attribution, paper or random."""
    scale: float = field(default=0.0, validator=must_be("a number", math.isfinite))
    """0 suppresses, 1 changes nothing, more amplifies."""


@frozen(kw_only=True, slots=False)
class ExportConfig(ModelArgument, SteeringOptions, Config):
    """Save a model with chosen MLP neurons scaled, as an ordinary checkpoint."""

    keys: Annotated[str, FILE] = field(converter=as_text)
    """The keys.parquet of `rlaudit circuit`, which lists the neurons."""
    out: Annotated[Path, Metavar("DIR", is_path=True), UNRECORDED] = field(converter=as_path)
    """A new folder for the checkpoint."""
