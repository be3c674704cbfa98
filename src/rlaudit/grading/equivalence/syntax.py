"""The tree that an answer parses into, and the limits on its size."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

# Round limits, far past any real answer, that bound the time and the depth of recursion.
MAX_ANSWER_CHARS = 2_000
MAX_DEPTH = 30


class Undecidable(Exception):
    """The text cannot be parsed, or two values cannot be compared: the verdict is `undecided`."""


class Node(NamedTuple):
    """One piece of a parsed answer.

    Scalars: `number` (value: Fraction), `symbol` and `constant` (value: name), `sum`, `product`,
    `power`, `call` (value: function), `plus_minus` (value: the sign that is taken first), `cases`
    (parts: a value, its condition, the next value, ...).
    Structures: `list` (value: "and" or "or"), `brackets` (value: the pair), `set`, `matrix` of
    `row`s, `relation` (value: its operators), `set_operation`, `ratio`, `quantity` (value: unit),
    `residue` (parts: a value and its modulus), `domain` (value: "Z", "Z+", ...), `family` (parts:
    a member and its parameter; value: the parameter's domain).
    """

    kind: str
    parts: tuple["Node", ...] = ()
    value: Any = None


def number(value: int | Fraction) -> Node:
    return Node("number", (), value if isinstance(value, Fraction) else Fraction(value))


ZERO, ONE, MINUS_ONE = number(0), number(1), number(-1)
PI, INFINITY = Node("constant", (), "pi"), Node("constant", (), "infty")


def times(*factors: Node) -> Node:
    return Node("product", factors)


def negative(node: Node) -> Node:
    return number(-node.value) if node.kind == "number" else times(MINUS_ONE, node)


def inverse(node: Node) -> Node:
    if node.kind == "number" and node.value:
        return number(Fraction(node.value.denominator, node.value.numerator))
    return Node("power", (node, MINUS_ONE))


def difference(left: Node, right: Node) -> Node:
    return Node("sum", (left, negative(right)))


def symbol(name: str) -> Node:
    return Node("symbol", (), name)


def walk(node: Node) -> list[Node]:
    """The node and all below it."""
    nodes = [node]
    for child in nodes:
        nodes += child.parts
    return nodes


def symbols(node: Node) -> frozenset[str]:
    return frozenset([child.value for child in walk(node) if child.kind == "symbol"])


def contains(node: Node, kind: str, value: object = None) -> bool:
    for child in walk(node):
        if child.kind == kind and (value is None or value == child.value):
            return True
    return False


def substitute(node: Node, values: Mapping[str, Node]) -> Node:
    if not node.parts:
        return values.get(node.value, node) if node.kind == "symbol" else node
    return Node(node.kind, tuple([substitute(part, values) for part in node.parts]), node.value)


def bare(node: Node) -> Node:
    """A quantity without its unit."""
    return node.parts[0] if node.kind == "quantity" else node


def equation(left: Node, right: Node) -> Node:
    return Node("relation", (left, right), ("=",))


def is_equation(node: Node) -> bool:
    return node.kind == "relation" and {*node.value} <= {"=", r"\approx"}


def is_name(node: Node) -> bool:
    """x, f(x), (x, y), AB or dy/dx: something that an equation gives a value to."""
    if node.kind in ("brackets", "product"):
        return all(map(is_name, node.parts))
    if node.kind == "power" and node.parts[1] == MINUS_ONE:
        return is_name(node.parts[0])
    return node.kind == "symbol"


SCALARS = frozenset({"number", "symbol", "constant", "sum", "product", "power", "call", "cases"})
COLLECTIONS = ("list", "set")
ORDERED = ("brackets", "matrix", "row")
REALS = Node("brackets", (negative(INFINITY), INFINITY), "()")
EMPTY_SET = Node("set")
