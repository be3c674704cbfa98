"""The options of `rlaudit perturb`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import NAME, URL, Config, at_least
from rlaudit.core.errors import InputError
from rlaudit.core.options import BenchOptions, SeedOptions


@frozen(kw_only=True, slots=False)
class PerturbConfig(BenchOptions, SeedOptions, Config):
    """Make fresh variants of a benchmark's items, with their golds."""

    variants: int = field(default=3, validator=at_least(1))
    """Variants of each item, at most."""
    server: Annotated[str | None, URL] = None
    """An OpenAI-compatible server, whose model writes variants where no solution replays."""
    server_model: Annotated[str | None, NAME] = None
    """The model's name on the server."""
    solutions: int = field(default=3, validator=at_least(2))
    """Independent solutions that must all agree on a variant that the model wrote."""

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if bool(self.server) != bool(self.server_model):
            raise InputError("--server and --server-model go together.")
