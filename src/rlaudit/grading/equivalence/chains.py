"""Reduces a chain of equations, a restatement or some working to the one value that it gives."""

from rlaudit.grading.equivalence.intervals import describes_reals
from rlaudit.grading.equivalence.rounding import approximates
from rlaudit.grading.equivalence.structures import equal
from rlaudit.grading.equivalence.syntax import (
    COLLECTIONS,
    SCALARS,
    Node,
    Undecidable,
    bare,
    contains,
    equation,
    is_equation,
    is_name,
    substitute,
    symbols,
)
from rlaudit.grading.equivalence.units import parse_unit

_MAX_LINKS = 12  # each is an evaluation, and no honest chain is longer
_MAX_RESTATEMENTS = 3  # a fraction, a decimal and a percentage; more values are a list


class Contradiction(Exception):
    """The text equates values that differ, so it commits to none of them."""


class ReducedAnswer:
    """Reduces an answer to `tree`, and keeps in `other_forms` the other forms that it gave.

    In "1/3 ≈ 0.33" the answer is 1/3, unless `rounded` says that a rounded value was asked for.
    """

    def __init__(self, tree: Node, rounded: bool = False) -> None:
        self.rounded = rounded
        self.other_forms: list[Node] = []
        self.tree = self._reduce(tree)

    def _reduce(self, node: Node) -> Node:
        if node.kind in SCALARS or not node.parts:
            return node
        node = Node(node.kind, tuple(map(self._reduce, node.parts)), node.value)
        if is_equation(node):
            return self._chain(node)
        if node.kind == "list" and node.value == "or":
            return self._restatement(node)
        return node

    def _one_value(
        self, values: list[Node], keep_first: bool = False, is_approximate: bool = False
    ) -> Node:
        """The value of constants that are all said to be equal, or roughly so."""
        if len(values) > _MAX_LINKS:
            if all(value.kind == "number" for value in values) and len({*values}) > _MAX_LINKS:
                raise Contradiction
            raise Undecidable("too long a chain")
        if values[-1].kind == "residue":
            modulus = values[-1].parts[1]
            values = [v if v.kind == "residue" else Node("residue", (v, modulus)) for v in values]
        exact, approximate = values[0], None
        for value in values[1:]:
            if equal(value, exact):
                exact = exact if keep_first else value
            elif _may_stand_for(value, exact, is_approximate):
                approximate = value
            elif approximate is None and _may_stand_for(exact, value, is_approximate):
                exact, approximate = value, exact
            elif _counts_other_things(value, exact):
                raise Undecidable("units that do not convert")
            else:
                raise Contradiction
        chosen = approximate if approximate and self.rounded else exact
        self.other_forms += [value for value in values if value != chosen]
        return chosen

    def _chain(self, chain: Node) -> Node:
        constants = [part for part in chain.parts if not symbols(part)]
        formulas = [part for part in chain.parts if symbols(part)]
        operands = (part.parts for part in formulas if part.kind == "set_operation")
        if not all(is_name(operand) for group in operands for operand in group):
            raise Undecidable("a value joined to an equation")
        if not constants:
            return _formula_chain(chain)
        value = self._one_value(constants, is_approximate=r"\approx" in chain.value)
        if not formulas:
            return value
        ends_on_formula = symbols(chain.parts[-1]) and not is_name(chain.parts[-1])
        if ends_on_formula and chain.value != ("=",):
            raise Undecidable("a value and then a formula")
        return equation(formulas[0], value)

    def _restatement(self, listed: Node) -> Node:
        """In "1/3 or 0.33" and "2 hours or 120 minutes" the second is no hedge."""
        first, *others = listed.parts
        name = first.parts[0] if is_equation(first) else None
        values = [first.parts[-1] if name else first, *others]
        if len(values) > _MAX_RESTATEMENTS or any(map(symbols, values)):
            return listed
        # "3.14 or 3.1" are two answers, though one is near the other.
        if all(bare(value).kind == "number" for value in values):
            if not all(equal(value, values[0]) for value in values[1:]):
                return listed
        try:
            value = self._one_value(values, keep_first=True)
        except (Contradiction, Undecidable):
            return listed
        return equation(name, value) if name else value


def _may_stand_for(short: Node, exact: Node, is_approximate: bool) -> bool:
    """Whether `short` is `exact` rounded. 1/3 = 0.33 is usual, but a whole number needs "≈"."""
    is_whole = bare(short).kind == "number" and bare(short).value.denominator == 1
    return (is_approximate or not is_whole) and approximates(short, exact)


def _counts_other_things(a: Node, b: Node) -> bool:
    """Whether two quantities have units that do not convert, as in "12 eggs = 1 carton"."""
    if a.kind != "quantity" or b.kind != "quantity" or a.value == b.value:
        return False
    return not (parse_unit(a.value) and parse_unit(b.value))


def _formula_chain(chain: Node) -> Node:
    """In "y = (x+1)^2 = x^2+2x+1" the formulas in the same variables must agree."""
    name, *steps = chain.parts
    if len(steps) == 1 or not is_name(name) or all(step.kind == "symbol" for step in steps):
        if len(steps) == 1 or any(symbols(step) != symbols(name) for step in steps):
            return chain
        steps = list(chain.parts)
    if len(steps) > _MAX_LINKS:
        raise Undecidable("too long a chain")
    last = steps[-1]
    if not all(equal(step, last) for step in steps[:-1] if symbols(step) == symbols(last)):
        raise Contradiction
    return equation(name, last)


def _holds(statement: Node, solutions: dict[str, Node]) -> bool:
    """Whether an equation is true, given the values of its variables."""
    left, right = (
        substitute(part, solutions) for part in (statement.parts[0], statement.parts[-1])
    )
    if symbols(left) or symbols(right):
        raise Undecidable("working that cannot be checked")
    return equal(left, right)


def without_conditions(tree: Node) -> Node:
    """Reduces "2t, t > 0" to 2t. A condition on anything else, as in "5, x > 7", stays."""
    if tree.kind != "list" or tree.value == "or":
        return tree
    first, *conditions = tree.parts
    value = first.parts[-1] if is_equation(first) else first
    if value.kind == "relation" or describes_reals(value) or not (names := symbols(value)):
        return tree
    are_conditions = (
        part.kind == "relation"
        and not {"=", r"\approx"} & {*part.value}
        and symbols(part) <= symbols(first)
        and symbols(part) & names
        and (value not in part.parts or (value.kind == "symbol" and value == part.parts[0]))
        for part in conditions
    )
    return first if all(are_conditions) else tree


def without_working(tree: Node, gold: Node) -> Node:
    """For a gold of one value: "m = 2, n = 3, m + n = 5" is 5, and "2x = 10, x = 5" is 5."""
    if tree.kind != "list" or tree.value == "or" or gold.kind in (*COLLECTIONS, "brackets"):
        return tree
    if describes_reals(gold) or not all(map(is_equation, tree.parts)):
        return without_conditions(tree)
    *earlier, last = tree.parts
    solved = [part for part in tree.parts if part.parts[0].kind == "symbol"]
    solutions = {part.parts[0].value: bare(part.parts[-1]) for part in solved}
    if len(tree.parts) > _MAX_LINKS or contains(gold, "matrix") or symbols(last.parts[-1]):
        return tree
    combines = len(symbols(last.parts[0])) > 1 and last.parts[0].kind != "brackets"
    solves = (
        len(solutions) == 1
        and last in solved
        and all(map(symbols(last).issubset, map(symbols, earlier)))
    )
    if (combines or solves) and all(_holds(part, solutions) for part in tree.parts):
        return last
    return tree
