"""The `rlaudit` command. Heavy imports wait until a command runs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated

import typer

import rlaudit
from rlaudit.cli import model_commands, training_commands
from rlaudit.cli.audit_command import audit
from rlaudit.cli.options import (
    Bench,
    NoRegrade,
    Out,
    Ray,
    Reference,
    Seed,
    Workers,
    flag,
    option,
    run,
)
from rlaudit.core.options import DEFAULT_OUT

app = typer.Typer(
    help="Learn whether an RLVR result can be trusted.\n\n"
    "Exit codes: 0 done, 1 a --fail-on condition was met, 2 bad input or a failure.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


AcceptAbove = Annotated[
    float | None, option("A reward above this is an acceptance. Inferred if not given.", "X")
]
FailOn = Annotated[
    list[str] | None,
    option("Exit with 1 if a rate meets this, e.g. 'wrong_accepted>0.005'. Repeatable.", "TEST"),
]
SkipBadRows = Annotated[
    bool, flag("--skip-bad-rows", "List bad rows and go on, instead of stopping.")
]


app.command()(audit)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(rlaudit.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


@app.command()
def logs(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH...",
            help="Log files, folders or URLs. Several are compared as runs; NAME=PATH names one.",
        ),
    ],
    out: Out = Path(DEFAULT_OUT),
    dataset: Annotated[
        list[str] | None,
        option("Problems with their golds, for logs that have none. Repeatable.", "FILE"),
    ] = None,
    field: Annotated[
        list[str] | None,
        option(
            "Name the field for a role: response, gold, reward, accuracy, prompt, step... "
            "Repeatable.",
            "ROLE=NAME",
        ),
    ] = None,
    accept_above: AcceptAbove = None,
    skip_bad_rows: SkipBadRows = False,
    check_all: Annotated[
        bool,
        flag("--check-all", "Check the arithmetic of every right answer, also in a large run."),
    ] = False,
    no_regrade: NoRegrade = None,
    reference: Reference = None,
    verifier: Annotated[
        str | None,
        option("Audit this function's scores instead of the logged ones.", "MODULE:FUNCTION"),
    ] = None,
    judge_url: Annotated[
        str | None, option("Send a sample to this OpenAI-compatible server for review.", "URL")
    ] = None,
    judge_model: Annotated[str | None, option("The judge's model name.", "NAME")] = None,
    judge_budget: Annotated[int, option("Rollouts in the sample for review.", "N")] = 200,
    judge_timeout: Annotated[float, option("Seconds to wait for each reply.", "S")] = 120,
    judge_max_tokens: Annotated[
        int | None,
        option(
            "Tokens that each reply may take. Default: 2,048, or 8,192 for "
            "OpenAI's reasoning models.",
            "N",
        ),
    ] = None,
    review: Annotated[
        bool, flag("--review", "Write the sample to reviews.parquet, to label yourself.")
    ] = False,
    labels: Annotated[
        str | None, option("Your own labels, to correct the rates with.", "FILE")
    ] = None,
    fail_on: FailOn = None,
    workers: Workers = None,
    ray: Ray = None,
    watch: Annotated[
        bool, flag("--watch", "Keep auditing as the run grows, until Ctrl-C.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Audit rollout logs: what the reward got wrong, step by step."""
    options = dict(locals())
    from rlaudit.cli.terminal import Terminal

    with Terminal() as terminal:
        result = rlaudit.logs(**options, on_progress=terminal.progress, on_update=terminal.show)
        if not watch:
            terminal.show(result)
        terminal.gate(result.conditions, result.why_unchecked)


@app.command()
def verifier(
    function: Annotated[
        str, typer.Argument(metavar="MODULE:FUNCTION", help="The verifier, or FILE.py:FUNCTION.")
    ],
    bench: Bench,
    out: Out = Path(DEFAULT_OUT),
    limit: Annotated[int, option("Problems to sample.", "N")] = 200,
    timeout: Annotated[float, option("Seconds after which a call counts as hung.", "S")] = 10,
    accept_above: AcceptAbove = None,
    fail_on: FailOn = None,
    seed: Seed = 0,
) -> None:
    """Audit a verifier before training on it."""
    run("verifier", dict(locals()))


@app.command()
def overlap(
    corpus: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...",
            help="Files, folders or URLs: JSONL, Parquet or text; gzip or zstd.",
        ),
    ],
    bench: Bench,
    out: Out = Path(DEFAULT_OUT),
    field: Annotated[
        list[str] | None, option("Search only this field of each row. Repeatable.", "NAME")
    ] = None,
    skip_bad_rows: SkipBadRows = False,
    fail_on: Annotated[
        list[str] | None, option("Exit with 1 if a share meets this, e.g. 'exact>0'.", "TEST")
    ] = None,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Find benchmark items in a corpus: exact, reworded, or with other numbers."""
    run("overlap", dict(locals()))


for _command in (*model_commands.COMMANDS, *training_commands.COMMANDS):
    app.command()(_command)


def main() -> None:
    app(prog_name="rlaudit")
