"""The result of `rlaudit calibrate`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rlaudit.calibrate.detectors import TITLES
from rlaudit.calibrate.ranking import auroc, bar, beats, correction_error, recall
from rlaudit.contamination.error_rates import FALSE_ALARMS, Calibration, Detector
from rlaudit.core.arrays import Mask, Values
from rlaudit.core.findings import Finding, counted, format_estimate, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.overlap.matching import KINDS

ALL = "all"
FEWEST = 5  # items in a group
_MOST_DOSES = 4


class Truth(NamedTuple):
    """Each runs over the benchmark."""

    match: Any  # as `overlap` labelled it, and "unknown" if the question is too short
    count: Any
    correct: Values
    clean: Values  # the twin's marks if there is one, else the unseen items'

    @property
    def unseen(self) -> Mask:
        return np.asarray(self.match == "none")

    def groups(self) -> dict[str, Mask]:
        """All seen items; each kind of copy; and each kind by dose."""
        seen = np.isin(self.match, KINDS)
        doses = np.unique(self.count[seen]).tolist()
        bands = [(n, n) for n in doses]
        if len(doses) > _MOST_DOSES:
            bands = [(1, 1), (2, 7), (8, 63), (64, max(64, doses[-1]))]
        found = {ALL: seen} | {kind: self.match == kind for kind in KINDS}
        for kind in KINDS:
            for low, high in bands:
                title = f"{kind} ×{low}" + f"–{high}" * (high > low)
                found[title] = found[kind] & (self.count >= low) & (self.count <= high)
        return {name: mask for name, mask in found.items() if mask.sum() >= FEWEST}


@dataclass(frozen=True)
class Rates:
    auroc: Estimate
    recall: dict[str, Estimate]
    score_error: Estimate | None  # once the items flagged at 5% false alarms are left out


def rates_of(score: Values, truth: Truth, seed: int) -> dict[str, Rates]:
    unseen, found = score[truth.unseen], {}
    flagged = score > bar(unseen, FALSE_ALARMS["5%"])
    for name, group in truth.groups().items():
        both = group | truth.unseen
        found[name] = Rates(
            auroc(score[group], unseen),
            {title: recall(score[group], unseen, rate) for title, rate in FALSE_ALARMS.items()},
            correction_error(truth.correct[both], flagged[both], truth.clean[both], seed),
        )
    return found


def calibration_of(
    model: str,
    family: str,
    scores: dict[str, Values],
    rates: dict[str, dict[str, Rates]],
    truth: Truth,
) -> Calibration:
    """Weight is earned on all seen items, or on the exact copies, which the others may dilute."""
    tried = [mask for name, mask in truth.groups().items() if name in (ALL, "exact")]
    detectors = {
        name: Detector(
            TITLES[name],
            any(beats(score, scores["text"], seen, truth.unseen) for seen in tried),
            rates[name][ALL].auroc,
            rates[name][ALL].recall,
            {title: float(bar(score[truth.unseen], rate)) for title, rate in FALSE_ALARMS.items()},
        )
        for name, score in scores.items()
        if name != "text"
    }
    return Calibration(model, family, rates["text"][ALL].auroc, detectors)


def transferred(
    other: Calibration, scores: dict[str, Values], truth: Truth
) -> dict[str, dict[str, Estimate | None]]:
    """What another calibration's thresholds give here."""
    parts = {"False alarms": truth.unseen, "Recall": truth.groups()[ALL]}
    return {
        name: {
            f"{words} at its {title}": share(Sums.of((scores[name][mask] > threshold).tolist()))
            for title, threshold in detector.thresholds.items()
            for words, mask in parts.items()
        }
        for name, detector in other.detectors.items()
        if name in scores
    }


@dataclass(frozen=True)
class CalibrateResult(Result):
    calibration: Calibration
    rates: dict[str, dict[str, Rates]]  # by detector and group
    scores: dict[str, Estimate | None]  # measured, true, and as the commands corrected it
    labels_agree: Estimate | None  # with the planting record
    anchor: list[int] | None
    adapter: list[int] | None
    transfer: dict[str, dict[str, Estimate | None]]
    skipped: dict[str, str]
    items: pl.DataFrame

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"detector": name, "group": group, "measure": measure, "items": one.auroc.of}
            | {bound: getattr(estimate, bound) for bound in ("value", "low", "high")}
            for name, groups in self.rates.items()
            for group, one in groups.items()
            for measure, estimate in {
                "auroc": one.auroc,
                **{f"recall_at_{title[:-1]}": x for title, x in one.recall.items()},
                "score_error": one.score_error,
            }.items()
            if estimate
        )

    def _caveats(self) -> Iterator[Finding]:
        baseline = self.calibration.baseline
        if (baseline.low or 0) > 0.5:
            detail = f"The text alone tells them apart, with an AUROC of {baseline.value:.2f}."
            yield Finding("baseline", "warning", "Seen and unseen items simply differ", detail)
        if agree := self.labels_agree:
            severity: Any = "clear" if agree.value == 1 else "warning"
            headline = "The labels from overlap agree with the planting record"
            yield Finding("labels", severity, headline, "In kind of copy and in dose.", agree)
        for name, reason in self.skipped.items():
            yield Finding("skipped", "warning", f"The detectors of {name} were not scored", reason)

    @property
    def findings(self) -> list[Finding]:
        detectors = sorted(self.calibration.detectors.values(), key=lambda d: -d.auroc.value)
        earned, best = [d.title for d in detectors if d.earned], detectors[0]
        rest = [d.title for d in detectors if not d.earned]
        found = best.recall["1%"]
        return [
            Finding(
                "earned",
                "note",
                f"{len(earned)} of {counted(len(detectors), 'detector')} beat the text alone",
                f"These carry no weight: {'; '.join(rest)}." if rest else "",
            ),
            Finding(
                "best",
                "note",
                f"Highest AUROC, {best.auroc.value:.2f}: {best.title}",
                f"At 1% false alarms it finds {format_estimate(found)}.",
            ),
            *worst_first([*self._caveats()]),
        ]

    def summary(self) -> dict[str, Any]:
        fields = {
            name: value
            for name, value in vars(self).items()
            if name not in ("items", *vars(Result(self.out)))
        }
        return fields | {"findings": self.findings}
