"""Numbers in text, in digits or in words: finding them, and writing others in the same style."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from rlaudit.grading.equivalence.units import SCALES

# Exact. Whole values are ints, which are far quicker than fractions.
Value = int | Fraction

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_WORD_VALUES = {word: value for value, word in enumerate(_BELOW_TWENTY)}
_WORD_VALUES |= {word: 20 + 10 * place for place, word in enumerate(_TENS)}

_BELOW_HUNDRED = (
    rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_BELOW_TWENTY[1:10])}))?"
    rf"|{'|'.join(_BELOW_TWENTY)})\b"
)
_WORDS = rf"\b{_BELOW_HUNDRED}(?:[- ](?:{'|'.join(SCALES)})\b(?:(?: and)? {_BELOW_HUNDRED})?)*"
DIGITS = r"[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+"
_NUMERAL = re.compile(f"{DIGITS}|{_WORDS}", re.IGNORECASE | re.ASCII)
_ARTICLE = re.compile(r"\b([Aa])n? (\$?)$")
_STARTS_WITH_VOWEL_SOUND = re.compile(r"8|1[18](?:,|\.|$)|e", re.IGNORECASE)
NON_TERMINATING = 99  # stands for the decimal places of a value such as 1/3


class Numeral(NamedTuple):
    start: int
    end: int
    value: Value
    text: str

    @property
    def is_word(self) -> bool:
        return self.text[0].isalpha()


class Shape(NamedTuple):
    """What makes a number easy or hard to calculate with. 1,200 is (4, 2, 0); 2.75 is (1, 3, 2)."""

    digits: int  # before the point
    significant: int
    decimals: int


def exact(value: Value) -> Value:
    return value.numerator if value.denominator == 1 else value


def magnitude(value: Value) -> Value:
    return -value if value < 0 else value


def divide(dividend: Value, divisor: Value) -> Value:
    if type(dividend) is int and type(divisor) is int and dividend % divisor == 0:
        return dividend // divisor
    return exact(Fraction(dividend, divisor))


def parse_value(text: str) -> Value:
    if not text[0].isalpha():
        return int(text) if text.isdigit() else exact(Fraction(text.replace(",", "")))
    total = group = 0
    for word in re.split("[- ]", text.lower()):
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        elif word != "and":
            group += _WORD_VALUES[word]
    return total + group


def find_numerals(text: str) -> list[Numeral]:
    return [Numeral(*m.span(), parse_value(m[0]), m[0]) for m in _NUMERAL.finditer(text)]


@lru_cache(maxsize=65_536)
def shape_of(value: Value) -> Shape:
    size = magnitude(value)
    digits = len(str(int(size))) if size >= 1 else 0
    for decimals in range(7):
        if 10**decimals % size.denominator == 0:
            return Shape(digits, len(str(int(size * 10**decimals)).strip("0")), decimals)
    return Shape(digits, len(str(size.denominator)), NON_TERMINATING)


def _in_words(value: int) -> str:
    if value < 20:
        return _BELOW_TWENTY[value]
    tens, units = divmod(value, 10)
    return f"{_TENS[tens - 2]}-{_BELOW_TWENTY[units]}" if units else _TENS[tens - 2]


def format_value(value: Value, like: str = "0") -> str:
    """In the style of the numeral `like`: its words or digits, commas and decimal places."""
    if like[0].isalpha() and isinstance(value, int) and 0 <= value < 100:
        return _in_words(value).capitalize() if like[0].isupper() else _in_words(value)
    if shape_of(value).decimals == NON_TERMINATING:
        return str(value)
    decimals = max(shape_of(value).decimals, len(like.partition(".")[2]))
    whole, rest = divmod(int(magnitude(value) * 10**decimals), 10**decimals)
    text = f"{whole:,}" if "," in like else str(whole)
    if decimals:
        text = f"{'' if like[0] == '.' and not whole else text}.{rest:0{decimals}}"
    return f"-{text}" if value < 0 else text


def replace_numerals(text: str, new_values: dict[Numeral, Value]) -> str:
    """Also fits the article: "an 8-hour day" becomes "a 6-hour day"."""
    pieces, position = [], 0
    for numeral, value in sorted(new_values.items()):
        if value == numeral.value:
            continue
        before, written = text[position : numeral.start], format_value(value, numeral.text)
        article = r"\1n \2" if _STARTS_WITH_VOWEL_SOUND.match(written) else r"\1 \2"
        if not re.search(r"\w A \$?$", before):  # the name of a thing, as in "shop A"
            before = _ARTICLE.sub(article, before)
        pieces += [before, written]
        position = numeral.end
    return "".join(pieces) + text[position:]
