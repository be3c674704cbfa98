"""Redraws a question's numbers, and replays its solution for the new gold.

GSM-Symbolic (arXiv 2410.05229) does this from a template written for each item. Here the template
and its constraints are inferred from the worked solution, and doubtful numbers stay as they are.
"""

import random
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from rlaudit.perturb.constraints import Constraints
from rlaudit.perturb.latex import split_maths
from rlaudit.perturb.numerals import (
    DIGITS,
    Numeral,
    Value,
    divide,
    exact,
    find_numerals,
    format_value,
    magnitude,
    parse_value,
    replace_numerals,
    shape_of,
)
from rlaudit.perturb.pinning import build_program
from rlaudit.perturb.program import Program
from rlaudit.perturb.reasons import NoVariant, RefusalReason
from rlaudit.perturb.steps import parse_line

# The search's effort, tuned by hand on GSM8K's training set for coverage against time.
_NEAREST = 12  # alternatives on each side of a number
_SPREAD = Fraction(2, 5)  # of a number's size; a number with one significant digit may go further
_MAX_CHARACTERS = 4_000  # of a question or a solution: three times GSM8K's longest
_LONG_NUMBER = re.compile(r"[0-9,]{20}")
# Beyond a story with arithmetic, a solution's equations are a small part of its reasoning.
_LATEX = re.compile(r"\\(?!boxed|times|cdot|div|text|[$%n])[a-zA-Z]{2}|\$[a-zA-Z]\$")
_THEORY = re.compile(
    r"\\|\^|\b(?:integers?|primes?|digits?|sequence|divis(?:or|ible)|multiples? of|factors? of"
    r"|odd\b|even number|how many (?:\w+ )?ways|combinations|vertices|function)",
    re.IGNORECASE,
)


class Match(StrEnum):
    """How closely a variant's numbers follow the original's, in digits, roundness and decimals."""

    EXACT = "exact"  # the givens and every step's result
    CLOSE = "close"  # the givens; the results are within a digit
    LOOSE = "loose"  # both are within a digit


_SLACK = {Match.EXACT: 0, Match.CLOSE: 1, Match.LOOSE: 1}
_JOINT_DRAWS = {Match.EXACT: 30, Match.CLOSE: 60, Match.LOOSE: 400}


class Redrawn(NamedTuple):
    question: str
    answer: str
    solution: str | None
    match: Match
    numbers_changed: int
    quantities: list[tuple[Value, Value]]  # each given and each step's result: old, new


def _last_place(value: Value) -> Value:
    """100 for 1,200, and 1/100 for 2.75."""
    place = exact(Fraction(1, 10 ** shape_of(value).decimals))
    while value % (place * 10) == 0:
        place = exact(place * 10)
    return place


def _ends_in_five(value: Value) -> bool:
    return shape_of(value).significant > 1 and value % (_last_place(value) * 5) == 0


@lru_cache(maxsize=4_096)
def alternatives(value: Value, is_loose: bool) -> list[Value]:
    """Nearby numbers with as many digits and decimals, which are just as round.

    If `is_loose`, those from half to double that are within a digit of it in both respects.
    """
    shape, step = shape_of(value), _last_place(value)
    reach = max(
        value * _SPREAD, 2 * step if shape.significant == 1 else 10 * step * _ends_in_five(value)
    )
    nearby = {exact(value + offset * step) for offset in range(-_NEAREST, _NEAREST + 1)}
    nearby |= {exact(value + offset * 10 * step) for offset in range(-3, 4) if _ends_in_five(value)}
    if not is_loose:
        return sorted(
            other
            for other in nearby - {value, 1}
            if value <= 2 * other <= 4 * value
            and magnitude(other - value) <= reach
            and shape_of(other) == shape
            and _ends_in_five(other) == _ends_in_five(value)
        )
    nearby |= {exact(value * Fraction(twelfths, 12)) for twelfths in range(6, 25)}
    nearby |= {exact(value * Fraction(tenths, 10)) for tenths in range(5, 21)}
    return sorted(
        other
        for other in nearby - {value, 1}
        if value <= 2 * other <= 4 * value
        and isinstance(other, int) == isinstance(value, int)
        and (other < 1) == (value < 1)
        and shape_of(other).decimals <= shape.decimals
        and shape_of(other).significant <= shape.significant + 1
    )


class _Search:
    """Walks from the original numbers, by moves that each keep every constraint."""

    def __init__(self, constraints: Constraints, match: Match, rng: random.Random) -> None:
        self.constraints, self.program, self.rng = constraints, constraints.program, rng
        self.slack, self.joint_draws = _SLACK[match], _JOINT_DRAWS[match]
        self.options = {
            index: options
            for value, index in self.program.inputs.items()
            if index not in self.program.pinned
            and (options := alternatives(value, match is Match.LOOSE))
        }

    def _moves(self, index: int) -> Iterator[dict[int, Value]]:
        """Changes of this number: alone, then along with others."""
        rng, values, options = self.rng, self.program.values, self.options
        others = [other for other in options if other != index]
        # The nearer ones tend to come first.
        choices = sorted(options[index], key=lambda v: magnitude(v - values[index]) * rng.random())
        for value in choices:
            yield {index: value}
        if not others:
            return
        for value in choices:  # numbers that grow in proportion keep their quotients whole
            scaled = {i: divide(values[i] * value, values[index]) for i in others}
            scaled = {i: new for i, new in scaled.items() if new in options[i]}
            if len(scaled) > 1:
                yield {index: value, **scaled}
            for other, new in scaled.items():
                yield {index: value, other: new}
        for _ in range(self.joint_draws):
            partners = rng.sample(others, rng.randint(1, len(others)))
            yield {i: rng.choice(options[i]) for i in (index, *partners)}

    def draw(self, taken: Collection[tuple[Value, ...]]) -> tuple[Value, ...] | None:
        """Every quantity of a variant that is not `taken`, with as many new numbers as it finds."""
        answer, old_answer = self.program.answer, self.program.values[self.program.answer]
        inputs: dict[int, Value] = {}
        best = None
        for index in self.rng.sample(list(self.options), len(self.options)):
            if index in inputs:
                continue
            for move in self._moves(index):
                values = self.constraints.replay(inputs | move, self.slack)
                if values and values[answer] != old_answer and tuple(values) not in taken:
                    inputs, best = inputs | move, tuple(values)
                    break
        return best


def _search(program: Program, count: int, rng: random.Random) -> dict[tuple[Value, ...], Match]:
    """A looser match is tried only for an item that has too few variants, or none."""
    constraints, draws = Constraints(program), dict[tuple[Value, ...], Match]()
    for match in Match:
        if match is Match.LOOSE and draws:
            break
        search = _Search(constraints, match, rng)
        while len(draws) < count and (values := search.draw(draws)):
            draws[values] = match
    return draws


def _replay_text(program: Program, values: Sequence[Value]) -> str | None:
    """The solution with its new numbers. None if it is unclear what one of them should become."""
    lines = []
    for number, line in enumerate(program.lines):
        if line.is_rearrangement:
            return None
        in_steps = [index for place, index in program.operands if place == number]
        in_steps += [index for index, place in program.results.items() if place == number]
        earlier = [index for index in program.units if program.results.get(index, -1) <= number]
        new_values: dict[Numeral, Value] = {}
        for numeral in find_numerals(line.text):
            for scope in (in_steps, earlier, range(len(values))):
                if candidates := {values[i] for i in scope if program.values[i] == numeral.value}:
                    break
            if len(candidates) > 1:
                return None
            new_values[numeral] = candidates.pop() if candidates else numeral.value
        lines.append(replace_numerals(line.text, new_values))
        # Its equations must still be true, and give the new results.
        expected = [values[index] for index, place in program.results.items() if place == number]
        if [step.value for step in parse_line(lines[-1]).steps] != expected:
            return None
    return "\n".join(lines)


def _write(program: Program, values: Sequence[Value], match: Match, is_marked: bool) -> Redrawn:
    question = program.question
    new_values = {g.numeral: values[program.inputs[g.numeral.value]] for g in question.givens}
    answer, solution = format_value(values[program.answer]), _replay_text(program, values)
    if solution and is_marked:
        solution += f"\n#### {answer}"
    return Redrawn(
        replace_numerals(question.text, new_values),
        answer,
        solution,
        match,
        sum(value != numeral.value for numeral, value in new_values.items()),
        [(program.values[index], values[index]) for index in program.units],
    )


def _is_story(question: str, solution: str) -> bool:
    if _THEORY.search(question) or _LATEX.search(question) or _LATEX.search(solution):
        return False
    # Dollar signs are money, unless a box shows that the solution is written in LaTeX.
    maths = [part for kind, part in split_maths(solution) if kind == "maths"]
    return "\\boxed" not in solution or not any("=" in part for part in maths)


def _redraw(
    question: str,
    solution: str,
    gold: Value,
    count: int,
    rng: random.Random,
    with_percentages: bool,
) -> list[Redrawn]:
    program = build_program(question, solution, gold, with_percentages)
    if program.answer in program.pinned or program.pinned.issuperset(program.inputs.values()):
        raise NoVariant(RefusalReason.ALL_FIXED)
    draws = _search(program, count, rng)
    if not draws:
        raise NoVariant(RefusalReason.NO_DRAW)
    return [_write(program, values, match, "####" in solution) for values, match in draws.items()]


def redraw(
    question: str, solution: str | None, gold: str, count: int, rng: random.Random
) -> list[Redrawn]:
    """From one to `count` distinct variants, whose golds differ from `gold`; or `NoVariant`."""
    if not solution:
        raise NoVariant(RefusalReason.NO_SOLUTION)
    if max(len(question), len(solution)) > _MAX_CHARACTERS or _LONG_NUMBER.search(
        f"{question} {solution} {gold}"
    ):
        raise NoVariant(RefusalReason.TOO_LONG)
    if not re.fullmatch(DIGITS, gold):
        raise NoVariant(RefusalReason.NOT_A_NUMBER)
    if not _is_story(question, solution):
        raise NoVariant(RefusalReason.NOT_ARITHMETIC)
    try:
        return _redraw(question, solution, parse_value(gold), count, rng, with_percentages=False)
    except NoVariant as refusal:
        if "%" not in question and "percent" not in question:
            raise
        with suppress(NoVariant):  # a last resort: 10% is easier than 30%, digit for digit
            return _redraw(question, solution, parse_value(gold), count, rng, with_percentages=True)
        raise refusal
