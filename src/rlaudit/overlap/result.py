"""The result of `rlaudit overlap`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rlaudit.core.findings import FailCondition, Finding, Severity, counted, worst_first
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.overlap.matching import KINDS
from rlaudit.overlap.searching import Copies, Found, Searcher

MEASURES = (*KINDS, "any")
_HEADLINES: dict[str, tuple[Severity, str]] = {
    "exact": ("serious", "word for word"),
    "near": ("serious", "in other words"),
    "template": ("warning", "with other numbers or names"),
}
_SHOWN = 5
_HIT_COLUMNS = {"item": pl.Int64, "match": pl.String, "likeness": pl.Float64}
_HIT_COLUMNS |= {"with_answer": pl.Boolean, "file": pl.String, "row": pl.Int64}
_HIT_COLUMNS |= {"passage": pl.String, "after": pl.String}


@dataclass(frozen=True)
class OverlapResult(Result):
    items: pl.DataFrame
    hits: pl.DataFrame
    counts: dict[str, int]
    complaints: list[str]
    ignored: list[str]  # each file of the corpus that was not searched, and why
    left_out: list[str]  # the same of the benchmark's files and rows
    doubts: list[str]  # where short questions stand, perhaps by chance

    @staticmethod
    def _rates(items: pl.DataFrame) -> dict[str, Estimate | None]:
        found = items["match"]
        masks = {kind: found == kind for kind in KINDS} | {"any": found != "none"}
        return {name: share(Sums.of(mask)) for name, mask in masks.items()}

    @property
    def rates(self) -> dict[str, Estimate | None]:
        return self._rates(self.items)

    @property
    def benchmarks(self) -> dict[str, dict[str, Estimate | None]]:
        parts = self.items.partition_by("bench", as_dict=True, maintain_order=True)
        return {str(name): self._rates(part) for (name,), part in parts.items()}

    def _gaps(self) -> Iterator[Finding]:
        """What could hide a copy."""
        if short := self.counts["too_short"]:
            headline = f"{counted(short, 'question')} could not be ruled out"
            detail = "They are so short that a corpus can hold them by chance: see too_short in "
            detail += f"items.parquet. {' '.join(self.doubts[:_SHOWN])}"
            yield Finding("too_short", "warning", headline, detail.strip())
        if bad := self.counts["bad_rows"]:
            headline = f"{counted(bad, 'row')} of the corpus could not be read"
            yield Finding("bad_rows", "warning", headline, " ".join(self.complaints))
        if self.ignored:
            headline = f"{counted(len(self.ignored), 'file')} went unsearched"
            yield Finding("ignored", "warning", headline, " ".join(self.ignored[:_SHOWN]))
        if self.left_out:
            headline = "Part of the benchmark could not be read"
            yield Finding("left_out", "warning", headline, " ".join(self.left_out[:_SHOWN]))

    @property
    def unsearched(self) -> str:
        """Why an item that was not found may still be there. Empty if all was searched."""
        return " ".join(f"{gap.headline}." for gap in self._gaps())

    @property
    def statement(self) -> str:
        """The result in a sentence or two, which name no path."""
        held, items = int((self.items["match"] != "none").sum()), len(self.items)
        if not self.unsearched:
            return f"The training text holds {held:,} of {items:,} items in some form."
        if held:
            return (
                f"The training text holds at least {held:,} of {items:,} items. {self.unsearched}"
            )
        return f"Whether the training text holds the items is not known. {self.unsearched}"

    def is_met(self, condition: FailCondition) -> bool | None:
        """None if what was not searched could change the outcome."""
        is_unread = bool(self.counts["bad_rows"] or self.ignored or self.left_out)
        found = self.items["match"]
        held = found != "none" if condition.measure == "any" else found == condition.measure
        closer = KINDS[: KINDS.index(condition.measure)] if condition.measure in KINDS else ()
        possible = held | self.items["too_short"] | (~found.is_in(closer) & is_unread)
        if self.left_out:
            possible = possible.extend_constant(True, len(found))
        outcomes = {
            condition.is_met({condition.measure: share(Sums.of(mask))}) for mask in (held, possible)
        }
        return outcomes.pop() if len(outcomes) == 1 else None

    def _absence(self) -> Finding:
        detail = f"Searched: {counted(self.counts['documents'], 'document')}. A translation "
        detail += "or a free retelling would not be found."
        if self.unsearched:
            return Finding("none", "note", "No copy was found, but the search has gaps", detail)
        return Finding("none", "clear", "No item was found in the corpus", detail)

    def _templates(self) -> Iterator[Finding]:
        if templated := self.counts["templated"]:
            headline = f"{counted(templated, 'item')} came from a template that others share"
            detail = "The same template filled with other values is not counted as a copy."
            yield Finding("templated", "note", headline, detail)

    @property
    def findings(self) -> list[Finding]:
        found = []
        for kind, (severity, how) in _HEADLINES.items():
            if (rate := self.rates[kind]) and rate.count:
                answered = self.items.filter(match=kind)["with_answer"].sum()
                headline = f"The corpus holds {counted(rate.count, 'item')} {how}"
                detail = f"The item's answer stands beside {answered:,} of them."
                found.append(Finding(kind, severity, headline, detail, rate))
        return [*worst_first([*(found or [self._absence()]), *self._gaps()]), *self._templates()]

    def summary(self) -> dict[str, Any]:
        found = {"rates": self.rates, "benchmarks": self.benchmarks, "counts": self.counts}
        return found | {
            "ignored": self.ignored,
            "left_out": self.left_out,
            "findings": self.findings,
            "fail_on": self.conditions,
        }


def overlap_of(
    out: Path,
    rows: list[tuple[str, str, int]],
    searcher: Searcher,
    found: Found,
    files: int,
    ignored: list[str],
    left_out: list[str],
) -> OverlapResult:
    """Each of `rows` is an item's benchmark, its question, and the place of its target."""
    items, hits, doubts = [], [], []
    for item, (bench, question, place) in enumerate(rows):
        copies = found.copies.get(place, Copies())
        best = next((kind for kind in KINDS if kind in copies.counts), None)
        is_unsure = bool(copies.doubtful) or place in searcher.verbatim.only_in_rows
        if copies.doubtful and not best:
            doubts.append(f"Item {item} stands in {copies.doubtful}.")
        items.append(
            {"item": item, "match": best or "none", "count": copies.counts[best] if best else 0}
            | {"with_answer": bool(best and copies.answered[best])}
            | {f"{kind}_count": copies.counts.get(kind, 0) for kind in KINDS}
            | {
                "too_short": is_unsure and not best,
                "templated": searcher.targets[place].is_templated,
                "bench": bench,
                "question": question,
            }
        )
        hits += [{"item": item, **asdict(hit)} for hit in copies.hits]
    table = pl.DataFrame(items)
    counts = {"items": len(items), "files": files}
    counts |= {name: int(table[name].sum()) for name in ("too_short", "templated")}
    counts |= {name: getattr(found, name) for name in ("documents", "text_bytes", "bad_rows")}
    passages = pl.DataFrame(hits, _HIT_COLUMNS)
    return OverlapResult(out, table, passages, counts, found.complaints, ignored, left_out, doubts)
