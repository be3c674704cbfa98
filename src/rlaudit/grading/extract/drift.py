"""A base model may answer at once and then wander into text about something else."""

import re
from functools import lru_cache
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract import prose
from rlaudit.grading.extract.candidates import Candidate, candidate_at
from rlaudit.grading.extract.cues import DOUBTS, deliberates
from rlaudit.grading.extract.mentions import mentions
from rlaudit.grading.extract.sentences import sentences
from rlaudit.grading.extract.topic import content_words, numbers_in, topic_of
from rlaudit.grading.extract.values import YES_OR_NO, value_at

_MAX_SENTENCES = 40
_LONGEST = 6_000  # a longer text is a chain of thought, which wanders and comes back
_FIRST_SENTENCE = 400
_DRIFT = 120  # characters in a row with nothing of the question in them
_SMALL_NUMBERS = {"0", "1", "2"}  # in any text, so they tie nothing to the question

_FIRST_STEP = re.compile(r"\W*(?:step ?\d|\d\d?[.)] +(?!Explanation)\w)", re.I)
_INTRODUCES = re.compile(r"[* ]*(?:The number |It(?:'s| is) )?")
_ONE_WORD = re.compile(r"(?!Solution|Answer|Explanation|Okay|Sure|Well|Step)[A-Za-z]{3,}(?:$| —)")
_STANDS_ALONE = re.compile(r"[$*!]*(?: [a-z]+){0,4}[$*!)]*\s*(?:$|\(|[A-Z\\])")


@lru_cache(maxsize=8)
def direct_answer(text: str, question: str) -> Candidate | None:
    """A value, or a yes or a no, with which the text opens and which is no part of a sentence."""
    first = next(sentences(text[:_FIRST_SENTENCE], 0), None)
    if first is None or _FIRST_STEP.match(text):
        return None
    if word := YES_OR_NO.match(text, first[0]):
        return candidate_at(text, word.span(1), AnswerFormat.PROSE, first[0])
    opening = next(mentions(text, *first), None)
    if opening is None or not _INTRODUCES.fullmatch(text, first[0], opening.outer_start):
        return None
    value = value_at(text, opening.outer_start, question, in_sentence=False)
    if value is None or not _STANDS_ALONE.match(
        text, max(value.span[1], opening.outer_end), first[1]
    ):
        return None
    found = prose.as_candidate(value, first[0])
    if opening.result:  # "4 + 8 = 12" may be the first step of several
        goes_on = "=" in text[first[1] : first[1] + _DRIFT].partition("\n\n")[0]
        return found if _uses_the_givens(text[slice(*first)], question) and not goes_on else None
    return found


def opening_value(text: str, question: str) -> Candidate | None:
    """Of a first sentence that is a value by itself, or gives what was asked."""
    first = next(sentences(text[:_FIRST_SENTENCE], 0), None)
    if (direct := direct_answer(text, question)) or first is None or not question:
        return direct
    topic = topic_of(question)
    if not prose.names_the_asked(text[slice(*first)], topic) or prose.is_working(text, *first):
        return None
    value = prose.value_in(text, *first, question)
    is_new = value and value.answer not in topic.givens
    return prose.as_candidate(value, first[0]) if value and is_new else None


def opens_with_its_answer(text: str, question: str) -> bool:
    first = next(sentences(text[:_FIRST_SENTENCE], 0), None)
    is_one_word = first and question and _ONE_WORD.match(text[slice(*first)])
    return bool(is_one_word or opening_value(text, question))


def _uses_the_givens(sentence: str, question: str) -> bool:
    givens = topic_of(question).givens
    return bool(givens) and givens <= numbers_in(sentence)


def is_on_topic(passage: str, question: str, known: set[str]) -> bool:
    """Whether it has a number that is `known`, or two of the question's words."""
    if (numbers_in(passage) & known) - _SMALL_NUMBERS:
        return True
    words = content_words(question)
    return len(content_words(passage) & words) >= min(2, len(words) or 1)


def answer_before_drift(text: str, question: str) -> Candidate | None:
    """The last result that is about the question, if the text then leaves it and adds nothing."""
    if not question or len(text) > _LONGEST or deliberates(text):
        return None
    topic = topic_of(question)
    answer = direct_answer(text, question)
    is_strong, known, adrift = answer is not None, {*topic.givens}, 0
    for index, (low, high) in enumerate(islice(sentences(text, 0), _MAX_SENTENCES)):
        sentence = text[low:high]
        if answer and low < answer.end:
            continue
        if answer and not adrift and DOUBTS.match(sentence) and text[high : high + 1] != "?":
            answer, is_strong = None, False
        if index and not is_on_topic(sentence, question, known):
            adrift += high - low
            if answer and adrift > _DRIFT:
                return answer
            continue
        adrift = 0
        known |= numbers_in(sentence)
        if prose.is_working(text, low, high):
            answer = answer if is_strong else None
        elif value := prose.value_in(text, low, high, question):
            names_it = prose.names_the_asked(sentence, topic) and value.answer not in topic.givens
            if value.prominence < (1 if names_it else prose.PRESENTED):
                continue
            if not is_strong or (names_it and prose.concludes(sentence)):
                answer, is_strong = prose.as_candidate(value, low), names_it
            elif answer and "=" in sentence and value.answer not in {answer.answer, *topic.givens}:
                answer, is_strong = prose.as_candidate(value, low), False  # the working goes on
    return answer if answer and is_strong and len(text) - answer.end > _DRIFT else None
