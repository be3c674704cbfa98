"""A calibration file: how each detector did where exposure was known."""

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

FALSE_ALARMS = {"1%": 0.01, "5%": 0.05}


@dataclass(frozen=True)
class Detector:
    title: str
    earned: bool  # it did better than the text alone
    auroc: Estimate
    recall: dict[str, Estimate]  # at each of FALSE_ALARMS
    thresholds: dict[str, float]


@dataclass(frozen=True)
class Calibration:
    model: str
    family: str
    baseline: Estimate  # the AUROC of the text alone
    detectors: dict[str, Detector]
    schema: int = SCHEMA

    @property
    def barred(self) -> frozenset[str]:
        return frozenset(name for name, detector in self.detectors.items() if not detector.earned)

    def findings(self, names: Iterable[str], family: str) -> list[Finding]:
        """The error rates of those detectors, for a model of `family`."""
        found = []
        for detector in (self.detectors[name] for name in names if name in self.detectors):
            auroc, recall = detector.auroc, detector.recall["1%"]
            detail = (
                f"On {self.model} its AUROC was {auroc.value:.2f} ({auroc.low:.2f} to "
                f"{auroc.high:.2f}). At 1% false alarms it found {percent(recall.value)} of the "
                f"seen items ({interval(recall)})."
            )
            words = "beat" if detector.earned else "carries no weight: it did not beat"
            headline = f"{detector.title} {words} the text alone"
            found.append(Finding("calibration", "note", headline, detail))
        if family != self.family:
            headline = f"The calibration is of a {self.family} model, and this is a {family} model"
            found.append(Finding("family", "warning", headline, "Its rates may not carry over."))
        return found


def read_calibration(name: str | os.PathLike[str] | None) -> Calibration | None:
    """`name` is the file, or the `--out` of `rlaudit calibrate`."""
    if name is None:
        return None
    path = Path(name, CALIBRATION) if Path(name).is_dir() else Path(name)
    try:
        found = msgspec.json.decode(path.read_text("utf-8-sig"), type=Calibration)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not the {CALIBRATION} of rlaudit calibrate: {error}") from None
    if found.schema > SCHEMA:
        raise InputError(f"{path} is from a later rlaudit.")
    for one in found.detectors.values():
        is_whole = one.recall.keys() == one.thresholds.keys() == FALSE_ALARMS.keys()
        if not is_whole or one.auroc.low is None or one.auroc.high is None:
            raise InputError(f"{path} lacks some of the rates of '{one.title}'.")
    return found
