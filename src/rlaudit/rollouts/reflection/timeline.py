"""The answers that a rollout states, in order, and the moment that they add up to."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, dropwhile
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
from rlaudit.rollouts.reflection.asked import Asked, asked_by
from rlaudit.rollouts.reflection.claims import (
    Claim,
    doubted_claims,
    explicit_claims,
    repeats,
    spellings,
    worth_reading,
)
from rlaudit.rollouts.reflection.evidence import Weighing
from rlaudit.rollouts.reflection.signposts import Cue, signposts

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


def timeline(ending: Ending, verdict: Verdict, gold: Gold, question: str) -> Timeline:
    text, final, answer = ending.text, ending.statement, ending.answer or ""
    wanted, literals = wanted_for(gold, question), spellings(answer)
    cues, openers = signposts(text, question)
    limit = final.marker if final else len(text)
    claims = {claim.start: claim for claim in explicit_claims(ending, wanted, literals)}
    asked = asked_by(question) if cues or claims else Asked()
    if cues and not wanted.words:
        doubts = worth_reading(cues, asked) if verdict is Verdict.CORRECT else cues
        prose = chain(
            repeats(text, literals, limit, asked),
            doubted_claims(text, openers, doubts, asked, wanted, literals),
        )
        ends = {claim.end for claim in claims.values()}
        claims = {c.start: c for c in prose if c.start < limit and c.end not in ends} | claims
    ordered = sorted(claims.values())
    finals = [c for c in ordered if answer and (c.value in literals or _same(c.value, answer))]
    repeated = {claim.start for claim in finals}
    if final:
        start = sentence_start(text, min(final.marker, final.start))
        finals.append(Claim(final.start, final.end, answer, start, sentence_end(text, final.end)))
    others = [claim for claim in ordered if claim.start not in repeated]
    weighing = Weighing(text, cues, finals, others, asked, wanted)
    # Once the final answer has been stated, a looser sentence will do to restate it.
    values = {c.start: (answer, verdict) for c in dropwhile(weighing.is_passing_mention, finals)}
    for claim in others[:_MAX_WEIGHED] if gold.answers else ():
        if _is_alike(claim.value, answer or gold.answers[0]):
            outcome = VERDICTS[against(claim.value, gold, question).equal]
            if outcome is not Verdict.UNDECIDED and weighing.is_offered(claim, outcome is Verdict.CORRECT):
                values[claim.start] = (claim.value, outcome)

    stated, settled_at, previous = [], None, None
    for claim in ordered + finals[-1:] * bool(final):
        value, outcome = (answer, verdict) if claim.start >= limit else values.get(claim.start, (None, verdict))
        if value is not None:
            stated.append(Stated(claim.start, claim.end, outcome))
            if previous is None or not (value == previous or _same(value, previous)):
                settled_at, previous = claim.end, value
    reflects = bool(stated and cues and cues[-1].start >= stated[0].end)
    moment, given_up = _moment(stated, verdict, ending.cut_off)
    cue = next((cue for cue in cues if given_up and cue.start >= given_up.end), None)
    if cue is None or (final and cue.start > final.start):
        moment, cue = Moment.NONE, None
    return Timeline(stated, cues, moment, reflects, settled_at, cue)
