"""The result of `rlaudit perturb`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, get_args

import polars as pl

from rlaudit.core.findings import Finding, counted, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.perturb.model_written import Outcome
from rlaudit.perturb.numerals import NON_TERMINATING, Value, shape_of
from rlaudit.perturb.variants import ItemVariants, Kind, Variant

VARIANTS, ALTERED = "variants.jsonl", "altered.jsonl"
KINDS: tuple[Kind, ...] = get_args(Kind)
_ITEM_COLUMNS = {"item": pl.Int64, "kind": pl.String, "variants": pl.Int64, "altered": pl.Int64}
_ITEM_COLUMNS |= {"reason": pl.String, "question": pl.String}
_SHOWN = 5


def _sizes(values: list[Value]) -> dict[str, float]:
    shapes = [shape_of(value) for value in values]
    return {
        "digits": fmean(shape.digits for shape in shapes),
        "significant_digits": fmean(shape.significant for shape in shapes),
        "decimals": fmean(shape.decimals % NON_TERMINATING for shape in shapes),
    }


@dataclass(frozen=True)
class PerturbResult(Result):
    varied: list[ItemVariants]
    model_outcomes: Counter[Outcome] | None  # None without a server
    left_out: list[str]  # the benchmark's files and rows that gave no item, and why

    @cached_property
    def variants(self) -> list[dict[str, Any]]:
        """The rows of variants.jsonl."""
        return [
            {"item": index, "variant": number, "question": v.question, "answer": v.answer}
            | {"kind": v.kind, "changes": v.changes, "match": v.match, "solution": v.solution}
            for index, entry in enumerate(self.varied)
            for number, v in enumerate(entry.variants)
        ]

    @cached_property
    def altered(self) -> list[dict[str, Any]]:
        """The rows of altered.jsonl. No field is named like a gold, so nothing grades them."""
        return [
            {"item": index, **altered._asdict(), "stale_answer": entry.item.answer}
            for index, entry in enumerate(self.varied)
            for altered in entry.altered
        ]

    @cached_property
    def items(self) -> pl.DataFrame:
        rows = [
            {
                "item": index,
                "kind": entry.variants[0].kind if entry.variants else "none",
                "variants": len(entry.variants),
                "altered": len(entry.altered),
                "reason": entry.reason,
                "question": entry.item.question,
            }
            for index, entry in enumerate(self.varied)
        ]
        return pl.DataFrame(rows, _ITEM_COLUMNS)

    @property
    def coverage(self) -> dict[str, Estimate | None]:
        """Shares of the items. All of an item's variants are of one kind."""
        kinds = self.items["kind"]
        masks = {kind: kinds == kind for kind in (*KINDS, "none")}
        masks["altered"] = self.items["altered"] > 0
        return {name: share(Sums.of(mask)) for name, mask in masks.items()}

    @property
    def reasons(self) -> dict[str, int]:
        """Why items' numbers were not redrawn, commonest first."""
        return dict(Counter(e.reason.value for e in self.varied if e.reason).most_common())

    def _of_kind(self, kind: Kind) -> list[Variant]:
        return [v for entry in self.varied for v in entry.variants if v.kind == kind]

    @cached_property
    def difficulty(self) -> dict[str, Any] | None:
        """The mean size of the givens and step results, in redrawn variants and originals."""
        if not (redrawn := self._of_kind("numbers")):
            return None
        pairs = [pair for variant in redrawn for pair in variant.quantities]
        return {
            "originals": _sizes([old for old, _ in pairs]),
            "variants": _sizes([new for _, new in pairs]),
            "matches": dict(Counter(str(variant.match) for variant in redrawn).most_common()),
            "numbers_changed": fmean(variant.numbers_changed for variant in redrawn),
        }

    def _kinds(self) -> Iterator[Finding]:
        coverage, counts = self.coverage, Counter(self.items["kind"])
        items = {kind: counted(count, "item") for kind, count in counts.items()}
        variants = {kind: counted(len(self._of_kind(kind)), "variant") for kind in KINDS}
        if counts["numbers"]:
            detail = f"{variants['numbers']}, whose golds come from replaying the worked solution. "
            detail += "A mistake in that solution carries over."
            headline = f"New numbers and a new gold for {items['numbers']}"
            yield Finding("numbers", "note", headline, detail, coverage["numbers"])
        if counts["model"]:
            detail = f"{variants['model']}, whose golds are answers on which all of the model's "
            detail += "solutions agreed. Nothing else checked them, or their difficulty."
            headline = f"Variants that a model wrote for {items['model']}"
            yield Finding("model", "note", headline, detail, coverage["model"])
        if counts["surface"]:
            detail = f"{variants['surface']} with other names, letters, notation or wording. A "
            detail += "model that recalls the original's answer still gets these right, so they "
            detail += 'are no control: for --control, leave out the rows whose kind is "surface".'
            headline = f"For {items['surface']}, the variants keep the original's gold"
            yield Finding("surface", "warning", headline, detail, coverage["surface"])
        if counts["none"]:
            detail = "A score on the variants leaves these out, so compare it with the score on "
            detail += "the other items. items.parquet says which they are."
            yield Finding(
                "none", "warning", f"No variant for {items['none']}", detail, coverage["none"]
            )

    @property
    def findings(self) -> list[Finding]:
        findings = list(self._kinds())
        if (rate := self.coverage["altered"]) and rate.count:
            detail = f"{ALTERED} has {counted(len(self.altered), 'question')} with one number "
            detail += (
                "changed and no gold. A model that gives the old answer is probably recalling it."
            )
            headline = f"Altered questions for {counted(rate.count, 'item')}"
            findings.append(Finding("altered", "note", headline, detail, rate))
        if self.model_outcomes and self.model_outcomes.total():
            outcomes = [
                f"{name.replace('_', ' ')} {n:,}" for name, n in self.model_outcomes.items() if n
            ]
            headline = f"{self.model_outcomes[Outcome.KEPT]:,} of the model's variants were kept"
            detail = f"Of {self.model_outcomes.total():,} wanted: {', '.join(outcomes)}."
            findings.append(Finding("model_outcomes", "note", headline, detail))
        if self.left_out:
            headline = "Part of the benchmark could not be read"
            findings.append(
                Finding("left_out", "warning", headline, " ".join(self.left_out[:_SHOWN]))
            )
        return worst_first(findings)

    def summary(self) -> dict[str, Any]:
        counts = {"items": len(self.varied), "variants": len(self.variants)}
        return {
            "coverage": self.coverage,
            "counts": counts | {"altered": len(self.altered)},
            "reasons": self.reasons,
            "difficulty": self.difficulty,
            "model_outcomes": None if self.model_outcomes is None else dict(self.model_outcomes),
            "left_out": self.left_out,
            "findings": self.findings,
        }
