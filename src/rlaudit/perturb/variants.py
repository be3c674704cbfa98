"""The variants of one item: with new numbers if its solution replays, else on the surface only."""

import random
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from rlaudit.data.items import Item
from rlaudit.perturb.altering import Altered, alter
from rlaudit.perturb.latex import can_rename, change_notation, choose_letters, rename_letters
from rlaudit.perturb.names import choose_names, rename_people
from rlaudit.perturb.numerals import Value
from rlaudit.perturb.reasons import NoVariant, RefusalReason
from rlaudit.perturb.redraw import Match, Redrawn, redraw
from rlaudit.perturb.wording import reword

Kind = Literal["numbers", "model", "surface"]
_SURFACE_TRIES = 4  # for each variant that is wanted, as a try may repeat an earlier one
_MAX_CHARACTERS = 20_000  # of a question or a solution; it bounds the time of the patterns


@dataclass(frozen=True)
class Variant:
    question: str
    answer: object
    kind: Kind
    changes: list[str]
    solution: str | None = None
    match: Match | None = None
    numbers_changed: int = 0
    quantities: list[tuple[Value, Value]] = field(default_factory=list)


@dataclass(frozen=True)
class ItemVariants:
    item: Item
    variants: list[Variant]
    altered: list[Altered]
    reason: RefusalReason | None  # why its numbers were not redrawn


class _Surface(NamedTuple):
    question: str
    solution: str | None
    changes: list[str]


def _vary_surface(question: str, solution: str | None, gold: str, rng: random.Random) -> _Surface:
    names = choose_names(question, solution or "", gold, rng)
    letters = choose_letters(question, solution or "", gold, rng)
    versions = {"original": question, "names": rename_people(question, names)}
    versions["variables"] = rename_letters(versions["names"], letters)
    versions["notation"] = change_notation(versions["variables"], rng)
    question = versions["wording"] = reword(versions["notation"], rng)
    changes = [name for old, name in pairwise(versions) if versions[old] != versions[name]]
    if solution and can_rename(solution, letters):
        return _Surface(question, rename_letters(rename_people(solution, names), letters), changes)
    return _Surface(question, None, changes)


def _with_new_surface(redrawn: Redrawn, rng: random.Random) -> Variant:
    question, solution, changes = _vary_surface(redrawn.question, redrawn.solution, "", rng)
    return Variant(
        question,
        redrawn.answer,
        "numbers",
        ["numbers", *changes],
        solution,
        redrawn.match,
        redrawn.numbers_changed,
        redrawn.quantities,
    )


def _surface_variants(item: Item, count: int, rng: random.Random) -> list[Variant]:
    # A gold that is a list holds alternatives, all of which stay.
    answer = item.answer if item.worked_solution == item.gold else item.gold
    variants: dict[str, Variant] = {}
    for _ in range(count * _SURFACE_TRIES):
        surface = _vary_surface(item.question, item.worked_solution, str(answer), rng)
        if surface.changes:
            variant = Variant(
                surface.question, answer, "surface", surface.changes, surface.solution
            )
            variants.setdefault(surface.question, variant)
        if len(variants) == count:
            break
    return list(variants.values())


def vary_item(item: Item, count: int, seed: int) -> ItemVariants:
    """They depend on the item and the seed alone, and not on the benchmark's other items."""
    question, solution = item.question, item.worked_solution
    if max(len(question), len(solution or "")) > _MAX_CHARACTERS:
        return ItemVariants(item, [], [], RefusalReason.TOO_LONG)
    rng = random.Random(f"{seed} {question}".encode(errors="replace"))
    try:
        redrawn = redraw(question, solution, item.answer, count, rng)
    except NoVariant as refusal:
        surface = _surface_variants(item, count, rng)
        altered = alter(question, solution, item.answer, count, rng)
        return ItemVariants(item, surface, altered, refusal.reason)
    return ItemVariants(item, [_with_new_surface(variant, rng) for variant in redrawn], [], None)
