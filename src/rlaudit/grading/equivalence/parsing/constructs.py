"""Builds the trees of signs, function calls and set-builders for the parser."""

from fractions import Fraction

from rlaudit.grading.equivalence.syntax import (
    REALS,
    Node,
    Undecidable,
    equation,
    inverse,
    is_name,
    negative,
    number,
    times,
)


def apply_sign(sign: str, node: Node) -> Node:
    if sign == "+":
        return node
    if node.kind == "quantity":
        return node._replace(parts=(apply_sign(sign, node.parts[0]),))
    if sign == "-":
        return negative(node)
    return Node("plus_minus", (node,), 1 if sign == r"\pm" else -1)


def function_call(name: str, operands: tuple[Node, ...], whole: Node) -> Node:
    """The tree of a call. Constructors from code, such as `Rational(1, 2)`, become their value."""
    match name, operands:
        case "Rational", (top, bottom):
            return times(top, inverse(bottom))
        case "pow", (_, _):
            return Node("power", operands)
        case "cbrt", (operand,):
            return Node("power", (operand, number(Fraction(1, 3))))
        case "log2", (operand,):
            return Node("call", (operand, number(2)), "log")
        case "Eq", (left, right):
            return equation(left, right)
        case "Interval", (low, high):
            return Node("brackets", (low, high), "[]")
        case "Matrix", _:
            return whole
        case (("Rational" | "pow" | "cbrt" | "log2" | "Eq" | "Interval"), _):
            raise Undecidable(f"{name} of these arguments")
    return Node("call", operands, name)


def members_of(node: Node) -> tuple[Node, ...]:
    return node.parts if node.kind == "list" else (node,)


def set_builder(head: Node, conditions: Node) -> Node:
    """{x | x > 1} is its condition; {5k | k in Z} is a value and then its condition."""
    if is_name(head) and head.kind != "product":
        return conditions
    if head.value == (r"\in",) and head.parts[1] == REALS:
        return conditions
    return Node("list", (head, *members_of(conditions)), "and")
