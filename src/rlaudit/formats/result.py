"""The result of `rlaudit formats`, and `assess`, which computes it from the graded responses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rlaudit.contamination.evaluation.scores import Figure, TruncationBounds
from rlaudit.core.findings import Finding, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate
from rlaudit.formats.conditions import Condition
from rlaudit.formats.findings import (
    coverage_findings,
    gain_finding,
    loss_findings,
    native_format_finding,
    too_long_finding,
)
from rlaudit.formats.losses import ModelFormats, PromptScores, measure_losses


class ModelResponses(NamedTuple):
    model: str
    responses: pl.DataFrame  # by prompt, then item, then sample

    def as_stored(self) -> pl.DataFrame:
        """By item, as responses.parquet holds them."""
        responses = self.responses.with_columns(model=pl.lit(self.model))
        return responses.sort("item", maintain_order=True)


@dataclass(frozen=True)
class FormatsResult(Result):
    formats: ModelFormats
    base: ModelFormats | None
    gain_over_best: Estimate | None  # each model under its own best prompt
    gain_bounds: TruncationBounds | None
    gains: dict[str, Estimate | None]  # strict, with both under one prompt
    too_long: int
    findings: list[Finding]
    protocols: dict[str, dict[str, Any]]  # by prompt
    responses: pl.DataFrame
    base_responses: pl.DataFrame | None

    def summary(self) -> dict[str, Any]:
        return {
            "protocols": self.protocols,
            **vars(self.formats),
            "base": self.base,
            "gain_over_best": self.gain_over_best,
            "gains": self.gains,
            "too_long": self.too_long,
            "findings": self.findings,
            "gain_bounds": self.gain_bounds,
        }


def assess(
    out: Path,
    conditions: list[Condition],
    model: ModelResponses,
    base: ModelResponses | None,
    too_long: int,
) -> FormatsResult:
    scores = PromptScores.of(model.responses)
    formats = measure_losses(model.model, scores)
    findings = [*loss_findings(formats, scores), *coverage_findings(formats, "model")]
    base_formats, gain, gains = None, Figure(None), {}
    if base:
        base_scores = PromptScores.of(base.responses)
        base_formats = measure_losses(base.model, base_scores)
        gain = scores.best.minus(base_scores.best)
        gains = {
            prompt: strict.minus(base_scores.strict[prompt]).estimate
            for prompt, strict in scores.strict.items()
            if prompt in base_scores.strict
        }
        findings.insert(0, gain_finding(gain, base_formats))
        findings += coverage_findings(base_formats, "base")
    findings.append(native_format_finding(formats, scores))
    if too_long:
        findings.append(too_long_finding(too_long))
    return FormatsResult(
        out=out,
        formats=formats,
        base=base_formats,
        gain_over_best=gain.estimate,
        gain_bounds=gain.bounds,
        gains=gains,
        too_long=too_long,
        findings=worst_first(findings),
        protocols={condition.title: condition.resolved.summary() for condition in conditions},
        responses=model.as_stored(),
        base_responses=base.as_stored() if base else None,
    )
