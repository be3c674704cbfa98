"""The options of `rlaudit verifier`."""

import math
from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import FUNCTION, Config, Options, at_least, must_be
from rlaudit.core.options import AcceptanceOptions, BenchOptions, FailOnOptions, SeedOptions
from rlaudit.verifier.isolation import DEFAULT_TIMEOUT


@frozen(slots=False)
class VerifierArgument(Options):
    """Argument"""

    function: Annotated[str, FUNCTION]
    """The verifier, as MODULE:FUNCTION or FILE.py:FUNCTION."""


@frozen(kw_only=True, slots=False)
class VerifierConfig(
    VerifierArgument, BenchOptions, AcceptanceOptions, FailOnOptions, SeedOptions, Config
):
    """Audit a verifier before training on it."""

    limit: int = field(default=200, validator=at_least(1))
    """Problems to sample."""
    timeout: float = field(
        default=DEFAULT_TIMEOUT,
        validator=must_be("a positive number", lambda seconds: 0 < seconds < math.inf),
    )
    """Seconds after which a call counts as hung."""
