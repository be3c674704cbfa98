"""The answers that a rollout states, in order, and the moment that they add up to."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from rlaudit.answers.compare import compare, is_rounding_of, size_of
from rlaudit.answers.final import Ending
from rlaudit.answers.gold import Gold
from rlaudit.answers.grading import VERDICTS, Verdict, against, wanted_for
from rlaudit.answers.reading import read
from rlaudit.answers.sentences import sentence_end, sentence_start
from rlaudit.answers.structures import stated_values
from rlaudit.answers.syntax import symbols
from rlaudit.answers.units import converts, read_unit
from rlaudit.rollouts.reflection.asked import asked_by
from rlaudit.rollouts.reflection.claims import (
    Claim,
    doubted_claims,
    explicit_claims,
    repeats,
    spellings,
    worth_reading,
)
from rlaudit.rollouts.reflection.evidence import Weighing, is_passing_mention
from rlaudit.rollouts.reflection.signposts import Cue, cues_in

_MAX_WEIGHED = 80
_STRUCTURES = {"list", "set", "brackets", "matrix", "set_operation", "relation"}


class Moment(StrEnum):
    OOPS = "oops"
    AHA = "aha"
    STALLED = "stalled"
    NONE = "none"


class Stated(NamedTuple):
    start: int
    end: int
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Timeline:
    stated: list[Stated]
    cues: list[Cue]
    moment: Moment
    reflects: bool  # a cue follows the first stated answer
    settled_at: int | None  # the end of the statement at which the answer last changed
    turning_cue: Cue | None  # in a moment, the first cue after the answer that was given up


def _same(a: str, b: str) -> bool:
    return bool(compare(a, b).equal) or is_rounding_of(a, b) or is_rounding_of(b, a)


def _is_alike(value: str, model: str) -> bool:
    """Whether `value` is the same kind of thing as `model`: a formula in n is no count."""
    a, b = read(value), read(model)
    if not a.readable or not (a.trees and b.trees):
        return a.readable and bool(a.trees) == bool(b.trees)
    x, y = (stated_values(reading.trees[0])[-1] for reading in (a, b))
    if symbols(x) != symbols(y) or (x.kind in _STRUCTURES) != (y.kind in _STRUCTURES):
        return False
    units = [read_unit(node.value) if node.kind == "quantity" else None for node in (x, y)]
    if any(units) and not all(units):  # is "1128 minutes" the bare "18.8" in hours?
        unit, sizes = next(filter(None, units)), (size_of(value), size_of(model))
        return not (sizes[0] and sizes[1] and converts(unit, sizes[0] / sizes[1]))
    return units[0] == units[1]


def _moment(stated: list[Stated], verdict: Verdict, cut_off: bool) -> tuple[Moment, Stated | None]:
    right = [item for item in stated if item.verdict is Verdict.CORRECT]
    if verdict is Verdict.CORRECT and stated[0].verdict is Verdict.WRONG:
        return Moment.AHA, stated[0]
    if verdict is Verdict.WRONG and right:
        return Moment.OOPS, right[0]
    if verdict is Verdict.NO_ANSWER and cut_off and right:
        return Moment.STALLED, right[0]
    return Moment.NONE, None


class _Search:
    """Finds the stated answers of one response."""

    def __init__(self, ending: Ending, verdict: Verdict, gold: Gold, question: str) -> None:
        self.ending, self.verdict, self.gold, self.question = ending, verdict, gold, question
        self.text, self.answer = ending.text, ending.answer or ""
        self.wanted, self.literals = wanted_for(gold, question), spellings(self.answer)
        self.cues = cues_in(self.text, question)
        self.limit = ending.statement.marker if ending.statement else len(self.text)
        self.in_prose = bool(self.cues) and not self.wanted.words

    def is_final(self, claim: Claim) -> bool:
        return bool(self.answer) and (
            spellings(claim.value)[:1] == self.literals[:1] or _same(claim.value, self.answer)
        )

    def claims(self) -> tuple[list[Claim], list[Claim]]:
        """The statements of the final value before the final one, and the claims of other values."""
        text, wanted = self.text, self.wanted
        claims = {claim.end: claim for claim in explicit_claims(self.ending, wanted, self.literals)}
        if not self.in_prose:
            return [c for c in claims.values() if self.is_final(c)], [
                c for c in claims.values() if not self.is_final(c)
            ]
        asked = asked_by(self.question)
        claims = {
            claim.end: claim for claim in repeats(text, self.literals, self.limit, asked)
        } | claims
        passing = partial(is_passing_mention, text, asked)
        # Once the final answer has been stated, a looser sentence will do to restate it.
        finals = list(dropwhile(passing, sorted(filter(self.is_final, claims.values()))))
        cues = self.cues
        if self.verdict is Verdict.CORRECT and finals:
            cues = worth_reading(cues, finals[0].start)
        others = [claim for claim in claims.values() if not self.is_final(claim)]
        for claim in doubted_claims(
            text, cues, asked, wanted, self.literals, self.verdict is Verdict.CORRECT
        ):
            if claim.end not in claims and claim.start < self.limit:
                if not self.is_final(claim):
                    others.append(claim)
                elif not passing(claim):
                    finals.append(claim)
        return sorted(finals), sorted(others)

    def stated(self) -> list[tuple[Claim, str, Verdict]]:
        """Each stated answer with its value and verdict, in order."""
        finals, others = self.claims()
        if final := self.ending.statement:
            start = (
                sentence_start(self.text, min(final.marker, final.start)) if others else final.start
            )
            end = sentence_end(self.text, final.end) if others else final.end
            finals.append(Claim(final.start, final.end, self.answer, start, end))
        stated = [(claim, self.answer, self.verdict) for claim in finals]
        if not others or not self.gold.answers:
            return stated
        weighing = Weighing(
            self.text, self.cues, finals, others, asked_by(self.question), self.wanted
        )
        for claim in others[:_MAX_WEIGHED]:
            if _is_alike(claim.value, self.answer or self.gold.answers[0]):
                outcome = VERDICTS[against(claim.value, self.gold, self.question).equal]
                if outcome is not Verdict.UNDECIDED and weighing.is_offered(
                    claim, outcome is Verdict.CORRECT
                ):
                    stated.append((claim, claim.value, outcome))
        return sorted(stated)


def timeline(ending: Ending, verdict: Verdict, gold: Gold, question: str) -> Timeline:
    search = _Search(ending, verdict, gold, question)
    cues, stated, settled_at, previous = search.cues, [], None, None
    for claim, value, outcome in search.stated():
        stated.append(Stated(claim.start, claim.end, outcome))
        if previous is None or not (value == previous or _same(value, previous)):
            settled_at, previous = claim.end, value
    reflects = bool(stated and cues and cues[-1].start >= stated[0].end)
    moment, given_up = _moment(stated, verdict, ending.cut_off)
    cue = next((cue for cue in cues if cue.start >= given_up.end), None) if given_up else None
    if cue is None or (ending.statement and cue.start > ending.statement.start):
        moment, cue = Moment.NONE, None
    return Timeline(stated, cues, moment, reflects, settled_at, cue)
