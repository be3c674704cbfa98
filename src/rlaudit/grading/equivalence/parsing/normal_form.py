"""Normalises a tree, so that the several ways of writing a structure give the same one."""

from collections.abc import Sequence

from rlaudit.grading.equivalence.syntax import (
    COLLECTIONS,
    ORDERED,
    REALS,
    SCALARS,
    Node,
    Undecidable,
    contains,
    equation,
    is_equation,
    negative,
    number,
    symbol,
    symbols,
    times,
    walk,
)
from rlaudit.grading.equivalence.units import parse_unit


def _choose_signs(node: Node, sign: int) -> Node:
    parts = tuple(_choose_signs(part, sign) for part in node.parts)
    if node.kind == "plus_minus":
        return parts[0] if sign == node.value else negative(parts[0])
    return node._replace(parts=parts)


def _add_up(items: Sequence[Node]) -> Node | None:
    """Joins "2 hours and 40 minutes" into one quantity."""
    units = [parse_unit(item.value) if item.kind == "quantity" else None for item in items]
    if len(items) != 2 or not units[0] or not units[1]:
        return None
    if units[0].dimensions != units[1].dimensions or units[0].size <= units[1].size:
        return None
    rest = times(items[1].parts[0], number(units[1].size / units[0].size))
    return Node("quantity", (Node("sum", (items[0].parts[0], rest)),), items[0].value)


def _share_modulus(members: list[Node]) -> tuple[Node, ...]:
    """In "n = 1, 2 (mod 4)" the modulus belongs to both."""
    last = members[-1].parts[-1] if is_equation(members[-1]) else members[-1]
    if last.kind != "residue":
        return tuple(members)

    def reduced(node: Node) -> Node:
        if is_equation(node):
            return node._replace(parts=(*node.parts[:-1], reduced(node.parts[-1])))
        return Node("residue", (node, last.parts[1])) if node.kind in SCALARS else node

    return tuple(map(reduced, members))


def _with_parameters(node: Node) -> Node:
    """Joins a closing "k in Z" to the values that hold k. A closing "t in R" says nothing."""
    *members, last = node.parts
    if not members or last.value != (r"\in",) or last.parts[0].kind != "symbol":
        return node
    parameter, domain = last.parts
    values = [member.parts[-1] if is_equation(member) else member for member in members]
    users = [parameter.value in symbols(value) for value in values]
    if not any(users) or (domain != REALS and domain.kind != "domain"):
        return node
    if domain != REALS:
        if any(
            symbols(value) == {parameter.value} and value.kind == "relation" for value in values
        ):
            raise Undecidable("the integers that meet a condition")
        members = [
            Node("family", (member, parameter), domain.value) if used else member
            for member, used in zip(members, users, strict=True)
        ]
    return members[0] if len(members) == 1 else node._replace(parts=tuple(members))


def normal_form(node: Node) -> Node:
    """Spells out ±, scaled matrices, compound quantities and families such as 2k, k in Z."""
    if not node.parts or {part.kind for part in walk(node)} <= SCALARS:
        return node
    if node.kind in COLLECTIONS:
        if node.value == "and" and (total := _add_up(node.parts)):
            return total
        members: list[Node] = []
        for member in map(normal_form, node.parts):
            members += member.parts if member.kind == "list" else (member,)
        return _with_parameters(node._replace(parts=_share_modulus(members)))
    if contains(node, "plus_minus"):
        return Node("list", (_choose_signs(node, 1), _choose_signs(node, -1)), "and")
    if node.kind == "relation":
        *names, value = node.parts
        if len(names) > 1 and {*node.value} == {"="} and not symbols(value):
            if all(name.kind == "symbol" for name in names):  # x = y = 0
                return Node("list", tuple(equation(name, value) for name in names), "and")
        return node._replace(parts=tuple(map(normal_form, node.parts)))
    if node.kind == "power" and node.parts[0].kind in ORDERED and node.parts[1] == symbol("T"):
        return _transpose(node.parts[0])
    if node.kind == "sum":
        terms = list(map(normal_form, node.parts))
        return _add_matrices(terms) if all(term.kind == "matrix" for term in terms) else node
    if node.kind == "product":
        factors = list(map(normal_form, node.parts))
        grids = [factor for factor in factors if factor.kind in ORDERED]
        if len(grids) == 1:
            return _scale(grids[0], [f for f in factors if f.kind not in ORDERED])
    return node


def _transpose(node: Node) -> Node:
    rows = [row.parts for row in node.parts] if node.kind == "matrix" else [node.parts]
    if len({*map(len, rows)}) != 1:
        raise Undecidable("rows of different lengths")
    return Node("matrix", tuple(Node("row", column) for column in zip(*rows, strict=True)))


def _add_matrices(terms: Sequence[Node]) -> Node:
    """Matrices, added entry by entry."""
    if terms[0].kind not in ORDERED:
        return Node("sum", tuple(terms))
    if len({len(term.parts) for term in terms}) > 1:
        raise Undecidable("a sum of matrices of different shapes")
    entries = zip(*(term.parts for term in terms), strict=True)
    return terms[0]._replace(parts=tuple(map(_add_matrices, entries)))


def _scale(node: Node, factors: list[Node]) -> Node:
    if node.kind in ORDERED:
        return node._replace(parts=tuple(_scale(part, factors) for part in node.parts))
    return times(*factors, node)
