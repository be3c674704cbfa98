"""Read an answer as a typed value: a tree, a choice, a clock time, digits in a base, words."""

import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from rlaudit.answers.notation import WORD, as_words, plain
from rlaudit.answers.numerals import with_digits
from rlaudit.answers.parser import parse
from rlaudit.answers.structures import normal_form
from rlaudit.answers.syntax import (
    EMPTY_SET,
    MAX_ANSWER_CHARS,
    REALS,
    Node,
    Unreadable,
    inverse,
    number,
    symbols,
    times,
)
from rlaudit.answers.tokens import join_thousands, tokenize
from rlaudit.answers.units import is_unit

_PLAIN_AMOUNT = re.compile(
    r"(?P<dollar>\\?\$)?(?P<digits>-?[0-9]+(?:\.[0-9]+)?)(?: (?P<word>[a-z]{4,}))?"
    r"|\\d?frac\{(?P<top>[0-9]+)\}\{(?P<bottom>[0-9]+)\}"
)
_CHOICE = re.compile(
    r"(?i:(?:option|choice|answer)\s+)?(?:\(\s*([A-Ja-e])\s*\)|\[([A-J])\]|([A-J])(?:$|[.:)](?!\S)))"
    r"\s*[.:,-]??\s*(.*)"
)
_CLOCK = re.compile(
    r"(\d\d?)(?:\s*:\s*([0-5]\d)(?::00)?)?\s*(?:([ap])\.?\s?m\.?|(o'?clock))?", re.I
)
_IN_BASE = re.compile(
    r"(-?)\s*[({]?\s*([0-9A-F]+(?:\.[0-9A-F]+)?)\s*[)}]?\s*"
    r"(?:_\s*\{?\s*\(?(?:base )?(\d\d?|b)\)?\s*\}?|\(?(?:in )?base[ -](\d\d?)\)?)"
)
_WORDS = re.compile(r"[^\W\d_]{2,}(?:[ ,'-]+[^\W\d_]+)*")
_LEAD_IN = re.compile(
    rf"(?:{WORD}?(?:about|approximately|roughly|around|exactly|only|just|indeed)\s+)+", re.I
)
_HEDGE_WORDS = re.compile(
    rf"\(\s*{WORD}?or (?:{WORD}?(?:maybe|possibly|perhaps),? )?([^()]+)\)$"
    rf"|\bor {WORD}?(?:maybe|possibly|perhaps)"
)
_ASIDE = re.compile(rf"\s+\(\s*{WORD}?[A-Za-z]{{2,}}\b[^()]*\)$")
_LABEL = re.compile(r"^[A-Za-z' ]{3,60}(?:=|:|\bis\b)\s*")  # "total cost = 12"
_CONDITION = re.compile(rf",?\s*{WORD}?(?:for|where|when)\s[^,]*[<>\\][^,]*$")
_SYNONYMS = {
    spelling: meaning
    for meaning, spellings in {
        "yes": "true|是",
        "no": "false|否",
        "no solution": "no solutions|no real solution|no real solutions|none|empty set|无解",
        "does not exist": "dne|doesn't exist|nonexistent|不存在",
        "all real numbers": "all reals|any real number|real numbers|every real number",
    }.items()
    for spelling in spellings.split("|")
}
_SETS_IN_WORDS = {"no solution": EMPTY_SET, "all real numbers": REALS}


@dataclass(frozen=True, slots=True)
class Reading:
    """Every way in which one text can be read. "4:30" is both a time and a ratio."""

    text: str
    trees: tuple[Node, ...] = ()
    words: str | None = None
    choice: str | None = None
    clock: tuple[int, int, str | None] | None = None  # hour, minute, "a" or "p"
    in_base: tuple[str, str] | None = None
    failure: str = ""

    @property
    def is_mathematics(self) -> bool:
        """False of "dog", which also parses as d times o times g."""
        return bool(self.trees) and (not self.words or not symbols(self.trees[0]))

    @property
    def readable(self) -> bool:
        return bool(self.trees or self.words or self.choice or self.clock or self.in_base)


def _trees(text: str) -> tuple[Node, ...]:
    """Raises the first reading's failure if no reading parses."""
    text = _HEDGE_WORDS.sub(r" or \1", _LEAD_IN.sub("", text))
    joined = join_thousands(text)
    attempts = [(joined, False)]
    if joined != text:
        attempts.append((text, False))  # "1,100" may also list 1 and 100
    if re.search(r"[\d}]\s*[A-Za-z]", joined):
        attempts.append((joined, True))
    trees, failure = [], None
    for spelling, short_units in attempts:
        try:
            tree = normal_form(parse(tokenize(spelling, short_units)))
        except Unreadable as error:
            failure = failure or error
            continue
        if tree not in trees and not (spelling != joined and re.search(r",0\d", text)):
            trees.append(tree)
    if failure and not trees:
        raise failure
    return tuple(trees)


def _simpler_spellings(text: str) -> list[str]:
    spellings = [_ASIDE.sub("", text), with_digits(text.replace(WORD, ""))]
    spellings += [_LABEL.sub("", text.replace(WORD, "")), _CONDITION.sub("", text)]
    return [spelling for spelling in spellings if spelling != text]


def _clock(words: str) -> tuple[int, int, str | None] | None:
    match = _CLOCK.fullmatch(words)
    if not match or not any(match.groups()[1:]) or int(match[1]) > 24:
        return None
    hour, half = int(match[1]), match[3] and match[3].lower()
    if not half and (hour > 12 or hour == 0):
        half = "p" if 12 < hour < 24 else "a"
    return hour % 12, int(match[2] or 0), half


def read_in_full(text: str) -> Reading:
    simple = plain(text)
    words = as_words(simple)
    if based := _IN_BASE.fullmatch(words):
        if based[2][0].isdigit() or len(based[2]) > 1:  # E_1 is a variable
            digits = based[1] + (based[2].lstrip("0") or "0")
            return Reading(words, in_base=(digits, based[3] or based[4]))
    choice = None
    if (option := _CHOICE.fullmatch(words)) and not re.match(r"[-+*/^(]|or |and ", option[4]):
        choice = (option[1] or option[2] or option[3]).upper()
        simple = option[4] or simple
    phrase = simple.replace(WORD, "").strip()
    name = None
    if _WORDS.fullmatch(phrase):
        name = re.sub(r"^(?:the|an?) ", "", " ".join(phrase.casefold().replace("-", " ").split()))
        name = _SYNONYMS.get(name, name)
    trees: tuple[Node, ...] = ()
    failure = ""
    if name in _SETS_IN_WORDS:
        trees = (_SETS_IN_WORDS[name],)
    elif name and (digits := with_digits(phrase)) != phrase:
        with suppress(Unreadable):
            trees = _trees(digits)
    else:
        try:
            trees = _trees(simple)
        except Unreadable as error:
            failure = str(error)
            for spelling in _simpler_spellings(simple):
                with suppress(Unreadable):
                    trees = trees or _trees(spelling)
    return Reading(words, trees, name, choice, _clock(words), None, failure)


@lru_cache(maxsize=16_384)
def _read(text: str) -> Reading:
    """Nearly all answers are a plain amount or fraction, which needs no parser."""
    match = _PLAIN_AMOUNT.fullmatch(text)
    if not match or (match["word"] and not is_unit(match["word"])):
        return read_in_full(text)
    if match["top"]:
        tree = times(number(int(match["top"])), inverse(number(int(match["bottom"]))))
        return Reading(f"\\frac{{{match['top']}}}{{{match['bottom']}}}", (tree,))
    digits = match["digits"]
    tree = number(Fraction(digits) if "." in digits else int(digits))
    if unit := match["word"] or (match["dollar"] and "＄"):
        tree = Node("quantity", (tree,), unit)
    return Reading(text.replace(match["dollar"] or "＄", "＄"), (tree,))


def read(text: str) -> Reading:
    if len(text) > MAX_ANSWER_CHARS:
        return Reading(text, failure=f"longer than {MAX_ANSWER_CHARS:,} characters")
    return _read(text)
