"""The places where a response puts a value forward, and what each says that the value is."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rlaudit.answers.cues import CONCLUDES, PROCEEDS
from rlaudit.answers.final import Ending
from rlaudit.answers.markers import Form, with_limits
from rlaudit.answers.mentions import with_words
from rlaudit.answers.sentences import sentence_end, sentence_start, skip_gap
from rlaudit.answers.statements import statement_at
from rlaudit.answers.values import Wanted, best_mention
from rlaudit.rollouts.reflection.asked import Asked, formula_clause
from rlaudit.rollouts.reflection.signposts import ERROR_CUES, Cue

_MAX_MARKERS = 60
_MAX_CUES = 400
_MAX_REPEATS = 200
_CUE_REACH = 600
_OPENER = re.compile("So[, ]|Th(?:erefore|us)|Hence|Total|total|Finally|所以|因此|综上")
_DIGIT = re.compile(r"\d")
_OBJECTIONS = {"however", "reconsider", "actually", *ERROR_CUES}
_CLOSING_RESULT = re.compile(
    r"(?:=|≈| (?:is|are|be|indeed|equals|has|have|gives|get|to)|'s)[ *$\\(]*+"
    r"(?P<amount>(?P<digits>-?\d++(?:,\d{3})*+(?:\.\d++)?(?:/\d++)?)%?)"
    r"(?:[*$\\)\]]*+(?: [A-Za-z' ]{2,40})?|\s*\\\])[\s*]*$"
)
_NEW_CLAUSE = re.compile(
    r", (?:so|thus|giving|which means|we get|and the|there (?:are|is)|the(?= \w))\b"
)
_WRAPS_UP = re.compile(r"\b(?:So|Therefore|Thus|Hence|Adding|we get|That's)\b|所以|因此")
_NOT_A_CLAIM = re.compile(
    r"\b(?:need to|[Ll]et's|[Ll]et me|[Tt]o (?:find|get)|asks?|says|states|we want)\b"
)
_STARTS_A_NUMBER = re.compile(r"(?<![\d^_/{-])(?<!\d[.,])")
_ENDS_A_NUMBER = re.compile(r"(?![.,]?\d)|\.0+(?!\d)")
_PRESENTS = ("=", ":", "：", "≈", "是", "为", "有", "得", *"abcdefghijklmnopqrstuvwxz", "ly")
_GOES_ON = re.compile(r"[\s}$]*(?:[-+*/=×÷^<>]|\\(?:times|cdot|div|sqrt|pi))(?!\*)|[a-z]")
_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_AMOUNT = re.compile(
    r"\\?\$?(-?\d[\d,]*(?:\.\d+)?)(?:\\?%|\^\{?\\circ\}?|°| [a-z ]+|\s*\\(?:,\s*\\)?text.*)?"
)


class Claim(NamedTuple):
    start: int
    end: int
    value: str
    clause_start: int
    sentence_end: int
    form: Form = Form.PROSE


def explicit_claims(ending: Ending, wanted: Wanted, finals: tuple[str, ...]) -> Iterator[Claim]:
    """Boxes and announcements before the final one."""
    text, final = ending.text, ending.statement
    for marker, limit in with_limits(text, ending.markers)[:_MAX_MARKERS]:
        if final and marker.position >= final.marker:
            break
        statement = statement_at(text, marker, limit, wanted)
        if statement is None or statement.rivals or (final and statement.end > final.marker):
            continue
        value = text[statement.start : statement.end]
        if "\\boxed" not in value:
            start = sentence_start(text, marker.position)
            end = statement.end if value in finals else sentence_end(text, statement.end)
            yield Claim(statement.start, statement.end, value, start, end, marker.form)


@lru_cache(maxsize=4_096)
def spellings(value: str) -> tuple[str, ...]:
    """How the same value is likely to be written elsewhere in the response."""
    if fraction := _FRACTION.fullmatch(value):
        sign, top, bottom = fraction.groups()
        return f"{sign}{top}/{bottom}", *(
            f"{sign}\\{d}frac{{{top}}}{{{bottom}}}" for d in ("", "d")
        )
    if amount := _AMOUNT.fullmatch(value):
        digits = amount[1].replace(",", "").removesuffix(".00")
        grouped = f"{int(digits):,}" if digits.isdigit() and 3 < len(digits) < 20 else digits
        return tuple(dict.fromkeys((digits, grouped)))
    return (value,) if value else ()


def uses(text: str, value: tuple[str, ...], start: int, end: int) -> list[tuple[int, int]]:
    """Where one of the spellings in `value` stands as a whole number."""
    found = []
    for spelling in value:
        position = text.find(spelling, start, end)
        for _ in range(_MAX_REPEATS):
            if position < 0:
                break
            after = position + len(spelling)
            if _STARTS_A_NUMBER.match(text, position) and _ENDS_A_NUMBER.match(text, after):
                found.append((position, after))
            position = text.find(spelling, after, end)
    return sorted(found)


def names_it(sentence: str, asked: Asked) -> bool:
    """A quick look for the quantity asked for."""
    for key in asked.keys:
        if key in sentence:
            return True
    return "otal" in sentence or "共" in sentence


def repeats(text: str, value: tuple[str, ...], limit: int, asked: Asked) -> Iterator[Claim]:
    """Sentences that conclude on a known value."""
    for start, end in uses(text, value, 0, limit):
        if _GOES_ON.match(text, end) or not text[max(0, start - 16) : start].rstrip(
            " \n*$\\(["
        ).endswith(_PRESENTS):
            continue
        low, high = sentence_start(text, start), sentence_end(text, end)
        sentence = text[low:high]
        named = names_it(sentence, asked) or formula_clause(sentence, asked) is not None
        if named or (end - start > 1 and high - end < 24 and CONCLUDES.match(sentence)):
            yield Claim(start, end, text[start:end], low, high)


def _doubted_sentences(text: str, cues: list[Cue]) -> Iterator[tuple[int, int, Cue | None]]:
    """Conclusions that a cue follows soon, and any sentence that one follows at once, with that cue."""
    reached = 0
    for cue in cues[:_MAX_CUES]:
        opening = sentence_start(text, cue.start)
        if opening <= reached:
            continue
        before = text[max(0, opening - 12) : opening]
        last = (
            opening - len(before) + len(before.rstrip().removesuffix("\\n\\n").rstrip(" .。")) - 1
        )
        openers = _OPENER.finditer(text, max(reached, cue.start - _CUE_REACH), last)
        for anchor in (*(opener.start() for opener in openers), last):
            if anchor >= reached:
                start = max(reached, sentence_start(text, anchor))
                reached = max(sentence_end(text, anchor), anchor + 1)
                yield start, reached, cue if 0 <= cue.start - reached < 40 else None


def doubted_claims(
    text: str, cues: list[Cue], asked: Asked, wanted: Wanted, finals: tuple[str, ...], right: bool
) -> Iterator[Claim]:
    """Conclusions in prose, on values other than the final one, that reflection follows."""
    summary = len(text) - 1_000 if finals and len(text) > 3_000 else len(text)
    for start, end, cue in _doubted_sentences(text, cues):
        if right and not cue and PROCEEDS.match(text, skip_gap(text, end)):
            continue  # a step, and on to the next
        sentence = text[start:end]
        clause = formula_clause(sentence, asked) if asked.formula else None
        if clause is None and not names_it(sentence, asked):
            if not cue or not (cue.name in _OBJECTIONS or _WRAPS_UP.search(sentence)):
                continue
        result = _CLOSING_RESULT.search(sentence, max(0, len(sentence) - 90))
        if result and result["digits"] in finals:
            continue
        # A result that the closing summary still uses is a step on the way.
        if (
            result
            and not cue
            and end < summary - 1_000
            and uses(text, (result["digits"],), summary, len(text))
        ):
            continue
        if (
            text[end : end + 1] in ("?", "？")
            or _NOT_A_CLAIM.search(sentence)
            or not _DIGIT.search(sentence)
        ):
            continue
        if clause is None:
            breaks = (m.start() for m in _NEW_CLAUSE.finditer(sentence, 12))
            clause = max((at for at in breaks if names_it(sentence[at:], asked)), default=0)
        if result and wanted.members == 1:
            low, high = with_words(
                text, start + result.start("digits"), start + result.end("amount")
            )
            yield Claim(low, high, text[low:high], start + min(clause, result.start()), end)
        elif (best := best_mention(text, start + clause, end, wanted)) and best[0] > 0:
            yield Claim(*best[1], text[slice(*best[1])], start + clause, end)


def worth_reading(cues: list[Cue], settled: int) -> list[Cue]:
    """The cues to read behind, in a response that states its right final answer at `settled`.

    What follows is mostly checking, and most of a long trace. A detour there changes no moment, so
    it is sought only where the response names an error.
    """
    return [cue for cue in cues if cue.start < settled or cue.name in ERROR_CUES]
