"""Numbers and operations written in English words, and Chinese numerals."""

import re
from fractions import Fraction

from rlaudit.grading.equivalence.units import SCALES

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_SMALL = {word: i for i, word in enumerate(_ONES)} | {w: 20 + 10 * i for i, w in enumerate(_TENS)}
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}

SMALL_WORD = "(?:" + "|".join(sorted(_SMALL, key=len, reverse=True)) + r")\b"
_LARGE_WORD = r"(?:hundred|thousand|million|billion)\b"
_PART_WORD = "(?:" + "|".join(_PARTS) + r")s?\b"
# A number in words: "minus two hundred and five", "three fifths".
NUMERAL = (
    rf"(?:(?:negative|minus) )?{SMALL_WORD}"
    rf"(?:[ -](?:{SMALL_WORD}|{_LARGE_WORD}(?: and(?= {SMALL_WORD}))?)){{0,12}}"
    rf"(?:[ -](?!quarters){_PART_WORD})?"  # "three quarters" are more often coins
)
_NUMERAL = re.compile(rf"\b{NUMERAL}", re.I)

_OPERATORS = {"times": "*", "plus": "+", "minus": "-", "over": "/", "divided by": "/"}
_OPERATORS |= {"out of": "/", "to the power of": "^"}
SPOKEN_OPERATOR = "(?:" + "|".join(_OPERATORS) + ")"
_OPERATOR_IN_WORDS = re.compile(rf"(?<=\d) ({SPOKEN_OPERATOR}) (?=\d|pi\b|root )")
_PHRASES = {" and a half": " 1/2", " squared": "^2", " cubed": "^3", " factorial": "!"}
_PHRASE = re.compile(rf"(?<=\d)(?:{'|'.join(_PHRASES)})")

_CHINESE_DIGITS = {digit: i for i, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_CHINESE_PLACES = {"十": 10, "百": 100, "千": 1000}
# Only a whole answer, or one before a counting word: 二月 is February, and 三角形 a triangle.
_CHINESE_NUMERAL = re.compile(
    "^(负?)((?:[一二两三四五六七八九]?[十百千]万?零?"
    "|[一二两三四五六七八九]万零?)*[零一二两三四五六七八九]?)(?<=[^负])(?=$"
    "|[个只天种次人岁元米本条张])"
)


def _digits(match: re.Match[str]) -> str:
    words = re.split("[ -]", match[0].lower())
    total, group = Fraction(0), Fraction(0)
    for word in words:
        if word in _SMALL:
            group += _SMALL[word]
        elif word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * SCALES[word], Fraction(0)
        elif parts := _PARTS.get(word) or _PARTS.get(word.removesuffix("s")):
            group /= parts
    return ("-" if words[0] in ("negative", "minus") else "") + str(total + group)


def _chinese_digits(match: re.Match[str]) -> str:
    total = group = digit = 0
    for character in match[2]:
        if character in _CHINESE_DIGITS:
            digit = _CHINESE_DIGITS[character]
        elif character == "万":
            total, group, digit = (group + digit) * 10_000, 0, 0
        else:
            group, digit = group + (digit or 1) * _CHINESE_PLACES[character], 0
    return ("-" if match[1] else "") + str(total + group + digit)


def with_digits(text: str) -> str:
    """Turns "two hundred and five apples" into "205 apples"."""
    if not text.isascii():
        text = _CHINESE_NUMERAL.sub(_chinese_digits, text)
    text = _OPERATOR_IN_WORDS.sub(lambda m: _OPERATORS[m[1]], _NUMERAL.sub(_digits, text))
    text = _PHRASE.sub(lambda m: _PHRASES[m[0]], text)
    return re.sub(
        "(?:the )?square root of |root (?=\\d)",
        r"\\sqrt ",
        re.sub("^(?:negative|minus) ", "-", text),
    )
