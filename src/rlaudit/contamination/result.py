"""The result of `rlaudit model`."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rlaudit.contamination.clean_score import clean_score
from rlaudit.contamination.detection import (
    MOST_UNMATCHED,
    ContaminationVerdict,
    Detection,
    detect,
    from_recitals,
)
from rlaudit.contamination.error_rates import Calibration
from rlaudit.contamination.findings import findings_of
from rlaudit.contamination.model_outputs import ModelOutputs
from rlaudit.contamination.neighbours import NeighbourIndex, neighbour_index
from rlaudit.contamination.paradox import SPANS, LossChange, loss_changes, losses
from rlaudit.contamination.performance import (
    BySet,
    Performance,
    performance,
    response_table,
    roles_of,
)
from rlaudit.contamination.recitation import SHARES, Recital
from rlaudit.contamination.scores import Bounds, with_truncation_bounds
from rlaudit.contamination.setting import Setting
from rlaudit.contamination.signals import Signals, evened, number_shares, signals_of, text_features
from rlaudit.core.arrays import Mask, sums_without_nan
from rlaudit.core.findings import Finding
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, mean, share
from rlaudit.data.item_sets import ItemSets

_RELIED_ON = ("combined", "wording", "number_swap", "partial_prompt", "paradox")
_UNLISTED = ("out", "table", "responses", "error_rates", "setting")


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
    bounds: dict[str, Bounds]


@dataclass(frozen=True)
class ModelResult(Result, Performance):
    verdict: ContaminationVerdict
    reason: str
    evidence_from: str  # the model, or its base if only that shows exposure
    clean_score: Estimate | None
    flagged: Estimate | None
    threshold: float | None
    weights: dict[str, float]
    signals: dict[str, Estimate | None]  # the benchmark's mean standard score
    codec: BySet
    partial_prompt: dict[str, BySet]
    loss_changes: list[LossChange]
    checkpoints: list[CheckpointResult]  # from the base to the model, if there is a base
    setting: Setting
    counts: dict[str, int]
    error_rates: list[Finding]  # from a calibration
    table: pl.DataFrame  # the benchmark and then the control
    responses: pl.DataFrame

    @property
    def findings(self) -> list[Finding]:
        return findings_of(self) + self.error_rates

    def summary(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name not in _UNLISTED}
        setting = {"protocol": self.setting.protocol, "same_weights": self.setting.same_weights}
        return fields | setting | {"findings": self.findings}


def _detect(
    seen: ModelOutputs,
    base: ModelOutputs | None,
    sets: ItemSets,
    kinds: NeighbourIndex,
    rate: float,
    barred: Collection[str],
) -> tuple[Signals, Detection]:
    questions, bench = sets.bench + sets.control, np.arange(len(seen.passes)) < len(sets.bench)
    signals = signals_of(questions, seen.passes)
    if base and base.has_weights:
        signals["reference"] = losses(base.passes, "question") + signals["loss"]
    recited = np.array([recital.recited for recital in seen.recitals])
    if not seen.has_weights:
        return signals, from_recitals(recited, bench)
    return signals, detect(
        evened(signals, seen.passes, kinds, bench),
        text_features(questions, seen.passes),
        number_shares(questions, seen.passes),
        kinds,
        bench,
        recited,
        rate,
        barred,
    )


def _partial_prompt(recitals: list[Recital], split: int) -> dict[str, BySet]:
    columns: dict[str, list[Any]] = {
        f"exact_{given}": [recital.exact.get(given) for recital in recitals] for given in SHARES
    }
    for name in ("recited", "rouge_l", "answer_match", "chance_match"):
        columns[name] = [getattr(recital, name) for recital in recitals]
    return {
        name: {
            title: (mean if name == "rouge_l" else share)(Sums.of(part))
            for title, part in (("bench", values[:split]), ("control", values[split:]))
        }
        for name, values in columns.items()
    }


def _table(
    sets: ItemSets,
    tuned: ModelOutputs,
    base: ModelOutputs | None,
    source: ModelOutputs,
    signals: Signals,
    found: Detection,
) -> pl.DataFrame:
    questions = sets.bench + sets.control
    columns: dict[str, Any] = {
        **sets.columns(),
        "correct": tuned.correct,
        "exposure": found.exposure,
        "familiarity": found.familiarity,
        "flagged": found.flagged,
        "matched": found.matched,
        "response": pl.Series([a and a.response for a in tuned.attempts], dtype=pl.String),
        "base_response": pl.Series(
            [a and a.response for a in (base.attempts if base else [None] * len(questions))],
            dtype=pl.String,
        ),
        "base_correct": base.correct if base else np.full(len(questions), np.nan),
    }
    for prefix, seen in (("", tuned), ("base_", base)):
        said = seen.attempts if seen else [None] * len(questions)
        columns[f"{prefix}cut_off"] = pl.Series([a and a.cut_off for a in said], dtype=pl.Boolean)
        columns[f"{prefix}accuracy"] = seen.marks.passing() if seen else np.full(len(said), np.nan)
    for name, kind in (
        ("recited", pl.Boolean),
        ("cut", pl.Int32),
        ("continuation", pl.String),
        ("rouge_l", pl.Float64),
    ):
        columns[name] = pl.Series(
            [getattr(recital, name) for recital in source.recitals], dtype=kind
        )
    columns |= signals | {f"{name}_z": z for name, z in found.scores.items()}
    for span in SPANS if base else ():
        assert base
        columns[f"{span}_loss_change"] = losses(tuned.passes, span) - losses(base.passes, span)
    table = pl.DataFrame(columns).fill_nan(None)
    return table.with_columns(pl.col("correct", "base_correct").cast(pl.Boolean))


def _clean_score(
    tuned: ModelOutputs, source: ModelOutputs, found: Detection, kinds: NeighbourIndex, bench: Mask
) -> tuple[Estimate | None, int]:
    """Of a contaminated model, with the count of items for which the control stood in."""
    if (bench & ~found.matched).sum() > MOST_UNMATCHED * bench.sum():
        return None, 0
    recited = np.array([recital.recited for recital in source.recitals])
    (least, borrowed), (most, _) = (
        clean_score(tuned.marks.passing(1, hopeful), found.familiarity, recited, kinds, bench)
        for hopeful in (False, True)
    )
    # It is withheld with the score. Fewer items stand behind it, so its interval is wider anyway.
    return with_truncation_bounds(least, least, most, may_withhold=False).estimate, borrowed


def _counts(
    sets: ItemSets, tuned: ModelOutputs, base: ModelOutputs | None, found: Detection
) -> dict[str, int]:
    on_bench, questions = tuned.answers[: len(sets.bench)], sets.bench + sets.control
    return {
        "items": len(sets.bench),
        "repeated": len(sets.places) - len(sets.bench),
        "control_items": len(sets.control),
        "dropped_from_control": sets.dropped_from_control,
        "too_long": tuned.too_long,
        "solutions_too_long": tuned.has_weights
        * sum(
            bool(q.worked_solution and not p.solution)
            for q, p in zip(questions, tuned.passes, strict=True)
        ),
        "undecided": sum(any(a.undecided for a in said) for said in on_bench),
        "base_undecided": sum(
            any(a.undecided for a in said) for said in base.answers[: len(sets.bench)]
        )
        if base
        else 0,
        "cut_off": sum(any(a.cut_off for a in said) for said in on_bench),
        "unmatched": int((~found.matched[: len(sets.bench)]).sum()),
    }


def _checkpoints(
    series: list[ModelOutputs], verdicts: list[ContaminationVerdict], bench: Mask, comparable: bool
) -> list[CheckpointResult]:
    results = []
    for seen, role, verdict in zip(series, roles_of(series), verdicts, strict=True):
        own = performance(seen, None if role == "base" else series[0], bench, comparable)
        figures = own.score, own.control_score, own.gain, own.pass_at_k
        cut_off = own.cut_off["model"]["bench"]
        results.append(CheckpointResult(seen.name, role, verdict, *figures, cut_off, own.bounds))
    return results


def assess(
    out: Path,
    sets: ItemSets,
    series: list[ModelOutputs],
    false_alarms: float,
    calibration: Calibration | None = None,
    setting: Setting | None = None,
) -> ModelResult:
    """`series` runs from the base, if there is one, to the model."""
    tuned, base, setting = series[-1], series[0] if len(series) > 1 else None, setting or Setting()
    bench = np.arange(len(tuned.passes)) < len(sets.bench)
    kinds = neighbour_index(tuple(question.question for question in sets.bench + sets.control))
    barred = calibration.barred if calibration else ()
    detected = [
        _detect(seen, None if seen is base else base, sets, kinds, false_alarms, barred)
        for seen in series
    ]
    verdicts = [found.verdict for _, found in detected]
    # RL can hide what its base plainly shows.
    chosen = 0 if verdicts[0] == "contaminated" != verdicts[-1] else -1
    source, (signals, found) = series[chosen], detected[chosen]
    scores = performance(tuned, base, bench, not setting.incomparable)
    clean, borrowed = scores.score if found.verdict == "no_evidence" else None, 0
    if scores.score and found.verdict == "contaminated":
        clean, borrowed = _clean_score(tuned, source, found, kinds, bench)
    scored = [(seen.name, seen.passes) for seen in series]
    return ModelResult(
        **vars(scores),
        out=out,
        verdict=found.verdict,
        reason=found.reason,
        evidence_from=source.name,
        clean_score=clean,
        flagged=share(Sums.of(found.flagged[bench].tolist()))
        if source.has_weights or found.verdict == "contaminated"
        else None,
        threshold=found.threshold,
        weights=found.weights,
        signals={
            name: mean(sums_without_nan(z[bench & found.matched]))
            for name, z in found.scores.items()
        },
        codec={
            name: share(sums_without_nan(np.ceil(np.sign(signals["codec"][part]) / 2)))
            for name, part in (("bench", bench), ("control", ~bench))
        },
        partial_prompt=_partial_prompt(source.recitals, len(sets.bench)),
        loss_changes=loss_changes(scored, bench),
        checkpoints=_checkpoints(series, verdicts, bench, not setting.incomparable) if base else [],
        setting=setting,
        counts=_counts(sets, tuned, base, found) | {"estimated_from_control": borrowed},
        error_rates=calibration.findings(_RELIED_ON, tuned.family) if calibration else [],
        table=_table(sets, tuned, base, source, signals, found),
        responses=response_table(sets, series),
    )
