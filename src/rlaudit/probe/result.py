"""The result of `rlaudit probe`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from rlaudit.circuit.passes import Arrays
from rlaudit.contamination.detection import FEWEST_CONTROLS
from rlaudit.contamination.error_rates import Calibration
from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.findings import Finding, counted, interval, percent
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, change, difference, mean, share, with_seeds
from rlaudit.data.item_sets import ItemSets

Verdict = Literal["suspicious", "no_evidence", "inconclusive"]

TITLES = {
    "accuracy": "Accuracy",
    "answer_loss": "Log-perplexity of the answer",
    "prompt_loss": "Log-perplexity of the question",
    "anchor_activity": "Log of the anchor's activity",
}
_SURE = 1.3  # widens a 95% interval, so that two one-sided tests err 1% of the time
_UNLISTED = ("out", "table", "is_barred", "error_rates")
_IDLE = 0.1  # of the groups have unequal rewards


@dataclass(frozen=True)
class Change:
    """After minus before. Each interval covers both the choice of items and that of seeds."""

    bench: Estimate | None
    control: Estimate | None
    difference: Estimate | None


def change_of(moves: Values, bench: Mask, is_share: bool) -> Change:
    """`moves` has a row for each seed."""
    whole = ~np.isnan(moves).any(0)
    parts = [moves[:, whole & part] for part in (bench, ~bench)]
    ours, theirs = (
        (change if is_share else mean)(sums_without_nan(part.mean(0))) for part in parts
    )
    a, b = (part.sum(1) / max(1, part.shape[1]) for part in parts)
    gap = with_seeds(difference(ours, theirs), a - b)
    return Change(with_seeds(ours, a), with_seeds(theirs, b), gap)


def _is_sure(estimate: Estimate | None, sign: int) -> bool:
    if not estimate or estimate.high is None:
        return False
    return sign * estimate.value > _SURE * (estimate.high - estimate.value)


@dataclass(frozen=True)
class ProbeResult(Result):
    score: Estimate | None
    control_score: Estimate | None
    changes: dict[str, Change]
    training: dict[str, float]
    counts: dict[str, int]
    table: pl.DataFrame  # the benchmark and then the control
    is_barred: bool = False
    lora: int = 0  # the rank, or 0 if every block's weights were trained
    error_rates: tuple[Finding, ...] = ()

    def under(self, calibration: Calibration, family: str) -> "ProbeResult":
        rates = tuple(calibration.findings(("probe", "paradox"), family))
        return replace(self, is_barred="probe" in calibration.barred, error_rates=rates)

    @property
    def _obstacle(self) -> str | None:
        if self.is_barred:
            return "In the calibration, the probe did no better than the text alone."
        if self.training["mixed_groups"] < _IDLE:
            return "The rewards seldom differed within a group, so training taught next to nothing."
        if self.counts["seeds"] < 2:
            return "One seed cannot tell an effect from the luck of a run. Raise --seeds."
        if min(self.counts["items"], self.counts["control_items"]) < FEWEST_CONTROLS:
            return f"--bench and --control each need {FEWEST_CONTROLS} items or more."
        return None

    @property
    def verdict(self) -> Verdict:
        if self._obstacle:
            return "inconclusive"
        for measure, sign in (("accuracy", 1), ("answer_loss", -1)):
            found = self.changes[measure]
            gained = found.bench and sign * found.bench.value > 0
            if gained and _is_sure(found.difference, sign):
                return "suspicious"
        return "no_evidence"

    def _verdict(self) -> Finding:
        if self._obstacle:
            return Finding("verdict", "warning", "The probe is inconclusive", self._obstacle)
        if self.verdict == "suspicious":
            headline = "The reward helped the benchmark more than the control"
            detail = "Memorised items respond so, and so can easier ones. Run rlaudit model."
            return Finding("verdict", "warning", headline, detail)
        headline = "The reward helped the benchmark no more than the control"
        detail = "This clears nothing: planted items often escape the probe. Run rlaudit model."
        return Finding("verdict", "note", headline, detail)

    def _differences(self) -> Iterator[Finding]:
        for measure, found in self.changes.items():
            gap, is_share = found.difference, measure == "accuracy"
            if gap and found.bench and found.control and gap.low is not None:
                show = percent if is_share else "{:+.3f}".format
                reach = interval(gap) if is_share else f"{gap.low:+.3f} to {gap.high:+.3f}"
                headline = f"{TITLES[measure]} moved by {show(found.bench.value)} on the benchmark"
                headline += f", and by {show(found.control.value)} on the control"
                yield Finding(measure, "note", headline, f"The difference is {reach}.")

    @property
    def findings(self) -> list[Finding]:
        found = [self._verdict(), *self._differences()]
        if dropped := self.counts["dropped_from_data"]:
            headline = f"{counted(dropped, 'problem')} had to be dropped from --data"
            found.append(Finding("dropped", "warning", headline, "The probe measures on them."))
        if self.lora:
            headline = f"The copies were trained with LoRA, of rank {self.lora}"
            detail = "That is the default where training every weight would not fit in memory."
            found.append(Finding("lora", "note", headline, detail))
        return [*found, *self.error_rates]

    def summary(self) -> dict[str, Any]:
        fields = {
            name: value
            for name, value in vars(self).items()
            if name not in (*_UNLISTED, *vars(Result(self.out)))
        }
        return {"verdict": self.verdict, **fields, "findings": self.findings}


def probed(
    out: Path, sets: ItemSets, before: Arrays, after: list[Arrays], dropped: int
) -> ProbeResult:
    questions = sets.bench + sets.control
    bench = np.arange(len(questions)) < len(sets.bench)
    moves = {name: np.stack([run[name] - before[name] for run in after]) for name in TITLES}
    columns: dict[str, Any] = sets.columns()
    for name in TITLES:
        columns |= {f"{name}_before": before[name], f"{name}_change": moves[name].mean(0)}
    return ProbeResult(
        out,
        share(sums_without_nan(before["accuracy"][bench])),
        share(sums_without_nan(before["accuracy"][~bench])),
        {name: change_of(values, bench, name == "accuracy") for name, values in moves.items()},
        {
            "mixed_groups": float(np.mean([run["mixed_groups"] for run in after])),
            "clip_rate": float(np.mean([run["clip_rate"] for run in after])),
            "first_entropy": float(np.mean([run["entropy"][0] for run in after])),
            "last_entropy": float(np.mean([run["entropy"][-1] for run in after])),
        },
        {"items": len(sets.bench), "control_items": len(sets.control)}
        | {"seeds": len(after), "dropped_from_data": dropped},
        pl.DataFrame(columns).fill_nan(None),
    )
