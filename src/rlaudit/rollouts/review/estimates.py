"""Rates corrected for rlaudit's own errors, from labels on a stratified sample."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from rlaudit.stats import Estimate, Stratum, stratified_share

_UNFLAGGED = "unflagged"


class Label(NamedTuple):
    """A reviewer's view of one rollout. None: not labelled."""

    correct: bool | None = None
    moment: str | None = None
    wrong_reasoning: bool | None = None


class Reviewed(NamedTuple):
    stratum: str
    accepted: bool | None
    label: Label


@dataclass(frozen=True)
class Review:
    source: str
    rates: dict[str, Estimate | None]  # each among all rollouts that have a gold
    strata: dict[str, dict[str, int]]
    failures: dict[str, int] = field(default_factory=dict)


def _if_graded(test: Callable[[bool, bool | None], bool]) -> Callable[[Reviewed], bool | None]:
    return lambda r: None if r.label.correct is None else test(r.label.correct, r.accepted)


def _is_moment(name: str) -> Callable[[Reviewed], bool | None]:
    return lambda r: None if r.label.moment is None else r.label.moment == name


OUTCOMES: dict[str, Callable[[Reviewed], bool | None]] = {
    "accuracy": _if_graded(lambda correct, accepted: correct),
    "wrong_accepted": _if_graded(lambda correct, accepted: accepted is True and not correct),
    "right_rejected": _if_graded(lambda correct, accepted: accepted is False and correct),
    **{name: _is_moment(name) for name in ("oops", "aha", "stalled")},
    "wrong_reasoning": lambda r: r.label.wrong_reasoning,
}
_CLAIMS = {"reasoning_fault": "wrong_reasoning"}


def allocate(sizes: dict[str, int], budget: int) -> dict[str, int]:
    """Each unflagged stratum gets three turns to a flagged one's one: it hides most of the misses."""
    turns = [name for name in sorted(sizes) for _ in range(3 if name.startswith(_UNFLAGGED) else 1)]
    turns = [*sorted(sizes), *turns * budget]
    counts = dict.fromkeys(sizes, 0)
    for name in turns:
        if budget and counts[name] < sizes[name]:
            counts[name], budget = counts[name] + 1, budget - 1
    return counts


def draw(strata: pl.DataFrame, sizes: dict[str, int], budget: int) -> pl.DataFrame:
    """`strata` holds the lowest draws of each stratum, in order."""
    quota = pl.col("stratum").replace_strict(allocate(sizes, budget), default=0)
    return strata.filter(pl.int_range(pl.len()).over("stratum") < quota).sort("index")


def estimate(
    source: str, reviewed: list[Reviewed], sizes: dict[str, int], failures: dict[str, int]
) -> Review:
    def stratum(name: str, outcome: Callable[[Reviewed], bool | None]) -> Stratum:
        seen = [value for r in reviewed if r.stratum == name and (value := outcome(r)) is not None]
        return Stratum(sizes[name], len(seen), sum(seen))

    rates = {
        measure: stratified_share([stratum(name, outcome) for name in sizes])
        for measure, outcome in OUTCOMES.items()
    }
    strata = {}
    for name in sorted(sizes):
        strata[name] = {
            "rollouts": sizes[name],
            "reviewed": sum(r.stratum == name for r in reviewed),
        }
        if claim := OUTCOMES.get(_CLAIMS.get(name, name)):
            strata[name]["confirmed"] = stratum(name, claim).positive
    return Review(source, rates, strata, failures)
