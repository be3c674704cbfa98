"""Decimals that stand for another value: rounded by a writer, or stored as a float."""

import re
import struct
from fractions import Fraction

from rlaudit.grading.equivalence.numeric.scalars import real_value
from rlaudit.grading.equivalence.parsing.parsed_answer import ParsedAnswer, parse_answer
from rlaudit.grading.equivalence.structures import stated_values
from rlaudit.grading.equivalence.syntax import Node, Undecidable, bare
from rlaudit.grading.equivalence.units import PERCENT, parse_unit
from rlaudit.grading.verdicts import Reason

_DECIMAL = re.compile(r"(?<![\d.])(\d*)\.(\d+)(?![\d.]|\\overline)")
_FLOAT_DIGITS = 12  # a gold this long is a float printed in full
_MIN_KEPT_DIGITS = 4  # fewer may agree with another value's first digits by chance
_MAX_DIGITS = 30  # a longer decimal is taken as exact
_HALF_A_PLACE = 0.5001  # with room for the error of floats
_FLOAT_EPSILON = 1e-15  # the relative error of a float's own last digits
# Relative error of working with 3.14 for pi, or 1.73 for the root of 3.
_ROUGH_CONSTANT_ERROR = 0.005
_WITHIN_A_PLACE = 0.999  # 4.3716 is a whole last place from 4.3717, whatever floats make of it
# Digits may be dropped, or rounded up, if that changes it by less than this.
_MAX_TRUNCATION_ERROR = 0.05
# And rounded to the nearest if by less than this: 1/3 is about 0.3, but not 0.
_MAX_ROUNDING_ERROR = 0.2


def _scalar(tree: Node, to_last_bit: bool = False) -> float | None:
    try:
        return real_value(bare(stated_values(tree)[-1]), to_last_bit)
    except Undecidable:
        return None


def size_of(text: str) -> float | None:
    """The real number that `text` gives, without its unit."""
    trees = parse_answer(text).trees
    return _scalar(trees[0]) if trees else None


def _rounded_digits(short: ParsedAnswer, exact: ParsedAnswer) -> int:
    """How many significant digits `short` has if it is `exact` rounded, else 0."""
    decimals = _DECIMAL.findall(short.text) if "." in short.text else []
    if len(decimals) != 1 or not short.trees or not exact.trees:
        return 0
    digits = "".join(decimals[0]).lstrip("0")
    a, b = (_scalar(side.trees[0], len(digits) >= _FLOAT_DIGITS) for side in (short, exact))
    if not a or not b or not digits or len(digits) > _MAX_DIGITS:
        return 0
    if len(digits) >= _FLOAT_DIGITS and a == _as_float32(b):
        return len(digits)
    last_place = abs(a) / int(digits)
    return (
        len(digits) if abs(a - b) <= max(_HALF_A_PLACE * last_place, _FLOAT_EPSILON * abs(a)) else 0
    )


def _as_float32(value: float) -> float | None:
    try:
        return float(struct.unpack("f", struct.pack("f", value))[0])
    except OverflowError:
        return None


def is_rounding_of(short: str, exact: str) -> bool:
    return "." in short and _rounded_digits(parse_answer(short), parse_answer(exact)) > 0


def _drops_digits(short: ParsedAnswer, exact: ParsedAnswer) -> bool:
    """Whether `short` is the first digits of `exact`, unrounded: 1.1666 of 1.16667."""
    decimal = _DECIMAL.fullmatch(short.text.removeprefix("-"))
    if not decimal or not short.trees or not exact.trees or decimal[2].endswith("0"):
        return False
    a, b = _scalar(short.trees[0]), _scalar(exact.trees[0])
    digits = (decimal[1] + decimal[2]).lstrip("0")
    if not a or not b or a * b < 0 or len(digits) < _MIN_KEPT_DIGITS:
        return False
    return 0 < abs(b) - abs(a) < _WITHIN_A_PLACE * 10.0 ** -len(decimal[2])


def compare_rounded(answer: ParsedAnswer, gold: ParsedAnswer) -> Reason | None:
    """For values that are not equal: whether one is the other with fewer digits."""
    gold_digits, answer_digits = _rounded_digits(gold, answer), _rounded_digits(answer, gold)
    if gold_digits >= _FLOAT_DIGITS:
        return Reason.EQUIVALENT
    if answer_digits and not answer_digits > gold_digits > 0:
        return Reason.ROUNDED
    if gold_digits > 1 and not re.search(r"\.0+$", gold.text):
        return Reason.GOLD_ROUNDED
    if _drops_digits(answer, gold):
        return Reason.ROUNDED
    return Reason.GOLD_ROUNDED if _drops_digits(gold, answer) else None


def _last_place(value: Fraction) -> float:
    """The unit of a decimal's last digit; 0 for a fraction that is no short decimal."""
    places = next((p for p in range(_MAX_DIGITS) if 10**p % value.denominator == 0), None)
    return 0.0 if places is None else 10.0**-places


def _in_one_unit(short: Node, exact: Node) -> float | None:
    """The value of `exact` in the unit of `short`, or None if the units do not convert."""
    value = _scalar(exact)
    short_unit, exact_unit = (
        parse_unit(n.value) if n.kind == "quantity" else None for n in (short, exact)
    )
    if value is None or short_unit == exact_unit:
        return value
    if short_unit and exact_unit:
        return (
            value * float(exact_unit.size / short_unit.size)
            if short_unit.dimensions == exact_unit.dimensions
            else None
        )
    if PERCENT in (short_unit, exact_unit) and (written := _scalar(short)):
        scaled = value * 100 if short_unit else value / 100
        return min(value, scaled, key=lambda candidate: abs(candidate - written))
    return value


def approximates(short: Node, exact: Node) -> bool:
    """Whether a careful writer could put `exact ≈ short`: 1/3 ≈ 0.33, but not 30 ≈ 31."""
    if short.kind == exact.kind == "brackets" and len(short.parts) == len(exact.parts):
        pairs = zip(short.parts, exact.parts, strict=True)
        return all(a == b or approximates(a, b) for a, b in pairs)
    a, b = _scalar(short), _in_one_unit(short, exact)
    if not a or not b:
        return False
    error, written = abs(a - b), bare(short)
    if b.is_integer():  # 2998 ≈ 3000
        return a % 10 == 0 and error < _ROUGH_CONSTANT_ERROR * abs(b)
    leading = written.parts[0] if written.kind == "product" else written
    first = leading.value if leading.kind == "number" else None
    if not first or (written.kind != "number" and first.denominator == 1):
        return False  # only a decimal is a rounded form: 49/216 is not about 49/217
    place = _last_place(first) * abs(a / first)  # in 1.6 × 10^-19 it is that of 1.6, scaled
    if error < _WITHIN_A_PLACE * place:
        return error < (
            _MAX_ROUNDING_ERROR if error <= _HALF_A_PLACE * place else _MAX_TRUNCATION_ERROR
        ) * abs(b)
    return bool(place) and bare(exact).kind != "number" and error < _ROUGH_CONSTANT_ERROR * abs(b)
