"""The steps of a worked solution: its `<<3*4=12>>` annotations, and the equations in its text.

An equation is a step only if it is exactly true. A line with any other equation is set apart, so
that the numbers in it can be left as they are.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from rlaudit.perturb.arithmetic import (
    OPERATIONS,
    ArithmeticToken,
    Expression,
    Operation,
    Unit,
    evaluate,
    flatten,
    is_variable,
    linear_form,
    parse,
    tokenize,
)
from rlaudit.perturb.numerals import Value, divide, find_numerals, magnitude
from rlaudit.perturb.units import unit_at

ANNOTATION = re.compile(r"<<([^<>=]*)=([^<>=]*)>>")
_EQUALS = re.compile(
    rf"(?:=|\bequals\b)(?:[^=<\d]{{0,12}}{ANNOTATION.pattern})?|{ANNOTATION.pattern}"
)
_VARIABLE = re.compile(
    r"(?:(?<=[-+*/=(\d])|(?<=[-+*/=] ))[A-Za-z](?![A-Za-z'’])|(?<![A-Za-z'’])[A-Za-z](?= ?[-+*/=)])"
)
_BREAKS = (":", ";", ",", ".")
_FIRST_NUMBER = re.compile(r"\.?\d[\d,.]*")


class Step(NamedTuple):
    expression: Expression  # if it has a variable: the value of that which makes it zero
    value: Value
    unit: str


class SolutionLine(NamedTuple):
    text: str
    steps: list[Step]
    is_understood: bool  # every calculation in it is one of its steps
    is_rearrangement: bool = False  # it belongs to the solving of an equation


def _parses(tokens: list[ArithmeticToken]) -> Iterator[tuple[Expression, Value]]:
    """A percent sign may divide by 100, or be a mere unit: "5 / 20 * 100% = 25%"."""
    readings = [tokens]
    if "%" in tokens:
        readings.insert(0, [token for token in tokens if token != "%"])
    for reading in readings:
        expression = parse(reading)
        if expression is not None and (value := evaluate(expression)) is not None:
            yield expression, value


def _endings(tokens: list[ArithmeticToken]) -> Iterator[tuple[Expression, Value]]:
    """The expressions that end the text, longest first. None starts inside another."""
    for start in range(len(tokens)):
        if start == 0 or tokens[start - 1] not in OPERATIONS:
            yield from _parses(tokens[start:])


def _beginnings(tokens: list[ArithmeticToken]) -> Iterator[tuple[Expression, Value]]:
    for end in range(len(tokens), 0, -1):
        yield from _parses(tokens[:end])


def _size(expression: Expression) -> int:
    return sum(not isinstance(token, Unit) for token in flatten(expression)[::2])


def _written_step(
    left: list[ArithmeticToken], right: list[ArithmeticToken]
) -> tuple[Expression, Expression] | None:
    """The two sides of a true equation, with the side that calculates first."""
    beginnings = list(_beginnings(right))
    for expression, value in _endings(left):
        for result, stated in beginnings:
            if stated == value and _size(expression) > 1:
                return expression, result
            if stated == value and _size(result) > 1:
                return result, expression
    return None


def _annotated_step(calculation: str, stated: str) -> Expression | None:
    expression, result = parse(tokenize(calculation.lstrip("+"))), parse(tokenize(stated))
    if not isinstance(expression, Operation) or result is None:
        return None
    value, claimed = evaluate(expression), evaluate(result)
    if value is None or claimed is None:
        return None
    # An annotation may hold a float's error, as in 0.1*3=0.30000000000000004.
    is_float_error = magnitude(value - claimed) * 10**9 < magnitude(value)
    return expression if value == claimed or is_float_error else None


def _calculates(tokens: list[ArithmeticToken]) -> bool:
    has_sign = any(token in OPERATIONS or token in ("^", "²", "³", "√") for token in tokens)
    return has_sign and not all(isinstance(token, str) for token in tokens)


def _result_unit(text: str, sign: re.Match[str]) -> str:
    number = _FIRST_NUMBER.search(text, sign.end())
    return (
        unit_at(ANNOTATION.sub("", text[: number.start()]), text[number.end() :]) if number else ""
    )


def parse_line(text: str) -> SolutionLine:
    signs = list(_EQUALS.finditer(text))
    starts, ends = [0, *(sign.end() for sign in signs)], [*(s.start() for s in signs), len(text)]
    sides = [tokenize(text[start:end]) for start, end in zip(starts, ends, strict=True)]
    steps: list[Step] = []
    is_understood, is_restatement = True, False  # such as the middle of "3*4 + 2 = 12 + 2 = 14"
    for sign, (left, right) in zip(signs, pairwise(sides), strict=True):
        calculation, stated = sign[1] or sign[3] or "", sign[2] or sign[4] or ""
        written, expression = _written_step(left, right), _annotated_step(calculation, stated)
        if written and (expression is None or _size(written[0]) > _size(expression)):
            expression = written[0]
        value = None if expression is None else evaluate(expression)
        if expression is None or value is None:
            is_understood &= not (_calculates(left) or _calculates(tokenize(calculation)))
        elif is_restatement and steps[-1].value == value:
            steps[-1] = steps[-1]._replace(unit=_result_unit(text, sign))
        else:
            steps.append(Step(expression, value, _result_unit(text, sign)))
        is_restatement = written is not None and (_size(written[1]) > 1 or not _calculates(left))
    return SolutionLine(text, steps, is_understood)


def _linear_equation(text: str) -> Step | None:
    """The first equation in the text that has one unknown, and takes some solving."""
    text = ANNOTATION.sub("", text)
    variables = "".join(_VARIABLE.findall(text))
    if not variables:
        return None
    sides = [tokenize(side, variables) for side in text.split("=")]
    for before, after in pairwise(sides):
        starts = (n for n in range(len(before)) if n == 0 or before[n - 1] in _BREAKS)
        ends = (n for n in range(len(after), 0, -1) if n == len(after) or after[n] in _BREAKS)
        left = next((e for n in starts if (e := parse(before[n:])) is not None), None)
        right = next((e for n in ends if (e := parse(after[:n])) is not None), None)
        if left is None or right is None:
            continue
        difference = Operation("-", left, right)
        unknowns = [token for token in flatten(difference) if is_variable(token)]
        is_definition = len(unknowns) == 1 and unknowns[0] in (left, right)
        form = linear_form(difference)
        if len(set(unknowns)) == 1 and not is_definition and form and all(form):
            return Step(difference, divide(-form[1], form[0]), "")
    return None


def _states(text: str, value: Value) -> bool:
    """Whether the value stands at one end of an equation: "x = 12 cows", or "12 = x"."""
    sides = [find_numerals(side) for side in ANNOTATION.sub("", text).split("=")]
    return len(sides) > 1 and (
        any(side and side[0].value == value for side in sides[1:]) or f" {value} = " in f" {text}"
    )


def parse_solution(solution: str) -> list[SolutionLine]:
    """A linear equation is one step, which takes the place of the lines that solve it."""
    texts = solution.split("\n")
    lines = [parse_line(text) for text in texts]
    for first, text in enumerate(texts):
        if not (step := _linear_equation(text)):
            continue
        last = next((n for n in range(first, len(texts)) if _states(texts[n], step.value)), None)
        if last is None:
            continue
        for place in range(first, last + 1):
            lines[place] = SolutionLine(texts[place], [step] if place == first else [], True, True)
        for place in range(first):  # these define the equation's terms
            if _VARIABLE.search(texts[place]) and not lines[place].steps:
                lines[place] = SolutionLine(texts[place], [], True, True)
        break
    return lines
