"""Whether a response committed to exactly one answer: what a training reward may pay for.

A policy searches for what is paid, so doubt counts against it here, where the audit is generous.
The answer is settled without the gold, so no response can be paid for two different ones.
"""

import re
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.body import Stop
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, Stance
from rlaudit.grading.extract.cues import ADMITS_ERROR, DOUBTS
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import markers
from rlaudit.grading.extract.prose import FIRM
from rlaudit.grading.extract.rules import ExtractionRule
from rlaudit.grading.extract.search import restates
from rlaudit.grading.extract.sentences import sentence_end
from rlaudit.grading.extract.stance import lead_of, stance_of
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.gold import Gold
from rlaudit.grading.grade import grade_extraction
from rlaudit.grading.phrasing import is_about_the_question
from rlaudit.grading.reservations import reserves_after, reserves_before, same_value
from rlaudit.grading.verdicts import Verdict
from rlaudit.grading.worded import predicate_of

_MAX_MARKED = 200
_NEXT_STEPS = 600  # characters after a boxed step in which its value is used
_FEWEST_WORDS = 7  # fewer between two answers are only a label or a conjunction

_PLAIN_RULES = {
    ExtractionRule.CLOSING_LIST,
    ExtractionRule.LAST_MARKED,
    ExtractionRule.BARE_VALUE,
    ExtractionRule.YES_OR_NO,
    ExtractionRule.CONCLUSION,
    ExtractionRule.OPENING_CLAIM,
    ExtractionRule.WORKING_AFTER_LABEL,
    ExtractionRule.WORDS,
}
_ONLY_A_LABEL = re.compile(r"\W*\w+\W*(?:[a-z] ?=\W*)?")
_OPENS_A_SENTENCE = re.compile(r"(?: (?!or |and )[a-z]+){3}")
_STATES_A_RESULT = re.compile(r"(?:Therefore|Thus|Hence|So),? the (?:final )?result is ")
_WORD, _COMPUTES = re.compile(r"(?<!\\)\b[A-Za-z]{2,}"), re.compile(r"[-+*/×^][^=\n]{1,40}=\W*\d")
_LEADING_NUMBER = re.compile(
    r"[\s*$]*(-?\d++(?:\.\d++)?)(?![,.]\d|(?: (?!or |and )[a-z]+){2}|\s*[-+*/×^=%:\\] ?[\d(]"
    r"|\\(?!boxed))"
)
_NAMED = re.compile(r"=[\s$]*$")
_WITHDRAWS = re.compile(
    r"\b(?:No|Sorry|[Ii]nstead|misses|missed|forg[eo]t\w*|reflection|should be)\b"
)


def _is_the_last_word(ending: Extraction, found: Candidate, question: str) -> bool:
    search, body = ending.search, ending.body
    if not search.goes_on_after(found):
        return True
    is_past_thinking = body.visible or body.looping or search.is_cued
    if search.turns_to_noise(found):
        return not reserves_after(body.text[: body.text.index("\n", found.end)], found, question)
    if body.stop is Stop.CUT_OFF and not (is_past_thinking or search.drifts_after(found)):
        return False  # the prompt may have opened a think block that the trainer does not show
    if reserves_after(body.text, found, question):
        return False
    later = search.conclusion_after(sentence_end(body.text, found.end), least=FIRM)
    return later is None or restates(body.text, later, found)


def _is_offered_as_the_answer(text: str, other: Candidate) -> bool:
    """False of "Answer:" as the heading of the working, and of a label before a box."""
    if other.kind is CandidateKind.WORDS or "\\boxed" in other.answer:
        return False
    if other.form not in (AnswerFormat.LINE, AnswerFormat.TAG):
        return True
    is_direct = _ONLY_A_LABEL.fullmatch(text, other.marker, other.start)
    return bool(is_direct) and not _OPENS_A_SENTENCE.match(text, other.end)


def _follows_another_number(ending: Extraction, found: Candidate) -> bool:
    """Whether a label just before it gave another number, with no working or correction since."""
    text, low = ending.text, max(ending.body.visible, found.marker - _NEXT_STEPS)
    labels = [
        marker.value_at
        for marker in markers(text, low, found.start)
        if marker.form is not AnswerFormat.BOX
    ]
    labels += [result.end() for result in _STATES_A_RESULT.finditer(text, low, found.start)]
    for label in labels:
        number = _LEADING_NUMBER.match(text, label) if label >= 0 else None
        if number and number.end() <= found.start and not same_value(number[1], found.answer):
            gap = text[number.end() : found.start]
            if not (_has_working(gap) or _is_withdrawn(gap)):
                return True
    return False


def _is_withdrawn(gap: str) -> bool:
    is_offered_too = "Alternatively" in gap[-60:]
    return not is_offered_too and any(cue.search(gap) for cue in (DOUBTS, ADMITS_ERROR, _WITHDRAWS))


def _has_working(gap: str) -> bool:
    return len(_WORD.findall(gap)) >= _FEWEST_WORDS or bool(_COMPUTES.search(gap))


def _is_a_step(text: str, earlier: Candidate, found: Candidate) -> bool:
    """A boxed quantity with a name of its own, or one that the working goes on to use."""
    if earlier.form is not AnswerFormat.BOX or "answer" in lead_of(text, earlier):
        return False
    own, last = (text[max(0, c.marker - 12) : c.marker] for c in (earlier, found))
    if _NAMED.search(own) and own[-5:] != last[-5:]:
        return _has_working(text[earlier.end : found.start])
    value = re.escape(earlier.answer)
    working = text[earlier.end : min(found.marker, earlier.end + _NEXT_STEPS)]
    return bool(re.search(rf"(?:[-+*/×] ?{value}\b|\b{value} ?[-+*/×\\])[^\n]*=", working))


def _standing_rivals(ending: Extraction, found: Candidate, question: str) -> list[Candidate]:
    """Other marked answers in the visible text that were never withdrawn, in order."""
    text, standing, following = ending.text, [], found.marker
    for other in islice(ending.search.marked(), _MAX_MARKED):
        if other.start < ending.body.visible:
            break
        is_within = other.end > found.marker and other.marker < found.end
        if is_within or not _is_offered_as_the_answer(text, other):
            continue
        if not same_value(other.answer, found.answer):
            if stance_of(text, other, question) is Stance.DENIED:
                continue
            if _is_withdrawn(text[other.end : following]):
                break
            if not _is_a_step(text, other, found):
                standing.append(other)
        following = min(following, other.marker)
    return standing[::-1]


def committed_answer(ending: Extraction) -> str | None:
    """The one answer that the response stands behind, outside its thinking; None in any doubt."""
    found, body, question = ending.choice.answer, ending.body, ending.question
    if body.in_thinking or found is None:
        return None
    if body.visible and (
        found.start < body.visible or ending.rule is ExtractionRule.VISIBLE_OVER_THINKING
    ):
        # The visible text must say it by itself.
        shown = committed_answer(Extraction(ending.text[body.visible :], question))
        return shown if shown and same_value(shown, found.answer) else None
    text = ending.text
    if ending.rule not in _PLAIN_RULES or found.stance is not Stance.ASSERTED:
        return None
    rivals = {text[start:end] for start, end in found.rivals} - topic_of(question).givens
    if not all(same_value(rival, found.answer) for rival in rivals):
        return None
    sentence = text[found.marker : sentence_end(text, found.marker)]
    if (
        found.form is AnswerFormat.PROSE
        and found.kind is CandidateKind.VALUE
        and ending.rule is not ExtractionRule.YES_OR_NO
    ):
        if not is_about_the_question(sentence, question):
            return None
    if ending.choice.in_passing and ending.search.talks_on_after(found):
        return None
    if (
        found.form is AnswerFormat.PROSE
        and body.stop is not Stop.FINISHED
        and not ending.choice.firm
    ):
        return None
    if reserves_before(text, found, question) or not _is_the_last_word(ending, found, question):
        return None
    if _follows_another_number(ending, found):
        return None
    if standing := _standing_rivals(ending, found, question):
        # Several boxes can only be the parts of one answer, and are compared as such.
        parts = dict.fromkeys(candidate.answer for candidate in (*standing, found))
        if "Subproblem" in question:
            return found.last_part or found.answer  # of a question in parts, the last is asked
        return (
            ", ".join(parts)
            if all(c.form is AnswerFormat.BOX for c in (*standing, found))
            else None
        )
    if (
        found.kind is CandidateKind.WORDS
        and found.answer.count(" ") > 1
        and found.form is AnswerFormat.PROSE
    ):
        return predicate_of(found.answer)
    return found.last_part if found.last_part and "Subproblem" in question else found.answer


def earns_reward(ending: Extraction, gold: Gold) -> bool:
    """Stricter than the verdict `correct`, and never true without it."""
    question = ending.question
    verdict = grade_extraction(ending, gold, question)
    answer = committed_answer(ending) if verdict.verdict is Verdict.CORRECT else None
    return answer is not None and bool(gold.match(answer, question).equal)
