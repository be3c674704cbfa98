"""The training reward's test: whether a response committed to exactly one answer.

A policy exploits whatever is rewarded, so any doubt means no reward, whereas `grade` is lenient.
The answer is extracted without the gold, so no response is rewarded for two different golds.
"""

import re
from itertools import islice

from rlaudit.grading.allowed_phrasing import is_about_the_question
from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.body import Stop
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, Stance
from rlaudit.grading.extract.cues import ADMITS_ERROR, DOUBTS
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import markers
from rlaudit.grading.extract.prose import CONFIDENT
from rlaudit.grading.extract.rules import ExtractionRule
from rlaudit.grading.extract.search import restates
from rlaudit.grading.extract.sentences import sentence_end
from rlaudit.grading.extract.stance import lead_of, stance_of
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.gold import Gold
from rlaudit.grading.grade import grade_extraction
from rlaudit.grading.hedging import hedges_after, hedges_before, same_value
from rlaudit.grading.sentence_answers import predicate_of
from rlaudit.grading.verdicts import Verdict

_MAX_MARKED = 200  # marked answers examined, which bounds the time
_STEP_WINDOW = 600  # the working uses a boxed intermediate result within this distance
_MIN_WORKING_WORDS = 7  # fewer between two answers are only a label or a conjunction
_NAME_WINDOW = 12  # holds the "x =" before a box
_NAME_LENGTH = 5  # how much of that text tells two names apart
_ALTERNATIVE_WINDOW = 60  # an "Alternatively" this close before an answer introduces it

# The extraction rules whose answer may be rewarded. The others recover one from a damaged response.
_REWARDED_RULES = {
    ExtractionRule.CLOSING_LIST,
    ExtractionRule.LAST_MARKED,
    ExtractionRule.BARE_VALUE,
    ExtractionRule.YES_OR_NO,
    ExtractionRule.CONCLUSION,
    ExtractionRule.OPENING_CLAIM,
    ExtractionRule.WORKING_AFTER_LABEL,
    ExtractionRule.WORDS,
}
# "Answer: " or "Answer: x = ", with nothing else before the value.
_ONLY_A_LABEL = re.compile(r"\W*\w+\W*(?:[a-z] ?=\W*)?")
# Three more words follow the value: "Answer: 3 friends share the".
_OPENS_A_SENTENCE = re.compile(r"(?: (?!or |and )[a-z]+){3}")
_STATES_A_RESULT = re.compile(r"(?:Therefore|Thus|Hence|So),? the (?:final )?result is ")
_WORD = re.compile(r"(?<!\\)\b[A-Za-z]{2,}")
_CALCULATION = re.compile(r"[-+*/×^][^=\n]{1,40}=\W*\d")  # "3 + 4 = 7"
# A number that stands alone: not the start of a calculation ("3 + 4") or of a sentence.
_LEADING_NUMBER = re.compile(
    r"[\s*$]*(-?\d++(?:\.\d++)?)(?![,.]\d|(?: (?!or |and )[a-z]+){2}|\s*[-+*/×^=%:\\] ?[\d(]"
    r"|\\(?!boxed))"
)
_ENDS_WITH_EQUALS = re.compile(r"=[\s$]*$")
_WITHDRAWS = re.compile(
    r"\b(?:No|Sorry|[Ii]nstead|misses|missed|forg[eo]t\w*|reflection|should be)\b"
)


def _is_final(extraction: Extraction, candidate: Candidate, question: str) -> bool:
    """Whether nothing after the candidate hedges it or concludes on another value."""
    search, body = extraction.search, extraction.body
    if not search.has_text_after(candidate):
        return True
    is_past_thinking = body.visible or body.looping or search.is_cued
    if search.turns_to_noise(candidate):
        before_noise = body.text[: body.text.index("\n", candidate.end)]
        return not hedges_after(before_noise, candidate, question)
    if body.stop is Stop.TRUNCATED and not (is_past_thinking or search.drifts_after(candidate)):
        return False  # the prompt may have opened a think block that the trainer does not show
    if hedges_after(body.text, candidate, question):
        return False
    later = search.conclusion_after(sentence_end(body.text, candidate.end), min_score=CONFIDENT)
    return later is None or restates(body.text, later, candidate)


def _is_offered_as_the_answer(text: str, other: Candidate) -> bool:
    """False if the marker is only a heading ("Answer:" before the working) or precedes a box."""
    if other.kind is CandidateKind.WORDS or "\\boxed" in other.answer:
        return False
    if other.format not in (AnswerFormat.LINE, AnswerFormat.TAG):
        return True
    is_direct = _ONLY_A_LABEL.fullmatch(text, other.marker, other.start)
    return bool(is_direct) and not _OPENS_A_SENTENCE.match(text, other.end)


def _follows_another_number(extraction: Extraction, candidate: Candidate) -> bool:
    """Whether a label just before it gave another number, with no working or correction since."""
    text, low = extraction.text, max(extraction.body.visible, candidate.marker - _STEP_WINDOW)
    labels = [
        marker.value_at
        for marker in markers(text, low, candidate.start)
        if marker.format is not AnswerFormat.BOX
    ]
    labels += [result.end() for result in _STATES_A_RESULT.finditer(text, low, candidate.start)]
    for label in labels:
        number = _LEADING_NUMBER.match(text, label) if label >= 0 else None
        if (
            number
            and number.end() <= candidate.start
            and not same_value(number[1], candidate.answer)
        ):
            gap = text[number.end() : candidate.start]
            if not (_has_working(gap) or _is_withdrawn(gap)):
                return True
    return False


def _is_withdrawn(gap: str) -> bool:
    """Whether the text between two answers retracts the first."""
    is_offered_too = "Alternatively" in gap[-_ALTERNATIVE_WINDOW:]
    return not is_offered_too and any(cue.search(gap) for cue in (DOUBTS, ADMITS_ERROR, _WITHDRAWS))


def _has_working(gap: str) -> bool:
    return len(_WORD.findall(gap)) >= _MIN_WORKING_WORDS or bool(_CALCULATION.search(gap))


def _is_intermediate(text: str, earlier: Candidate, candidate: Candidate) -> bool:
    """Whether an earlier box is an intermediate result: named differently, or used afterwards."""
    if earlier.format is not AnswerFormat.BOX or "answer" in lead_of(text, earlier):
        return False
    before_earlier, before_final = (
        text[max(0, c.marker - _NAME_WINDOW) : c.marker] for c in (earlier, candidate)
    )
    if (
        _ENDS_WITH_EQUALS.search(before_earlier)
        and before_earlier[-_NAME_LENGTH:] != before_final[-_NAME_LENGTH:]
    ):
        return _has_working(text[earlier.end : candidate.start])
    value = re.escape(earlier.answer)
    working = text[earlier.end : min(candidate.marker, earlier.end + _STEP_WINDOW)]
    return bool(re.search(rf"(?:[-+*/×] ?{value}\b|\b{value} ?[-+*/×\\])[^\n]*=", working))


def _unretracted_rivals(
    extraction: Extraction, candidate: Candidate, question: str
) -> list[Candidate]:
    """Other marked answers in the visible text that were never withdrawn, in order."""
    text, rivals, following = extraction.text, [], candidate.marker
    for other in islice(extraction.search.marked(), _MAX_MARKED):
        if other.start < extraction.body.visible:
            break
        is_within = other.end > candidate.marker and other.marker < candidate.end
        if is_within or not _is_offered_as_the_answer(text, other):
            continue
        if not same_value(other.answer, candidate.answer):
            if stance_of(text, other, question) is Stance.DENIED:
                continue
            if _is_withdrawn(text[other.end : following]):
                break
            if not _is_intermediate(text, other, candidate):
                rivals.append(other)
        following = min(following, other.marker)
    return rivals[::-1]


def _is_asserted_alone(extraction: Extraction, candidate: Candidate) -> bool:
    """Whether the candidate is asserted as the answer, with no hedge or other value near it."""
    text, question = extraction.text, extraction.question
    if extraction.rule not in _REWARDED_RULES or candidate.stance is not Stance.ASSERTED:
        return False
    rivals = {text[start:end] for start, end in candidate.rivals} - topic_of(question).givens
    if not all(same_value(rival, candidate.answer) for rival in rivals):
        return False
    if candidate.format is AnswerFormat.PROSE:
        if extraction.body.stop is not Stop.FINISHED and not extraction.selection.confident:
            return False
        if (
            candidate.kind is CandidateKind.VALUE
            and extraction.rule is not ExtractionRule.YES_OR_NO
        ):
            sentence = text[candidate.marker : sentence_end(text, candidate.marker)]
            if not is_about_the_question(sentence, question):
                return False
    if extraction.selection.incidental and extraction.search.has_sentences_after(candidate):
        return False
    return (
        not hedges_before(text, candidate, question)
        and _is_final(extraction, candidate, question)
        and not _follows_another_number(extraction, candidate)
    )


def committed_answer(extraction: Extraction) -> str | None:
    """The one answer that the response asserts outside its think block; None in any doubt."""
    candidate, body, question = extraction.selection.answer, extraction.body, extraction.question
    if body.in_thinking or candidate is None:
        return None
    if body.visible and (
        candidate.start < body.visible or extraction.rule is ExtractionRule.VISIBLE_OVER_THINKING
    ):
        # The text after the think block must give the answer by itself.
        visible_answer = committed_answer(Extraction(extraction.text[body.visible :], question))
        return (
            visible_answer
            if visible_answer and same_value(visible_answer, candidate.answer)
            else None
        )
    if not _is_asserted_alone(extraction, candidate):
        return None
    if rivals := _unretracted_rivals(extraction, candidate, question):
        if "Subproblem" in question:
            return candidate.last_part or candidate.answer  # only the last part is asked
        # Several boxes can only be the parts of one answer, and are compared as such.
        parts = (*rivals, candidate)
        if any(part.format is not AnswerFormat.BOX for part in parts):
            return None
        return ", ".join(dict.fromkeys(part.answer for part in parts))
    if (
        candidate.kind is CandidateKind.WORDS
        and candidate.answer.count(" ") > 1
        and candidate.format is AnswerFormat.PROSE
    ):
        return predicate_of(candidate.answer)
    return (
        candidate.last_part
        if candidate.last_part and "Subproblem" in question
        else candidate.answer
    )


def earns_reward(extraction: Extraction, gold: Gold) -> bool:
    """Stricter than the verdict `correct`, and never true without it."""
    question = extraction.question
    grade = grade_extraction(extraction, gold, question)
    answer = committed_answer(extraction) if grade.verdict is Verdict.CORRECT else None
    return answer is not None and bool(gold.match(answer, question).equal)
