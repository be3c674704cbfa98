"""Units, and the numbers that a question supplies without writing them."""

import re
from fractions import Fraction

from rlaudit.grading.equivalence.units import SCALES
from rlaudit.perturb.numerals import Value, exact

_UNIT = re.compile(r"[ -]?(?:(?:more|fewer|less|additional|extra|total|other|full) )?([A-Za-z]+)")
_NO_UNIT = set(
    "a an and are as at but by each for from if in is of on or per so than that the then to was "
    "were with".split()
)
_SYNONYMS = {"dollar": "$", "hr": "hour", "min": "minute", "feet": "foot", "ft": "foot"}

# A quantity stays on its side of these: a week has no eighth day.
LIMITS = {
    "day": (7, 31, 365),
    "night": (7, 31),
    "hour": (12, 24),
    "minute": (60,),
    "second": (60,),
    "week": (52,),
    "month": (12,),
    "year": (18, 100),
    "cent": (100,),
    "point": (100,),
    "%": (100,),
    "degree": (90, 180, 360),
}
# Parts that add up to one of these go on doing so.
WHOLES = {
    "%": (100,),
    "day": (7, 30, 31, 365),
    "hour": (24,),
    "minute": (60,),
    "month": (12,),
    "week": (4, 52),
}

WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
MONTH = (
    r"(?:January|February|March|April|May|June|July|August|September|October|November|December)\b"
)
_DAY, _YEAR = rf"day|daily|night|morning|evening|{WEEKDAY}", "year|annual|annum"
# Each row: patterns that must all be in the item, and the constants that they may bring in.
_FACTS: tuple[tuple[tuple[str, ...], tuple[Value, ...]], ...] = (
    (("hour|hr|mph", r"min\b|mins|minute"), (60,)),
    ((r"sec\b|secs|second", r"min\b|minute|hour"), (60, 3600)),
    (("hour", "half"), (30,)),
    (("hour", "quarter"), (15, 45)),
    (("hour", _DAY), (24,)),
    (("week",), (7,)),
    ((rf"weekday|work ?(?:week|day)|school|business day|{WEEKDAY}", f"week|{WEEKDAY}"), (5,)),
    (("weekend",), (2, 5)),
    (("fortnight|biweekly",), (2, 14)),
    (("week", "month"), (4,)),
    ((_DAY, f"month|(?-i:{MONTH})"), (28, 30, 31)),
    (("month", _YEAR), (12,)),
    (("week", _YEAR), (52,)),
    ((_DAY, _YEAR), (365, 366)),
    (("decade",), (10,)),
    (("centur",), (100,)),
    (("dozen",), (12,)),
    (("dozen", "half"), (6,)),
    (("inch", r"f[eo]+t|ft\b"), (12,)),
    (("yard", r"f[eo]+t|ft\b|inch"), (3, 36)),
    (("mile", r"f[eo]+t|yard"), (5280, 1760)),
    ((r"ounce|oz\b", "pound|lb|pint"), (16,)),
    ((r"ounce|oz\b", "cup|gallon|quart"), (8, 32, 128)),
    ((r"gallon|quarts?\b", r"quarts?\b|pint|cup"), (2, 4, 8, 16)),
    (("pint", "cup"), (2,)),
    (("tablespoon", "teaspoon|cup"), (3, 16)),
    ((r"tons?\b",), (1000, 2000)),
    (("kilo|milli|kg|km|ml|mg|liter|litre",), (1000,)),
    ((r"centi|cm\b",), (10, 100)),
    ((r"percent|%|cents?\b|penn(?:y|ies)",), (100, Fraction(1, 100))),
    (("nickel",), (5, 20, Fraction(1, 20))),
    (("dime",), (10, Fraction(1, 10))),
    (("quarter",), (3, 4, 25, Fraction(1, 4))),
    ((r"legs?\b|legged|paws?\b|hoo[fv]",), (2, 4, 6, 8)),
    (("wheel|tires?|tyre",), (2, 3, 4)),
    ((r"fingers?\b|toes?\b|(?:finger|toe)nail",), (5, 10, 20)),
    (
        (
            r"twice|doubl|pair|couple|twin|both|round.?trip"
            r"|back and forth|every other|to and from|perimeter",
        ),
        (2,),
    ),
    (("hal[fv]|½",), (2, Fraction(1, 2))),
    (("thrice|tripl|trio|triang",), (3,)),
    (("quadrupl|square|¼|¾",), (4,)),
    (("quintupl|pentagon",), (5,)),
    (("hexagon|cube",), (6,)),
    (("angle",), (90, 180, 360)),
    (("deck", "card"), (13, 52)),
    *(((word,), (value,)) for word, value in SCALES.items()),
)
_COMPILED_FACTS = [
    ([re.compile(rf"(?<![a-z])(?:{cue})", re.I) for cue in cues], values) for cues, values in _FACTS
]
CONVERSIONS = {value for _, values in _FACTS for value in values if value > 10} | {1024}
ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()
)


def unit_at(before: str, after: str) -> str:
    """What the number between these texts counts, in the singular. Empty if it does not say."""
    if before.rstrip(" ")[-1:] in ("$", "£", "€") or after[:1] == "$":
        return "$"
    if after.lstrip(" ").lower().startswith(("%", "percent", "per cent")):
        return "%"
    match = _UNIT.match(after)
    if not match or match[1].lower() in _NO_UNIT:
        return ""
    word = match[1].lower().removesuffix("s")
    return _SYNONYMS.get(word, word)


def implied_constants(text: str) -> set[Value]:
    """Such as 60 where there are hours and minutes, or 2 where something is doubled."""
    constants: set[Value] = {0, 1}
    for cues, values in _COMPILED_FACTS:
        if all(cue.search(text) for cue in cues):
            constants.update(values)
    return constants


def is_fact(value: Value, unit: str, question: str) -> bool:
    """Whether a given may be a fact and not a choice, as in "a foot has 12 inches"."""
    if unit in ("", "$"):
        return False
    if (value, unit) in ((7, "day"), (5, "day"), (2, "day")):
        return value == 7 or bool(re.search(f"weekend|weekday|{WEEKDAY}", question, re.I))
    return any(
        value in values
        and any(cue.match(unit) for cue in cues)
        and all(cue.search(question) for cue in cues)
        for cues, values in _COMPILED_FACTS
    )


def fraction_forms(numerator: Value, denominator: Value) -> set[Value]:
    """The numbers by which a solution may use a fraction, or what is left after it."""
    if not numerator or not denominator:
        return {numerator, denominator}
    share = Fraction(numerator, denominator)
    forms: tuple[Value, ...] = (
        numerator,
        denominator,
        share,
        1 - share,
        1 + share,
        1 / share,
        100 * share,
    )
    forms += (denominator - numerator, denominator + numerator)
    return {exact(form) for form in forms if form > 0}
