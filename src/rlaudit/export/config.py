"""The options of `rlaudit export`."""

from pathlib import Path
from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import FILE, NAME, UNRECORDED, Config, Metavar, as_path, as_text
from rlaudit.lm.options import ModelArgument


@frozen(kw_only=True, slots=False)
class ExportConfig(ModelArgument, Config):
    """Save a model with chosen MLP neurons scaled, as an ordinary checkpoint."""

    keys: Annotated[str, FILE] = field(converter=as_text)
    """The keys.parquet of `rlaudit circuit`, which lists the neurons."""
    out: Annotated[Path, Metavar("DIR", is_path=True), UNRECORDED] = field(converter=as_path)
    """A new folder for the checkpoint."""
    key_set: Annotated[str, NAME] = "gates"
    """Which neurons: gates, attribution, paper or random."""
    scale: float = 0.0
    """0 suppresses, 1 changes nothing, more amplifies."""
