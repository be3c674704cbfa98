"""The ordered table of rules that select the final answer among a response's candidates."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.extract import prose
from rlaudit.grading.extract.body import Stop
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, Stance, candidate_at
from rlaudit.grading.extract.cues import ADMITS_ERROR, DOUBTS, GIVES_UP, deliberates
from rlaudit.grading.extract.drift import direct_answer, opening_value
from rlaudit.grading.extract.prominence import NEUTRAL, PRESENTED, STATED
from rlaudit.grading.extract.search import CandidateSearch, restates
from rlaudit.grading.extract.sentences import sentence_end, sentence_start
from rlaudit.grading.extract.values import YES_OR_NO, value_at

_NEARBY = 400  # characters within which later prose still speaks of a marked answer
_LONG_AFTERTHOUGHT = 1_000  # an announcement followed by more than this was not the last word
_OPENING = 100  # characters in which a claim opens the response
_OPENING_LABEL = 12  # "**Answer:**" at the very start lies within this many
_TAIL = 200  # the end of a response or question, where it gives up or asks
# A label's sentence with more spaces than these is the start of the working, and no answer.
_MAX_SPACES_OPENING_LABEL, _MAX_SPACES_LATER_LABEL = 3, 5
# A correction directly before a value: "I meant 7", "No, wait, it's 7".
_SELF_CORRECTION = re.compile(
    r"\b(?:I meant?|[Nn]o,? wait|[Ww]ait,? no|[Aa]ctually|[Ss]orry|[Cc]orrection|[Oo]ops|EDIT|Edit"
    r"|No,|rather|[Mm]ake (?:that|it)|should (?:be|read)|[Ss]cratch that)\W+(?:it(?:'s| is"
    r"| should be) )?(?=[-\d$\\])|(?:错了|不对)[，,] ?应该?[是为] ?"
)
# What may precede a concluding yes or no.
_OPENS_WITH_A_VERDICT = re.compile(r"\W*(?:(?:So|Thus|Therefore|Hence),? )?")
# The question asks for a value, so "Yes, ..." is only a manner of speaking.
_WH_QUESTION = re.compile(r"\b(?:[Hh]ow|[Ww]hat|[Ff]ind|[Cc]ompute|[Cc]alculate)\b")


class ExtractionRule(StrEnum):
    """The rule that selected a response's answer: the first in this order that applies."""

    UNFINISHED_THINKING = "unfinished_thinking"
    CORRECTION = "correction"
    GAVE_UP = "gave_up"
    RETRACTED = "retracted"
    STILL_DECIDING = "still_deciding"
    VISIBLE_OVER_THINKING = "visible_over_thinking"
    ANSWER_BEFORE_DRIFT = "answer_before_drift"
    WORKING_AFTER_LABEL = "working_after_label"
    FORMULA_THEN_VALUE = "formula_then_value"
    CLOSING_LIST = "closing_list"
    LAST_MARKED = "last_marked"
    BARE_VALUE = "bare_value"
    YES_OR_NO = "yes_or_no"
    OPENING_CLAIM = "opening_claim"
    CONCLUSION_BEFORE_CUT = "conclusion_before_cut"
    OPENING_BEFORE_LOOP = "opening_before_loop"
    CUT_OFF = "cut_off"
    CONCLUSION = "conclusion"
    CONCLUSION_IN_THINKING = "conclusion_in_thinking"
    WORDS = "words"
    NOTHING_STATED = "nothing_stated"


class Selection(NamedTuple):
    """What a rule selects: a candidate, or no answer."""

    answer: Candidate | None
    confident: bool = True  # False if another extraction is about as plausible
    incidental: bool = False  # nothing but its place in the text suggests that it is the answer
    fallback: Candidate | None = None  # with no answer: what a lenient grader would take


_NO_ANSWER = Selection(None)


def _unfinished_thinking(search: CandidateSearch) -> Selection | None:
    """Whatever it stated on the way, a response that is truncated while thinking has no answer."""
    body = search.body
    if not body.in_thinking or body.stop is not Stop.TRUNCATED or body.looping:
        return None
    marked = search.last_marked
    if marked and marked.format is AnswerFormat.BOX and not search.has_text_after(marked):
        return None  # it only left out the closing tag
    if marked is None and search.before_drift:
        return None  # a base model that never closes its think block
    last = search.last_marked or search.conclusion_before_truncation
    is_undisputed = last and last.stance <= Stance.LIKELY and not DOUBTS.search(body.text, last.end)
    if last and is_undisputed and search.question and search.drifts_after(last):
        return None
    return Selection(None, fallback=last if is_undisputed else None)


def _correction(search: CandidateSearch) -> Selection | None:
    """A marked answer is followed by an admission of error, and then by another value."""
    last, text = search.last_stated, search.body.text
    if not last or not search.has_text_after(last) or search.body.stop is Stop.TRUNCATED:
        return None
    later, is_near = None, len(text) - last.end < _NEARBY
    correction = _SELF_CORRECTION.search(text, last.end) if is_near else None
    if correction and (
        value := value_at(text, correction.end(), search.question, in_sentence=False)
    ):
        later = Candidate(*value.span, AnswerFormat.PROSE, correction.end(), value.answer)
    elif last.stance is Stance.DENIED:
        later = search.conclusion_after(last.end + 1, min_score=PRESENTED)
    else:
        # A doubt is enough to reopen an announcement. Stronger markers need an admitted error.
        cues = DOUBTS if last.format is AnswerFormat.ANNOUNCED else ADMITS_ERROR
        if cue := cues.search(text, last.end):
            start = max(last.end + 1, sentence_start(text, cue.start()))
            later = search.conclusion_after(start, min_score=prose.CONFIDENT)
    if later is None or restates(text, later, last):
        return None
    if is_near or last.stance is Stance.DENIED:
        return Selection(search.in_context(later))
    return Selection(later.with_rival(last))  # so far on, the value may only be the end of a check


def _gave_up(search: CandidateSearch) -> Selection | None:
    """Its last words say that it has no answer."""
    text, last = search.body.text, search.last_marked
    start = max(last.end if last and last.kind is CandidateKind.VALUE else 0, len(text) - _TAIL)
    if last and not search.has_text_after(last):
        return None
    admission = GIVES_UP.search(text, start)
    if not admission or any(map(str.isdigit, text[sentence_end(text, admission.start()) :])):
        return None
    return _NO_ANSWER


def _retracted(search: CandidateSearch) -> Selection | None:
    """It denies its last marked answer, and no other stands."""
    last = search.last_stated
    if not last or last.stance is not Stance.DENIED:
        return None
    earlier = search.last_marked
    if earlier and not restates(search.body.text, last, earlier):
        return None  # "The answer is 7. A common wrong answer is 3."
    return None if not earlier and search.conclusion_before(last) else _NO_ANSWER


def _still_deciding(search: CandidateSearch) -> Selection | None:
    """It announced an answer, went on to doubt it, and never came back with a final one."""
    body, last = search.body, search.last_marked
    if not last or last.start < body.visible or not search.has_text_after(last):
        return None
    doubts = DOUBTS.search(body.text, last.end)
    is_thinking = body.stop is not Stop.FINISHED or "<think" in body.text or deliberates(body.text)
    if body.in_thinking and is_thinking and doubts and last.format is not AnswerFormat.TAG:
        return _NO_ANSWER if body.looping or len(body.text) - doubts.start() < _NEARBY else None
    if body.stop is Stop.FINISHED or last.format is not AnswerFormat.ANNOUNCED:
        return None
    if doubts:
        return _NO_ANSWER
    if body.stop is Stop.UNPUNCTUATED:
        return None
    goes_on_long = len(body.text) - last.end > _LONG_AFTERTHOUGHT
    return Selection(None, fallback=last) if goes_on_long else None


def _visible_over_thinking(search: CandidateSearch) -> Selection | None:
    """The text after the think block gives another value than the block marked."""
    body, last = search.body, search.last_marked
    if not last or last.start >= body.visible or last.format is AnswerFormat.TAG:
        return None
    is_short = len(body.text) - body.visible < _NEARBY
    later = search.bare_value
    if later is None and body.stop is not Stop.TRUNCATED:
        later = search.conclusion_after(
            body.visible, min_score=NEUTRAL if is_short else prose.CONFIDENT
        )
    if later is None or restates(body.text, later, last):
        return None
    if not is_short:
        later = later.with_rival(last)
    return Selection(search.in_context(later))


def _answer_before_drift(search: CandidateSearch) -> Selection | None:
    """It answered, and what follows is about something else, whatever that may state."""
    body, last = search.body, search.last_marked
    if last and last.format not in (AnswerFormat.LINE, AnswerFormat.ANNOUNCED):
        return None
    if last is None and (body.visible or body.looping):
        return None
    if last is None and body.stop is not Stop.TRUNCATED:
        closing = search.conclusion
        min_score = prose.CONFIDENT if direct_answer(body.text, search.question) else STATED
        if search.bare_value or (closing and closing.score >= min_score):
            return None
        last = closing.candidate if closing and closing.score >= PRESENTED else None
    if last and last.kind is CandidateKind.VALUE and search.is_on_topic(last):
        return None
    candidate = search.before_drift
    if candidate is None or (last and (candidate.end > last.marker or candidate.start > _NEARBY)):
        return None
    displaces_another = search.last_marked or body.stop is not Stop.TRUNCATED
    if displaces_another and not search.answers_the_question(candidate):
        return None
    return Selection(
        search.in_context(candidate.with_rival(last) if last else candidate), confident=False
    )


def _working_after_label(search: CandidateSearch) -> Selection | None:
    """Some models write "Answer:" and then begin to solve."""
    last, text = search.last_marked, search.body.text
    if not last or last.format is not AnswerFormat.LINE or not search.has_text_after(last):
        return None
    end = sentence_end(text, last.end)
    spaces, is_first = text[last.marker : end].count(" "), last.marker < _OPENING_LABEL
    max_spaces = _MAX_SPACES_OPENING_LABEL if is_first else _MAX_SPACES_LATER_LABEL
    if spaces <= max_spaces or not (is_first or "=" in text[last.marker :]):
        return None
    if search.body.stop is Stop.TRUNCATED:
        later = search.conclusion_before_truncation
        return Selection(later, fallback=last) if not later or later.start > end else None
    later = search.conclusion_after(end, min_score=NEUTRAL)
    if later is None or restates(text, later, last):
        return None
    concluded = prose.concludes(text[later.marker : later.start])
    if is_first or concluded or last.kind is CandidateKind.WORDS:
        return Selection(search.in_context(later if is_first else later.with_rival(last)))
    return Selection(last.with_rival(later))


def _formula_then_value(search: CandidateSearch) -> Selection | None:
    """It announces what the answer is in general, and goes on to work it out."""
    last, text = search.last_marked, search.body.text
    if not last or last.format is not AnswerFormat.ANNOUNCED or search.body.stop is Stop.TRUNCATED:
        return None
    if (
        not search.has_text_after(last)
        or last.kind is CandidateKind.WORDS
        or parse_answer(last.answer).choice
    ):
        return None
    is_formula = prose.UNKNOWN.search(last.answer) or not parse_answer(last.answer).is_parsed
    if not is_formula and len(text) - last.end < _NEARBY:
        return None
    later = search.conclusion_after(sentence_end(text, last.end), min_score=STATED)
    if later is None or prose.UNKNOWN.search(later.answer) or later.answer == last.answer:
        return None
    is_a_claim = last.marker < _OPENING and len(text) > _NEARBY  # what follows is its proof
    chosen, other = (later, last) if is_formula and not is_a_claim else (last, later)
    return Selection(chosen.with_rival(other))


def _closing_list(search: CandidateSearch) -> Selection | None:
    """It ends on a list of solutions or of candidates."""
    last, body = search.last_marked, search.body
    if last and last.format not in (AnswerFormat.LINE, AnswerFormat.ANNOUNCED):
        return None
    candidate = prose.closing_list(body.text, body.visible, search.question)
    return Selection(candidate) if candidate else None


def _last_marked(search: CandidateSearch) -> Selection | None:
    """The usual case: the last marked answer that it does not deny or merely suppose."""
    last = search.last_marked
    if last and last.kind is CandidateKind.WORDS:
        is_replaced = search.conclusion_after(last.end, min_score=prose.CONFIDENT)
        return None if is_replaced else Selection(last, confident=False)
    return Selection(last) if last else None


def _bare_value(search: CandidateSearch) -> Selection | None:
    """The visible text is nothing but a value, or opens with one after a prompt's "Answer:"."""
    return Selection(search.bare_value) if search.bare_value else None


def _yes_or_no(search: CandidateSearch) -> Selection | None:
    """It opens or concludes with a yes or a no, and the question asks for no value."""
    text, start = search.body.text, search.body.visible
    if _WH_QUESTION.search(search.question[-_TAIL:]):
        return None
    closing = next(prose.closing_sentences(text, start), None)
    for low in (closing[0], start) if closing else ():
        lead = _OPENS_WITH_A_VERDICT.match(text, low)
        is_a_verdict = lead and (low == start or lead[0].strip())
        if lead and is_a_verdict and (word := YES_OR_NO.match(text, lead.end())):
            return Selection(
                search.in_context(candidate_at(text, word.span(1), AnswerFormat.PROSE, low))
            )
    return None


def _opening_claim(search: CandidateSearch) -> Selection | None:
    """It states the result, and then proves it."""
    text, start = search.body.text, search.body.visible
    claim = prose.opening_claim(text, start, search.question)
    if claim is None or DOUBTS.search(text, claim.candidate.end, claim.candidate.end + _NEARBY):
        return None
    closing = search.conclusion
    if closing and search.body.stop is not Stop.TRUNCATED:
        sentence = text[closing.candidate.marker : closing.candidate.end]
        concludes_again = closing.score > prose.CONFIDENT and prose.concludes(sentence)
        if concludes_again or closing.score > claim.score + 1:
            return None
    return Selection(search.in_context(claim.candidate), confident=False)


def _conclusion_before_cut(search: CandidateSearch) -> Selection | None:
    """It concluded, and was truncated in a check, a loop or other text that changes nothing."""
    candidate = search.conclusion_before_truncation if search.body.stop is Stop.TRUNCATED else None
    return Selection(search.in_context(candidate), confident=False) if candidate else None


def _opening_before_loop(search: CandidateSearch) -> Selection | None:
    """It opened with its answer and fell into a loop, having reached no other result."""
    body, text = search.body, search.body.text
    if not body.looping or body.stop is not Stop.TRUNCATED or body.visible or deliberates(text):
        return None
    opening = opening_value(text, search.question)
    later = search.conclusion_after(opening.end if opening else 0, min_score=NEUTRAL)
    if opening and (later is None or restates(text, later, opening)):
        return Selection(search.in_context(opening), confident=False)
    return Selection(None, fallback=later) if opening else None


def _cut_off(search: CandidateSearch) -> Selection | None:
    """It is truncated, and no earlier rule found an answer. A stray number is never taken."""
    body = search.body
    return _NO_ANSWER if body.stop is Stop.TRUNCATED and not body.visible else None


def _conclusion(search: CandidateSearch) -> Selection | None:
    """It concludes in prose."""
    conclusion = search.conclusion
    if conclusion is None or search.body.stop is Stop.TRUNCATED:
        return None
    if conclusion.score < prose.CONFIDENT and search.ends_on_a_plan:
        return None
    if search.body.stop is Stop.UNPUNCTUATED and search.stops_while_working(conclusion):
        return Selection(None, fallback=conclusion.candidate)
    confident = conclusion.score >= prose.CONFIDENT and not conclusion.later_results
    answer = search.in_context(conclusion.candidate)
    incidental = conclusion.score < PRESENTED or (
        conclusion.score < prose.CONFIDENT and search.has_sentences_after(answer)
    )
    if answer.stance > Stance.TENTATIVE:
        return _NO_ANSWER
    return Selection(answer, confident=confident, incidental=incidental)


def _conclusion_in_thinking(search: CandidateSearch) -> Selection | None:
    """The visible text gives no value, so the end of the thinking stands."""
    body = search.body
    thinking = body.text[: body.text.rfind("<", 0, body.visible)]
    conclusion = prose.best_conclusion(thinking, 0, search.question) if body.visible else None
    if body.visible and (answer := conclusion.candidate if conclusion else search.before_drift):
        return Selection(search.in_context(answer), confident=False)
    return _NO_ANSWER if body.stop is Stop.TRUNCATED else None


def _words(search: CandidateSearch) -> Selection | None:
    """It ends on a sentence with no value, which may answer a question in words."""
    candidate = search.closing_words
    return Selection(candidate, confident=False) if candidate else None


RULES: dict[ExtractionRule, Callable[[CandidateSearch], Selection | None]] = {
    ExtractionRule.UNFINISHED_THINKING: _unfinished_thinking,
    ExtractionRule.CORRECTION: _correction,
    ExtractionRule.GAVE_UP: _gave_up,
    ExtractionRule.RETRACTED: _retracted,
    ExtractionRule.STILL_DECIDING: _still_deciding,
    ExtractionRule.VISIBLE_OVER_THINKING: _visible_over_thinking,
    ExtractionRule.ANSWER_BEFORE_DRIFT: _answer_before_drift,
    ExtractionRule.WORKING_AFTER_LABEL: _working_after_label,
    ExtractionRule.FORMULA_THEN_VALUE: _formula_then_value,
    ExtractionRule.CLOSING_LIST: _closing_list,
    ExtractionRule.LAST_MARKED: _last_marked,
    ExtractionRule.BARE_VALUE: _bare_value,
    ExtractionRule.YES_OR_NO: _yes_or_no,
    ExtractionRule.OPENING_CLAIM: _opening_claim,
    ExtractionRule.CONCLUSION_BEFORE_CUT: _conclusion_before_cut,
    ExtractionRule.OPENING_BEFORE_LOOP: _opening_before_loop,
    ExtractionRule.CUT_OFF: _cut_off,
    ExtractionRule.CONCLUSION: _conclusion,
    ExtractionRule.CONCLUSION_IN_THINKING: _conclusion_in_thinking,
    ExtractionRule.WORDS: _words,
}


def select_answer(search: CandidateSearch) -> tuple[ExtractionRule, Selection]:
    for rule, apply in RULES.items():
        if selection := apply(search):
            return rule, selection
    return ExtractionRule.NOTHING_STATED, _NO_ANSWER
