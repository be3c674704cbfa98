"""Infinite discrete sets: the integers, and families such as pi/4 + k pi for every integer k."""

from collections.abc import Callable

from rlaudit.grading.equivalence.intervals import describes_reals
from rlaudit.grading.equivalence.numeric.scalars import equal_scalars, real_value
from rlaudit.grading.equivalence.syntax import (
    ONE,
    REALS,
    SCALARS,
    ZERO,
    Node,
    Undecidable,
    contains,
    difference,
    inverse,
    is_equation,
    is_name,
    negative,
    number,
    substitute,
    symbol,
    symbols,
    times,
)

_PARAMETER = symbol("k_family")
_INTEGER_TOLERANCE = 1e-9  # a float this near an integer is then checked precisely


def _domain(node: Node) -> Node | None:
    """The Z of "Z" or of "n in Z"."""
    if node.value == (r"\in",) and node.parts[0].kind == "symbol":
        node = node.parts[1]
    return node if node.kind == "domain" else None


def is_infinite_set(node: Node) -> bool:
    return node.kind == "family" or _domain(node) is not None


def _value(node: Node) -> Node:
    return node.parts[-1] if is_equation(node) and is_name(node.parts[0]) else node


def _general_member(node: Node) -> tuple[Node, str] | None:
    """A member in terms of the one standard parameter, and that parameter's domain."""
    if domain := _domain(node):
        return _PARAMETER, domain.value
    if node.kind == "family":
        member, parameter = node.parts
        return substitute(_value(member), {parameter.value: _PARAMETER}), node.value
    value = _value(node)
    if value.kind == "residue" and value is not node and not symbols(value):
        return Node("sum", (value.parts[0], times(value.parts[1], _PARAMETER))), "Z"
    if len(names := symbols(value)) == 1 and names <= {"k", "n", "m"}:  # its domain is understood
        if value.kind in SCALARS:
            return substitute(value, {min(names): _PARAMETER}), ""
    return None


def _progression(member: Node) -> tuple[Node, Node]:
    """The start and step of a member that is linear in the parameter."""
    if member.kind in SCALARS and symbols(member) == {_PARAMETER.value}:
        start, second = (substitute(member, {_PARAMETER.value: at}) for at in (ZERO, ONE))
        step = difference(second, start)
        if equal_scalars(member, Node("sum", (start, times(step, _PARAMETER)))):
            return start, step
    raise Undecidable("families that are not progressions")


def _equal_progressions(left: Node, right: Node) -> bool:
    (a, step), (b, other_step) = _progression(left), _progression(right)
    if not equal_scalars(step, other_step) and not equal_scalars(step, negative(other_step)):
        return False
    steps = real_value(times(difference(a, b), inverse(step)))
    return abs(steps - round(steps)) < _INTEGER_TOLERANCE and equal_scalars(
        a, Node("sum", (b, times(step, number(round(steps)))))
    )


def equal_infinite_sets(answer: Node, gold: Node, equal: Callable[[Node, Node], bool]) -> bool:
    """One side is an infinite set. `equal` compares their members."""
    answer_member, gold_member = _general_member(answer), _general_member(gold)
    if not answer_member or not gold_member:
        family, other = (answer, gold) if is_infinite_set(answer) else (gold, answer)
        if family.kind == "family" and equal(family.parts[0], other):
            return True
        if other == REALS or not (symbols(_value(other)) or describes_reals(other)):
            if not contains(other, "domain"):
                return False
        raise Undecidable("a set of integers against a condition")
    domains = {answer_member[1], gold_member[1]} - {""}
    if equal(answer_member[0], gold_member[0]):
        if len(domains) == 1 and (
            answer_member[0] != _PARAMETER or answer_member[1] == gold_member[1]
        ):
            return True
        if answer_member[0] == _PARAMETER and "" not in (answer_member[1], gold_member[1]):
            if "N" not in domains or not domains & {"Z+", "Z0+"}:  # N may hold 0 or not
                return False
    elif domains == {"Z"}:
        same = _equal_progressions(answer_member[0], gold_member[0])
        if not same or answer_member[1] == gold_member[1]:
            return same
    raise Undecidable("families over different domains")
