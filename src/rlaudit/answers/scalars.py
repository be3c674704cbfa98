"""Equality of scalars: exactly where possible, else at high precision and at sample points."""

import zlib
from collections.abc import Iterator
from fractions import Fraction

from rlaudit.answers.evaluate import BASE_BITS, Evaluator, Value
from rlaudit.answers.syntax import Node, Unreadable, contains, symbols, times

_MAX_SPAN_BITS = 12_000
_SAFE_SPAN_BITS = 20  # up to here, the base precision leaves 120 bits to compare
_MAX_VARIABLES = 12
_RANGES = ((0, 1), (1, 3), (3, 12), (12, 40))
_COUNTERS = {"n", "k"}  # identities such as (-1)^n = cos(n pi) hold only at integers

Point = dict[str, Fraction]


def _coordinate(name: str, trial: int) -> Fraction:
    draw = zlib.crc32(f"{trial}{name}{trial}".encode())
    if name in _COUNTERS:
        return Fraction((17, 22, 27, 32)[trial] if name == "n" else (3, 6, 8, 5)[trial])
    low, high = _RANGES[trial]
    return low + Fraction((draw % 1008 + 1) * (high - low), 1009)


def _points(names: frozenset[str], with_negatives: bool) -> Iterator[Point]:
    for trial in range(len(_RANGES) if names else 1):
        point = {name: _coordinate(name, trial) for name in names}
        yield point
        if with_negatives and names - _COUNTERS:
            for flipped in sorted(names - _COUNTERS)[:3]:
                yield point | {flipped: -point[flipped]}


def _close(a: Value, b: Value, evaluator: Evaluator) -> bool:
    a, b, mp = evaluator.inexact(a), evaluator.inexact(b), evaluator.mp
    if mp.isnan(a) or mp.isnan(b):
        raise Unreadable("it has no value")
    if mp.isinf(a) or mp.isinf(b):
        return bool(a == b)
    span = min(evaluator.span, (evaluator.bits - BASE_BITS) // 3 + _SAFE_SPAN_BITS)
    return bool(abs(a - b) <= mp.ldexp(max(abs(a), abs(b)), span + 50 - evaluator.bits))


def _equal_at(left: Node, right: Node, point: Point) -> bool | None:
    """None where the point lies outside the real domain of either side."""
    evaluator = Evaluator(point)
    a, b = evaluator(left), evaluator(right)
    if evaluator.left_the_reals and any(value < 0 for value in point.values()):
        return None
    if evaluator.all_exact:
        return bool(a == b)
    if evaluator.span > _MAX_SPAN_BITS:
        return _equal_extremes(a, b, evaluator)
    if evaluator.span > _SAFE_SPAN_BITS:  # a small difference could hide beside a large term
        evaluator = Evaluator(point, BASE_BITS + 3 * evaluator.span)
        a, b = evaluator(left), evaluator(right)
    return _close(a, b, evaluator)


def _equal_extremes(a: Value, b: Value, evaluator: Evaluator) -> bool:
    """Past the limit of precision, only a gulf between the sides counts."""
    sizes = [abs(evaluator.mp.mag(evaluator.inexact(value))) if value else 0 for value in (a, b)]
    if max(sizes) > _MAX_SPAN_BITS and not _close(a, b, evaluator):
        if not evaluator.stand_ins or min(sizes) < _MAX_SPAN_BITS:
            return False
    raise Unreadable("too large to compare")


def _fraction(node: Node) -> Fraction | None:
    """The value of a number or a fraction of two, which need no evaluator."""
    if node.kind == "product" and len(node.parts) == 2:
        top, bottom = node.parts
        return top.value * bottom.value if top.kind == bottom.kind == "number" else None
    value: Fraction | None = node.value if node.kind == "number" else None
    return value


def equal_scalars(left: Node, right: Node) -> bool:
    """Whether two expressions are the same function of their variables."""
    if left == right:
        return True
    if (a := _fraction(left)) is not None and (b := _fraction(right)) is not None:
        return a == b
    names = symbols(left) | symbols(right)
    # In a formula of several variables they are positive unless an absolute value says otherwise.
    signed = len(names) == 1 or contains(left, "call", "abs") or contains(right, "call", "abs")
    agreed, failure = False, Unreadable("it has no value")
    for point in _points(names, signed):
        try:
            outcome = _equal_at(left, right, point)
        except Unreadable as error:
            failure = error
            continue
        if outcome is False:
            return False
        agreed |= bool(outcome)
    if not agreed:
        raise failure
    return True


def _substitute(node: Node, point: Point) -> Node:
    if node.kind == "symbol":
        return Node("number", (), point[node.value])
    return node._replace(parts=tuple(_substitute(part, point) for part in node.parts))


def proportional(left: Node, right: Node, same_sign: bool = False) -> bool:
    """Whether `left = 0` and `right = 0` differ by a constant factor."""
    point = {name: _coordinate(name + "'", 1) for name in symbols(left) | symbols(right)}
    a, b = _substitute(left, point), _substitute(right, point)
    product = Evaluator({})(times(a, b))
    if not product or (same_sign and product.real < 0):
        return False
    return equal_scalars(times(left, b), times(right, a))


def _roots(node: Node, names: frozenset[str]) -> Iterator[Point]:
    """Points where `node` is zero, found by solving for each variable in which it is linear."""
    for name in sorted(names):
        point = {other: _coordinate(other, 1) for other in names}
        first, second, third = (Evaluator(point | {name: Fraction(x)})(node) for x in (1, 2, 5))
        if (
            isinstance(first, Fraction)
            and first != second
            and third - first == 4 * (second - first)
        ):
            yield point | {name: 1 - first / (second - first)}


def same_zeros(left: Node, right: Node) -> bool:
    """Whether `left = 0` is `right = 0` rearranged, as F = ma is a = F/m."""
    names = symbols(left)
    if names != symbols(right) or not 1 < len(names) <= _MAX_VARIABLES:
        return False
    try:
        checks = [
            [not Evaluator(root)(other) for root in _roots(node, names)]
            for node, other in ((left, right), (right, left))
        ]
    except Unreadable:
        return False
    return all(outcomes and all(outcomes) for outcomes in checks)


def real_value(node: Node) -> float:
    """A constant as a float, for ordering and rounding."""
    value = _fraction(node) or Evaluator({})(node)
    if value.imag:
        raise Unreadable("not a real number")
    try:
        return float(value.real)
    except OverflowError as error:
        raise Unreadable("too large to compare") from error
