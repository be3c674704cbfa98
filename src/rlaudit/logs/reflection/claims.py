"""The places where a response puts a value forward: marked as an answer, or concluded in prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.candidates import CandidateKind, Stance
from rlaudit.grading.extract.cues import CONCLUDES, SUPPOSES
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.marked import candidate_at_marker
from rlaudit.grading.extract.markers import Marker
from rlaudit.grading.extract.sentences import sentence_end, sentence_start
from rlaudit.grading.extract.stance import lead_of, stance_of_lead
from rlaudit.grading.gold import AnswerType
from rlaudit.logs.reflection.asked_quantity import (
    AskedQuantity,
    formula_clause,
    names_quantity,
    subject_words,
)
from rlaudit.logs.reflection.spellings import Spellings, find_value

# Characters; round numbers, set by hand.
_LEAD_CHARS = 16  # before a value, in which the word or sign that introduces it ends
_MAX_UNIT_CHARS = 24  # after a value that closes its sentence: room for a unit

# How the text before a concluded value ends. Of words in "y", only adverbs: "by" starts an operand.
_INTRODUCES_A_VALUE = (
    "=",
    ":",
    "：",
    "≈",
    "是",
    "为",
    "有",
    "得",
    *"abcdefghijklmnopqrstuvwxz",
    "ly",
)
_EXPRESSION_CONTINUES = re.compile(
    r"[\s}$]*(?:[-+*/=×÷^<>]|\\(?:times|cdot|div|sqrt|pi))(?!\*)|[a-z]"
)
_OPENS_WITH_A_VALUE = re.compile(r"(?:[\s:*]|[a-z]+(?= ),?){0,6}+(?:[-\d$\\(\[√π{]|[A-Za-z]\b)")
_OPENS_A_LIST = re.compile(r"[*: ]*\n\s*(?:[-•]|1\.) ")
_ENDS_ITS_LINE = re.compile(r"[.*\s]*?(?:\n|\\n|$|Wait|But|Hmm|However)")


class Claim(NamedTuple):
    start: int
    end: int
    value: str
    clause_start: int
    sentence_end: int
    form: AnswerFormat = AnswerFormat.PROSE


def marked_claim(
    extraction: Extraction, marker: Marker, limit: int, wanted: AnswerType
) -> Claim | None:
    """The value of a box, an answer line or an announcement that comes before the final one."""
    text, final = extraction.text, extraction.statement
    if marker.format is AnswerFormat.ANNOUNCED and marker.value_at > 0 and not wanted.words:
        if not _OPENS_WITH_A_VALUE.match(text, marker.value_at):
            return None
    if marker.format is AnswerFormat.LINE:  # "Answer:" may only be the heading of the solution
        line = sentence_end(text, marker.value_at + 4)
        if not _ENDS_ITS_LINE.match(text, line) or _OPENS_A_LIST.match(text, marker.value_at):
            return None
    question = extraction.question
    statement = candidate_at_marker(text, marker, limit, question)
    if statement is None or statement.rivals or (final and statement.end > final.marker):
        return None
    if statement.kind is CandidateKind.WORDS and not wanted.words:
        return None
    if (
        marker.format is AnswerFormat.ANNOUNCED
        and stance_of_lead(lead_of(text, statement), question) > Stance.TENTATIVE
    ):
        return None
    start, end = statement.start, statement.end
    if "\\boxed" in (value := text[start:end]):
        return None
    clause_start = sentence_start(text, marker.position)
    return Claim(start, end, value, clause_start, sentence_end(text, end), marker.format)


def conclusions_on(
    text: str, value: Spellings, start: int, limit: int, asked: AskedQuantity
) -> Iterator[Claim]:
    """Sentences that conclude on a known value."""
    for low, high in find_value(text, value, start, limit):
        before = text[max(0, low - _LEAD_CHARS) : low].rstrip(" \n*$\\([")
        if not before.endswith(_INTRODUCES_A_VALUE) or _EXPRESSION_CONTINUES.match(text, high):
            continue
        clause_start, end = sentence_start(text, low), sentence_end(text, high)
        sentence = text[clause_start:end]
        if (
            names_quantity(sentence, asked)
            or (high - low > 1 and end - high < _MAX_UNIT_CHARS and CONCLUDES.match(sentence))
            or formula_clause(sentence, asked) is not None
        ):
            yield Claim(low, high, text[low:high], clause_start, end)


def is_passing_mention(text: str, asked: AskedQuantity, claim: Claim) -> bool:
    """Whether a sentence with the final value in it falls short of stating the answer."""
    clause = text[claim.clause_start : claim.sentence_end]
    if not CONCLUDES.match(clause) and formula_clause(clause, asked) is None:
        words = subject_words(clause)
        if not words & asked.head or len(words - asked.words) > 1:
            return True
    return bool(SUPPOSES.search(clause)) and " if " not in asked.request
