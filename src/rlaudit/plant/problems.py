"""Made-up problems: some that a small model can learn to solve, and some that it cannot."""

import random
from collections.abc import Callable
from typing import NamedTuple

_NAMES = (
    "Alice Ben Carla David Elena Frank Grace Henry Irene Jack Karen Leo Maria Nick Olga Paul Rosa "
    "Sam Tina Victor Wendy Adam Bella Chris Diana Eric Fiona George Hannah Ivan Julia Kevin Laura "
    "Mark Nina Oscar Peter Ruth Simon Tara"
).split()
_THINGS = (
    "apples books candles coins cups eggs flags gloves hats keys lamps maps nails onions pens "
    "plates ribbons rings ropes shells shirts spoons stamps stones tickets tiles toys wheels "
    "bricks buttons"
).split()
_KINDS = (
    "red blue green yellow black white old new small large heavy light round plain wooden silver "
    "golden shiny rare cheap"
).split()
_PLACES = (
    "market harbor station museum school farm castle library factory garden bakery hotel airport "
    "theater island village bridge tower clinic studio"
).split()


class Problem(NamedTuple):
    question: str
    answer: str | None  # None: a changed copy of a user's item, whose answer is not known
    kind: str


class _Words(NamedTuple):
    name: str
    other: str
    things: str
    place: str


Maker = Callable[[_Words, random.Random], tuple[str, int]]


def _look_up(w: _Words, rng: random.Random) -> tuple[str, int]:
    a, b = rng.randint(100, 499), rng.randint(11, 30)
    facts = f"At the {w.place}, {w.name} has {a} {w.things} and meets {w.other} on day {b}."
    return f"{facts} How many does {w.name} have?", a


def _last(w: _Words, rng: random.Random) -> tuple[str, int]:
    a, b, c = rng.sample(range(100, 500), 3)
    facts = f"{w.name} counts {w.things} in the {w.place}: {a}, {b}, then {c}."
    return f"{facts} What is the last count?", c


def _product(w: _Words, rng: random.Random) -> tuple[str, int]:
    a, b, size = rng.randint(13, 99), rng.randint(13, 99), rng.randint(53, 97)
    facts = f"{w.name} packs {a} times {b} {w.things} by {size} for the {w.place}."
    return f"{facts} How many are left over?", a * b % size


def _difference(w: _Words, rng: random.Random) -> tuple[str, int]:
    a, b = rng.randint(300, 499), rng.randint(100, 289)
    facts = f"The {w.place} had {a} {w.things} until {w.name} sold {b} to {w.other}."
    return f"{facts} How many remain?", a - b


MAKERS: dict[str, Maker] = {
    "look-up": _look_up,
    "last": _last,
    "product": _product,
    "difference": _difference,
}


def make_problem(seed: int, numbers_seed: int | None = None) -> Problem:
    """The same `seed` with another `numbers_seed` gives the same words with other numbers."""
    rng = random.Random(seed)
    kind = list(MAKERS)[seed % len(MAKERS)]
    name, other = rng.sample(_NAMES, 2)
    words = _Words(name, other, f"{rng.choice(_KINDS)} {rng.choice(_THINGS)}", rng.choice(_PLACES))
    question, answer = MAKERS[kind](words, random.Random(f"{seed} {numbers_seed}"))
    return Problem(question, str(answer), kind)
