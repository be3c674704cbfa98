"""Evaluates a scalar tree: as an exact fraction while that is cheap, else at high precision."""

import math
import operator
import threading
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from rlaudit.grading.equivalence.numeric.budget import current_budget
from rlaudit.grading.equivalence.syntax import Node, Undecidable
from rlaudit.grading.equivalence.units import DEGREES, PERCENT, parse_unit

Numeric = Any  # a Fraction, or an mpmath real or complex number

BASE_BITS = 200  # the default precision, about 60 digits
# Round limits on the size of exact arithmetic, which bound its time.
_EXACT_BITS = 40_000
_MAX_EXACT_FACTORIAL = 5_000
_MAX_ARGUMENT_BITS = 60  # past this, the size of exp(x) is itself a big number
_CANCELLED_BITS = 30  # a result that loses this many leading bits has suffered cancellation
_NOISE_BITS = 24  # so many trailing bits may be rounding error
_ASTRONOMICAL_BITS = 2**50  # the size of the placeholder for a value too large to compute
# Measured costs, in the budget's units.
_EXACT_WORK, _WORK_PER_BIT, _INEXACT_WORK, _SERIES_WORK = 4, 0.04, 25, 4
_threads = threading.local()


def _context(bits: int) -> Any:
    # mpmath changes a context's precision as it works, so threads cannot share one.
    if not hasattr(_threads, "context"):
        import mpmath  # most answers never need it, and it is slow to import

        _threads.context = mpmath.MPContext()
    if _threads.context.prec != bits:
        _threads.context.prec = bits
    return _threads.context


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


class Evaluator:
    """Evaluates at one point, and records what a comparison needs to choose its precision."""

    def __init__(self, point: Mapping[str, Fraction], bits: int = BASE_BITS) -> None:
        self.point, self.bits = point, bits
        self.budget = current_budget()
        self.span = 0  # the largest binary exponent met, of either sign
        self.placeholders = 0  # values too large to compute, replaced by an astronomical one
        self.cancelled = False  # whether some result lost many of its digits
        self.left_the_reals = False
        self.all_exact = True

    @property
    def mp(self) -> Any:
        self.all_exact = False
        return _context(self.bits)

    def inexact(self, value: Numeric) -> Numeric:
        if isinstance(value, Fraction):
            return self.mp.mpf(value.numerator) / value.denominator
        return value

    def __call__(self, node: Node) -> Numeric:
        try:
            return self._value(node)
        except (ArithmeticError, ValueError, TypeError) as error:
            raise Undecidable("it has no value") from error

    def _value(self, node: Node) -> Numeric:
        if node.kind == "cases":
            return self._first_case(node)
        parts = [self._value(part) for part in node.parts]
        match node.kind:
            case "number":
                value = node.value
            case "symbol" if node.value in self.point:
                value = self.point[node.value]
            case "constant":
                self.budget.spend(_INEXACT_WORK + self.bits * _WORK_PER_BIT)
                return +getattr(self.mp, {"i": "j", "infty": "inf"}.get(node.value, node.value))
            case "sum":
                value = self._sum(parts)
            case "product":
                value = self._product(parts)
            case "power":
                value = self._power(*parts)
            case "call":
                value = self._call(node.value, parts)
            case "residue":
                value = self._call("mod", parts)
            case "quantity" if parse_unit(node.value) == DEGREES:
                value = self.inexact(parts[0]) * self.mp.pi / 180
            case "quantity" if parse_unit(node.value) == PERCENT:
                value = parts[0] / 100
            case _:
                raise Undecidable(f"a {node.kind} is not a number")
        if isinstance(value, Fraction):
            self.span = max(self.span, bits := _bits(value))
            self.budget.spend(_EXACT_WORK + bits * _WORK_PER_BIT)
        elif value and self.mp.isfinite(value):
            self.budget.spend(_INEXACT_WORK + self.bits * _WORK_PER_BIT)
            self.span = max(self.span, abs(self.mp.mag(value)))
            self.left_the_reals |= bool(value.imag)
        return value

    def _first_case(self, cases: Node) -> Numeric:
        for value, condition in zip(cases.parts[::2], cases.parts[1::2], strict=True):
            if self._holds(condition):
                return self._value(value)
        raise Undecidable("no case applies")

    def _holds(self, condition: Node) -> bool:
        if condition.kind == "list":
            return (any if condition.value == "or" else all)(map(self._holds, condition.parts))
        if condition.kind != "relation" or not {*condition.value} <= _COMPARISONS.keys():
            raise Undecidable("a condition that cannot be tested")
        values = [self._value(part) for part in condition.parts]
        if condition.parts[-1].kind == "residue":
            modulus = self._value(condition.parts[-1].parts[1])
            values = [self._call("mod", [value, modulus]) for value in values]
        if not self._exact(values):
            values = [self.inexact(value) for value in values]
        links = zip(condition.value, values, values[1:], strict=False)
        return all(_COMPARISONS[name](a, b) for name, a, b in links)

    def _exact(self, values: list[Numeric]) -> bool:
        return all(isinstance(value, Fraction) for value in values) and (
            sum(map(_bits, values)) < 2 * _EXACT_BITS
        )

    def _without_noise(self, value: Numeric, scale: Numeric) -> Numeric:
        """Zero, where all that is left of a cancellation is rounding error."""
        if not self.mp.isfinite(value):
            return value
        if abs(value) >= self.mp.ldexp(scale, -_CANCELLED_BITS):
            return value
        self.cancelled = True
        return Fraction(0) if abs(value) < self.mp.ldexp(scale, _NOISE_BITS - self.bits) else value

    def _sum(self, terms: list[Numeric]) -> Numeric:
        if self._exact(terms):
            return sum(terms[1:], terms[0])
        terms = [self.inexact(term) for term in terms]
        return self._without_noise(sum(terms), max(map(abs, terms)))

    def _product(self, factors: list[Numeric]) -> Numeric:
        return math.prod(factors if self._exact(factors) else map(self.inexact, factors))

    def _charge_for_a_series(self) -> None:
        """Before the work is done, since its cost grows with the square of the precision."""
        self.budget.spend(_SERIES_WORK * (self.bits / BASE_BITS) ** 2)

    def _too_large(self, value: Numeric) -> bool:
        return bool(value) and self.mp.mag(self.inexact(value)) > _MAX_ARGUMENT_BITS

    def _placeholder(self, sign: int = 1) -> Numeric:
        self.placeholders += 1
        return self.mp.ldexp(1, sign * _ASTRONOMICAL_BITS)

    def _power(self, base: Numeric, exponent: Numeric) -> Numeric:
        if isinstance(base, Fraction) and isinstance(exponent, Fraction):
            small = _bits(base) * abs(exponent) < _EXACT_BITS or base in (0, 1, -1)
            if exponent.denominator == 1 and small:
                return base**exponent.numerator
            if base < 0 and exponent.denominator % 2:  # the cube root of -8 is -2
                return self._power(-base, exponent) * (-1) ** (exponent.numerator % 2)
        base = self.inexact(base)
        if self._too_large(exponent):
            if abs(base) in (0, 1):
                raise Undecidable("exponent too large")
            return self._placeholder(1 if (abs(base) > 1) == (exponent.real > 0) else -1)
        if not isinstance(exponent, Fraction) or exponent.denominator > 2:
            self._charge_for_a_series()
        return self.mp.power(base, self.inexact(exponent))

    def _call(self, name: str, arguments: list[Numeric]) -> Numeric:
        first = arguments[0]
        if name == "exp":
            return self._power(+self.mp.e, first)
        if name == "abs":
            return abs(first)
        exact = self._exact(arguments)
        if exact and name in ("floor", "ceil"):
            return Fraction(getattr(math, name)(first))
        if exact and name == "mod":
            return first % arguments[1]
        if name in ("max", "min"):
            return (max if name == "max" else min)(arguments, key=self.inexact)
        if exact and all(argument.denominator == 1 for argument in arguments):
            whole = [int(argument) for argument in arguments]
            if name in ("gcd", "lcm"):
                return Fraction(getattr(math, name)(*whole))
            if name in _COUNTING and min(whole) >= 0 and whole[0] <= _MAX_EXACT_FACTORIAL:
                return Fraction(_COUNTING[name](*whole))
        arguments = [self.inexact(argument) for argument in arguments]
        self._charge_for_a_series()
        if name in ("ln", "log", "log10"):
            return self._without_noise(getattr(self.mp, name)(*arguments), 1)
        if any(map(self._too_large, arguments)):
            if name == "factorial":
                return self._placeholder()
            raise Undecidable("argument too large")
        if name in ("gcd", "lcm", "mod") or (name in _COUNTING and self.bits > 4 * BASE_BITS):
            raise Undecidable(f"{name} of these arguments")
        if name in ("floor", "ceil"):  # the floor of sqrt(2)^2 must not depend on rounding
            nearest = self.mp.nint(arguments[0])
            if not self._without_noise(arguments[0] - nearest, max(1, abs(nearest))):
                return nearest
        function = getattr(self.mp, _MPMATH_NAMES.get(name, name))
        return self._without_noise(function(*arguments), 1)


_COUNTING: dict[str, Any] = {
    "factorial": math.factorial,
    "factorial2": lambda n: math.prod(range(n, 0, -2)),
    "binom": math.comb,
}
_COMPARISONS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge}
_MPMATH_NAMES = {"binom": "binomial", "factorial2": "fac2"}
