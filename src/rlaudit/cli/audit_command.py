"""The command that runs all the others."""

from pathlib import Path
from typing import Annotated

import rlaudit
from rlaudit.cli.model_commands import (
    Base,
    BaseResponses,
    BaseServer,
    BaseServerModel,
    Calibration,
    Control,
    Instruction,
    Prompt,
    Responses,
    Server,
    ServerModel,
    System,
    Temperature,
    Thinking,
    TokenLimit,
)
from rlaudit.cli.options import NoRegrade, Reference, flag, option
from rlaudit.core.errors import AuditError


def _files(text: str, metavar: str = "FILE") -> object:
    return option(f"{text} Repeatable.", metavar)


def audit(
    logs: Annotated[list[str] | None, _files("The run's rollout logs.", "PATH")] = None,
    model: Annotated[
        str | None, option("The trained model: a Hub id or a folder.", "MODEL")
    ] = None,
    base: Base = None,
    bench: Annotated[
        list[str] | None, _files("The benchmark: a file, or a name such as math500.")
    ] = None,
    control: Control = None,
    checkpoint: Annotated[
        list[str] | None, _files("A checkpoint between the base and the model.", "MODEL")
    ] = None,
    responses: Responses = None,
    base_responses: BaseResponses = None,
    generate: Annotated[
        bool | None, flag("--generate", "With --responses, also run the parts that generate.")
    ] = None,
    corpus: Annotated[list[str] | None, _files("Text that the model saw.", "PATH")] = None,
    data: Annotated[list[str] | None, _files("The problems of the RL run.")] = None,
    dataset: Annotated[
        list[str] | None, _files("Problems with their golds, for logs that have none.")
    ] = None,
    verifier: Annotated[
        str | None, option("The function that scored the headline.", "MODULE:FUNCTION")
    ] = None,
    no_regrade: NoRegrade = None,
    reference: Reference = None,
    calibration: Calibration = None,
    config: Annotated[
        Path | None, option("These options as TOML. Those typed win.", "FILE")
    ] = None,
    out: Annotated[Path | None, option("Default: rlaudit-out.", "DIR")] = None,
    skip: Annotated[list[str] | None, _files("Leave out a part, such as probe.", "NAME")] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Only say what would run.")] = False,
    prompt: Prompt = None,
    system: System = None,
    instruction: Instruction = None,
    thinking: Thinking = None,
    max_new_tokens: TokenLimit = None,
    samples: Annotated[int | None, option("Responses to each item. Default: 1.", "N")] = None,
    temperature: Temperature = None,
    top_p: Annotated[float | None, option("Default: 1.", "X")] = None,
    top_k: Annotated[int | None, option("Default: 0, for all tokens.", "N")] = None,
    server: Server = None,
    server_model: ServerModel = None,
    base_server: BaseServer = None,
    base_server_model: BaseServerModel = None,
    seed: Annotated[int | None, option("Default: 0.", "N")] = None,
    device: Annotated[str | None, option("Default: auto.", "NAME")] = None,
    dtype: Annotated[str | None, option("Default: auto.", "NAME")] = None,
) -> None:
    """Run all that the inputs allow, and write one report."""
    options = {name: value for name, value in locals().items() if name != "dry_run"}
    from rlaudit.audit.inputs import Plan
    from rlaudit.cli.terminal import Terminal

    with Terminal() as terminal:

        def announce(plan: Plan) -> None:
            terminal.show_plan(plan)
            if dry_run:
                raise SystemExit

        result = rlaudit.audit(**options, on_plan=announce, on_progress=terminal.progress)
        terminal.show(result)
        if result.failed:
            raise AuditError(f"Failed: {', '.join(result.failed)}. The other parts are whole.")
