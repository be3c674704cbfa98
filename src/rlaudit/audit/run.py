"""`rlaudit audit`."""

import inspect
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

import rlaudit
from rlaudit.audit.inputs import AuditPlan, Inputs, inputs_of, plan_of
from rlaudit.audit.ladder import Ladder, Reported, ladders_in
from rlaudit.audit.page import audit_page
from rlaudit.audit.result import AuditResult
from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import AuditError, InputError
from rlaudit.core.output import CARD, Output, open_output, provenance
from rlaudit.data.items import read_items
from rlaudit.verifier.cases import problems_from
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.interface import detect_interface
from rlaudit.verifier.isolation import Verifier

_EVERY_ITEM = 1 << 30
_LISTS = (
    "logs",
    "bench",
    "control",
    "corpus",
    "data",
    "dataset",
    "skip",
    "no_regrade",
    "reference",
    "checkpoint",
    "responses",
    "base_responses",
)
_SAMPLING = ("samples", "temperature", "top_p", "top_k")
_THE_AUDITS_OWN = ("out", "on_progress", "on_update", "watch", "fail_on", "model", "base", "bench")


def _arguments(name: str, inputs: Inputs, takes: set[str]) -> dict[str, Any]:
    """A part gets each of the audit's inputs that it has an option for."""
    given = msgspec.structs.asdict(inputs) | {"paths": inputs.logs, "function": inputs.verifier}
    given |= {"corpus": inputs.corpus + inputs.data, "verifier": None}
    if name == "logs":
        given["dataset"] = list(dict.fromkeys(inputs.dataset + inputs.data))
    if name == "formats":  # on every item, and sampled as the other rungs are
        from rlaudit.lm.protocol import EvalProtocol

        temperature = EvalProtocol.among(given).sampling_temperature
        given |= {"temperature": temperature, "samples": 1, "limit": _EVERY_ITEM}
    elif name != "model":  # these words mean something else in training
        given = {option: x for option, x in given.items() if option not in _SAMPLING}
    if inputs.max_new_tokens is None:
        del given["max_new_tokens"]
    own = inputs.options.get(name, {})
    if unknown := own.keys() - takes.difference(_THE_AUDITS_OWN):
        raise InputError(f"The {name} part of an audit has no option {min(unknown)!r}.")
    return {option: x for option, x in given.items() if option in takes - {"out"}} | own


def _run(name: str, inputs: Inputs, output: Output, progress: OnProgress) -> Any:
    command = getattr(rlaudit, name)
    return command(
        **_arguments(name, inputs, {*inspect.signature(command).parameters}),
        out=output.part(name),
        on_progress=lambda stage, *done: progress(f"{name}: {stage}", *done),
    )


def _unscored(response: str, gold: str, question: str) -> None:
    """Stands for a verifier that could not be run."""


def _scorer(inputs: Inputs, results: dict[str, Any], stack: ExitStack) -> Reported:
    """The verifier, called and read as its own part does, whether or not that part was run."""
    assert inputs.verifier
    verifier = stack.enter_context(Verifier(inputs.verifier))
    own = inputs.options.get("verifier", {})
    problems = problems_from(read_items(inputs.bench).items, _EVERY_ITEM, inputs.seed)
    if audited := results.get("verifier"):
        threshold, as_written = audited.accept_above, audited.gold_as_written
    else:
        setup = detect_interface(verifier, problems, own.get("accept_above"))
        threshold, as_written = setup.accept_above, setup.gold_as_written
    golds = {problem.question: problem.gold_as_written for problem in problems if as_written}

    def passes(response: str, gold: str, question: str) -> bool | None:
        score = verifier.score(VerifierCall(response, golds.get(question, gold), question)).score
        return None if score is None else score > threshold

    return passes


def _on_benchmark(
    inputs: Inputs, results: dict[str, Any], failed: dict[str, str], has_corpus: bool
) -> Ladder:
    from rlaudit.audit.benchmark import ladder_on  # needs the extra that `model` needed

    responses = None
    if "formats" in results and inputs.base:
        responses = pl.read_parquet(results["formats"].out / "responses.parquet")
        responses = responses.filter(model=inputs.base)
    matches = results["overlap"].items if "overlap" in results else None
    with ExitStack() as stack:
        reported: tuple[Reported, str] | None = None
        if inputs.verifier:
            reported = _unscored, "By your verifier."
            if "verifier" not in failed:
                with suppress(InputError):  # the headline is then withheld
                    reported = _scorer(inputs, results, stack), reported[1]
        return ladder_on(results["model"], reported, responses, matches, has_corpus)


def _drop_what_needs_weights(plan: AuditPlan, inputs: Inputs, weightless: list[str]) -> None:
    servers = {"model": inputs.server, "base": inputs.base_server}
    is_impossible = {
        "formats": not all(servers[role] for role in weightless),
        "circuit": bool(weightless),
        "probe": "model" in weightless,
    }
    if lost := [plan.runs.pop(name) for name in [*plan.runs] if is_impossible.get(name)]:
        plan.missing["the weights"] = "; ".join(lost)


def _publish(result: AuditResult, inputs: Inputs, output: Output) -> AuditResult:
    found = result.results
    ladders = (
        [_on_benchmark(inputs, found, result.failed, result.has_whole_corpus)]
        if "model" in found
        else []
    )
    result = replace(
        result, ladders=ladders + (ladders_in(found["logs"]) if "logs" in found else [])
    )
    summary = result.summary()
    digests = {one["path"]: one["sha256"] for name in found for one in summary[name]["inputs"]}
    models = {k: v for name in found for k, v in summary[name].get("models", {}).items()}
    summary = provenance(msgspec.structs.asdict(inputs), inputs.seed, digests, models) | summary
    page = audit_page(result, inputs.model or ", ".join(inputs.logs or inputs.bench))
    output.publish(summary, {}, page, {CARD: result.card.encode()})
    return result


def audit(
    *,
    logs: OneOrMore = None,
    model: str | os.PathLike[str] | None = None,
    base: str | os.PathLike[str] | None = None,
    bench: OneOrMore = None,
    control: OneOrMore = None,
    checkpoint: OneOrMore = None,
    responses: OneOrMore = None,
    base_responses: OneOrMore = None,
    generate: bool | None = None,
    corpus: OneOrMore = None,
    data: OneOrMore = None,
    dataset: OneOrMore = None,
    verifier: str | None = None,
    no_regrade: str | list[str] | None = None,
    reference: str | list[str] | None = None,
    calibration: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    skip: str | list[str] | None = None,
    prompt: str | None = None,
    system: str | None = None,
    instruction: str | None = None,
    thinking: bool | None = None,
    max_new_tokens: int | None = None,
    samples: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    top_k: int | None = None,
    server: str | None = None,
    server_model: str | None = None,
    base_server: str | None = None,
    base_server_model: str | None = None,
    seed: int | None = None,
    device: str | None = None,
    dtype: str | None = None,
    options: dict[str, dict[str, Any]] | None = None,
    dry_run: bool = False,
    on_plan: Callable[[AuditPlan], None] = lambda plan: None,
    on_progress: OnProgress = silently,
) -> AuditResult:
    """Runs every part that the inputs allow, and writes one report into `out`.

    The options are those of `rlaudit audit --help`. A part that fails is listed in the result's
    `failed`, and the others go on. Raises `InputError` if there is nothing to run, or all fail.
    """
    given = {name: x for name, x in locals().items() if name in Inputs.__struct_fields__}
    given |= {name: as_list(given[name]) or None for name in given if name in _LISTS}
    given = {n: os.fspath(x) if isinstance(x, os.PathLike) else x for n, x in given.items()}
    inputs = inputs_of(
        {n: x for n, x in given.items() if x is not None}, Path(config) if config else None
    )
    on_plan(plan := plan_of(inputs))
    if dry_run:
        raise SystemExit
    if not plan.runs:
        raise InputError(
            "There is nothing to run. Give --logs, or --bench with --model or --corpus."
        )
    result = AuditResult(Path(inputs.out or DEFAULT_OUT), plan, bool(inputs.corpus), {}, {}, [])
    with open_output(result.out, CARD) as output, output.sharing():
        for name in [*plan.runs]:
            if name not in plan.runs:
                continue
            try:
                result.results[name] = _run(name, inputs, output, on_progress)
            except Exception as error:  # hours of other parts' work are not to depend on this one
                is_told = isinstance(error, AuditError)
                result.failed[name] = str(error) if is_told else f"{type(error).__name__}: {error}"
            if name == "model" and name in result.results:
                _drop_what_needs_weights(plan, inputs, result.results[name].setting.weightless)
            if result.results:
                result = _publish(result, inputs, output)
    if not result.results:
        raise InputError(" ".join(dict.fromkeys(result.failed.values())))
    return result
