"""Numbers and operations written in English words."""

import re
from fractions import Fraction

from rlaudit.answers.units import SCALES

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_SMALL = {word: i for i, word in enumerate(_ONES)} | {w: 20 + 10 * i for i, w in enumerate(_TENS)}
_PARTS = {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6}
_PARTS |= {"seventh": 7, "eighth": 8, "ninth": 9, "tenth": 10}

_SMALL_WORD = "(?:" + "|".join(sorted(_SMALL, key=len, reverse=True)) + r")\b"
_LARGE_WORD = r"(?:hundred|thousand|million|billion)\b"
_PART_WORD = "(?:" + "|".join(_PARTS) + r")s?\b"
NUMERAL = (
    rf"(?:(?:negative|minus) )?{_SMALL_WORD}"
    rf"(?:[ -](?:{_SMALL_WORD}|{_LARGE_WORD}(?: and(?= {_SMALL_WORD}))?)){{0,12}}"
    rf"(?:[ -](?!quarters){_PART_WORD})?"  # "three quarters" are more often coins
)
_NUMERAL = re.compile(rf"\b{NUMERAL}", re.I)

_OPERATORS = {"times": "*", "plus": "+", "minus": "-", "over": "/", "divided by": "/"}
_OPERATORS |= {"out of": "/", "to the power of": "^"}
SPOKEN_OPERATOR = "(?:" + "|".join(_OPERATORS) + ")"
_SPOKEN = re.compile(rf"(?<=\d) ({SPOKEN_OPERATOR}) (?=\d|pi\b|root )")
_PHRASES = {" and a half": " 1/2", " squared": "^2", " cubed": "^3", " factorial": "!"}
_PHRASE = re.compile(rf"(?<=\d)(?:{'|'.join(_PHRASES)})")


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


def with_digits(text: str) -> str:
    """Turns "two hundred and five apples" into "205 apples"."""
    text = _SPOKEN.sub(lambda m: _OPERATORS[m[1]], _NUMERAL.sub(_digits, text))
    text = _PHRASE.sub(lambda m: _PHRASES[m[0]], text)
    return re.sub(
        "(?:the )?square root of |root (?=\\d)",
        r"\\sqrt ",
        re.sub("^(?:negative|minus) ", "-", text),
    )
