"""Detect Oops, Aha and stalled rollouts from the answers that a response states, in order.

An Oops states the right answer, reconsiders and ends wrong; an Aha does the reverse. Both terms are
Qwen Pilot's, whose judge and denominators we could not confirm. Here no model is used: rules find
the stated answers, and a change counts only if a reflection cue such as "Wait" lies between them.
Stalled is our addition: the response states the right answer, and is truncated while reconsidering.
"""

from enum import StrEnum
from typing import NamedTuple

from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.gold import Gold
from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.reflection.cues import Cue, cues_in
from rlaudit.logs.reflection.stated_answers import StatedAnswer, same_value, stated_answers
from rlaudit.logs.reflection.yes_or_no import asks_yes_or_no, is_quoted, is_yes_or_no


class Moment(StrEnum):
    OOPS = "oops"
    AHA = "aha"
    STALLED = "stalled"
    NONE = "none"


class Timeline(NamedTuple):
    stated: list[StatedAnswer]
    cues: list[Cue]
    moment: Moment
    reflects: bool  # a cue follows the first stated answer
    last_change: int | None = None  # the end of the statement at which the answer last changed
    turning_cue: Cue | None = None  # in a moment, the first cue after the abandoned answer


def _candidate_moment(
    stated: list[StatedAnswer], verdict: Verdict, truncated: bool
) -> tuple[Moment, int]:
    """The moment that the answers suggest, and the end of the abandoned answer."""
    if verdict is Verdict.CORRECT:
        return (Moment.AHA if stated[0].verdict is Verdict.WRONG else Moment.NONE), stated[0].end
    right = next((answer for answer in stated if answer.verdict is Verdict.CORRECT), None)
    if right and verdict is Verdict.WRONG:
        return Moment.OOPS, right.end
    if right and verdict is Verdict.NO_ANSWER and truncated:
        return Moment.STALLED, right.end
    return Moment.NONE, 0


def _only_yes_or_no(stated: list[StatedAnswer], extraction: Extraction) -> list[StatedAnswer]:
    """The final answer, and the response's own earlier yeses and noes if it ends on one."""
    statement = extraction.statement
    final = [answer for answer in stated if statement and answer.start == statement.start]
    if extraction.answer is not None and not is_yes_or_no(extraction.answer):
        return final
    earlier = [
        answer
        for answer in stated
        if is_yes_or_no(answer.value) and not is_quoted(extraction.text, answer.start)
    ]
    return sorted({*earlier, *final})


def _last_change(stated: list[StatedAnswer]) -> int:
    current = stated[0]
    for answer in stated:
        if answer.value != current.value and not same_value(answer.value, current.value):
            current = answer
    return current.end


def timeline(extraction: Extraction, verdict: Verdict, gold: Gold, question: str) -> Timeline:
    cues = cues_in(extraction.text, question)
    stated = stated_answers(extraction, verdict, gold, question, cues)
    if len(stated) > 1 and asks_yes_or_no(gold, question):
        stated = _only_yes_or_no(stated, extraction)
    if not stated:
        return Timeline(stated, cues, Moment.NONE, reflects=False)
    reflects = bool(cues) and cues[-1].start >= stated[0].end
    moment, abandoned_at = _candidate_moment(stated, verdict, extraction.truncated)
    if reflects and moment is not Moment.NONE:
        cue, final = next((c for c in cues if c.start >= abandoned_at), None), extraction.statement
        if cue and not (final and cue.start > final.start):
            return Timeline(stated, cues, moment, reflects, _last_change(stated), cue)
    return Timeline(stated, cues, Moment.NONE, reflects, _last_change(stated))
