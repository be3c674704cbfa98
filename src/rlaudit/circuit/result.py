"""The result of `rlaudit circuit`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from rlaudit.circuit.curves import Curves
from rlaudit.circuit.locating import Location
from rlaudit.circuit.surviving import Suppression
from rlaudit.contamination.detection import ContaminationVerdict
from rlaudit.contamination.error_rates import Calibration
from rlaudit.core.findings import Finding, counted, format_estimate, interval, percent
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate

_BASES = {
    "weights": "Resetting their MLPs to the base's takes the suspects' advantage away, and keeping "
    "only them restores it.",
    "weakening": "The base already holds much of the suspects' advantage, so this rests on turning "
    "each MLP down, which is weaker evidence than a difference in weights.",
}


def blocks_named(blocks: list[int]) -> str:
    return f"block{'s' * (len(blocks) > 1)} {', '.join(map(str, blocks))}"


@dataclass(frozen=True)
class CircuitResult(Result):
    verdict: ContaminationVerdict  # of `rlaudit model`
    score: Estimate | None
    clean_score: Estimate | None
    surviving_score: Estimate | None
    withheld_because: str | None
    control_damage: Estimate | None
    decoy_damage: Estimate | None
    paper_recipe: Suppression
    location: Location
    doses: Curves
    counts: dict[str, int]
    table: pl.DataFrame  # the benchmark and then the control
    keys: pl.DataFrame
    error_rates: tuple[Finding, ...] = ()
    protocol: dict[str, Any] = field(default_factory=dict)

    def under(self, calibration: Calibration, family: str) -> "CircuitResult":
        names = ("combined", "anchor", "suppression", "paper_suppression")
        found = replace(self, error_rates=tuple(calibration.findings(names, family)))
        if "suppression" in calibration.barred and self.verdict == "contaminated":
            reason = "In the calibration, suppression did no better than the text alone."
            return replace(found, surviving_score=None, withheld_because=reason)
        return found

    @property
    def anchor(self) -> list[int]:
        return self.location.anchor

    @property
    def adapter(self) -> list[int]:
        return self.location.adapter

    @property
    def curves(self) -> Curves:
        return self.location.curves | self.doses

    @property
    def findings(self) -> list[Finding]:
        return [self._survival(), *self._places(), *self._recipe(), *self.error_rates]

    def _survival(self) -> Finding:
        surviving, score, damage = self.surviving_score, self.score, self.control_damage
        if not (surviving and score and damage):
            headline = "The surviving score is withheld"
            return Finding("surviving", "warning", headline, self.withheld_because or "")
        if self.verdict != "contaminated":
            detail = "There is no evidence that the benchmark was seen, so nothing was suppressed."
            return Finding(
                "surviving", "clear", f"The score of {percent(score.value)} stands", detail
            )
        return Finding(
            "surviving",
            "serious",
            f"Without its memories the model scores {percent(surviving.value)}",
            f"The interval is {interval(surviving)}. The measured score is {percent(score.value)}. "
            f"Gates on {counted(self.counts['gates'], 'key')} cost the control "
            f"{format_estimate(damage)}.",
        )

    def _places(self) -> Iterator[Finding]:
        if not self.anchor:
            detail = (
                "No few blocks stand out in four resamples of five."
                if self.counts["remembered"]
                else "Too few items were seen. The plots show the most familiar items."
            )
            yield Finding("anchor", "note", "No localised circuit was found", detail)
            return
        headline = f"The anchor is {blocks_named(self.anchor)}"
        yield Finding("anchor", "note", headline, _BASES[self.location.basis])
        if self.adapter:
            detail = (
                "Their MLPs read what the anchor writes, and pass on a good part of its effect."
            )
            yield Finding("adapter", "note", f"The adapter is {blocks_named(self.adapter)}", detail)
        else:
            detail = "No later MLP reliably passes on a good part of the anchor's effect."
            yield Finding("adapter", "note", "No adapter was found", detail)

    def _recipe(self) -> Iterator[Finding]:
        score, damage = self.paper_recipe.score, self.paper_recipe.control_damage
        if score and damage:
            yield Finding(
                "paper_recipe",
                "note",
                f"The paper's recipe would give {percent(score.value)}",
                f"It zeroes each item's own top keys, which costs the control "
                f"{percent(damage.value)}. It is for comparison, and estimates no clean score.",
            )

    def summary(self) -> dict[str, Any]:
        apart = (*vars(Result(self.out)), "table", "keys", "location", "doses", "error_rates")
        fields = {name: value for name, value in vars(self).items() if name not in apart}
        curves = {
            analysis: {name: [point._asdict() for point in line] for name, line in lines.items()}
            for analysis, lines in self.curves.items()
        }
        return fields | {"findings": self.findings} | vars(self.location) | {"curves": curves}
