"""Conclusions in prose that reflection follows, and that could be answers.

A long trace doubts dozens of steps. The tests here are cheap, and drop those that speak of other
things before their values are read or weighed.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlaudit.grading.extract.cues import CONCLUDES
from rlaudit.grading.extract.mentions import with_words
from rlaudit.grading.extract.sentences import sentence_before, sentence_end, sentence_start
from rlaudit.grading.extract.values import best_mention
from rlaudit.logs.reflection.asked import Asked, formula_clause, names_it, subject_words
from rlaudit.logs.reflection.claims import Claim
from rlaudit.logs.reflection.repeats import Spellings
from rlaudit.logs.reflection.signposts import ERROR_CUES, OBJECTIONS, Cue

AT_ONCE = 40  # characters from the end of a sentence to its cue
_MAX_CUES = 400
_ERROR_REACH = 400
_TERSE = 40  # so short a sentence may state the answer without naming it
_OPENER = re.compile(r"So[, ]|Th(?:erefore|us)|Hence|所以|因此|综上")
_DIGIT = re.compile("[0-9]")
_CLOSING_RESULT = re.compile(
    r"(?:=|≈| (?:is|are|be|indeed|equals|has|have|gives|get|to)|'s)[ *$\\(]*+"
    r"(?P<amount>(?P<digits>-?\d++(?:,\d{3})*+(?:\.\d++)?(?:/\d++)?)%?)"
    r"(?:[*$\\)\]]*+(?: [A-Za-z' ]{2,40})?|\s*\\\])[\s*]*$"
)
_COUNT = re.compile(r"here are [$\\( ]*+(?P<amount>(?P<digits>\d++(?:,\d{3})*+))[$\\) ]*+[a-z]{3}")
_NEW_CLAUSE = re.compile(
    r", (?:so|thus|giving|which means|we get|and the|there (?:are|is)|the(?= \w))\b"
)
_WRAPS_UP = re.compile(r"So\b|Therefore|Thus|Hence|Adding|we get|That's|, so |所以|因此")
_NOT_A_CLAIM = re.compile(
    r"\b(?:need to|[Ll]et's|[Ll]et me|[Tt]o (?:find|get)(?!.*=)|asks?|says|states|we want)\b"
    r"|\bfrom \S+ to [\\($ ]*-?\d+[\\)$ a-z]*$"
    r"|\bpossible (?:\w+ )?(?:values|roots|numbers) [^=]*\d, "
)


class Sought(NamedTuple):
    asked: Asked
    members: int  # how many values the gold has
    givens: frozenset[str]
    final: Spellings
    gold: Spellings  # empty where the final answer is the gold
    corrected_at: int  # before here, claims lead up to a named error


def _doubted_sentences(text: str, cues: list[Cue]) -> Iterator[tuple[int, int, str]]:
    """Each sentence that a cue follows at once, or a named error soon, with the cue's name."""
    reached = 0
    for position, _, name in cues[:_MAX_CUES]:
        opening = sentence_start(text, position)
        if opening <= reached or (position - opening > AT_ONCE and name not in ERROR_CUES):
            continue
        start, end = sentence_before(text, opening)
        if name in ERROR_CUES:
            for opener in _OPENER.finditer(text, max(reached, position - _ERROR_REACH), start):
                if opener.start() >= reached:
                    reached = sentence_end(text, opener.start())
                    yield sentence_start(text, opener.start()), reached, name
        if end > reached:
            yield max(start, reached), end, name
        reached = max(reached, opening)


def _clause_in(sentence: str, objected: bool, sought: Sought) -> int | None:
    """Where the clause begins that could state the answer."""
    asked = sought.asked
    if asked.formula and (clause := formula_clause(sentence, asked)) is not None:
        return clause
    has_gold = bool(sought.gold) and any(spelling in sentence for spelling in sought.gold)
    keyed = names_it(sentence, asked)
    if not (keyed or has_gold or objected or len(sentence) < _TERSE or "=" in sentence):
        return None
    wraps_up = CONCLUDES.match(sentence) or _WRAPS_UP.search(sentence)
    if not (wraps_up or objected or (has_gold and keyed)):
        return None
    clause = 0
    if keyed and ", " in sentence[12:]:
        breaks = (match.start() for match in _NEW_CLAUSE.finditer(sentence, 12))
        clause = max((at for at in breaks if names_it(sentence[at:], asked)), default=0)
    if has_gold or " answer" in sentence:
        return clause
    frame = subject_words(sentence[clause:])
    named = not asked.head.isdisjoint(frame)
    allowed = 1 + (objected and bool(wraps_up)) + 3 * (objected and named)
    allowed += named and asked.is_total and "otal number" in sentence
    return clause if len(frame - asked.words) <= allowed else None


def doubted_claims(text: str, cues: list[Cue], sought: Sought) -> Iterator[Claim]:
    for start, end, cue in _doubted_sentences(text, cues):
        sentence = text[start:end]
        if not _DIGIT.search(sentence) or sentence.endswith(("?", "？")):
            continue
        clause = _clause_in(sentence, cue in OBJECTIONS or end < sought.corrected_at, sought)
        if clause is None or _NOT_A_CLAIM.search(sentence):
            continue
        result = _CLOSING_RESULT.search(sentence, max(0, len(sentence) - 90))
        if "here are " in sentence and "=" not in sentence:
            result = _COUNT.search(sentence, clause) or result
        if result and sought.members == 1:
            if result["digits"] not in sought.final:
                low, high = start + result.start("digits"), start + result.end("amount")
                low, high = with_words(text, low, high)
                yield Claim(low, high, text[low:high], start + min(clause, result.start()), end)
        elif (
            best := best_mention(text, start + clause, end, sought.givens)
        ) and best.prominence > 0:
            yield Claim(*best.span, text[slice(*best.span)], start + clause, end)
