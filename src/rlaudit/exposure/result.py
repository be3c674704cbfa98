"""The result of `rlaudit model`."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rlaudit.exposure.clean_score import clean_score
from rlaudit.exposure.detection import MOST_UNMATCHED, Detection, Verdict, detect
from rlaudit.exposure.error_rates import Calibration
from rlaudit.exposure.examination import Examination
from rlaudit.exposure.findings import findings_of
from rlaudit.exposure.neighbours import Kinds, kinds_of
from rlaudit.exposure.paradox import SPANS, LossChange, cells, known, loss_changes, losses
from rlaudit.exposure.questions import Sets
from rlaudit.exposure.recitation import SHARES, Recital
from rlaudit.exposure.signals import Signals, evened, number_shares, signals_of, text_features
from rlaudit.findings import Finding
from rlaudit.output import REPORT
from rlaudit.stats import Estimate, Sums, mean, share

_RELIED_ON = ("combined", "wording", "number_swap", "partial_prompt", "paradox")
_UNLISTED = ("out", "table", "error_rates")

BySet = dict[str, Estimate | None]  # "bench" and "control"


@dataclass(frozen=True)
class ModelAudit:
    out: Path
    verdict: Verdict
    reason: str
    evidence_from: str  # the model, or its base if only that shows exposure
    score: Estimate | None
    clean_score: Estimate | None
    control_score: Estimate | None
    base_score: Estimate | None
    flagged: Estimate | None
    threshold: float | None
    weights: dict[str, float]
    signals: dict[str, Estimate | None]  # the benchmark's mean standard score
    codec: BySet
    partial_prompt: dict[str, BySet]
    loss_changes: list[LossChange]
    cells: dict[str, dict[str, Estimate | None]]
    counts: dict[str, int]
    error_rates: list[Finding]  # from a calibration
    table: pl.DataFrame  # the benchmark and then the control

    @property
    def report(self) -> Path:
        return self.out / REPORT

    @property
    def findings(self) -> list[Finding]:
        return findings_of(self) + self.error_rates

    def summary(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name not in _UNLISTED}
        return fields | {"findings": self.findings}


def _detect(
    seen: Examination,
    base: Examination | None,
    sets: Sets,
    kinds: Kinds,
    rate: float,
    barred: Collection[str],
) -> tuple[Signals, Detection]:
    questions, bench = sets.bench + sets.control, np.arange(len(seen.passes)) < len(sets.bench)
    signals = signals_of(questions, seen.passes)
    if base:
        signals["reference"] = losses(base.passes, "question") + signals["loss"]
    recited = np.array([recital.recited for recital in seen.recitals])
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
    sets: Sets,
    tuned: Examination,
    base: Examination | None,
    source: Examination,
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


def assess(
    out: Path,
    sets: Sets,
    series: list[Examination],
    false_alarms: float,
    calibration: Calibration | None = None,
) -> ModelAudit:
    """`series` runs from the base, if there is one, to the model."""
    tuned, base = series[-1], series[0] if len(series) > 1 else None
    bench = np.arange(len(tuned.passes)) < len(sets.bench)
    kinds = kinds_of(tuple(question.text for question in sets.bench + sets.control))
    barred = calibration.barred if calibration else ()
    source, (signals, found) = tuned, _detect(tuned, base, sets, kinds, false_alarms, barred)
    if base and found.verdict != "contaminated":  # RL can hide what its base plainly shows
        in_base = _detect(base, None, sets, kinds, false_alarms, barred)
        if in_base[1].verdict == "contaminated":
            source, (signals, found) = base, in_base

    correct, unmatched = tuned.correct, int((bench & ~found.matched).sum())
    score = share(known(correct[bench]))
    clean, borrowed = score if found.verdict == "no_evidence" else None, 0
    if score and found.verdict == "contaminated" and unmatched <= MOST_UNMATCHED * bench.sum():
        recited = np.array([recital.recited for recital in source.recitals])
        clean, borrowed = clean_score(correct, found.familiarity, recited, kinds, bench)
    parts = {"bench": bench, "control": ~bench}
    return ModelAudit(
        out=out,
        verdict=found.verdict,
        reason=found.reason,
        evidence_from=source.name,
        score=score,
        clean_score=clean,
        control_score=share(known(correct[~bench])),
        base_score=share(known(base.correct[bench])) if base else None,
        flagged=share(Sums.of(found.flagged[bench].tolist())),
        threshold=found.threshold,
        weights=found.weights,
        signals={name: mean(known(z[bench & found.matched])) for name, z in found.scores.items()},
        codec={
            name: share(known(np.ceil(np.sign(signals["codec"][part]) / 2)))
            for name, part in parts.items()
        },
        partial_prompt=_partial_prompt(source.recitals, len(sets.bench)),
        loss_changes=loss_changes([(seen.name, seen.passes) for seen in series], bench),
        cells={name: cells(base.correct[part], correct[part]) for name, part in parts.items()}
        if base
        else {},
        counts={
            "items": len(sets.bench),
            "repeated": len(sets.places) - len(sets.bench),
            "control_items": len(sets.control),
            "dropped_from_control": sets.dropped_from_control,
            "too_long": sum(
                not (p.question and a) for p, a in zip(tuned.passes, tuned.attempts, strict=True)
            ),
            "solutions_too_long": sum(
                bool(q.solution and not p.solution)
                for q, p in zip(sets.bench + sets.control, tuned.passes, strict=True)
            ),
            "undecided": sum(
                bool(a and a.correct is None) for a in tuned.attempts[: len(sets.bench)]
            ),
            "cut_off": sum(
                bool(a and a.ending.cut_off and not a.ending.looping)
                for a in tuned.attempts[: len(sets.bench)]
            ),
            "unmatched": unmatched,
            "estimated_from_control": borrowed,
        },
        error_rates=calibration.findings(_RELIED_ON, tuned.family) if calibration else [],
        table=_table(sets, tuned, base, source, signals, found),
    )
