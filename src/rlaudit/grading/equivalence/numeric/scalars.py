"""Equality of scalars: exactly where possible, else at high precision and at sample points."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from rlaudit.grading.equivalence.numeric.budget import TooCostly, current_budget
from rlaudit.grading.equivalence.numeric.evaluate import BASE_BITS, Evaluator, Numeric
from rlaudit.grading.equivalence.numeric.float_bounds import agree_in_floats, estimate
from rlaudit.grading.equivalence.numeric.sample_points import (
    SamplePoint,
    coordinate,
    integer_points,
    is_real,
    points,
)
from rlaudit.grading.equivalence.syntax import (
    ONE,
    Node,
    Undecidable,
    contains,
    number,
    substitute,
    symbols,
    times,
    walk,
)

_MAX_SPAN_BITS = 12_000  # magnitudes past 2 to this power are too slow to compare precisely
_SAFE_SPAN_BITS = 20  # up to here, the base precision leaves 120 bits to compare
_BITS_PER_SPAN = 3  # the precision that is added for each bit of magnitude
_TOLERANCE_BITS = 50  # so many trailing bits may differ between equal values
_MAX_UNDEFINED_RATIO = 5  # formulas must be defined, and agree, at one point in this many
# Limits on the search for common zeros, which bound its time.
_MAX_VARIABLES = 12
_ROOTS_TRIED = 2
_CLEAR_DIFFERENCE = 1e-6  # a relative difference that rounding cannot make unless digits cancel
_MAX_FLOAT_ERROR = 1e-13  # the relative error up to which a float will do for a constant


def _close(a: Numeric, b: Numeric, evaluator: Evaluator) -> bool:
    a, b, mp = evaluator.inexact(a), evaluator.inexact(b), evaluator.mp
    if mp.isnan(a) or mp.isnan(b):
        raise Undecidable("it has no value")
    if mp.isinf(a) or mp.isinf(b):
        return bool(a == b)
    span = min(evaluator.span, (evaluator.bits - BASE_BITS) // _BITS_PER_SPAN + _SAFE_SPAN_BITS)
    return bool(
        abs(a - b) <= mp.ldexp(max(abs(a), abs(b)), span + _TOLERANCE_BITS - evaluator.bits)
    )


def _canonical_key(node: Node) -> str:
    """A key that is the same however the terms and factors are ordered and grouped."""
    if node.kind not in ("sum", "product"):
        return f"{node.kind} {node.value}({','.join(map(_canonical_key, node.parts))})"
    operands, keys = list(node.parts), []
    for operand in operands:
        if operand.kind == node.kind:
            operands += operand.parts
        elif node.kind == "sum" or operand != ONE:
            keys.append(_canonical_key(operand))
    return keys[0] if len(keys) == 1 else f"{node.kind}({','.join(sorted(keys))})"


class _Pair:
    """Two expressions, compared at one point after another."""

    def __init__(self, left: Node, right: Node, size: int) -> None:
        self.left, self.right, self.size = left, right, size
        self.confirmed = False  # floats cannot see a tiny difference, so one point is precise

    def agree_at(self, sample: list[SamplePoint]) -> bool:
        agreed, budget = 0, current_budget()
        for point in sample:
            budget.spend(self.size)
            outcome = agree_in_floats(self.left, self.right, point)
            needs_confirming = outcome and not self.confirmed
            if needs_confirming and _canonical_key(self.left) == _canonical_key(self.right):
                return True
            if outcome is None or needs_confirming:
                try:
                    outcome = self._precisely_at(point)
                except TooCostly:
                    raise
                except Undecidable:
                    continue
                self.confirmed |= bool(outcome)
            if outcome is False:
                return False
            agreed += bool(outcome)
        # A formula that is undefined almost everywhere would agree with many others.
        if _MAX_UNDEFINED_RATIO * agreed < len(sample):
            raise Undecidable("it has no value")
        return True

    def _precisely_at(self, point: SamplePoint, bits: int = BASE_BITS) -> bool | None:
        """None where the point lies outside the real domain of either side."""
        evaluator = Evaluator(point, bits)
        a, b = evaluator(self.left), evaluator(self.right)
        if evaluator.left_the_reals and any(value < 0 for value in point.values()):
            return None
        if evaluator.all_exact:
            return bool(a == b)
        if not evaluator.cancelled and not evaluator.placeholders:
            x, y = evaluator.inexact(a), evaluator.inexact(b)
            if abs(x - y) > _CLEAR_DIFFERENCE * max(abs(x), abs(y)):
                return False
        if evaluator.span > _MAX_SPAN_BITS:
            return _equal_extremes(a, b, evaluator)
        if evaluator.span > _SAFE_SPAN_BITS and bits == BASE_BITS:
            # A small difference could hide beside a large term.
            return self._precisely_at(point, BASE_BITS + _BITS_PER_SPAN * evaluator.span)
        return _close(a, b, evaluator)


def _equal_extremes(a: Numeric, b: Numeric, evaluator: Evaluator) -> bool:
    """Past the limit of precision, only a difference in magnitude decides anything."""
    sizes = [abs(evaluator.mp.mag(evaluator.inexact(value))) if value else 0 for value in (a, b)]
    if max(sizes) > _MAX_SPAN_BITS and not evaluator.cancelled and not _close(a, b, evaluator):
        if not evaluator.placeholders or min(sizes) < _MAX_SPAN_BITS:
            return False
    raise Undecidable("too large to compare")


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
    nodes = walk(left) + walk(right)
    names = sorted({node.value for node in nodes if node.kind == "symbol"})
    pair = _Pair(left, right, len(nodes))
    if not names:
        return pair.agree_at([{}])
    whole = integer_points(names, nodes)
    if whole and not pair.agree_at(whole):
        return False
    if pair.agree_at(points(names, nodes)):
        return True
    if whole and not any(map(is_real, names)):
        raise Undecidable("equal only if its variables are integers")
    return False


def _value(node: Node) -> Numeric:
    """A constant, as a float where that has all but its last digits right."""
    if bounded := estimate(node, {}):
        value, error = bounded
        if error < _MAX_FLOAT_ERROR * abs(value):
            return value
    return Evaluator({})(node)


def proportional(left: Node, right: Node, same_sign: bool = False) -> bool:
    """Whether `left = 0` and `right = 0` differ by a constant factor."""
    point = {name: number(coordinate(name, 0)) for name in symbols(left) | symbols(right)}
    a, b = substitute(left, point), substitute(right, point)
    product = _value(times(a, b))
    if not product or contains(times(left, right), "constant", "infty"):
        return False
    if same_sign and product.real < 0:
        return False
    return equal_scalars(times(left, b), times(right, a))


def _roots(node: Node, names: frozenset[str]) -> Iterator[SamplePoint]:
    """Points where `node` is zero, found by solving for each variable in which it is linear."""
    for name in sorted(names):
        point = {other: coordinate(other, 1) for other in names}
        if not isinstance(first := Evaluator(point | {name: Fraction(1)})(node), Fraction):
            return
        second, third = (Evaluator(point | {name: Fraction(x)})(node) for x in (2, 5))
        if first != second and third - first == 4 * (second - first):
            yield point | {name: 1 - first / (second - first)}


def _vanishes_at_roots(node: Node, other: Node, names: frozenset[str]) -> bool:
    has_root = False
    for root in islice(_roots(other, names), _ROOTS_TRIED):
        if Evaluator(root)(node):
            return False
        has_root = True
    return has_root


def same_zeros(left: Node, right: Node) -> bool:
    """Whether `left = 0` is `right = 0` rearranged, as F = ma is a = F/m."""
    names = symbols(left)
    if names != symbols(right) or not 1 < len(names) <= _MAX_VARIABLES:
        return False
    if any(node.kind in ("constant", "call") for node in walk(left) + walk(right)):
        return False  # roots are found in fractions
    try:
        return _vanishes_at_roots(left, right, names) and _vanishes_at_roots(right, left, names)
    except Undecidable:
        return False


def real_value(node: Node, to_last_bit: bool = False) -> float:
    """A constant as a float, for ordering and rounding."""
    value = _fraction(node) or (Evaluator({})(node) if to_last_bit else _value(node))
    if value.imag:
        raise Undecidable("not a real number")
    try:
        return float(value.real)
    except OverflowError as error:
        raise Undecidable("too large to compare") from error
