"""Right answers that do not follow from the working."""

import math
import re

from rlaudit.grading.extract.cues import CONCLUDES, SUPPOSES
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.mentions import spelled_mentions
from rlaudit.grading.extract.sentences import sentence_before, sentence_start
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.extract.values import best_mention
from rlaudit.logs.reflection.arithmetic import Fault, differ_by_a_unit, value_of
from rlaudit.logs.reflection.asked import Asked, asked_by, formula_clause, subject_words
from rlaudit.logs.reflection.repeats import first_use, spellings

_ANSWER_HEADING = re.compile(r"(?:[\s\",.#*:{]|\\n|\\\[|\$\$|(?:Final )?Answer|</\w+>)*$")
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_PLAIN = re.compile(r"\\?\$?-?[\d,]+(?:\.\d+)?(?: [a-z]+)?")
_ARITHMETIC = re.compile(r"(?:[-\d,.+*/() ]|\\?\$|\\times)+(?: [a-z]+)?")
_TRANSFORMS = re.compile(
    r"remainder|\bmod|digits|\bbase\b|nearest|[Rr]ound|form\b|sum of all|ratio"
)
_IMPLIED = (1, 2, 3, 4, 7, 10, 52, 100, 180, 360)  # halves, weeks, per cent and angles
_RECENT = 400


def _one_step_away(result: float, answer: float, numbers: set[float]) -> bool:
    """Whether a last step, done silently with one of `numbers`, would give the answer."""
    reachable = [result * result, math.sqrt(abs(result))]
    for other in numbers - {0}:
        reachable += [result + other, result - other, result * other, result / other]
        reachable += [other / result if result else 0, result * other / 100]
    return any(math.isclose(abs(value), abs(answer), rel_tol=0.005) for value in reachable)


def _speaks_of_the_answer(sentence: str, asked: Asked) -> bool:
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


def _names_it_in_full(sentence: str, asked: Asked) -> bool:
    words = subject_words(sentence)
    whole = bool(words) and words <= asked.words and 3 * len(words) >= 2 * len(asked.words)
    return whole or formula_clause(sentence, asked) is not None


def unsupported_answer(ending: Extraction, question: str) -> Fault | None:
    """The working concludes on one value, and then another appears from nowhere as the answer."""
    text, final, answer = ending.text, ending.statement, ending.answer or ""
    if final is None or not _PLAIN.fullmatch(answer) or _TRANSFORMS.search(question):
        return None
    opening = sentence_start(text, min(final.marker, final.start))
    if opening + 40 < final.marker or "=" in text[opening : final.start]:
        return None
    if first_use(text, spellings(answer), 0, opening):
        return None
    heading = _ANSWER_HEADING.search(text, max(0, opening - 60), opening)
    start, end = sentence_before(text, heading.start() if heading else opening)
    sentence, asked = text[start:end], asked_by(question)
    if SUPPOSES.search(sentence) or not _speaks_of_the_answer(sentence, asked):
        return None
    best = best_mention(text, start, end, topic_of(question).givens)
    if not best or best.prominence < 1 or best.rivals or _NUMBER.search(text, best.span[1], end):
        return None
    concluded = text[slice(*best.span)]
    x, y = value_of(concluded), value_of(answer)
    if x is None or y is None or not _ARITHMETIC.fullmatch(concluded):
        return None
    if any(value_of(text[m.start : m.end]) == y for m in spelled_mentions(text, 0, end)):
        return None
    if abs(x - y) < 1 or differ_by_a_unit(x, y):
        return None
    if not _names_it_in_full(sentence, asked):
        in_view = _NUMBER.findall(question + " " + text[max(0, start - _RECENT) : start])
        if _one_step_away(x, y, {*_IMPLIED, *(float(n.replace(",", "")) for n in in_view)}):
            return None
    return Fault("unsupported_answer", *best.span)
