"""`rlaudit audit`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import rlaudit
from rlaudit.audit.conclusions import corpus_questions
from rlaudit.audit.config import AuditConfig
from rlaudit.audit.headline import Headline
from rlaudit.audit.log_headlines import LogHeadline, log_headlines
from rlaudit.audit.page import audit_page
from rlaudit.audit.parts import PartResults, part_named, plan_of, plan_without_weights
from rlaudit.audit.result import AuditResult
from rlaudit.audit.verifier_scores import no_scores, open_verifier
from rlaudit.core.config import command
from rlaudit.core.errors import AuditError, InputError
from rlaudit.core.output import CARD, Output, open_output
from rlaudit.core.result import Provenance, Result
from rlaudit.verifier.config import VerifierConfig

if TYPE_CHECKING:
    from rlaudit.audit.benchmark import Benchmark


def _run_part(name: str, keywords: dict[str, Any], config: AuditConfig, output: Output) -> Result:
    def on_progress(stage: str, done: int, total: int) -> None:
        config.on_progress(f"{name}: {stage}", done, total)

    run = getattr(rlaudit, name)
    return cast(Result, run(**keywords, out=output.part(name), on_progress=on_progress))


def _with_part(result: AuditResult, name: str, part: Result) -> AuditResult:
    options = result.provenance.options
    if name == "logs":  # which has names for the references that are Python functions
        options = options | {"reference": part.provenance.options["reference"]}
    provenance = Provenance(
        options,
        inputs=result.provenance.inputs | part.provenance.inputs,
        models=result.provenance.models | part.provenance.models,
    )
    return replace(
        result,
        provenance=provenance,
        results=cast(PartResults, {**result.results, name: part}),
        part_summaries=result.part_summaries | {name: part.full_summary()},
    )


def _with_failure(result: AuditResult, name: str, error: Exception) -> AuditResult:
    message = str(error) if isinstance(error, AuditError) else f"{type(error).__name__}: {error}"
    return replace(result, failed=result.failed | {name: message})


def _grade_benchmark(result: AuditResult, config: AuditConfig) -> "Benchmark":
    from rlaudit.audit.benchmark import Benchmark  # needs the extra that `model` needed

    model = result.results["model"]
    if not config.verifier:
        return Benchmark(model, accepts=None)
    if "verifier" in result.failed:
        return Benchmark(model, no_scores)
    verifier_config = VerifierConfig(**part_named("verifier").keywords(config))
    with open_verifier(verifier_config, result.results.get("verifier")) as accepts:
        return Benchmark(model, accepts)


def _with_benchmark_headline(result: AuditResult, benchmark: "Benchmark") -> AuditResult:
    formats, overlap = result.results.get("formats"), result.results.get("overlap")
    headline = benchmark.headline(
        formats.base_responses if formats else None,
        corpus_questions(overlap) if overlap else None,
        has_whole_corpus=result.has_whole_corpus,
    )
    from_logs: list[Headline] = [h for h in result.headlines if isinstance(h, LogHeadline)]
    return replace(result, headlines=[headline, *from_logs])


def _run_parts(
    result: AuditResult, keywords: dict[str, dict[str, Any]], config: AuditConfig, output: Output
) -> AuditResult:
    """Publishes after each part, so that an interrupted audit leaves a report."""
    benchmark = None
    while result.pending:
        name = result.pending[0]
        try:
            part = _run_part(name, keywords[name], config, output)
        except Exception as error:  # hours of other parts' work must not depend on this one
            result = _with_failure(result, name, error)
        else:
            result = _with_part(result, name, part)
            if name == "logs":
                result = replace(result, headlines=[*log_headlines(result.results["logs"])])
            if name == "model":
                weightless = result.results["model"].setup.weightless
                result = replace(result, plan=plan_without_weights(result.plan, config, weightless))
                benchmark = _grade_benchmark(result, config)
            if benchmark and name in ("model", "formats"):  # the other parts add no correction
                result = _with_benchmark_headline(result, benchmark)
        if result.results:
            page = audit_page(result, config.model or ", ".join(config.logs or config.bench))
            output.publish(result, {}, page, {CARD: result.card.encode()})
    return result


@command(AuditConfig)
def audit(config: AuditConfig) -> AuditResult:
    """Runs every part that the inputs allow, and writes one report into `out`.

    The options are those of `rlaudit audit --help`. A part that fails is listed in the result's
    `failed`, and the others go on. Raises `InputError` if there is nothing to run, or all fail.
    With `dry_run`, nothing runs or is written, and the result holds only its `plan`.
    """
    plan = plan_of(config)
    keywords = {name: part_named(name).keywords(config) for name in plan.runs}
    config.on_plan(plan)
    provenance = Provenance.of(config, {}, reference=[])
    result = AuditResult(config.out, plan, has_corpus=bool(config.corpus), provenance=provenance)
    if config.dry_run:
        return result
    if not plan.runs:
        raise InputError(
            "There is nothing to run. Give --logs, or --bench with --model or --corpus."
        )
    with open_output(config.out, CARD) as output, output.sharing():
        result = _run_parts(result, keywords, config, output)
    if not result.results:
        raise InputError(" ".join(dict.fromkeys(result.failed.values())))
    return result
