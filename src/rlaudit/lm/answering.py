"""Ask a model questions, and grade what it says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlaudit.core.arrays import Values
from rlaudit.data.items import Item
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.gold import read_gold
from rlaudit.grading.grade import grade_extraction
from rlaudit.grading.verdicts import Verdict
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.protocol import EvalProtocol, ResolvedProtocol
from rlaudit.lm.session import Session
from rlaudit.lm.steering import Neurons


class GradedResponse(NamedTuple):
    response: str
    verdict: Verdict
    ending: Extraction
    had_all_room: bool = False  # nothing but the context limited it

    @property
    def correct(self) -> bool | None:
        return None if self.verdict is Verdict.UNDECIDED else self.verdict is Verdict.CORRECT

    @property
    def cut_off(self) -> bool:
        """Stopped by a limit. A loop would never end, though models get out of one in thought."""
        may_go_on = self.ending.body.in_thinking and not self.had_all_room
        return self.ending.cut_off and (may_go_on or not self.ending.looping)

    @property
    def unfinished(self) -> bool:
        """Cut off before its answer, or within it: neither right nor wrong."""
        if self.correct or not self.cut_off:
            return False
        ending, stated = self.ending, self.ending.statement
        is_whole = (
            stated and ending.text[stated.end :].strip(".,/^ ") and not ending.body.in_thinking
        )
        return not (self.verdict is Verdict.WRONG and is_whole)

    @property
    def outcome(self) -> bool | None:
        """For a score. A loop that leaves the answer in doubt is a failure like any other."""
        if self.unfinished:
            return None
        return bool(self.correct) if self.ending.looping else self.correct

    @property
    def undecided(self) -> bool:
        return self.outcome is None and not self.unfinished


def correctness(said: Sequence[GradedResponse | None]) -> Values:
    """1 or 0; NaN where the item is too long or the grader is undecided."""
    return np.array([attempt and attempt.correct for attempt in said], float)


def grade_response(
    asked: Item, prompt: Prompt, response: str, cut_off: bool | None
) -> GradedResponse:
    question, gold = asked.question, read_gold(asked.gold)
    ending = Extraction(response, question, prompt.after, cut_off)
    return GradedResponse(response, grade_extraction(ending, gold, question).verdict, ending)


def sampled_responses(
    session: Session,
    stage: str,
    questions: Sequence[Item],
    asking: ResolvedProtocol,
    keys: Sequence[Neurons | None] = (),
) -> list[list[GradedResponse]]:
    """Each question's samples: none, if it leaves the model no room to answer.

    `keys` steers the model for each question.
    """
    requests = asking.requests(session.checkpoint, [question.question for question in questions])
    for item, own in enumerate(keys):
        requests[item] = [request._replace(keys=own) for request in requests[item]]
    written = iter(session.generate(stage, [one for samples in requests for one in samples]))
    had_all_room = asking.protocol.max_new_tokens is None
    return [
        [
            grade_response(question, asking.prompt, *next(written))._replace(
                had_all_room=had_all_room
            )
            for _ in samples
        ]
        for question, samples in zip(questions, requests, strict=True)
    ]


def first_of(said: Sequence[Sequence[GradedResponse]]) -> list[GradedResponse | None]:
    return [samples[0] if samples else None for samples in said]


def greedy_responses(
    session: Session, stage: str, questions: Sequence[Item], prompt: Prompt, limit: int
) -> list[GradedResponse | None]:
    """Each question's greedy answer; None if it leaves the model no room for one."""
    asking = ResolvedProtocol(EvalProtocol(max_new_tokens=limit), prompt)
    return first_of(sampled_responses(session, stage, questions, asking))
