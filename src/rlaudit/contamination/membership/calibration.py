"""The calibration.json of `rlaudit calibrate`: how each detector did where exposure was known."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rlaudit.core.errors import InputError
from rlaudit.core.findings import Finding, interval, percent
from rlaudit.core.output import CALIBRATION
from rlaudit.core.result import SCHEMA
from rlaudit.core.stats import Estimate

FALSE_ALARMS = {"1%": 0.01, "5%": 0.05}  # the false-positive rates at which recall is measured


@dataclass(frozen=True)
class DetectorCalibration:
    title: str
    earned: bool  # it beat the baseline, and so may be given weight
    auroc: Estimate
    recall: dict[str, Estimate]  # at each of FALSE_ALARMS
    thresholds: dict[str, float]

    @property
    def is_complete(self) -> bool:
        has_interval = self.auroc.low is not None and self.auroc.high is not None
        return has_interval and self.recall.keys() == self.thresholds.keys() == FALSE_ALARMS.keys()


@dataclass(frozen=True)
class Calibration:
    model: str
    family: str
    baseline: Estimate  # the AUROC of a classifier that sees only the text, and no model
    detectors: dict[str, DetectorCalibration]
    schema: int = SCHEMA

    @property
    def barred(self) -> frozenset[str]:
        """The detectors that did not beat the baseline."""
        return frozenset(name for name, detector in self.detectors.items() if not detector.earned)

    def _finding(self, detector: DetectorCalibration) -> Finding:
        auroc, recall = detector.auroc, detector.recall["1%"]
        outcome = "beat" if detector.earned else "carries no weight: it did not beat"
        detail = (
            f"On {self.model} its AUROC was {auroc.value:.2f} ({auroc.low:.2f} to "
            f"{auroc.high:.2f}). At 1% false alarms it found {percent(recall.value)} of the "
            f"seen items ({interval(recall)})."
        )
        headline = f"{detector.title} {outcome} a baseline that sees only the text"
        return Finding("calibration", "note", headline, detail)

    def findings(self, names: Iterable[str], family: str) -> list[Finding]:
        """The error rates of those detectors, for a model of `family`."""
        findings = [self._finding(self.detectors[name]) for name in names if name in self.detectors]
        if family != self.family:
            headline = f"The calibration is of a {self.family} model, and this is a {family} model"
            findings.append(Finding("family", "warning", headline, "Its rates may not carry over."))
        return findings


def read_calibration(name: str | os.PathLike[str] | None) -> Calibration | None:
    """`name` is the file, or the `--out` of `rlaudit calibrate`."""
    if name is None:
        return None
    path = Path(name, CALIBRATION) if Path(name).is_dir() else Path(name)
    try:
        calibration = msgspec.json.decode(path.read_text("utf-8-sig"), type=Calibration)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not the {CALIBRATION} of rlaudit calibrate: {error}") from None
    if calibration.schema > SCHEMA:
        raise InputError(f"{path} is from a later rlaudit.")
    for detector in calibration.detectors.values():
        if not detector.is_complete:
            raise InputError(f"{path} lacks some of the rates of '{detector.title}'.")
    return calibration
