"""Evaluates in floats with a bound on the error, to tell most unequal values apart cheaply."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction

from rlaudit.grading.equivalence.syntax import Node

BoundedFloat = tuple[float | complex, float]  # a value, and a bound on its absolute error

_ROUNDING = 4e-16  # relative error of one operation, with room to spare
_TINY, _HUGE = 1e-150, 1e150  # a product of two values in this range cannot underflow or overflow
_MARGIN = 1e3  # the bounds are of first order, so a difference must be far beyond them
_SMALL_ERROR = 1e-9  # past this relative error, first order is not enough
_CONSTANTS: dict[str, float | complex] = {"pi": math.pi, "e": math.e, "i": 1j}
# Each function with the size of its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "sin": (math.sin, lambda x: 1),
    "cos": (math.cos, lambda x: 1),
    "tan": (math.tan, lambda x: math.cos(x) ** -2),
    "cot": (lambda x: 1 / math.tan(x), lambda x: math.sin(x) ** -2),
    "sec": (lambda x: 1 / math.cos(x), lambda x: math.cos(x) ** -2),
    "csc": (lambda x: 1 / math.sin(x), lambda x: math.sin(x) ** -2),
    "atan": (math.atan, lambda x: 1),
    "asin": (math.asin, lambda x: 1 / math.sqrt(1 - x * x)),
    "acos": (math.acos, lambda x: 1 / math.sqrt(1 - x * x)),
    "exp": (math.exp, math.exp),
    "ln": (math.log, lambda x: 1 / x),
    "log": (math.log, lambda x: 1 / x),
    "abs": (abs, lambda x: 1),
}


def _power(node: Node, point: Mapping[str, Fraction]) -> BoundedFloat:
    (base, base_error), (exponent, exponent_error) = (_estimate(p, point) for p in node.parts)
    relative = base_error / abs(base)
    written = node.parts[1]
    if written.kind == "number" and written.value.denominator == 1:
        value = base**written.value.numerator
        growth = (relative + _ROUNDING) * abs(exponent)
    else:
        value = math.pow(base, exponent)  # type: ignore[arg-type]  # complex raises TypeError
        growth = relative * abs(exponent) + exponent_error * abs(math.log(base.real))
    if not value or max(relative, growth) > _SMALL_ERROR:
        raise ArithmeticError
    return value, abs(value) * growth


def _call(name: str, arguments: list[BoundedFloat]) -> BoundedFloat:
    if any(isinstance(value, complex) or error > _SMALL_ERROR for value, error in arguments):
        raise ArithmeticError
    values = [value.real for value, _ in arguments]
    error = max(error for _, error in arguments)
    if name in ("max", "min"):
        return max(values) if name == "max" else min(values), error
    if name == "log" and len(arguments) == 2:
        (top, top_error), (bottom, bottom_error) = (
            _call("ln", [argument]) for argument in arguments
        )
        if bottom_error > _SMALL_ERROR * abs(bottom):
            raise ArithmeticError
        return top / bottom, (top_error + abs(top / bottom) * bottom_error) / abs(bottom)
    (argument,) = values
    if name in ("floor", "ceil"):
        if abs(argument - round(argument)) <= _MARGIN * error:  # on a step
            raise ArithmeticError
        return float(getattr(math, name)(argument)), 0.0
    function, slope = _FUNCTIONS[name]
    value = function(argument)
    if error > _SMALL_ERROR * abs(argument) or (name == "exp" and not value):
        raise ArithmeticError
    return value, error * slope(argument) + abs(value) * _ROUNDING


def _estimate(node: Node, point: Mapping[str, Fraction]) -> BoundedFloat:
    kind = node.kind
    value: float | complex
    error = 0.0
    if kind == "number" or kind == "symbol":
        exact = node.value if kind == "number" else point[node.value]
        top, bottom = exact.as_integer_ratio()
        value = top / bottom
        if not top:
            return 0.0, 0.0
        if not value:
            raise ArithmeticError
    elif kind == "product":
        value = 1.0
        for part in node.parts:
            factor, factor_error = _estimate(part, point)
            error = error * (abs(factor) + factor_error) + abs(value) * factor_error
            value *= factor
            error += abs(value) * _ROUNDING
            if value and not _TINY < abs(value) < _HUGE:
                raise ArithmeticError
    elif kind == "sum":
        value = 0.0
        for part in node.parts:
            term, term_error = _estimate(part, point)
            value += term
            error += term_error + abs(value) * _ROUNDING
    elif kind == "power":
        value, error = _power(node, point)
    elif kind == "constant":
        value = _CONSTANTS[node.value]
    elif kind == "call":
        value, error = _call(node.value, [_estimate(part, point) for part in node.parts])
    else:
        raise KeyError(kind)
    size = abs(value)
    if size and not _TINY < size < _HUGE:
        raise ArithmeticError
    return value, error + size * _ROUNDING


def estimate(node: Node, point: Mapping[str, Fraction]) -> BoundedFloat | None:
    """None where floats cannot be trusted, or the tree holds something that they do not cover."""
    try:
        return _estimate(node, point)
    except (ArithmeticError, ValueError, TypeError, KeyError):
        return None


def agree_in_floats(left: Node, right: Node, point: Mapping[str, Fraction]) -> bool | None:
    """False is certain. True means equal to about nine digits."""
    if not (a := estimate(left, point)) or not (b := estimate(right, point)):
        return None
    error = a[1] + b[1]
    if abs(a[0] - b[0]) > _MARGIN * error:
        return False
    return True if _MARGIN * error <= _SMALL_ERROR * abs(a[0]) else None
