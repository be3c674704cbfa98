"""Formulas that may be equal though they differ as written: by a constant, a name or a domain."""

import re
from contextlib import suppress

from rlaudit.grading.equivalence.assumptions import assuming
from rlaudit.grading.equivalence.sampling import coordinate, has_kinks, is_integer
from rlaudit.grading.equivalence.scalars import equal_scalars
from rlaudit.grading.equivalence.structures import equal
from rlaudit.grading.equivalence.syntax import (
    SCALARS,
    Node,
    Unreadable,
    contains,
    difference,
    is_equation,
    is_name,
    number,
    substitute,
    symbol,
    symbols,
    walk,
)
from rlaudit.grading.verdicts import Reason

_INDEFINITE = re.compile(
    r"(?i:indefinite integral)|不定积分|(?:\\int|∫)(?![a-z]|\s*(?:[_^]|\\limits))"
)
_INTEGRATION = re.compile(r"(?i:integra|anti-?derivative|primitive)|\\int\b|∫|积分|原函数")
_ARBITRARY = re.compile(r"[CcKk](?:_\d)?")
_SYMPY_CONSTANTS = {"E": Node("constant", (), "e"), "I": Node("constant", (), "i")}
_VARIABLES = frozenset({"x", "t", "u", "y", "z", "theta"})  # any other letter is a parameter
_REFERENCE_TRIALS = 3  # a point in (0, 1), or failing that larger ones


def _formula(node: Node) -> Node | None:
    """The right side of "y = ...", or the expression itself."""
    value = node.parts[-1] if is_equation(node) and is_name(node.parts[0]) else node
    return value if value.kind in SCALARS else None


def _without_constant(formula: Node, letters: str) -> Node | None:
    """The formula less its "+ C", if it has one."""
    if formula.kind == "sum":
        for term in formula.parts:
            if term.kind == "symbol" and term.value in (*letters, "C_1"):
                rest = Node("sum", tuple(part for part in formula.parts if part is not term))
                return None if term.value in symbols(rest) else rest
    return None


def _differ_by_a_constant(left: Node, right: Node) -> bool:
    names = symbols(left)
    variables = sorted(names & _VARIABLES or names)
    if names != symbols(right) or not variables or (len(names) > 1 and len(variables) != 1):
        return False
    for trial in range(_REFERENCE_TRIALS):
        start = {variables[0]: number(coordinate(variables[0], trial))}
        with suppress(Unreadable):
            return equal_scalars(*(difference(f, substitute(f, start)) for f in (left, right)))
    return False


def _compare_antiderivatives(answer: Node, gold: Node, question: str) -> Reason | None:
    integrates = bool(_INTEGRATION.search(question))
    own, asked = (_without_constant(f, "CcK" if integrates else "C") for f in (answer, gold))
    if not (own or asked or _INDEFINITE.search(question)):
        return None
    a, g = own or answer, asked or gold
    if any(name.isupper() for name in symbols(g)) or not _differ_by_a_constant(a, g):
        return None  # A + B + C is no antiderivative
    if (own and asked) or (not asked and _INDEFINITE.search(question)):
        return Reason.EQUIVALENT
    return Reason.INCOMPARABLE  # whether the constant may be left out is the marker's choice


def _respelled(node: Node, other: Node) -> Node:
    """With SymPy's E and I as constants, unless the other side has such variables."""
    meant = {name: value for name, value in _SYMPY_CONSTANTS.items() if name not in symbols(other)}
    return node if node.kind == "symbol" else substitute(node, meant)


def _compare_renamed(answer: Node, gold: Node, question: str) -> Reason | None:
    """Formulas that differ in the case of their letters, or in the name of an arbitrary one."""
    own, asked = symbols(answer), symbols(gold)
    if {"E", "I"} & (own ^ asked) and equal(_respelled(answer, gold), _respelled(gold, answer)):
        return Reason.EQUIVALENT
    if own == asked or len(own) != len(asked):
        return None
    by_lower_case = {name.lower(): symbol(name) for name in asked}
    if {name.lower() for name in own} == by_lower_case.keys() and len(by_lower_case) == len(own):
        cased = substitute(answer, {name: by_lower_case[name.lower()] for name in own})
        return Reason.EQUIVALENT if equal(cased, gold) else None
    old, new = sorted(own - asked), sorted(asked - own)
    if gold.kind == "symbol" or not all(map(str.isalnum, "".join(old + new).replace("_", ""))):
        return None
    if {name.partition("_")[0] for name in new} & {*re.findall("[A-Za-z]+", question)}:
        return None
    if not equal(substitute(answer, dict(zip(old, map(symbol, new), strict=True))), gold):
        return None
    periodic = contains(gold, "constant", "pi") and all(map(is_integer, old + new))
    if periodic or all(map(_ARBITRARY.fullmatch, old + new)):
        return Reason.EQUIVALENT
    return None if {*old, *new} <= {"x", "y", "z"} else Reason.INCOMPARABLE


def compare_formulas(answer: Node, gold: Node, question: str) -> Reason | None:
    """For trees with variables that are not equal as they stand."""
    if (a := _formula(answer)) and (g := _formula(gold)):
        if match := _compare_antiderivatives(a, g, question):
            return match
    return _compare_renamed(answer, gold, question)


def equal_given(question: str, answer: Node, gold: Node) -> bool:
    """`equal`, with the variables held to what the question says of them."""
    if (
        question
        and (a := _formula(answer))
        and (g := _formula(gold))
        and (symbols(a) or symbols(g))
    ):
        nodes = walk(a) + walk(g)
        roots = any(
            n.kind == "power" and n.parts[1].kind == "number" and n.parts[1].value.denominator == 2
            for n in nodes
        )
        same_name = (
            not (is_equation(answer) and is_equation(gold)) or answer.parts[0] == gold.parts[0]
        )
        if same_name and (roots or has_kinks(nodes)):
            held = assuming(question, a), assuming(question, g)
            if held != (a, g):
                return equal_scalars(*held)
    return equal(answer, gold)
