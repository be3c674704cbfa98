"""The groups of options that commands share. A group's docstring is its title in `--help`."""

import math
from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import (
    FILE,
    UNRECORDED,
    Metavar,
    Options,
    as_list,
    at_least,
    must_be,
)


@frozen(kw_only=True, slots=False)
class BenchOptions(Options):
    """Items"""

    bench: Annotated[list[str], FILE] = field(converter=as_list)
    """Problems with their golds: a file, or a name such as math500."""


@frozen(kw_only=True, slots=False)
class SeedOptions(Options):
    """Running"""

    seed: int = 0
    """Seed for every sample."""


@frozen(kw_only=True, slots=False)
class WorkerOptions(Options):
    """Running"""

    workers: Annotated[int | None, UNRECORDED] = field(default=None, validator=at_least(1))
    """Processes to use. Default: every core."""
    ray: Annotated[str | None, Metavar("ADDRESS"), UNRECORDED] = None
    """Run on the Ray cluster at this address."""


@frozen(kw_only=True, slots=False)
class FailOnOptions(Options):
    """Output"""

    fail_on: Annotated[list[str], Metavar("TEST")] = field(default=None, converter=as_list)
    """Exit with 1 if a rate meets this, as in 'wrong_accepted>0.005' or overlap's 'exact>0'."""


@frozen(kw_only=True, slots=False)
class BadRowOptions(Options):
    """Reading"""

    skip_bad_rows: bool = False
    """List bad rows and go on, instead of stopping."""


@frozen(kw_only=True, slots=False)
class AcceptanceOptions(Options):
    """Grading"""

    accept_above: float | None = field(default=None, validator=must_be("a number", math.isfinite))
    """A reward above this counts as accepted. Default: inferred from the rewards."""
