"""The result of `rlaudit model`, and `assess`, which computes it from the models' outputs."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rlaudit.contamination.clean_score import Imputation, imputation_donors, impute
from rlaudit.contamination.evaluation.performance import (
    BySet,
    Performance,
    measure_performance,
    set_masks,
)
from rlaudit.contamination.evaluation.scores import TruncationBounds, bounded_figure
from rlaudit.contamination.evaluation.setup import EvaluationSetup
from rlaudit.contamination.findings import findings_of
from rlaudit.contamination.item_counts import SeenCount, item_counts
from rlaudit.contamination.membership.calibration import Calibration
from rlaudit.contamination.membership.covariates import number_shares, rescale, text_features
from rlaudit.contamination.membership.detection import (
    MOST_UNMATCHED,
    ContaminationVerdict,
    Detection,
    detect,
    detect_by_recitation,
)
from rlaudit.contamination.membership.detectors import Signals, run_detectors
from rlaudit.contamination.membership.neighbours import NeighbourIndex, neighbour_index
from rlaudit.contamination.membership.paradox import LossChange, loss_changes
from rlaudit.contamination.membership.recitation import PREFIX_PERCENTS, Recitation
from rlaudit.contamination.model_outputs import ModelOutputs
from rlaudit.contamination.tables import item_table, response_table, roles_of
from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.findings import Finding
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, mean, share
from rlaudit.data.item_sets import ItemSets

# The detectors behind the findings, whose calibrated error rates are therefore reported.
_REPORTED_DETECTORS = ("combined", "wording", "number_swap", "partial_prompt", "paradox")


@dataclass(frozen=True)
class CheckpointResult:
    """The verdict is on this checkpoint's own weights, and the gain is over the base."""

    checkpoint: str
    role: str
    verdict: ContaminationVerdict
    score: Estimate | None
    control_score: Estimate | None
    gain: Estimate | None
    pass_at_k: dict[str, Estimate | None]
    cut_off: Estimate | None
    bounds: dict[str, TruncationBounds]


@dataclass(frozen=True)
class ContaminationSummary(Performance):
    """The fields of a `ModelResult` that summary.json holds as they are."""

    verdict: ContaminationVerdict
    reason: str
    evidence_from: str  # the model, or its base if only that shows exposure
    clean_score: Estimate | None
    flagged: Estimate | None
    threshold: float | None
    weights: dict[str, float]  # of each detector, in the exposure score
    signals: dict[str, Estimate | None]  # each detector's mean z-score on the benchmark
    codec: BySet  # the share of items that lose likelihood after another item
    partial_prompt: dict[str, BySet]
    loss_changes: list[LossChange]
    checkpoints: list[CheckpointResult]  # from the base to the model, if there is a base
    counts: dict[str, int]


@dataclass(frozen=True)
class ModelResult(Result, ContaminationSummary):
    setup: EvaluationSetup
    error_rates: list[Finding]  # from a calibration
    item_counts: list[SeenCount]
    table: pl.DataFrame  # the benchmark and then the control
    likelihood_scores: Values  # the table's `exposure`, before recited items are raised
    responses: pl.DataFrame

    @cached_property
    def findings(self) -> list[Finding]:
        return findings_of(self)

    def summary(self) -> dict[str, Any]:
        summary = {field.name: getattr(self, field.name) for field in fields(ContaminationSummary)}
        return summary | {
            "protocol": self.setup.protocol,
            "same_weights": self.setup.same_weights,
            "findings": self.findings,
        }


class _ModelEvidence(NamedTuple):
    outputs: ModelOutputs
    signals: Signals
    detection: Detection


def _run_detection(
    outputs: ModelOutputs,
    base: ModelOutputs | None,
    sets: ItemSets,
    index: NeighbourIndex,
    false_alarms: float,
    barred: Collection[str],
) -> _ModelEvidence:
    items, scored = sets.bench + sets.control, outputs.item_likelihoods
    bench = np.arange(len(items)) < len(sets.bench)
    signals = run_detectors(items, scored, base.item_likelihoods if base else None)
    if not outputs.has_weights:
        return _ModelEvidence(outputs, signals, detect_by_recitation(outputs.recited, bench))
    detection = detect(
        rescale(signals, scored, index, bench),
        text_features(items, scored),
        number_shares(items, scored),
        index,
        bench,
        outputs.recited,
        false_alarms,
        barred,
    )
    return _ModelEvidence(outputs, signals, detection)


def _impute_seen_items(
    model: ModelOutputs, evidence: _ModelEvidence, index: NeighbourIndex, bench: Mask
) -> Imputation | None:
    """None if the control is too unlike the benchmark to show which items are unseen."""
    detection = evidence.detection
    if (bench & ~detection.matched).sum() > MOST_UNMATCHED * bench.sum():
        return None
    scores = model.sample_counts.pass_rates()
    donors = imputation_donors(scores, detection.question_score, evidence.outputs.recited, bench)
    return impute(donors, ~np.isnan(scores), index, bench)


def _clean_score(model: ModelOutputs, imputation: Imputation) -> Estimate | None:
    scores = model.sample_counts.pass_rates()
    best_case = model.sample_counts.pass_rates(unfinished_as_right=True)
    # Truncation withholds it only along with the score: its interval is the wider one anyway.
    return bounded_figure(imputation.score, scores, scores, best_case, may_withhold=False).estimate


def _partial_prompt(recitations: list[Recitation], bench_size: int) -> dict[str, BySet]:
    columns: dict[str, list[Any]] = {
        f"exact_{percent}": [recitation.exact.get(percent) for recitation in recitations]
        for percent in PREFIX_PERCENTS
    }
    for name in ("recited", "rouge_l", "answer_match", "chance_match"):
        columns[name] = [getattr(recitation, name) for recitation in recitations]
    estimates = {}
    for name, values in columns.items():
        estimator = mean if name == "rouge_l" else share
        estimates[name] = {
            "bench": estimator(Sums.of(values[:bench_size])),
            "control": estimator(Sums.of(values[bench_size:])),
        }
    return estimates


def _codec_shares(codec: Values, bench: Mask) -> BySet:
    return {
        name: share(Sums.of((codec[items & ~np.isnan(codec)] > 0).tolist()))
        for name, items in set_masks(bench).items()
    }


def _counts(
    sets: ItemSets,
    model: ModelOutputs,
    base: ModelOutputs | None,
    detection: Detection,
    imputation: Imputation | None,
) -> dict[str, int]:
    size = len(sets.bench)
    responses, base_responses = model.responses[:size], base.responses[:size] if base else []
    unscored_solutions = sum(
        bool(item.worked_solution and not scored.solution)
        for item, scored in zip(sets.bench + sets.control, model.item_likelihoods, strict=True)
    )
    return {
        "items": size,
        "repeated": len(sets.row_indices) - size,
        "control_items": len(sets.control),
        "dropped_from_control": sets.dropped_from_control,
        "too_long": model.too_long,
        "solutions_too_long": unscored_solutions if model.has_weights else 0,
        "undecided": sum(any(r.undecided for r in samples) for samples in responses),
        "base_undecided": sum(any(r.undecided for r in samples) for samples in base_responses),
        "cut_off": sum(any(r.truncated for r in samples) for samples in responses),
        "unmatched": int((~detection.matched[:size]).sum()),
        "estimated_from_control": int(imputation.lacks_donors.sum()) if imputation else 0,
    }


def _checkpoint_result(
    evidence: _ModelEvidence, role: str, performance: Performance
) -> CheckpointResult:
    return CheckpointResult(
        checkpoint=evidence.outputs.name,
        role=role,
        verdict=evidence.detection.verdict,
        score=performance.score,
        control_score=performance.control_score,
        gain=performance.gain,
        pass_at_k=performance.pass_at_k,
        cut_off=performance.cut_off["model"]["bench"],
        bounds=performance.bounds,
    )


def assess(
    out: Path,
    sets: ItemSets,
    series: list[ModelOutputs],
    false_alarms: float,
    calibration: Calibration | None = None,
    setup: EvaluationSetup | None = None,
) -> ModelResult:
    """`series` runs from the base, if there is one, through the checkpoints to the model."""
    model, base = series[-1], series[0] if len(series) > 1 else None
    setup, items = setup or EvaluationSetup(), sets.bench + sets.control
    bench = np.arange(len(items)) < len(sets.bench)
    index = neighbour_index(tuple(item.question for item in items))
    barred = calibration.barred if calibration else ()

    all_evidence, checkpoints = [], []
    for outputs, role in zip(series, roles_of(series), strict=True):
        own_base = None if role == "base" else base
        all_evidence.append(_run_detection(outputs, own_base, sets, index, false_alarms, barred))
        performance = measure_performance(
            outputs, own_base, bench, is_comparable=not setup.incomparable
        )
        checkpoints.append(_checkpoint_result(all_evidence[-1], role, performance))

    # RL can hide what its base plainly shows (Wang et al., 2025).
    evidence, base_evidence = all_evidence[-1], all_evidence[0]
    if evidence.detection.verdict != "contaminated":
        if base_evidence.detection.verdict == "contaminated":
            evidence = base_evidence
    detection, recited = evidence.detection, evidence.outputs.recited

    clean_score = imputation = flagged = None
    if detection.verdict == "no_evidence":
        clean_score = performance.score
    elif detection.verdict == "contaminated" and performance.score:
        imputation = _impute_seen_items(model, evidence, index, bench)
        clean_score = _clean_score(model, imputation) if imputation else None
    if evidence.outputs.has_weights or detection.verdict == "contaminated":
        flagged = share(Sums.of(detection.flagged[bench].tolist()))
    return ModelResult(
        **vars(performance),
        out=out,
        verdict=detection.verdict,
        reason=detection.reason,
        evidence_from=evidence.outputs.name,
        clean_score=clean_score,
        flagged=flagged,
        threshold=detection.threshold,
        weights=detection.weights,
        signals={
            name: mean(sums_without_nan(z[bench & detection.matched]))
            for name, z in detection.scores.items()
        },
        codec=_codec_shares(evidence.signals["codec"], bench),
        partial_prompt=_partial_prompt(evidence.outputs.recitations, len(sets.bench)),
        loss_changes=loss_changes([(o.name, o.item_likelihoods) for o in series], bench),
        checkpoints=checkpoints if base else [],
        counts=_counts(sets, model, base, detection, imputation),
        setup=setup,
        error_rates=calibration.findings(_REPORTED_DETECTORS, model.family) if calibration else [],
        item_counts=item_counts(detection, recited, imputation, bench, false_alarms),
        table=item_table(sets, model, base, evidence.outputs, evidence.signals, detection),
        likelihood_scores=detection.likelihood_score,
        responses=response_table(sets, series),
    )
