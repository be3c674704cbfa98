"""The figures that papers report, for a model and its base, and how many responses were cut off."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from rlaudit.contamination.model_outputs import ModelOutputs
from rlaudit.contamination.paradox import cells
from rlaudit.contamination.scores import Bounds, Figure, gain, score, usual_ks
from rlaudit.core.arrays import Mask
from rlaudit.core.findings import Finding, format_estimate, percent
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.data.item_sets import ItemSets
from rlaudit.lm.answering import GradedResponse

BySet = dict[str, Estimate | None]  # "bench" and "control"
ByK = dict[str, Estimate | None]

_SETS = {"bench": "benchmark", "control": "control"}
_WHOSE = {"model": "the model's", "base": "the base's"}
_FIGURES = {"score": "The score", "base_score": "The base's score", "gain": "The gain"}
_WORTH_BOUNDS = 0.01
_MANY_LOOPS = 0.25
_SCHEMA = {"model": pl.String, "role": pl.String, "set": pl.String, "item": pl.Int64}
_SCHEMA |= {"sample": pl.Int32} | dict.fromkeys(("response", "answer", "verdict"), pl.String)
_SCHEMA |= dict.fromkeys(("correct", "cut_off", "unfinished"), pl.Boolean)


@dataclass(frozen=True)
class Performance:
    """With several samples, a score is their mean: avg@k."""

    samples: int  # that every answered item has
    score: Estimate | None
    control_score: Estimate | None
    base_score: Estimate | None
    gain: Estimate | None
    pass_at_k: ByK
    base_pass_at_k: ByK
    pass_at_k_gain: ByK
    bounds: dict[str, Bounds]  # of the figures that cut-off responses could move
    cut_off: dict[str, BySet]  # "model", and "base" if there is one
    looping: dict[str, BySet]
    cells: dict[str, dict[str, Estimate | None]]

    @property
    def has_base(self) -> bool:
        return "base" in self.cut_off

    @property
    def cut_offs(self) -> str:
        """In words, or empty if there were none."""
        return "; ".join(
            f"{e.count:,} of {_WHOSE[role]} {e.of:,} responses on the {_SETS[name]}"
            for role, sets in self.cut_off.items()
            for name, e in sets.items()
            if e and e.count
        )

    def statements(self, advice: str) -> Iterator[Finding]:
        """`advice` says how to let the responses finish."""
        for name, title in _FIGURES.items():
            estimate, bounds = getattr(self, name), self.bounds.get(name)
            if bounds and not estimate:
                yield Finding(name, "warning", f"{title} is withheld", bounds.told(True))
            elif estimate:
                title += f" (avg@{self.samples})" * (self.samples > 1 and name == "score")
                detail = f"{'Paired on' if name == 'gain' else 'Over'} {estimate.of:,} "
                detail += "items." if name == "gain" else "responses."
                if bounds and bounds.high - bounds.low >= _WORTH_BOUNDS:
                    detail += f" {bounds.told(False)}"
                yield Finding(name, "note", f"{title} is {format_estimate(estimate)}", detail)
        if self.samples > 1 and (best := self.pass_at_k[k := str(self.samples)]):
            more = self.pass_at_k_gain.get(k)
            detail = (
                f"Less the base's, it is {format_estimate(more)}."
                if more
                else "The report has each k."
            )
            yield Finding("pass_at_k", "note", f"pass@{k} is {format_estimate(best)}", detail)
        if self.cut_offs:
            yield Finding(
                "cut_off", "warning", "Responses were cut off", f"{self.cut_offs}. {advice}"
            )
        for role, sets in self.looping.items():
            if (loops := sets["bench"]) and loops.value > _MANY_LOOPS:
                headline = f"{percent(loops.value)} of {_WHOSE[role]} responses end in a loop"
                detail = (
                    "One with no answer counts as wrong. `rlaudit formats` tries other prompts."
                )
                yield Finding("looping", "warning", headline, detail)


def _rate(
    seen: ModelOutputs, items: Mask, holds: Callable[[GradedResponse], bool]
) -> Estimate | None:
    chosen = (seen.answers[item] for item in np.flatnonzero(items))
    return share(Sums.of_totals((sum(map(holds, said)), len(said)) for said in chosen))


def _loops(attempt: GradedResponse) -> bool:
    return attempt.ending.looping and not attempt.cut_off


def _cells(tuned: ModelOutputs, base: ModelOutputs, items: Mask) -> dict[str, Estimate | None]:
    """Of each item's first sample, where both finished it."""
    pairs = zip(tuned.attempts, base.attempts, strict=True)
    finished = items & [not any(one and one.unfinished for one in pair) for pair in pairs]
    return cells(base.correct[finished], tuned.correct[finished])


def performance(
    tuned: ModelOutputs, base: ModelOutputs | None, bench: Mask, comparable: bool
) -> Performance:
    parts, roles = (
        {"bench": bench, "control": ~bench},
        {"model": tuned} | ({"base": base} if base else {}),
    )
    ks, base_ks = (usual_ks(seen.answers[: bench.sum()]) if seen else [] for seen in (tuned, base))
    paired = base if comparable else None
    own = {k: score(tuned.marks, bench, k) for k in ks}
    bases = {k: score(base.marks, bench, k) for k in base_ks} if base else {}
    shared = [k for k in ks if k in base_ks]
    gains = {k: gain(tuned.marks, paired.marks, bench, k) for k in shared} if paired else {}
    figures = {
        "score": own[1],
        "control_score": score(tuned.marks, ~bench),
        "base_score": bases.get(1, Figure(None)),
        "gain": gains.get(1, Figure(None)),
    }

    def by_k(found: dict[int, Figure]) -> ByK:
        return {str(k): figure.estimate for k, figure in found.items()}

    def rates(holds: Callable[[GradedResponse], bool]) -> dict[str, BySet]:
        return {
            role: {name: _rate(seen, part, holds) for name, part in parts.items()}
            for role, seen in roles.items()
        }

    return Performance(
        samples=ks[-1],
        **{name: figure.estimate for name, figure in figures.items()},
        pass_at_k=by_k(own),
        base_pass_at_k=by_k(bases),
        pass_at_k_gain=by_k(gains),
        bounds={name: figure.bounds for name, figure in figures.items() if figure.bounds},
        cut_off=rates(lambda attempt: attempt.cut_off),
        looping=rates(_loops),
        cells={name: _cells(tuned, paired, part) for name, part in parts.items()} if paired else {},
    )


def roles_of(series: list[ModelOutputs]) -> list[str]:
    return ["base", *["checkpoint"] * (len(series) - 2), "model"][-len(series) :]


def response_table(sets: ItemSets, series: list[ModelOutputs]) -> pl.DataFrame:
    columns = sets.columns()
    rows = [
        (
            *(seen.name, role, title, item, sample),
            *(one.response, one.ending.answer, one.verdict.value),
            *(one.outcome, one.cut_off, one.unfinished),
        )
        for seen, role in zip(series, roles_of(series), strict=True)
        for title, item, said in zip(columns["set"], columns["item"], seen.answers, strict=True)
        for sample, one in enumerate(said)
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")
