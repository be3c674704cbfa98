"""Pins the numbers that may bear on the answer in a way that the solution's arithmetic omits."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, permutations

from rlaudit.perturb.arithmetic import Expression, Operation, Unit, most_terms
from rlaudit.perturb.givens import Question, parse_question
from rlaudit.perturb.numerals import Value, find_numerals
from rlaudit.perturb.program import Program
from rlaudit.perturb.reasons import NoVariant, RefusalReason
from rlaudit.perturb.steps import ANNOTATION, SolutionLine, parse_solution
from rlaudit.perturb.tracing import Tracer
from rlaudit.perturb.units import fraction_forms, implied_constants

_SMALL_COUNT = 4  # up to this, a number with no source is usually a count of people or things
_LARGEST_UNSTATED = 31  # up to this, a count or a unit fraction may be a fact: the days in a month
_MOST_STEPS = 12  # that a solution writes out for as many days, rounds or people
_MULTIPLES = {"twice": 2, "double": 2, "half": 2, "triple": 3}

Derivation = tuple[Value, ...]  # the numbers that another may have been worked out from


def _may_be_fact(value: Value) -> bool:
    return value <= _LARGEST_UNSTATED and 1 in (value.numerator, value.denominator)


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
        outcomes: tuple[float, ...] = (
            a + b + c,
            a + b - c,
            a - b - c,
            a * b * c,
            a * b / c,
            a / b / c,
        )
        outcomes += (a * b + c, a * b - c, c - a * b, (a + b) * c, (a - b) * c)
        if any(math.isclose(outcome, goal) for outcome in outcomes):
            yield x, y, z


def _pin_silent_step(tracer: Tracer, value: Value, results: list[int]) -> bool:
    """Pins all that a number with no source may have been worked out from, if there is any."""
    program = tracer.program
    givens, computed = program.question.givens, [program.values[index] for index in results]
    pool = [*(given.numeral.value for given in givens), *computed]
    pool += [constant for constant in tracer.stated | tracer.implied if constant not in pool]
    derivations = list(_short_derivations(value, pool))
    if isinstance(value, int) and value <= _SMALL_COUNT:
        # Almost any numbers give a small one somehow, so only the likely ways are pinned.
        counts = {1, *computed, *(given.numeral.value for given in givens if given.unit != "$")}
        unused = {program.values[index] for index in program.unused} - {1}
        derivations = [
            members
            for members in derivations
            if unused.intersection(members)
            or (members == (2 * value,) and 2 * value in computed)
            or (value in (sum(members), members[0] - members[-1]) and counts.issuperset(members))
        ]
    elif not derivations or not _may_be_fact(value):
        derivations += _long_derivations(value, pool)
    for members in derivations:
        program.pin(members)
    return bool(derivations)


def _pin_silent_steps(tracer: Tracer) -> None:
    program = tracer.program
    for operand in tracer.untraced:
        value, earlier = program.values[operand], [i for i in program.results if i < operand]
        if not _pin_silent_step(tracer, value, earlier) and not _may_be_fact(value):
            raise NoVariant(RefusalReason.UNTRACED)
    known = {*program.values, *tracer.stated, *tracer.explained}
    for number, line in enumerate(program.lines):
        if line.is_rearrangement:
            continue
        if not line.is_understood:
            program.pin(numeral.value for numeral in find_numerals(line.text))
        for value in {numeral.value for numeral in find_numerals(ANNOTATION.sub(" ", line.text))}:
            if value not in known:
                so_far = [index for index, place in program.results.items() if place <= number]
                _pin_silent_step(tracer, value, so_far)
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
    squared = {i.left for i in program.instructions if i.left == i.right and i.sign in "*/"}
    for given in givens:
        value = given.numeral.value
        index = program.inputs[value]
        is_count_of_average = value in terms and index in divisors
        has_unused_mention = tracer.uses_owed[index] > 0
        # The 4 of "a 4-day trip" sets the number of steps, though a result happens to equal it.
        may_be_unused = index not in tracer.certainly_read and value <= _MOST_STEPS
        is_squared = index in squared and [g.numeral.value for g in givens].count(value) == 1
        if is_count_of_average or has_unused_mention or may_be_unused or is_squared:
            program.pinned.add(index)
        others = [other.numeral.value for other in givens if other is not given]
        unused = {program.values[other] for other in program.unused - program.results.keys()}
        if given.unit != "$" and 2 < value <= _MOST_STEPS and value - 1 in unused:
            program.pinned.add(index)  # "split three ways with her two parents"
        if given.is_remainder:
            program.pin([value])
        if given.is_remainder or (index in program.unused and value > _SMALL_COUNT):
            # It may restate others, as the 24 does in "24 eggs, in 4 rows of 6".
            for a, b in combinations(others, 2):
                if value in (a * b, abs(a - b)) and 1 not in (a, b):
                    program.pin((a, b))


def _pin_halves(program: Program) -> None:
    """After 50% is taken, as much is left, and a solution may use the one for the other."""
    if any(given.unit == "%" and given.numeral.value == 50 for given in program.question.givens):
        program.pin([50])


def _spell_percentages(lines: list[SolutionLine], question: Question) -> list[SolutionLine]:
    """Writes 0.2 as 20/100, and 0.8 as 1 - 20/100, where they can be nothing but the given 20%."""
    spellings: dict[Value, list[Expression]] = defaultdict(list)
    for percentage in {given.numeral.value for given in question.givens if given.unit == "%"}:
        part, share = Operation("/", percentage, Unit(100)), Fraction(percentage, 100)
        spellings[share].append(part)
        spellings[1 + share].append(Operation("+", Unit(1), part))
        if share != 1 - share:
            spellings[1 - share].append(Operation("-", Unit(1), part))
    others = {given.numeral.value for given in question.givens}
    others |= {step.value for line in lines for step in line.steps}
    others |= implied_constants(question.text)
    others |= {form for fraction in question.fractions for form in fraction_forms(*fraction)}

    def spell(expression: Expression) -> Expression:
        if isinstance(expression, Operation):
            return Operation(expression.sign, spell(expression.left), spell(expression.right))
        if isinstance(expression, Fraction) and expression not in others:
            return spellings[expression][0] if len(spellings[expression]) == 1 else expression
        return expression

    return [
        line._replace(
            steps=[step._replace(expression=spell(step.expression)) for step in line.steps]
        )
        for line in lines
    ]


def build_program(question: str, solution: str, gold: Value, with_percentages: bool) -> Program:
    """Raises `NoVariant` unless the solution's steps reproduce the gold."""
    lines = parse_solution(re.sub(r"\n?####.*", "", solution))
    parsed = parse_question(question, with_percentages)
    tracer = Tracer(parsed, _spell_percentages(lines, parsed), gold)
    program = tracer.trace()
    _pin_unused(tracer)
    _pin_silent_steps(tracer)
    _pin_doubtful_givens(tracer)
    _pin_halves(program)
    return program
