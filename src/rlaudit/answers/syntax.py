"""The tree that an answer parses into, and the limits on its size."""

from fractions import Fraction
from typing import Any, NamedTuple

MAX_ANSWER_CHARS = 2_000
MAX_DEPTH = 30


class Unreadable(Exception):
    """The text is outside the grammar or past a limit, so nothing can be said of its value."""


class Node(NamedTuple):
    """One piece of a parsed answer.

    Scalars: `number` (value: Fraction), `symbol` and `constant` (value: name), `sum`, `product`,
    `power`, `call` (value: function), `plus_minus` (value: the sign that is taken first).
    Structures: `list` (value: "and" or "or"), `brackets` (value: the pair), `set`, `matrix` of
    `row`s, `relation` (value: its operators), `set_operation`, `ratio`, `quantity` (value: unit).
    """

    kind: str
    parts: tuple["Node", ...] = ()
    value: Any = None


def number(value: int | Fraction) -> Node:
    return Node("number", (), value if isinstance(value, Fraction) else Fraction(value))


ZERO, MINUS_ONE = number(0), number(-1)
PI, INFINITY = Node("constant", (), "pi"), Node("constant", (), "infty")


def times(*factors: Node) -> Node:
    return Node("product", factors)


def negative(node: Node) -> Node:
    return number(-node.value) if node.kind == "number" else times(MINUS_ONE, node)


def inverse(node: Node) -> Node:
    if node.kind == "number" and node.value:
        return number(1 / node.value)
    return Node("power", (node, MINUS_ONE))


def difference(left: Node, right: Node) -> Node:
    return Node("sum", (left, negative(right)))


def symbols(node: Node) -> frozenset[str]:
    if node.kind == "symbol":
        return frozenset((node.value,))
    if not node.parts:
        return frozenset()
    return frozenset().union(*map(symbols, node.parts))


def contains(node: Node, kind: str, value: object = None) -> bool:
    if node.kind == kind and value in (None, node.value):
        return True
    return any(contains(part, kind, value) for part in node.parts)


REALS = Node("brackets", (negative(INFINITY), INFINITY), "()")
EMPTY_SET = Node("set")
