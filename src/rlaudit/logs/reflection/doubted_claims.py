"""Conclusions in prose that reflection follows, and that could be answers.

A long trace doubts dozens of steps. The tests here are cheap, and drop those that speak of other
things before their values are parsed or classified.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlaudit.grading.extract.cues import CONCLUDES
from rlaudit.grading.extract.mentions import widen_to_words
from rlaudit.grading.extract.sentences import sentence_before, sentence_end, sentence_start
from rlaudit.grading.extract.values import best_mention
from rlaudit.logs.reflection.asked_quantity import (
    AskedQuantity,
    formula_clause,
    names_quantity,
    subject_words,
)
from rlaudit.logs.reflection.claims import Claim
from rlaudit.logs.reflection.cues import ERROR_CUES, OBJECTIONS, Cue
from rlaudit.logs.reflection.spellings import Spellings

# Round numbers, set by hand. All but the first are in characters.
_MAX_CUES = 400  # bounds the time spent on one response
IMMEDIATE_CUE_CHARS = 40  # from the end of a sentence to a cue that follows it at once
_ERROR_CUE_CHARS = 400  # before a cue that names an error, in which the mistaken conclusion lies
_SHORT_SENTENCE_CHARS = 40  # so short a sentence may state the answer without naming it
_MIN_CLAUSE_CHARS = 12  # an earlier comma follows only an opener, such as "Therefore"
_RESULT_CHARS = 90  # at the end of a sentence, searched for its result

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
_CONCLUSION_WORD = re.compile(r"So\b|Therefore|Thus|Hence|Adding|we get|That's|, so |所以|因此")
_NOT_A_CLAIM = re.compile(
    r"\b(?:need to|[Ll]et's|[Ll]et me|[Tt]o (?:find|get)(?!.*=)|asks?|says|states|we want)\b"
    r"|\bfrom \S+ to [\\($ ]*-?\d+[\\)$ a-z]*$"
    r"|\bpossible (?:\w+ )?(?:values|roots|numbers) [^=]*\d, "
)


class ClaimSearch(NamedTuple):
    asked: AskedQuantity
    members: int  # how many values the gold has
    givens: frozenset[str]
    final: Spellings
    gold: Spellings  # empty where the final answer is the gold
    corrected_at: int  # before here, claims lead up to a named error


def _doubted_sentences(text: str, cues: list[Cue]) -> Iterator[tuple[int, int, str]]:
    """Each sentence that a cue follows at once, or a named error soon, with the cue's name."""
    covered_to = 0
    for position, _, name in cues[:_MAX_CUES]:
        opening = sentence_start(text, position)
        if opening <= covered_to or (
            position - opening > IMMEDIATE_CUE_CHARS and name not in ERROR_CUES
        ):
            continue
        start, end = sentence_before(text, opening)
        if name in ERROR_CUES:
            for opener in _OPENER.finditer(
                text, max(covered_to, position - _ERROR_CUE_CHARS), start
            ):
                if opener.start() >= covered_to:
                    covered_to = sentence_end(text, opener.start())
                    yield sentence_start(text, opener.start()), covered_to, name
        if end > covered_to:
            yield max(start, covered_to), end, name
        covered_to = max(covered_to, opening)


def _clause_in(sentence: str, objected: bool, search: ClaimSearch) -> int | None:
    """Where the clause begins that could state the answer."""
    asked = search.asked
    if asked.formula and (clause := formula_clause(sentence, asked)) is not None:
        return clause
    has_gold = bool(search.gold) and any(spelling in sentence for spelling in search.gold)
    has_keyword = names_quantity(sentence, asked)
    if not (
        has_keyword
        or has_gold
        or objected
        or len(sentence) < _SHORT_SENTENCE_CHARS
        or "=" in sentence
    ):
        return None
    concludes = CONCLUDES.match(sentence) or _CONCLUSION_WORD.search(sentence)
    if not (concludes or objected or (has_gold and has_keyword)):
        return None
    clause = 0
    if has_keyword and ", " in sentence[_MIN_CLAUSE_CHARS:]:
        breaks = (match.start() for match in _NEW_CLAUSE.finditer(sentence, _MIN_CLAUSE_CHARS))
        clause = max((at for at in breaks if names_quantity(sentence[at:], asked)), default=0)
    if has_gold or " answer" in sentence:
        return clause
    words = subject_words(sentence[clause:])
    named = not asked.head.isdisjoint(words)
    # The more that suggests an answer, the more words the clause may have beyond the question's.
    allowed_words = 1
    if objected and concludes:
        allowed_words += 1
    if objected and named:
        allowed_words += 3
    if named and asked.is_total and "otal number" in sentence:
        allowed_words += 1
    return clause if len(words - asked.words) <= allowed_words else None


def doubted_claims(text: str, cues: list[Cue], search: ClaimSearch) -> Iterator[Claim]:
    for start, end, cue in _doubted_sentences(text, cues):
        sentence = text[start:end]
        if not _DIGIT.search(sentence) or sentence.endswith(("?", "？")):
            continue
        objected = cue in OBJECTIONS or end < search.corrected_at
        clause = _clause_in(sentence, objected, search)
        if clause is None or _NOT_A_CLAIM.search(sentence):
            continue
        result = _CLOSING_RESULT.search(sentence, max(0, len(sentence) - _RESULT_CHARS))
        if "here are " in sentence and "=" not in sentence:
            result = _COUNT.search(sentence, clause) or result
        if result and search.members == 1:
            if result["digits"] not in search.final:
                low, high = start + result.start("digits"), start + result.end("amount")
                low, high = widen_to_words(text, low, high)
                yield Claim(low, high, text[low:high], start + min(clause, result.start()), end)
            continue
        best = best_mention(text, start + clause, end, search.givens)
        if best and best.prominence > 0:
            yield Claim(*best.span, text[slice(*best.span)], start + clause, end)
