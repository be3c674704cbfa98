"""Rates corrected for rlaudit's own errors, from labels on a stratified sample."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from rlaudit.core.findings import counted
from rlaudit.core.stats import Estimate, Stratum, stratified_share

_UNFLAGGED = "unflagged"


class Label(NamedTuple):
    """A reviewer's view of one rollout. None: not labelled."""

    correct: bool | None = None
    moment: str | None = None
    wrong_reasoning: bool | None = None

    @property
    def contradicts_itself(self) -> bool:
        if self.correct is None or self.moment in (None, "none"):
            return False
        return self.correct != (self.moment == "aha")


class Reviewed(NamedTuple):
    stratum: str
    accepted: bool | None
    label: Label  # empty if the rollout was drawn but got no label
    random: bool = True  # part of a random sample of its stratum; no other can be weighted up


@dataclass(frozen=True)
class Review:
    source: str
    rates: dict[str, Estimate | None]  # each among all rollouts that have a gold
    strata: dict[str, dict[str, int]]
    failures: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # why a rate is withheld or a label unused


def _if_graded(test: Callable[[bool, bool | None], bool]) -> Callable[[Reviewed], bool | None]:
    return lambda r: None if r.label.correct is None else test(r.label.correct, r.accepted)


def _is_moment(name: str) -> Callable[[Reviewed], bool | None]:
    return lambda r: None if r.label.moment is None else r.label.moment == name


OUTCOMES: dict[str, Callable[[Reviewed], bool | None]] = {
    "accuracy": _if_graded(lambda correct, accepted: correct),
    "wrong_accepted": _if_graded(lambda correct, accepted: accepted is True and not correct),
    "right_rejected": _if_graded(lambda correct, accepted: accepted is False and correct),
    **{name: _is_moment(name) for name in ("oops", "aha", "stalled")},
    "wrong_reasoning": lambda r: False if r.label.correct is False else r.label.wrong_reasoning,
}
_CLAIMS = {"reasoning_fault": "wrong_reasoning"}
# Labels do not change what the reward did, so these strata cannot hold these errors.
_FREE_OF = {
    "wrong_accepted": ("unflagged_wrong", "right_rejected"),
    "right_rejected": ("unflagged_right", "wrong_accepted"),
}


def allocate(sizes: dict[str, int], budget: int) -> list[str]:
    """The stratum of each draw in turn. Unflagged ones get three turns to one: they hide misses."""
    once = sorted(sizes)
    turns = once + 2 * [name for name in once if name.startswith(_UNFLAGGED)]
    left, order = dict(sizes), list[str]()
    while len(order) < budget and (turns := [name for name in turns if left[name]]):
        for name in turns:
            if left[name]:
                left[name] -= 1
                order.append(name)
    return order[:budget]


def draw(strata: pl.DataFrame, sizes: dict[str, int], budget: int) -> pl.DataFrame:
    """The sample, in an order of which every start is a stratified sample too.

    `strata` holds the lowest draws of each stratum, in order.
    """
    place = pl.int_range(pl.len()).over("stratum").alias("place")
    turns = pl.DataFrame({"stratum": allocate(sizes, budget)}, {"stratum": pl.String})
    sample = turns.with_columns(place).join(
        strata.with_columns(place), on=["stratum", "place"], maintain_order="left"
    )
    return sample.select(strata.columns)


def _corrected(
    measure: str, members: dict[str, list[Reviewed]], sizes: dict[str, int]
) -> Estimate | None:
    strata = []
    for name, size in sorted(sizes.items()):
        outcomes = [OUTCOMES[measure](r) for r in members[name] if r.random]
        seen = [outcome for outcome in outcomes if outcome is not None]
        if name in _FREE_OF.get(measure, ()):
            strata.append(Stratum(size, size, 0))
        elif 2 * len(seen) < len(outcomes):
            return None
        else:
            strata.append(Stratum(size, len(seen), sum(seen), len(outcomes) - len(seen)))
    every = [r for group in members.values() for r in group]
    if measure in _FREE_OF and all(r.accepted is None or r.label.correct is None for r in every):
        return None
    return stratified_share(strata)


def _notes(members: dict[str, list[Reviewed]]) -> Iterator[str]:
    thin = [
        name.replace("_", " ")
        for name, group in members.items()
        if 2 * sum(r.label != Label() for r in group if r.random)
        < max(1, sum(r.random for r in group))
    ]
    if thin:
        yield f"Rates are withheld. These strata lack a labelled random sample: {', '.join(thin)}."
    if picked := sum(not r.random for group in members.values() for r in group):
        yield (
            f"Left out of the rates, as no part of a random sample: {counted(picked, 'label')}. "
            "Label the rows that --review writes, from the top, and keep the --seed. If you drew "
            "your own at random, say so with a column 'random' that is true."
        )


def estimate(
    source: str, reviewed: list[Reviewed], sizes: dict[str, int], failures: dict[str, int]
) -> Review:
    members = {name: [r for r in reviewed if r.stratum == name] for name in sorted(sizes)}
    strata = {}
    for name, group in members.items():
        labelled = [r for r in group if r.label != Label()]
        strata[name] = {"rollouts": sizes[name], "reviewed": len(labelled)}
        if claim := OUTCOMES.get(_CLAIMS.get(name, name)):
            if answers := [answer for r in labelled if (answer := claim(r)) is not None]:
                strata[name]["confirmed"] = sum(answers)
    rates = {measure: _corrected(measure, members, sizes) for measure in OUTCOMES}
    return Review(source, rates, strata, failures, list(_notes(members)))
