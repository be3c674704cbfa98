"""The numbers that a question gives, and which of them its wording forbids to change."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlaudit.perturb.numerals import NON_TERMINATING, Numeral, Value, find_numerals, shape_of
from rlaudit.perturb.units import CONVERSIONS, MONTH, ORDINALS, WEEKDAY, is_fact, unit_at

_CONTEXT = 60  # characters on each side of a number
_LONGEST_LIST = 10  # a question does not list more things than this one by one
_PARTS = "|".join(ORDINALS[2:])
_FRACTION_WORD = re.compile(
    rf"[- ](?:(half|halves)|({_PARTS})s?|(quarter)(?:s? (?:of|as|full)\b|\b))\b", re.I
)
_ORDINAL = re.compile(
    rf"\b(?<!one[- ])(?:({'|'.join(ORDINALS)})\b(?! of| as)|(\d{{1,9}})(?:st|nd|rd|th)\b)", re.I
)
_PERCENT = re.compile(r" ?(?:%|per ?cent)", re.I)
_FIXED_AFTER = re.compile(
    r" ?[/:^]\s?\d| \d+/\d| ?[½¼¾⅓⅔]| \d{3}\b|,\d"  # fractions, ratios, times; 10 000
    r"|(?:st|nd|rd|th|s|k|D)\b| ?(?:[ap]\.?m\b|o['’]clock|in the (?:morning|afternoon|evening))"
    r"|-\d| (?:to|or) \$?\d+ [a-z]"  # ranges
    rf"| and \d+/\d| and (?:a|one)[- ](?:half|quarter|third)| (?-i:{MONTH})"
    r"| (?:bills?|notes?)\b|[- ](?:dollar|cent)[- ](?:bill|note|coin)"
    r"|[- ]?(?:sided|legged|leaf|wheel|star\b)|-point|[- ]pointer",
    re.I,
)
_FIXED_BEFORE = re.compile(
    rf"(?:\d ?[/:^] ?|\d[-,]|[A-Za-z#]|(?:^|\s)-\$?|(?-i:{MONTH}) "
    r"|\b(?:grade|day|week|number|level|room|chapter|page|size|round|route|no\.) "
    r"|\b(?:one|1|an?) (?:\w+ ){1,3}(?:equals|is equal to|is equivalent to|=) )$",
    re.I,
)
_YEAR_BEFORE = re.compile(r"\b(?:in|since|year|of|from|to|until|by|and|is) $", re.I)
_REMAINDER_BEFORE = re.compile(r"\b(?:other|remaining|rest of the|last|final) $", re.I)
_DEFINITE_BEFORE = re.compile(r"\b(?:the|all|these|those|between|both) $", re.I)
_LIST_AFTER = re.compile(
    r"(?: [\w'-]+){0,4}(?: ?[:(—–]| -|,? (?:named|called|namely|including)"
    r"|[,;] (?:one|an?|[A-Z]\w+)\b)"
    r"| (?:different|kinds|types|separate)\b"
)
_MEMBER = re.compile(
    r"\b(?:one|other|another|first|smaller|larger|older|younger|each other)\b", re.I
)
_PAIR = re.compile(r"\b(?:both|respectively|either|neither)\b", re.I)
_LIST = re.compile(r"((?:, [^,.?]{1,40}?){1,9}?),? (?:and|or) ")
_CAPITALISED = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+")
_MULTIPLES = {"twice|doubl": 2, "thrice|tripl": 3, "quadrupl": 4}
_LONE_FRACTION = re.compile(rf"(?:\ban? |\b(?=half))(half|quarter|{_PARTS})\b")
_PER_UNIT = re.compile(r" \w+ (?:in (?:an?|one|1) |per (?-i:[A-Z]{2}))", re.I)  # 1000 MB per GB
_MEASURE_AFTER = re.compile(r"[- ](?:times|more|less|fewer|years? (?:old|young|ago))", re.I)


class Given(NamedTuple):
    numeral: Numeral
    unit: str
    is_fixed: bool  # a date, a ratio, a count of things that are then listed, ...
    is_remainder: bool  # "the other 4": it follows from other numbers
    is_part: bool  # "4 of them"


class Question(NamedTuple):
    text: str
    givens: list[Given]
    fractions: set[tuple[Value, Value]]  # these never change; a percentage is one over 100
    constants: set[Value]  # of "twice" and "triple"
    counts: set[Value]
    ordinals: set[Value]


def _is_year(numeral: Numeral, unit: str, before: str) -> bool:
    if not re.fullmatch(r"1[5-9]\d\d|20\d\d", numeral.text) or unit == "$":
        return False
    return bool(_YEAR_BEFORE.search(before)) or (not unit and numeral.value % 100 != 0)


def _list_lengths(question: str) -> set[int]:
    return {items.count(",") + 2 for items in _LIST.findall(question)}


def _may_count_a_list(numeral: Numeral, unit: str, question: str) -> bool:
    """As in "three days: Monday, Tuesday and Wednesday", or "two dogs. One weighs ..."."""
    count, before, after = numeral.value, question[: numeral.start], question[numeral.end :]
    if count > _LONGEST_LIST or unit == "$" or _MEASURE_AFTER.match(after):
        return False
    if unit in ("day", "night") and count <= 7:
        if re.search(f"{WEEKDAY}|yesterday|tomorrow|weekend", question, re.I):
            return True
    if unit == "month" and re.search(MONTH, question):
        return True
    if count <= 4 and _DEFINITE_BEFORE.search(before[-_CONTEXT:]):
        return True
    if count == 2 and (_MEMBER.search(after) or _PAIR.search(question)):
        return True
    is_beside_list = count in _list_lengths(question) and (
        numeral.is_word or _DEFINITE_BEFORE.search(before)
    )
    return bool(is_beside_list or _LIST_AFTER.match(after))


def _ordinals(text: str) -> set[int]:
    matches = _ORDINAL.findall(text)
    return {ORDINALS.index(word.lower()) + 1 if word else int(digits) for word, digits in matches}


def _fractions(question: str, numerals: list[Numeral]) -> Iterator[tuple[list[Numeral], Value]]:
    """The numerals of each fraction or percentage, and its denominator."""
    for numeral, following in zip(numerals, [*numerals[1:], None], strict=False):
        if _PERCENT.match(question, numeral.end):
            yield [numeral], 100
        elif word := _FRACTION_WORD.match(question, numeral.end):
            yield [numeral], ORDINALS.index(word[2].lower()) + 1 if word[2] else 2 if word[1] else 4
        elif following and question[numeral.end : following.start].strip() == "/":
            yield [numeral, following], following.value


def _given(numeral: Numeral, question: str, ordinals: set[int]) -> Given:
    before = question[max(0, numeral.start - _CONTEXT) : numeral.start]
    after = question[numeral.end : numeral.end + _CONTEXT]
    unit = unit_at(before, after)
    # "3 boxes ..., and the third box"; "the first 3 days ..., and on the fourth day"
    has_ordinal = bool({numeral.value, numeral.value + 1} & ordinals) and unit != "$"
    is_fixed = (
        numeral.value in (0, 1)
        or (numeral.is_word and numeral.value >= 100)
        or bool(_FIXED_AFTER.match(after) or _FIXED_BEFORE.search(before))
        or (has_ordinal and not _MEASURE_AFTER.match(after))
        or (unit == "%" and numeral.value >= 100)
        or shape_of(numeral.value).decimals == NON_TERMINATING
        or (numeral.value in CONVERSIONS and bool(_PER_UNIT.match(after)))
        or _is_year(numeral, unit, before)
        or is_fact(numeral.value, unit, question)
        or _may_count_a_list(numeral, unit, question)
    )
    is_part = after.startswith((" of ", " out of ")) or before.endswith("out of ")
    return Given(numeral, unit, is_fixed, bool(_REMAINDER_BEFORE.search(before)), is_part)


def _counts(question: str) -> set[Value]:
    """How many people or things the story may have, though it gives no number."""
    names = {*_CAPITALISED.findall(question)}
    counts = {2, len(names), len(names) + 1, *_list_lengths(question)}
    return {*counts, *(length + 1 for length in _list_lengths(question))}


def parse_question(question: str, with_percentages: bool) -> Question:
    """Percentages are givens only `with_percentages`. Otherwise they stay, as fractions do."""
    numerals, ordinals = find_numerals(question), _ordinals(question)
    fractions = list(_fractions(question, numerals))
    if with_percentages:
        fractions = [part for part in fractions if not _PERCENT.match(question, part[0][0].end)]
    in_fractions = {numeral for members, _ in fractions for numeral in members}
    givens = [_given(n, question, ordinals) for n in numerals if n not in in_fractions]
    pairs = {(members[0].value, denominator) for members, denominator in fractions}
    constants: set[Value] = set()
    for pattern, value in _MULTIPLES.items():
        if re.search(pattern, question, re.I):
            constants.add(value)
    for word in _LONE_FRACTION.findall(question.lower()):
        pairs.add((1, {"half": 2, "quarter": 4}.get(word) or ORDINALS.index(word) + 1))
    return Question(question, givens, pairs, constants, _counts(question), {*ordinals})
