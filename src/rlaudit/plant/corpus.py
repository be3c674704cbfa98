"""Plan a planting: the benchmark, its control, the dose of each item, and the corpus."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice, product
from typing import NamedTuple

from rlaudit.contamination.numbers import NumberPool
from rlaudit.data.items import Item
from rlaudit.grading.gold import read_gold
from rlaudit.plant.problems import Problem, make_problem
from rlaudit.plant.rewording import reworded

COPIES = ("exact", "reworded", "renumbered")
OWN = "yours"  # the kind of an item from the user's file
_OWN_FILLER = 0.1


class Exposure(NamedTuple):
    dose: int = 0
    copy: str | None = None


class Entry(NamedTuple):
    problem: Problem
    item: int | None  # the benchmark item that it leaks, if any


@dataclass(frozen=True)
class Recipe:
    generated: int
    own: int
    share: float
    doses: Sequence[int]
    copies: Sequence[str]
    filler: int
    seed: int


@dataclass(frozen=True)
class Plan:
    bench: list[Problem]
    exposures: list[Exposure]
    control: list[Problem]
    spare: list[Problem]  # in neither the corpus nor the sets above
    corpus: list[Entry]


def _own_problems(items: list[Item], rng: random.Random) -> list[Problem]:
    golds = {item.question: read_gold(item.gold).answers for item in items}
    problems = [Problem(question, gold[0], OWN) for question, gold in golds.items() if gold]
    rng.shuffle(problems)
    return problems


def _exposures(bench: list[Problem], recipe: Recipe) -> list[Exposure]:
    """Each kind of problem gets the same share of each dose and copy."""
    treatments = cycle(Exposure(d, c) for c, d in product(recipe.copies, recipe.doses))
    exposures = [Exposure()] * len(bench)
    for kind in dict.fromkeys(problem.kind for problem in bench):
        members = [i for i, problem in enumerate(bench) if problem.kind == kind]
        for member in members[: round(recipe.share * len(members))]:
            exposures[member] = next(treatments)
    return exposures


def plan(recipe: Recipe, items: list[Item]) -> Plan:
    rng = random.Random(recipe.seed)
    seeds = count(rng.randrange(1 << 40) * 4)
    own = _own_problems(items, rng)
    own_count = min(recipe.own, len(own) // 2)
    unused = iter(own)

    def fresh(generated: int, of_own: int) -> list[tuple[int | None, Problem]]:
        made: list[tuple[int | None, Problem]]
        made = [(seed, make_problem(seed)) for seed in islice(seeds, generated)]
        made += [(None, problem) for problem in islice(unused, of_own)]
        rng.shuffle(made)
        return made

    seeded, control = (fresh(recipe.generated, own_count) for _ in range(2))
    filler = fresh(recipe.filler, round(_OWN_FILLER * recipe.filler))
    pool = NumberPool([problem.question for problem in own])
    treated = list(zip(seeded, _exposures([problem for _, problem in seeded], recipe), strict=True))
    rng.shuffle(treated)  # an item's place must not give its dose away

    corpus = [Entry(problem, None) for _, problem in filler]
    for item, ((seed, problem), (dose, copy)) in enumerate(treated):
        if copy == "reworded":
            problem = problem._replace(question=reworded(problem.question))
        elif copy == "renumbered" and seed is not None:
            problem = make_problem(seed, numbers_seed=1)
        elif copy == "renumbered":
            problem = Problem(pool.redrawn(problem.question, recipe.seed), None, OWN)
        corpus += [Entry(problem, item)] * dose
    rng.shuffle(corpus)
    return Plan(
        [problem for (_, problem), _ in treated],
        [exposure for _, exposure in treated],
        [problem for _, problem in control],
        [problem for _, problem in fresh(recipe.filler, own_count)],
        corpus,
    )
