"""The result of `rlaudit overlap`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from rlaudit.corpus.matching import KINDS
from rlaudit.corpus.searching import Copies, Found
from rlaudit.corpus.targets import Target
from rlaudit.findings import Finding, Severity, counted, worst_first
from rlaudit.output import REPORT
from rlaudit.stats import Estimate, Sums, share

MEASURES = (*KINDS, "any")
_HEADLINES: dict[str, tuple[Severity, str]] = {
    "exact": ("serious", "word for word"),
    "near": ("serious", "in other words"),
    "template": ("warning", "with other numbers or names"),
}
_HIT_COLUMNS = {"item": pl.Int64, "match": pl.String, "likeness": pl.Float64}
_HIT_COLUMNS |= {"with_answer": pl.Boolean, "file": pl.String, "row": pl.Int64}
_HIT_COLUMNS |= {"passage": pl.String, "after": pl.String}


@dataclass(frozen=True)
class Overlap:
    out: Path
    items: pl.DataFrame
    hits: pl.DataFrame
    counts: dict[str, int]
    complaints: list[str]
    ignored: list[str]
    conditions: dict[str, bool | None] = field(default_factory=dict)  # each --fail-on option

    @property
    def report(self) -> Path:
        return self.out / REPORT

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

    def _caveats(self) -> Iterator[Finding]:
        if short := self.counts["too_short"]:
            headline = f"{counted(short, 'question')} could not be searched for in running text"
            detail = "They are so short that any large corpus holds them by chance."
            yield Finding("too_short", "note", headline, detail)
        if bad := self.counts["bad_rows"]:
            headline = f"{counted(bad, 'row')} of the corpus could not be read"
            yield Finding("bad_rows", "warning", headline, " ".join(self.complaints))
        if self.ignored:
            headline = f"{counted(len(self.ignored), 'file')} went unsearched"
            yield Finding("ignored", "warning", headline, " ".join(self.ignored[:5]))

    @property
    def findings(self) -> list[Finding]:
        found = []
        for kind, (severity, how) in _HEADLINES.items():
            if (rate := self.rates[kind]) and rate.count:
                answered = self.items.filter(match=kind)["with_answer"].sum()
                headline = f"The corpus holds {counted(rate.count, 'item')} {how}"
                detail = f"The item's answer stands beside {answered:,} of them."
                found.append(Finding(kind, severity, headline, detail, rate))
        if not found:
            detail = f"Searched: {counted(self.counts['documents'], 'document')}. A translation "
            detail += "or a free retelling would not be found."
            found.append(Finding("none", "clear", "No item was found in the corpus", detail))
        return worst_first([*found, *self._caveats()])

    def summary(self) -> dict[str, Any]:
        found = {"rates": self.rates, "benchmarks": self.benchmarks, "counts": self.counts}
        return found | {
            "ignored": self.ignored,
            "findings": self.findings,
            "fail_on": self.conditions,
        }


def overlap_of(
    out: Path,
    rows: list[tuple[str, str, int]],
    targets: list[Target],
    found: Found,
    files: int,
    ignored: list[str],
) -> Overlap:
    """Each of `rows` is an item's benchmark, its question, and its place in `targets`."""
    items, hits = [], []
    for item, (bench, question, place) in enumerate(rows):
        copies = found.copies.get(place, Copies())
        best = next((kind for kind in KINDS if kind in copies.counts), None)
        items.append(
            {"item": item, "match": best or "none", "count": copies.counts[best] if best else 0}
            | {"with_answer": bool(best and copies.answered[best])}
            | {f"{kind}_count": copies.counts.get(kind, 0) for kind in KINDS}
            | {
                "too_short": targets[place].is_too_short and not best,
                "bench": bench,
                "question": question,
            }
        )
        hits += [{"item": item, **asdict(hit)} for hit in copies.hits]
    table = pl.DataFrame(items)
    counts = {"items": len(items), "too_short": int(table["too_short"].sum()), "files": files}
    counts |= {name: getattr(found, name) for name in ("documents", "text_bytes", "bad_rows")}
    return Overlap(out, table, pl.DataFrame(hits, _HIT_COLUMNS), counts, found.complaints, ignored)
