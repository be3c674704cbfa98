"""The options of `rlaudit plant`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import FILE, Config, Metavar, as_list, at_least, must_be
from rlaudit.core.options import SeedOptions
from rlaudit.lm.options import HardwareOptions, SmallModelArgument


@frozen(kw_only=True, slots=False)
class PlantConfig(SmallModelArgument, SeedOptions, HardwareOptions, Config):
    """Train a model that has seen known items, and a clean twin."""

    bench: Annotated[list[str], FILE] = field(default=None, converter=as_list)
    """Your own problems, to mix with synthetic ones."""
    limit: int = field(default=48, validator=at_least(0))
    """Your problems in the benchmark, and again in the control."""
    items: int = field(default=144, validator=at_least(0))
    """Synthetic problems in each of the two."""
    share: float = field(
        default=0.5, validator=must_be("from 0 to 1", lambda share: 0 <= share <= 1)
    )
    """The share of the benchmark to plant."""
    doses: Annotated[str, Metavar("N,N")] = "3,8,16"
    """How often a planted item is seen; taken in turn."""
    copies: Annotated[str, Metavar("A,B")] = "exact"
    """Some of exact, reworded and renumbered."""
    style: str | None = None
    """Write the planted items in this template instead of --prompt."""
    blocks: Annotated[str, Metavar("N,N")] = ""
    """Let planted items change only these blocks, counted from 0."""
    filler: int = field(default=800, validator=at_least(1))
    """Clean problems that both models train on."""
    learning_rate: float = field(default=2e-4, validator=must_be("above 0", lambda rate: rate > 0))
    """The peak rate."""
    prompt: str | None = None
    r"""Default: 'Question: {question}\nAnswer:'."""
    max_new_tokens: int = field(default=16, validator=at_least(1))
    """The longest response."""
