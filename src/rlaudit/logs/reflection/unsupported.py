"""Right answers that do not follow from the working."""

import math
import re

from rlaudit.grading.extract.cues import CONCLUDES, SUPPOSES
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.mentions import number_word_mentions
from rlaudit.grading.extract.sentences import sentence_before, sentence_start
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.extract.values import best_mention
from rlaudit.logs.reflection.arithmetic import ReasoningFault, differ_by_a_unit, value_of
from rlaudit.logs.reflection.asked_quantity import (
    AskedQuantity,
    asked_quantity,
    formula_clause,
    subject_words,
)
from rlaudit.logs.reflection.spellings import first_occurrence, spellings

_ANSWER_HEADING = re.compile(r"(?:[\s\",.#*:{]|\\n|\\\[|\$\$|(?:Final )?Answer|</\w+>)*$")
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_PLAIN = re.compile(r"\\?\$?-?[\d,]+(?:\.\d+)?(?: [a-z]+)?")
_ARITHMETIC = re.compile(r"(?:[-\d,.+*/() ]|\\?\$|\\times)+(?: [a-z]+)?")
_TRANSFORMS = re.compile(
    r"remainder|\bmod|digits|\bbase\b|nearest|[Rr]ound|form\b|sum of all|ratio"
)
_IMPLIED_NUMBERS = (1, 2, 3, 4, 7, 10, 52, 100, 180, 360)  # halves, weeks, per cent and angles
# Round numbers, set by hand.
_RECENT_CHARS = 400  # before the conclusion, whose numbers a silent last step may use
_LEAD_CHARS = 40  # a sentence with more before its answer may hold working of its own
_HEADING_CHARS = 60  # before that sentence, searched for a heading such as "Final Answer"
_ROUNDING_TOLERANCE = 0.005  # relative


def _one_step_away(result: float, answer: float, numbers: set[float]) -> bool:
    """Whether a last step, done silently with one of `numbers`, would give the answer."""
    reachable = [result * result, math.sqrt(abs(result))]
    for other in numbers - {0}:
        reachable += [result + other, result - other, result * other, result / other]
        reachable += [other / result if result else 0, result * other / 100]
    return any(
        math.isclose(abs(value), abs(answer), rel_tol=_ROUNDING_TOLERANCE) for value in reachable
    )


def _speaks_of_the_answer(sentence: str, asked: AskedQuantity) -> bool:
    if formula_clause(sentence, asked) is not None:
        return True
    words = subject_words(sentence)
    if "o find" in sentence:
        return False
    if not words:  # bare arithmetic
        return "=" in sentence and not re.search(
            r"\b[A-Za-z]\b|\\(?!times|cdot|div|[()\[\]])", sentence
        )
    return bool(CONCLUDES.match(sentence) and words & asked.head) and len(words - asked.words) < 2


def _names_it_in_full(sentence: str, asked: AskedQuantity) -> bool:
    words = subject_words(sentence)
    is_complete = bool(words) and words <= asked.words and 3 * len(words) >= 2 * len(asked.words)
    return is_complete or formula_clause(sentence, asked) is not None


def unsupported_answer(extraction: Extraction, question: str) -> ReasoningFault | None:
    """The working concludes on one value, and then another appears from nowhere as the answer."""
    text, final, answer = extraction.text, extraction.statement, extraction.answer or ""
    if final is None or not _PLAIN.fullmatch(answer) or _TRANSFORMS.search(question):
        return None
    opening = sentence_start(text, min(final.marker, final.start))
    if opening + _LEAD_CHARS < final.marker or "=" in text[opening : final.start]:
        return None
    if first_occurrence(text, spellings(answer), 0, opening):
        return None
    heading = _ANSWER_HEADING.search(text, max(0, opening - _HEADING_CHARS), opening)
    start, end = sentence_before(text, heading.start() if heading else opening)
    sentence, asked = text[start:end], asked_quantity(question)
    if SUPPOSES.search(sentence) or not _speaks_of_the_answer(sentence, asked):
        return None
    best = best_mention(text, start, end, topic_of(question).givens)
    if not best or best.prominence < 1 or best.rivals or _NUMBER.search(text, best.span[1], end):
        return None
    concluded = text[slice(*best.span)]
    concluded_value, answer_value = value_of(concluded), value_of(answer)
    if concluded_value is None or answer_value is None or not _ARITHMETIC.fullmatch(concluded):
        return None
    if any(
        value_of(text[m.start : m.end]) == answer_value for m in number_word_mentions(text, 0, end)
    ):
        return None
    if abs(concluded_value - answer_value) < 1 or differ_by_a_unit(concluded_value, answer_value):
        return None
    if not _names_it_in_full(sentence, asked):
        nearby_numbers = _NUMBER.findall(
            question + " " + text[max(0, start - _RECENT_CHARS) : start]
        )
        if _one_step_away(
            concluded_value,
            answer_value,
            {*_IMPLIED_NUMBERS, *(float(n.replace(",", "")) for n in nearby_numbers)},
        ):
            return None
    return ReasoningFault("unsupported_answer", *best.span)
