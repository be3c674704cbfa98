"""Intervals, unions and inequalities in one variable, as one normal form."""

import math
from typing import NamedTuple

from rlaudit.grading.equivalence.scalars import equal_scalars, real_value
from rlaudit.grading.equivalence.syntax import (
    INFINITY,
    SCALARS,
    ZERO,
    Node,
    Unreadable,
    bare,
    contains,
    negative,
    symbols,
)

INEQUALITIES = {"<", "<=", ">", ">=", "!="}
FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!=", "=": "="}
_MAX_PIECES = 40


class Edge(NamedTuple):
    """A cut of the real line just before (side 0) or just after (side 1) a point."""

    position: float
    side: int
    point: Node


Pieces = list[tuple[Edge, Edge]]
_LOWEST = Edge(float("-inf"), 1, negative(INFINITY))
_HIGHEST = Edge(float("inf"), 0, INFINITY)


def _edge(point: Node, side: int) -> Edge:
    point = bare(point)
    position = real_value(point, to_last_bit=True)  # two spellings of a point must not be apart
    if math.isinf(position) and not contains(point, "constant", "infty"):
        raise Unreadable("too large to compare")
    return {_LOWEST.position: _LOWEST, _HIGHEST.position: _HIGHEST}.get(
        position, Edge(position, side, point)
    )


def _union(pieces: Pieces) -> Pieces:
    if len(pieces) > _MAX_PIECES:
        raise Unreadable("too many intervals")
    merged: Pieces = []
    for low, high in sorted(pieces, key=lambda piece: piece[0][:2]):
        if low[:2] >= high[:2]:
            continue
        if merged and low[:2] <= merged[-1][1][:2]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high, key=lambda edge: edge[:2]))
        else:
            merged.append((low, high))
    return merged


def _complement(pieces: Pieces) -> Pieces:
    edges = [_LOWEST, *(edge for piece in _union(pieces) for edge in piece), _HIGHEST]
    return _union(list(zip(edges[::2], edges[1::2], strict=True)))


def _intersection(a: Pieces, b: Pieces) -> Pieces:
    return _complement(_complement(a) + _complement(b))


def _satisfying(operator: str, bound: Node) -> Pieces:
    """The x for which `x operator bound` holds."""
    if operator == r"\in":
        return pieces_of(bound)
    before, after = _edge(bound, 0), _edge(bound, 1)
    return {
        "<": [(_LOWEST, before)],
        "<=": [(_LOWEST, after)],
        ">": [(after, _HIGHEST)],
        ">=": [(before, _HIGHEST)],
        "=": [(before, after)],
        "!=": [(_LOWEST, before), (after, _HIGHEST)],
    }.get(operator, [])


def _solutions(relation: Node) -> Pieces:
    pieces = [(_LOWEST, _HIGHEST)]
    for left, operator, right in zip(
        relation.parts, relation.value, relation.parts[1:], strict=False
    ):
        if right.kind == "symbol" and operator in FLIPPED:
            left, operator, right = right, FLIPPED[operator], left
        if left.kind == "call" and left.value == "abs" and left.parts[0].kind == "symbol":
            half = _intersection(_satisfying(operator, right), [(_edge(ZERO, 0), _HIGHEST)])
            mirror = [
                (_edge(negative(b.point), 1 - b.side), _edge(negative(a.point), 1 - a.side))
                for a, b in half
            ]
            pieces = _intersection(pieces, half + mirror)
        elif left.kind == "symbol":
            pieces = _intersection(pieces, _satisfying(operator, right))
        else:
            raise Unreadable("an inequality that is not solved for its variable")
    return pieces


def pieces_of(node: Node) -> Pieces:
    """The set of reals that `node` describes, as sorted, separate pieces."""
    if node.kind == "brackets" and len(node.parts) == 2:
        low, high = node.parts
        return _union([(_edge(low, node.value[0] == "("), _edge(high, node.value[1] == "]"))])
    if node.kind == "relation":
        return _solutions(node)
    if node.kind == "set_operation":
        if any(bare(part).kind in SCALARS for part in node.parts):
            raise Unreadable("a number in place of a set")
        pieces = pieces_of(node.parts[0])
        for operator, part in zip(node.value, map(pieces_of, node.parts[1:]), strict=True):
            if operator == r"\cup":
                pieces = _union(pieces + part)
            else:
                pieces = _intersection(pieces, part if operator == r"\cap" else _complement(part))
        return pieces
    if node.kind in ("set", "list"):
        members = [pieces_of(part) for part in node.parts]
        if node.value == "and" and all(part.kind == "relation" for part in node.parts):
            common = _complement([piece for member in members for piece in _complement(member)])
            if common:  # "x < 1 and x > 3" can only be meant as a union
                return common
        return _union([piece for member in members for piece in member])
    return _satisfying("=", node)


def describes_reals(node: Node) -> bool:
    """Whether `node` can only be a set of reals: (1, 2) could also be a point."""
    if node.kind == "relation":
        return len(symbols(node)) == 1 and bool({*node.value} & {*INEQUALITIES, r"\in"})
    if node.kind == "brackets":
        return len(node.parts) == 2 and (
            node.value in ("(]", "[)") or contains(node, "constant", "infty")
        )
    if node.kind == "list":
        return len(symbols(node)) <= 1 and any(map(describes_reals, node.parts))
    return node.kind == "set_operation"


def equal_sets_of_reals(left: Node, right: Node) -> bool:
    a, b = ([edge for piece in pieces_of(node) for edge in piece] for node in (left, right))
    return len(a) == len(b) and all(
        x.side == y.side and equal_scalars(x.point, y.point) for x, y in zip(a, b, strict=True)
    )
