"""Which of a response's claims are stated answers."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rlaudit.grading.equivalence.compare import compare, is_rounding_of, size_of
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.equivalence.structures import stated_values
from rlaudit.grading.equivalence.syntax import symbols
from rlaudit.grading.equivalence.units import converts, read_unit
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import AnswerFormat, with_limits
from rlaudit.grading.extract.sentences import sentence_end
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.extract.values import best_mention
from rlaudit.grading.gold import Gold
from rlaudit.grading.grade import VERDICTS
from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.reflection.asked import asked_by
from rlaudit.logs.reflection.claims import (
    Claim,
    conclusions_on,
    is_passing_mention,
    marked_claim,
)
from rlaudit.logs.reflection.doubted import Sought, doubted_claims
from rlaudit.logs.reflection.repeats import first_use, spellings
from rlaudit.logs.reflection.signposts import ERROR_CUES, Cue
from rlaudit.logs.reflection.weighing import Weighing, names_an_error_near

_MAX_MARKERS = 60
_MAX_WEIGHED = 80
_STRUCTURES = {"list", "set", "brackets", "matrix", "set_operation", "relation"}


class Stated(NamedTuple):
    start: int
    end: int
    verdict: Verdict
    value: str


def same_value(a: str, b: str) -> bool:
    return bool(compare(a, b).equal) or is_rounding_of(a, b) or is_rounding_of(b, a)


def _is_alike(value: str, model: str) -> bool:
    """Whether `value` is the same kind of thing as `model`: a formula in n is no count."""
    a, b = parse_answer(value), parse_answer(model)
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


class _Search:
    def __init__(
        self,
        ending: Extraction,
        verdict: Verdict,
        gold: Gold,
        question: str,
        cues: list[Cue],
    ) -> None:
        self.ending, self.verdict, self.gold, self.wanted = ending, verdict, gold, gold.wanted
        self.givens = topic_of(question).givens
        self.text, self.question, self.cues = ending.text, question, cues
        self.answer = ending.answer or ""
        self.literals = spellings(self.answer)
        self.limit = ending.statement.marker if ending.statement else len(self.text)
        self.held_from = self.limit  # where the final value is first stated
        self.stated: list[Stated] = []

    def add_final(self, start: int, end: int) -> None:
        self.held_from = min(self.held_from, start)
        self.stated.append(Stated(start, end, self.verdict, self.answer))

    def is_final(self, claim: Claim) -> bool:
        return bool(self.answer) and (
            spellings(claim.value)[:1] == self.literals[:1] or same_value(claim.value, self.answer)
        )

    def read_first_conclusion(self) -> None:
        asked = asked_by(self.question)
        for claim in conclusions_on(self.text, self.literals, 0, self.limit, asked):
            if not is_passing_mention(self.text, asked, claim):
                self.add_final(claim.start, claim.end)
                return

    def marked_claims(self) -> Iterator[Claim]:
        """Those of other values that a cue follows. Those of the final value are recorded."""
        text, last_cue = self.text, self.cues[-1].start if self.cues else 0
        for marker, limit in with_limits(text, self.ending.markers)[:_MAX_MARKERS]:
            if marker.position >= self.limit:
                return
            at = marker.value_at
            reach = sentence_end(text, at + 4) if marker.form is AnswerFormat.LINE else at + 40
            use = first_use(text, self.literals, max(at, 0), min(reach, self.limit))
            if use and marker.position > self.held_from:
                if marker.form is AnswerFormat.LINE or use[0] - at < 12:
                    self.add_final(*use)
            elif use or marker.position < last_cue:
                if claim := marked_claim(self.ending, marker, limit, self.wanted):
                    if self.is_final(claim):
                        self.add_final(claim.start, claim.end)
                    elif claim.end <= last_cue:
                        yield claim

    def prose_claims(self) -> Iterator[Claim]:
        text, cues, held_from, asked = self.text, self.cues, self.held_from, asked_by(self.question)
        gold = () if self.verdict is Verdict.CORRECT else spellings(self.gold.answers[0])
        if self.verdict is Verdict.CORRECT:
            # What follows a right answer is mostly checking, and most of a long trace. A detour
            # there changes no moment, so it is sought only where the response names an error.
            cues = [cue for cue in cues if cue.start < held_from or cue.name in ERROR_CUES]
        corrected_at = held_from if names_an_error_near(cues, held_from) else 0
        sought = Sought(asked, self.wanted.members, self.givens, self.literals, gold, corrected_at)
        yield from doubted_claims(text, cues, sought)
        if gold:
            for claim in conclusions_on(text, gold, 0, min(self.limit, cues[-1].start), asked):
                best = best_mention(text, claim.clause_start, claim.sentence_end, self.givens)
                if best and best.prominence > 0 and best.span[0] <= claim.start < best.span[1]:
                    start, end = best.span
                    yield claim._replace(start=start, end=end, value=text[start:end])

    def verdict_on(self, claim: Claim) -> Verdict:
        return VERDICTS[self.gold.match(claim.value, self.question).equal]

    def is_gold(self, claim: Claim) -> bool:
        if self.verdict is Verdict.CORRECT:
            return False
        gold = spellings(self.gold.answers[0])[0]
        if gold.isdecimal() and len(self.gold.answers) == 1 and claim.form is AnswerFormat.PROSE:
            if gold not in claim.value.replace(",", ""):  # spares most claims the parser
                return False
        return self.verdict_on(claim) is Verdict.CORRECT

    def weigh(self, claims: list[Claim]) -> None:
        asked = asked_by(self.question)
        weighing = Weighing(self.ending, self.cues, self.stated, claims, asked, self.givens)
        for claim in islice(claims, _MAX_WEIGHED):
            if not weighing.is_offered(claim, self.is_gold(claim)):
                continue
            if self.is_final(claim):
                self.add_final(claim.start, claim.end)
            elif _is_alike(claim.value, self.answer or self.gold.answers[0]):
                if (verdict := self.verdict_on(claim)) is not Verdict.UNDECIDED:
                    self.stated.append(Stated(claim.start, claim.end, verdict, claim.value))
                    if turn := weighing.turn_after(claim):
                        self.add_final(*turn)

    def run(self) -> list[Stated]:
        in_prose = bool(self.cues) and not self.wanted.words
        if in_prose:
            self.read_first_conclusion()
        claims = {claim.end: claim for claim in self.marked_claims()}
        if final := self.ending.statement:
            self.add_final(final.start, final.end)
        if in_prose and self.gold.answers:
            for claim in self.prose_claims():
                is_other = spellings(claim.value)[:1] != self.literals[:1]
                if is_other and claim.start < self.limit and "\\boxed" not in claim.value:
                    claims.setdefault(claim.end, claim)
        # The other values in a question of several parts answer the other parts.
        if claims and self.gold.answers and "Subproblem" not in self.question:
            self.weigh(sorted(claims.values()))
        return sorted({item.end: item for item in self.stated}.values())


def stated_answers(
    ending: Extraction, verdict: Verdict, gold: Gold, question: str, cues: list[Cue]
) -> list[Stated]:
    """In order. Prose that only repeats the answer already held is left out."""
    final = ending.statement
    if not cues and (not ending.markers or not final or ending.markers[0].position >= final.marker):
        return [Stated(final.start, final.end, verdict, ending.answer or "")] if final else []
    return _Search(ending, verdict, gold, question, cues).run()
