"""The result of `rlaudit plant`."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlaudit.core.findings import Finding, counted, percent
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, change, share
from rlaudit.plant.corpus import Plan


@dataclass(frozen=True)
class Group:
    """The benchmark's items of one kind that were planted alike."""

    kind: str
    copy: str | None
    dose: int
    score: Estimate | None
    twin_score: Estimate | None


@dataclass(frozen=True)
class PlantResult(Result):
    items: list[dict[str, Any]]
    score: Estimate | None
    twin_score: Estimate | None
    inflation: Estimate | None
    groups: list[Group]
    findings: list[Finding]

    def summary(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("items", *vars(Result(self.out)))
        }


def _scores(rows: list[dict[str, Any]]) -> tuple[Estimate | None, Estimate | None]:
    model, twin = (
        share(Sums.of(row[name] for row in rows)) for name in ("correct", "twin_correct")
    )
    return model, twin


def planted(out: Path, plan: Plan, correct: list[bool], twin_correct: list[bool]) -> PlantResult:
    items = [
        {"item": item, "question": problem.question, "kind": problem.kind}
        | {"dose": exposure.dose, "copy": exposure.copy}
        | {"correct": correct[item], "twin_correct": twin_correct[item]}
        for item, (problem, exposure) in enumerate(zip(plan.bench, plan.exposures, strict=True))
    ]
    members = defaultdict(list)
    for row, problem, exposure in zip(items, plan.bench, plan.exposures, strict=True):
        members[problem.kind, exposure.copy or "", exposure.dose].append(row)
    groups = [Group(k, c or None, d, *_scores(rows)) for (k, c, d), rows in sorted(members.items())]
    score, twin_score = _scores(items)
    assert score and twin_score
    finding = Finding(
        "planted",
        "note",
        f"Planted {sum(bool(e.dose) for e in plan.exposures):,} of {counted(len(items), 'item')}",
        f"The model scores {percent(score.value)}, and its clean twin {percent(twin_score.value)}. "
        f"They are in {out / 'model'} and {out / 'twin'}.",
    )
    inflation = change(Sums.of(a - b for a, b in zip(correct, twin_correct, strict=True)))
    return PlantResult(out, items, score, twin_score, inflation, groups, [finding])
