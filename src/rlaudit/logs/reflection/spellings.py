"""Find a known value again in a response, by its spellings and without parsing."""

import re
from collections.abc import Iterator
from functools import lru_cache

Spellings = tuple[str, ...]

_MAX_OCCURRENCES = 200  # a round number that bounds the time spent on a loop
_GROUPED_DIGITS = range(4, 20)  # the lengths of whole numbers that may have thousands separators
_STARTS_A_NUMBER = re.compile(r"(?<![\da-z^_/{-])(?<!\d[.,])")
_ENDS_A_NUMBER = re.compile(r"(?![.,]?\d)|\.0+(?!\d)")
_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_AMOUNT = re.compile(
    r"\\?\$?(-?\d[\d,]*(?:\.\d+)?)(?:\\?%|\^\{?\\circ\}?|°| [a-z ]+|\s*\\(?:,\s*\\)?text.*)?"
)


@lru_cache(maxsize=4_096)
def spellings(value: str) -> Spellings:
    """How the same value is likely to be written elsewhere in the response."""
    if amount := _AMOUNT.fullmatch(value):
        digits = amount[1].replace(",", "").removesuffix(".00")
        if digits.isdecimal() and len(digits) in _GROUPED_DIGITS:
            return digits, f"{int(digits):,}"
        return (digits,)
    if fraction := _FRACTION.fullmatch(value):
        sign, top, bottom = fraction.groups()
        typeset = f"frac{{{top}}}{{{bottom}}}"
        return f"{sign}{top}/{bottom}", f"{sign}\\{typeset}", f"{sign}\\d{typeset}"
    return (value,) if value else ()


def find_value(text: str, value: Spellings, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where one of the spellings stands as a whole number, in order."""
    if len(value) != 1:
        yield from sorted(
            span for spelling in value for span in find_value(text, (spelling,), start, end)
        )
        return
    for _ in range(_MAX_OCCURRENCES):
        position = text.find(value[0], start, end)
        if position < 0:
            return
        start = position + len(value[0])
        if _STARTS_A_NUMBER.match(text, position) and _ENDS_A_NUMBER.match(text, start):
            yield position, start


def first_occurrence(text: str, value: Spellings, start: int, end: int) -> tuple[int, int] | None:
    window = text[start:end]
    for spelling in value:
        if spelling in window:
            return next(find_value(text, value, start, end), None)
    return None
