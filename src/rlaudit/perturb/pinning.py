"""Pins the numbers that may bear on the answer in a way that the solution's arithmetic omits."""

import re
from collections.abc import Iterator
from itertools import combinations, permutations

from rlaudit.perturb.arithmetic import most_terms
from rlaudit.perturb.givens import parse_question
from rlaudit.perturb.numerals import Value, find_numerals
from rlaudit.perturb.program import Program
from rlaudit.perturb.reasons import NoVariant, Reason
from rlaudit.perturb.steps import ANNOTATION, parse_solution
from rlaudit.perturb.tracing import Tracer

_SMALL_COUNT = 4  # up to this, a number with no source is usually a count of people or things
_LARGEST_UNSTATED = 31  # up to this, it may be a fact, such as the days in a month
_MULTIPLES = {"twice": 2, "double": 2, "half": 2, "triple": 3}

Derivation = tuple[Value, ...]  # the numbers that another may have been worked out from


def _short_derivations(target: Value, pool: list[Value]) -> Iterator[Derivation]:
    for a, b in permutations(pool, 2):
        if target in (a + b, a - b) or (1 not in (a, b) and (a * b == target or a == b * target)):
            yield a, b
    for a in pool:
        if target in (a * 100, a * a, a * 2) or a in (target * 100, target * 2):
            yield (a,)


def _long_derivations(target: Value, pool: list[Value]) -> Iterator[Derivation]:
    goal = float(target)
    for (a, x), (b, y), (c, z) in permutations([(float(v), v) for v in pool if v], 3):
        outcomes = (a + b + c, a + b - c, a - b - c, a * b * c, a * b / c, a / b / c)
        if goal in (*outcomes, a * b + c, a * b - c, c - a * b, (a + b) * c, (a - b) * c):
            yield x, y, z


def _pin_silent_step(tracer: Tracer, line: int, value: Value) -> bool:
    """Pins all that a number with no source may have been worked out from, if there is any."""
    program = tracer.program
    pool = [given.numeral.value for given in program.question.givens]
    pool += [program.values[index] for index, place in program.results.items() if place <= line]
    quantities = set(pool)
    pool += [constant for constant in tracer.stated | tracer.implied if constant not in pool]
    derivations = list(_short_derivations(value, pool))
    unused = {program.values[index] for index in program.unused} - {1}
    if explanatory := [members for members in derivations if unused.intersection(members)]:
        derivations = explanatory
    elif isinstance(value, int) and value <= _SMALL_COUNT:
        derivations = [
            members
            for members in derivations
            if value in (sum(members), members[0] - members[-1]) and {*members} <= {1, *quantities}
        ]
    elif not derivations:
        derivations = list(_long_derivations(value, pool))
    for members in derivations:
        program.pin(members)
    return bool(derivations)


def _pin_silent_steps(tracer: Tracer) -> None:
    program = tracer.program
    for number, value in tracer.untraced:
        if not _pin_silent_step(tracer, number, value) and value > _LARGEST_UNSTATED:
            raise NoVariant(Reason.UNTRACED)
    known = {*program.values, *tracer.stated, *tracer.explained}
    for number, line in enumerate(program.lines):
        if line.is_rearrangement:
            continue
        if not line.is_understood:
            program.pin(numeral.value for numeral in find_numerals(line.text))
        for value in {numeral.value for numeral in find_numerals(ANNOTATION.sub(" ", line.text))}:
            if value not in known:
                _pin_silent_step(tracer, number, value)
        for word, value in _MULTIPLES.items():  # "30 is half of 60" was noticed, and not computed
            if word in line.text.lower() and value not in tracer.stated:
                inputs = program.inputs
                program.pin(v for a in inputs if a * value in inputs for v in (a, a * value))


def _pin_unused(tracer: Tracer) -> None:
    """What does not lead to the answer by arithmetic may lead to it in some other way."""
    program = tracer.program
    needed = {program.answer}
    for target, _, left, right in reversed(program.instructions):
        if target in needed:
            needed |= {left, right, *(a for a, b in program.ties if b in (left, right))}
    program.unused = set(program.units) - needed
    program.pinned |= program.unused
    for index in program.unused:  # "the remaining 12 are red" may restate a result
        if index not in program.results and program.values[index] > _SMALL_COUNT:
            program.pin([program.values[index]])


def _pin_doubtful_givens(tracer: Tracer) -> None:
    program, givens = tracer.program, tracer.program.question.givens
    terms = {most_terms(step.expression) for line in program.lines for step in line.steps}
    divisors = {i.right for i in program.instructions if i.sign == "/"}
    for given in givens:
        value = given.numeral.value
        index = program.inputs[value]
        is_count_of_average = value in terms and index in divisors
        if is_count_of_average or tracer.uses_owed[index] > 0:  # one of its mentions went unused
            program.pinned.add(index)
        others = [other.numeral.value for other in givens if other is not given]
        if given.is_remainder:
            program.pin([value])
        if given.is_remainder or (index in program.unused and value > _SMALL_COUNT):
            # It may restate others, as the 24 does in "24 eggs, in 4 rows of 6".
            for a, b in combinations(others, 2):
                if value in (a * b, abs(a - b)) and 1 not in (a, b):
                    program.pin((a, b))


def build_program(question: str, solution: str, gold: Value) -> Program:
    """Raises `NoVariant` unless the solution's steps reproduce the gold."""
    lines = parse_solution(re.sub(r"\n?####.*", "", solution))
    tracer = Tracer(parse_question(question), lines, gold)
    program = tracer.trace()
    _pin_unused(tracer)
    _pin_silent_steps(tracer)
    _pin_doubtful_givens(tracer)
    return program
