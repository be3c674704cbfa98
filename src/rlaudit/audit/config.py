"""The options of `rlaudit audit`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from attrs import field, frozen

from rlaudit.contamination.config import ComparisonOptions
from rlaudit.core.config import (
    FILE,
    FUNCTION,
    MODEL,
    NAME,
    PATH,
    PYTHON_ONLY,
    UNRECORDED,
    Config,
    as_list,
    as_optional_text,
)
from rlaudit.lm.options import (
    CalibrationOptions,
    ControlOptions,
    GenerationOptions,
    HardwareOptions,
    SamplingOptions,
)
from rlaudit.logs.config import RegradingOptions

if TYPE_CHECKING:
    from rlaudit.audit.inputs import AuditPlan


@frozen(kw_only=True, slots=False)
class AuditConfig(
    ControlOptions,
    ComparisonOptions,
    CalibrationOptions,
    RegradingOptions,
    GenerationOptions,
    SamplingOptions,
    HardwareOptions,
    Config,
):
    """Run all that the inputs allow, and write one report."""

    logs: Annotated[list[str], PATH] = field(default=None, converter=as_list)
    """The run's rollout logs."""
    model: Annotated[str | None, MODEL] = field(default=None, converter=as_optional_text)
    """The trained model: a Hub id or a folder."""
    bench: Annotated[list[str], FILE] = field(default=None, converter=as_list)
    """The benchmark: a file, or a name such as math500."""
    corpus: Annotated[list[str], PATH] = field(default=None, converter=as_list)
    """Text that the model saw."""
    data: Annotated[list[str], FILE] = field(default=None, converter=as_list)
    """The problems of the RL run."""
    verifier: Annotated[str | None, FUNCTION] = None
    """The function that scored the headline."""
    generate: bool = False
    """With --responses, also run the parts that generate."""
    skip: Annotated[list[str], NAME] = field(default=None, converter=as_list)
    """Leave out a part, such as probe."""
    config: Annotated[str | None, FILE, UNRECORDED] = field(
        default=None, converter=as_optional_text
    )
    """These options as TOML. Those typed win."""
    dry_run: Annotated[bool, UNRECORDED] = False
    """Only say what would run."""
    options: dict[str, dict[str, Any]] = field(factory=dict)
    """Further options, by part. In Python and TOML only."""
    on_plan: Annotated[Callable[["AuditPlan"], None], PYTHON_ONLY] = lambda _: None
    """Told which parts will run, before the first does."""
