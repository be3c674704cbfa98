"""Intervals, unions and inequalities in one variable, as one normal form."""

import math
from typing import NamedTuple

from rlaudit.grading.equivalence.numeric.scalars import equal_scalars, real_value
from rlaudit.grading.equivalence.syntax import (
    INFINITY,
    SCALARS,
    ZERO,
    Node,
    Undecidable,
    bare,
    contains,
    negative,
    symbols,
)

INEQUALITIES = {"<", "<=", ">", ">=", "!="}
FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!=", "=": "="}
_MAX_INTERVALS = 40  # bounds the time


_BEFORE, _AFTER = 0, 1


class Edge(NamedTuple):
    """A cut of the real line just before or just after a point."""

    position: float
    side: int
    point: Node


IntervalSet = list[tuple[Edge, Edge]]
_LOWEST = Edge(float("-inf"), _AFTER, negative(INFINITY))
_HIGHEST = Edge(float("inf"), _BEFORE, INFINITY)


def _edge(point: Node, side: int) -> Edge:
    point = bare(point)
    position = real_value(point, to_last_bit=True)  # two spellings of a point must not be apart
    if math.isinf(position) and not contains(point, "constant", "infty"):
        raise Undecidable("too large to compare")
    if math.isinf(position):
        return _HIGHEST if position > 0 else _LOWEST
    return Edge(position, side, point)


def _union(intervals: IntervalSet) -> IntervalSet:
    if len(intervals) > _MAX_INTERVALS:
        raise Undecidable("too many intervals")
    merged: IntervalSet = []
    for low, high in sorted(intervals, key=lambda interval: interval[0][:2]):
        if low[:2] >= high[:2]:
            continue
        if merged and low[:2] <= merged[-1][1][:2]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high, key=lambda edge: edge[:2]))
        else:
            merged.append((low, high))
    return merged


def _complement(intervals: IntervalSet) -> IntervalSet:
    edges = [_LOWEST, *(edge for interval in _union(intervals) for edge in interval), _HIGHEST]
    return _union(list(zip(edges[::2], edges[1::2], strict=True)))


def _intersection(a: IntervalSet, b: IntervalSet) -> IntervalSet:
    return _complement(_complement(a) + _complement(b))


def _satisfying(operator: str, bound: Node) -> IntervalSet:
    """The x for which `x operator bound` holds."""
    if operator == r"\in":
        return intervals_of(bound)
    before, after = _edge(bound, _BEFORE), _edge(bound, _AFTER)
    return {
        "<": [(_LOWEST, before)],
        "<=": [(_LOWEST, after)],
        ">": [(after, _HIGHEST)],
        ">=": [(before, _HIGHEST)],
        "=": [(before, after)],
        "!=": [(_LOWEST, before), (after, _HIGHEST)],
    }.get(operator, [])


def _solutions(relation: Node) -> IntervalSet:
    intervals = [(_LOWEST, _HIGHEST)]
    for left, operator, right in zip(
        relation.parts, relation.value, relation.parts[1:], strict=False
    ):
        if right.kind == "symbol" and operator in FLIPPED:
            left, operator, right = right, FLIPPED[operator], left
        if left.kind == "call" and left.value == "abs" and left.parts[0].kind == "symbol":
            half = _intersection(_satisfying(operator, right), [(_edge(ZERO, _BEFORE), _HIGHEST)])
            mirror = [
                (_edge(negative(b.point), 1 - b.side), _edge(negative(a.point), 1 - a.side))
                for a, b in half
            ]
            intervals = _intersection(intervals, half + mirror)
        elif left.kind == "symbol":
            intervals = _intersection(intervals, _satisfying(operator, right))
        else:
            raise Undecidable("an inequality that is not solved for its variable")
    return intervals


def intervals_of(node: Node) -> IntervalSet:
    """The set of reals that `node` describes, as sorted, disjoint intervals."""
    if node.kind == "brackets" and len(node.parts) == 2:
        low, high = node.parts
        low_side = _AFTER if node.value[0] == "(" else _BEFORE
        high_side = _AFTER if node.value[1] == "]" else _BEFORE
        return _union([(_edge(low, low_side), _edge(high, high_side))])
    if node.kind == "relation":
        return _solutions(node)
    if node.kind == "set_operation":
        if any(bare(part).kind in SCALARS for part in node.parts):
            raise Undecidable("a number in place of a set")
        intervals = intervals_of(node.parts[0])
        for operator, part in zip(node.value, map(intervals_of, node.parts[1:]), strict=True):
            if operator == r"\cup":
                intervals = _union(intervals + part)
            else:
                intervals = _intersection(
                    intervals, part if operator == r"\cap" else _complement(part)
                )
        return intervals
    if node.kind in ("set", "list"):
        members = [intervals_of(part) for part in node.parts]
        if node.value == "and" and all(part.kind == "relation" for part in node.parts):
            common = _complement(
                [interval for member in members for interval in _complement(member)]
            )
            if common:  # "x < 1 and x > 3" can only be meant as a union
                return common
        return _union([interval for member in members for interval in member])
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
    a, b = (
        [edge for interval in intervals_of(node) for edge in interval] for node in (left, right)
    )
    return len(a) == len(b) and all(
        x.side == y.side and equal_scalars(x.point, y.point) for x, y in zip(a, b, strict=True)
    )
