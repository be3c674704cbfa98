"""Grade one response: find its final answer without the gold, then compare the two."""

from dataclasses import dataclass

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.echo import is_echo
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, Stance
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.rules import ExtractionRule
from rlaudit.grading.extract.sentences import Span
from rlaudit.grading.gold import AnswerType, Gold, read_gold
from rlaudit.grading.reservations import is_in_doubt
from rlaudit.grading.second_readings import (
    as_the_gold_is_shaped,
    is_another_kind,
    is_no_attempt,
    is_part_of_a_date,
    lacks_the_number,
    mentions_the_words,
    opening_words,
    other_values,
    value_behind_the_words,
)
from rlaudit.grading.verdicts import Reason, Verdict
from rlaudit.grading.worded import sentence_names

VERDICTS = {True: Verdict.CORRECT, False: Verdict.WRONG, None: Verdict.UNDECIDED}
_UNREAD = (Reason.UNREADABLE_ANSWER, Reason.INCOMPARABLE, Reason.REWORDED)
_UNSAID = (*_UNREAD, Reason.NOT_STATED, Reason.CUT_OFF)
_ONE_VALUE = AnswerType()
_WITHOUT_AN_ANSWER = {
    ExtractionRule.UNFINISHED_THINKING: Reason.CUT_OFF,
    ExtractionRule.GAVE_UP: Reason.GAVE_UP,
    ExtractionRule.RETRACTED: Reason.RETRACTED,
}


@dataclass(frozen=True, slots=True)
class Grade:
    """The verdict on one response, the reason for it, and the rule that found the answer.

    `span` locates `answer` in the response, as a slice.
    """

    verdict: Verdict
    answer: str | None
    span: Span | None
    reason: Reason
    rule: ExtractionRule


def _compared(ending: Extraction, found: Candidate, gold: Gold, question: str) -> Reason:
    reason = gold.match(found.answer, question)
    if found.kind is CandidateKind.WORDS and found.form is not AnswerFormat.BOX:
        words = parse_answer(gold.answers[0]).phrase if gold.wanted.words else None
        is_a_sentence = found.answer.count(" ") > 1 or found.form is AnswerFormat.PROSE
        if words and is_a_sentence and reason is not Reason.SAME:
            if reason is Reason.HEDGED or (reason.equal and found.form is not AnswerFormat.PROSE):
                return reason
            return sentence_names(found, words, question)
    if reason.equal:
        if found.stance > Stance.TENTATIVE:
            return Reason.RETRACTED
        if found.stance is Stance.TENTATIVE or is_in_doubt(ending.text, found, question):
            return Reason.TENTATIVE
        echoed = reason is not Reason.SAME and is_echo(found.answer, gold.answers[0], question)
        return Reason.ECHOED if echoed else reason
    if reason is Reason.DIFFERENT and found.form is AnswerFormat.PROSE:
        if ending.rule is not ExtractionRule.BARE_VALUE and is_another_kind(
            found.answer, gold, question
        ):
            return Reason.INCOMPARABLE
    if reason is Reason.HEDGED and is_part_of_a_date(ending.text, found):
        return Reason.INCOMPARABLE
    is_stray = ending.choice.in_passing and reason.verdict is Verdict.WRONG
    return Reason.NOT_STATED if is_stray else reason


def grade_extraction(ending: Extraction, gold: Gold, question: str) -> Grade:
    found = ending.statement
    if found and (found.last_part or gold.wanted != _ONE_VALUE):
        found = as_the_gold_is_shaped(ending, found, gold)
    elif not found and gold.wanted.words:
        found = ending.choice.answer
    elif found and not ending.is_plain and not any(map(str.isdigit, found.answer)):
        found = value_behind_the_words(ending, found)
    if not gold.answers:
        reason = Reason.NO_GOLD
    elif found:
        reason = _compared(ending, found, gold, question)
        if reason in _UNREAD and is_no_attempt(ending, found, gold):
            reason = Reason.NOT_STATED
    elif not gold.checkable:
        reason = Reason.UNREADABLE_GOLD
    else:
        unsaid = Reason.CUT_OFF if ending.cut_off else Reason.NOT_STATED
        reason = _WITHOUT_AN_ANSWER.get(ending.rule, unsaid)
    if gold.wanted.words and reason in _UNSAID and (opening := opening_words(ending)):
        if (named := _compared(ending, opening, gold, question)).equal:
            found, reason = opening, named
    if reason in (Reason.DIFFERENT, Reason.NOT_STATED, Reason.CUT_OFF) and not ending.is_plain:
        if not lacks_the_number(ending, gold) and any(
            gold.match(value, question).equal for value in other_values(ending)
        ):
            reason = Reason.AMBIGUOUS
        elif gold.wanted.words and mentions_the_words(ending, gold):
            reason = Reason.AMBIGUOUS
    if found is None or reason.verdict is Verdict.NO_ANSWER:
        return Grade(reason.verdict, None, None, reason, ending.rule)
    return Grade(reason.verdict, found.answer, (found.start, found.end), reason, ending.rule)


def grade(
    response: str,
    gold: object,
    question: str | None = None,
    *,
    prompt: str | None = None,
    truncated: bool | None = None,
) -> Grade:
    """Grades the final answer of `response` against `gold`. Safe in any thread.

    `gold` is an answer, a worked solution, a number, or a list of answers that are all right.
    `question` sharpens prose answers, option letters and units, and is never required.
    `prompt` is the text that the response continues, which may have opened a `<think>` block.
    `truncated` says whether generation hit its token limit; left out, the text is judged.
    """
    question = question or ""
    return grade_extraction(
        Extraction(response, question, prompt or "", truncated), read_gold(gold), question
    )
