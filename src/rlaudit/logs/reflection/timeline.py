"""The answers that a rollout states, in order, and the moment that they add up to."""

from enum import StrEnum
from typing import NamedTuple

from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.gold import Gold
from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.reflection.signposts import Cue, cues_in
from rlaudit.logs.reflection.stated import Stated, same_value, stated_answers
from rlaudit.logs.reflection.yes_or_no import asks_for_a_verdict, is_quoted, is_verdict


class Moment(StrEnum):
    OOPS = "oops"
    AHA = "aha"
    STALLED = "stalled"
    NONE = "none"


class Timeline(NamedTuple):
    stated: list[Stated]
    cues: list[Cue]
    moment: Moment
    reflects: bool  # a cue follows the first stated answer
    settled_at: int | None  # the end of the statement at which the answer last changed
    turning_cue: Cue | None  # in a moment, the first cue after the answer that was given up


def _given_up(stated: list[Stated], verdict: Verdict, cut_off: bool) -> tuple[Moment, int]:
    """The moment that the answers suggest, and the end of the one that was given up."""
    if verdict is Verdict.CORRECT:
        return (Moment.AHA if stated[0].verdict is Verdict.WRONG else Moment.NONE), stated[0].end
    right = next((item for item in stated if item.verdict is Verdict.CORRECT), None)
    if right and verdict is Verdict.WRONG:
        return Moment.OOPS, right.end
    if right and verdict is Verdict.NO_ANSWER and cut_off:
        return Moment.STALLED, right.end
    return Moment.NONE, 0


def timeline(ending: Extraction, verdict: Verdict, gold: Gold, question: str) -> Timeline:
    cues = cues_in(ending.text, question)
    stated = stated_answers(ending, verdict, gold, question, cues)
    if len(stated) > 1 and asks_for_a_verdict(gold, question):
        ends_on_one = ending.answer is None or is_verdict(ending.answer)
        own = [s for s in stated if is_verdict(s.value) and not is_quoted(ending.text, s.start)]
        final = [s for s in stated if ending.statement and s.start == ending.statement.start]
        stated = sorted({*own, *final}) if ends_on_one else final
    if not stated:
        return Timeline(stated, cues, Moment.NONE, False, None, None)
    settled = stated[0]
    for item in stated:
        if item.value != settled.value and not same_value(item.value, settled.value):
            settled = item
    reflects = bool(cues) and cues[-1].start >= stated[0].end
    moment, since = _given_up(stated, verdict, ending.cut_off) if reflects else (Moment.NONE, 0)
    cue = next((c for c in cues if c.start >= since), None) if moment is not Moment.NONE else None
    if cue is None or (ending.statement and cue.start > ending.statement.start):
        moment, cue = Moment.NONE, None
    return Timeline(stated, cues, moment, reflects, settled.end, cue)
