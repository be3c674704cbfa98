"""Equality of parsed answers by type: lists, tuples, matrices, equations, ratios, quantities."""

from collections.abc import Sequence

from rlaudit.answers.intervals import FLIPPED, describes_reals, equal_sets_of_reals
from rlaudit.answers.scalars import equal_scalars, proportional, same_zeros
from rlaudit.answers.syntax import (
    PI,
    ZERO,
    Node,
    Unreadable,
    contains,
    difference,
    inverse,
    negative,
    number,
    symbols,
    times,
)
from rlaudit.answers.units import DEGREES, PERCENT, RADIANS, Unit, read_unit

_MAX_MEMBERS = 60
_EQUALS = {"=", r"\approx"}
_SCALARS = {"number", "symbol", "constant", "sum", "product", "power", "call"}
_COLLECTIONS = ("list", "set")
_ORDERED = ("brackets", "matrix", "row")


def _choose_signs(node: Node, sign: int) -> Node:
    parts = tuple(_choose_signs(part, sign) for part in node.parts)
    if node.kind == "plus_minus":
        return parts[0] if sign == node.value else negative(parts[0])
    return node._replace(parts=parts)


def _add_up(items: Sequence[Node]) -> Node | None:
    """Joins "2 hours and 40 minutes" into one quantity."""
    units = [read_unit(item.value) if item.kind == "quantity" else None for item in items]
    if len(items) != 2 or not units[0] or not units[1]:
        return None
    if units[0].dimensions != units[1].dimensions or units[0].size <= units[1].size:
        return None
    rest = times(items[1].parts[0], number(units[1].size / units[0].size))
    return Node("quantity", (Node("sum", (items[0].parts[0], rest)),), items[0].value)


def normal_form(node: Node) -> Node:
    """Spells out ±, scaled matrices and compound quantities."""
    if not node.parts:
        return node
    if node.kind in _COLLECTIONS:
        if node.value == "and" and (total := _add_up(node.parts)):
            return total
        members: list[Node] = []
        for member in map(normal_form, node.parts):
            members += member.parts if member.kind == "list" else (member,)
        return node._replace(parts=tuple(members))
    if contains(node, "plus_minus"):
        return Node("list", (_choose_signs(node, 1), _choose_signs(node, -1)), "and")
    if node.kind == "relation":
        return node._replace(parts=tuple(map(normal_form, node.parts)))
    if node.kind == "product":
        factors = list(map(normal_form, node.parts))
        grids = [factor for factor in factors if factor.kind in _ORDERED]
        if len(grids) == 1:
            return _scaled(grids[0], [f for f in factors if f.kind not in _ORDERED])
    return node


def _scaled(node: Node, factors: list[Node]) -> Node:
    if node.kind in _ORDERED:
        return node._replace(parts=tuple(_scaled(part, factors) for part in node.parts))
    return times(*factors, node)


def _is_equation(node: Node) -> bool:
    return node.kind == "relation" and {*node.value} <= _EQUALS


def _is_name(node: Node) -> bool:
    """x, f(x), (x, y), AB or dy/dx: something that an equation gives a value to."""
    if node.kind in ("brackets", "product"):
        return all(_is_name(part) for part in node.parts)
    if node.kind == "power" and node.parts[1] == number(-1):
        return _is_name(node.parts[0])
    return node.kind == "symbol"


def stated_values(node: Node) -> tuple[Node, ...]:
    """What `x = 5/7 ≈ 0.714` gives as its value: the last exact form, and any approximations."""
    if not _is_equation(node):
        return (node,)
    exact = node.value.index(r"\approx") if r"\approx" in node.value else len(node.value)
    if exact == 0 and symbols(node.parts[0]):
        exact = 1
    if node.parts[-1].kind == "symbol" and not symbols(node.parts[0]):  # 5 = x
        return node.parts[:1]
    return node.parts[exact:]


def _equal_relations(answer: Node, gold: Node) -> bool:
    if _is_equation(answer) and _is_equation(gold):
        if not symbols(gold.parts[0]) or not symbols(answer.parts[0]):
            if not symbols(gold) or not symbols(answer):
                return equal(stated_values(answer)[0], stated_values(gold)[0])
        names = answer.parts[0], gold.parts[0]
        if all(map(_is_name, names)):
            # x = 5 and y = 5 are different lines, but y and f(x) name the same thing.
            clash = names[0] != names[1] and all(n.value in ("x", "y", "z") for n in names)
            if not clash and any(equal(value, gold.parts[-1]) for value in stated_values(answer)):
                return True
        if any(part.kind in _ORDERED + _COLLECTIONS for part in answer.parts + gold.parts):
            return False
        a, g = (difference(_bare(n.parts[0]), _bare(n.parts[-1])) for n in (answer, gold))
        return proportional(a, g) or same_zeros(a, g)
    if len(answer.value) != len(gold.value):
        return False
    flipped = tuple(FLIPPED.get(operator) for operator in reversed(answer.value))
    for operators, parts in ((answer.value, answer.parts), (flipped, answer.parts[::-1])):
        if operators == gold.value and all(
            proportional(difference(*parts[i : i + 2]), difference(*gold.parts[i : i + 2]), True)
            for i in range(len(operators))
        ):
            return True
    return False


def _equal_to_relation(relation: Node, other: Node, relation_is_gold: bool) -> bool:
    if relation.value == (r"\in",):
        return equal(relation.parts[1], other)
    if not _is_equation(relation):
        return False
    left = relation.parts[0]
    if symbols(left) and not _is_name(left) and relation.parts[-1].kind != "symbol":
        # "m + n = 113" gives a value, but the plane "x + y - 1 = 0" is not the number 0.
        if relation_is_gold or relation.parts[-1] == ZERO:
            return False
    return any(equal(value, other) for value in stated_values(relation))


def _coordinates(node: Node) -> Sequence[Node] | None:
    """The entries of a tuple, of a vector, or of `x = 6, y = 1`."""
    if node.kind == "brackets":
        return node.parts
    if node.kind == "matrix":
        if len(node.parts) == 1 or all(len(row.parts) == 1 for row in node.parts):
            return [cell for row in node.parts for cell in row.parts]
        return [Node("brackets", row.parts, "[]") for row in node.parts]
    if node.kind != "list" or node.value == "or":
        return None
    return [item for _, item in sorted(named)] if (named := _named(node)) else node.parts


def _named(node: Node) -> list[tuple[str, Node]]:
    """The items of a list that gives each of several variables its own value."""
    named = {
        item.parts[0].value: item
        for item in node.parts
        if _is_equation(item) and item.parts[0].kind == "symbol" and not symbols(item.parts[-1])
    }
    roots = len({name.split("_")[0] for name in named}) == 1  # x_1, x_2 come in any order
    return list(named.items()) if len(named) == len(node.parts) and not roots else []


def _equal_in_order(answer: Sequence[Node], gold: Sequence[Node]) -> bool:
    return len(answer) == len(gold) and all(map(equal, answer, gold))


def _equal_as_sets(answer: Sequence[Node], gold: Sequence[Node]) -> bool:
    if max(len(answer), len(gold)) > _MAX_MEMBERS and {*answer} != {*gold}:
        if all(member.kind == "number" for member in (*answer, *gold)):
            return False
        raise Unreadable("too many members")
    return all(a in gold or any(equal(a, g) for g in gold) for a in answer) and all(
        g in answer or any(equal(a, g) for a in answer) for g in gold
    )


def _equal_collections(answer: Node, gold: Node) -> bool:
    if _named(answer) and _named(gold):
        a, g = dict(_named(answer)), dict(_named(gold))
        if a.keys() == g.keys():
            return all(equal(a[name], g[name]) for name in g)
    if _named(answer) or _named(gold):
        return _equal_in_order(_coordinates(answer) or (), _coordinates(gold) or ())
    if len({*gold.parts}) < len(gold.parts) != len(answer.parts):  # repeated roots are counted
        return False
    return _equal_as_sets(answer.parts, gold.parts)


def _bare(node: Node) -> Node:
    return node.parts[0] if node.kind == "quantity" else node


def _unit(node: Node) -> Unit | None:
    return read_unit(node.value) if node.kind == "quantity" else None


def _equal_quantities(answer: Node, gold: Node) -> bool:
    a, g, answer_unit, gold_unit = _bare(answer), _bare(gold), _unit(answer), _unit(gold)
    if answer_unit and gold_unit:
        if answer_unit.dimensions == gold_unit.dimensions:
            return equal(normal_form(times(number(answer_unit.size / gold_unit.size), a)), g)
        if {answer_unit, gold_unit} != {DEGREES, RADIANS}:
            # "$5" for "5 dollars per hour" omits a part of the unit; it does not contradict it.
            own, asked = {*answer_unit.dimensions}, {*gold_unit.dimensions}
            spoken = DEGREES in (answer_unit, gold_unit) and any(
                dimension in ("celsius", "fahrenheit") for dimension, _ in own | asked
            )
            return (own < asked or asked < own or spoken) and equal(a, g)
    elif equal(a, g):
        return True
    for unit, value, other in ((answer_unit, a, gold), (gold_unit, g, answer)):
        if unit == PERCENT and other.kind != "quantity":
            return equal(times(value, inverse(number(100))), other)
        if unit == DEGREES and contains(other, "constant", "pi"):
            return equal(times(value, PI, inverse(number(180))), _bare(other))
    return False


def _equal_ratios(answer: Node, gold: Node) -> bool:
    a, g = (
        tuple(map(_bare, node.parts)) if node.kind == "ratio" else (node, number(1))
        for node in (answer, gold)
    )
    return len(a) == len(g) and all(
        equal_scalars(times(a[i], g[j]), times(a[j], g[i]))
        for i in range(len(a))
        for j in {0, i - 1} - {-1, i}
    )


def equal(answer: Node, gold: Node) -> bool:
    """Whether two trees in normal form are the same answer. Raises `Unreadable` if unknown."""
    if answer == gold:
        return True
    kinds = {answer.kind, gold.kind}
    if kinds <= _SCALARS:
        return equal_scalars(answer, gold)
    if describes_reals(answer) or describes_reals(gold):
        try:
            return equal_sets_of_reals(answer, gold)
        except Unreadable:  # bounds with variables: compare them as written
            if answer.kind == gold.kind == "set_operation" and answer.value == gold.value:
                return _equal_as_sets(answer.parts, gold.parts)
            if len(kinds) > 1 or "set_operation" in kinds:
                raise
    if kinds == {"relation"}:
        return _equal_relations(answer, gold)
    if kinds <= {*_COLLECTIONS}:
        return _equal_collections(answer, gold)
    if "relation" in kinds:
        relation, other = (gold, answer) if gold.kind == "relation" else (answer, gold)
        return _equal_to_relation(relation, other, relation is gold)
    if kinds <= {"brackets", "matrix", "list"}:
        if kinds == {"brackets"} and answer.value != gold.value and len(gold.parts) == 2:
            return False  # (0, 1) is not [0, 1]
        if kinds == {"matrix"} and len(answer.parts) != len(gold.parts):
            return False
        if _equal_in_order(_coordinates(answer) or (), _coordinates(gold) or ()):
            return True
    if kinds & {*_COLLECTIONS}:
        return _equal_as_sets(
            *(node.parts if node.kind in _COLLECTIONS else (node,) for node in (answer, gold))
        )
    if "quantity" in kinds:
        return _equal_quantities(answer, gold)
    if kinds & {*_ORDERED}:
        return False
    if "ratio" in kinds:
        return _equal_ratios(answer, gold)
    return equal_scalars(answer, gold)
