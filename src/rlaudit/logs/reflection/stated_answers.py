"""Find the answers that a response states on the way to its final one.

A claim is any value that the response puts forward. It is a stated answer if it has the final
value, or if the classifier finds that it was offered as the answer and was no intermediate result.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.compare import compare, is_rounding_of, size_of
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.equivalence.structures import stated_values
from rlaudit.grading.equivalence.syntax import symbols
from rlaudit.grading.equivalence.units import is_conversion_factor, parse_unit
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import pair_with_limits
from rlaudit.grading.extract.sentences import sentence_end
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.extract.values import best_mention
from rlaudit.grading.gold import Gold
from rlaudit.grading.grade import VERDICTS
from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.reflection.asked_quantity import asked_quantity
from rlaudit.logs.reflection.claims import (
    Claim,
    conclusions_on,
    is_passing_mention,
    marked_claim,
)
from rlaudit.logs.reflection.classifier import ClaimClassifier, names_an_error_near
from rlaudit.logs.reflection.cues import ERROR_CUES, Cue
from rlaudit.logs.reflection.doubted_claims import ClaimSearch, doubted_claims
from rlaudit.logs.reflection.spellings import first_occurrence, spellings

# Round numbers that bound the time spent on one response.
_MAX_MARKERS = 60
_MAX_CLASSIFIED = 80
# Characters from a marker: to the end of its value, and to the start of a value that it marks.
_MARKED_VALUE_CHARS, _MARKER_GAP_CHARS = 40, 12
_STRUCTURES = {"list", "set", "brackets", "matrix", "set_operation", "relation"}


class StatedAnswer(NamedTuple):
    start: int
    end: int
    verdict: Verdict
    value: str


def same_value(a: str, b: str) -> bool:
    return bool(compare(a, b).equal) or is_rounding_of(a, b) or is_rounding_of(b, a)


def _is_same_kind(value: str, other: str) -> bool:
    """Whether `value` is the same kind of thing as `other`: a formula in n is no count."""
    a, b = parse_answer(value), parse_answer(other)
    if not a.is_parsed or not (a.trees and b.trees):
        return a.is_parsed and bool(a.trees) == bool(b.trees)
    x, y = (stated_values(parsed.trees[0])[-1] for parsed in (a, b))
    if symbols(x) != symbols(y) or (x.kind in _STRUCTURES) != (y.kind in _STRUCTURES):
        return False
    units = [parse_unit(node.value) if node.kind == "quantity" else None for node in (x, y)]
    if any(units) and not all(units):  # is "1128 minutes" the bare "18.8" in hours?
        unit, sizes = next(filter(None, units)), (size_of(value), size_of(other))
        return not (sizes[0] and sizes[1] and is_conversion_factor(unit, sizes[0] / sizes[1]))
    return units[0] == units[1]


class _StatedAnswerSearch:
    def __init__(
        self,
        extraction: Extraction,
        verdict: Verdict,
        gold: Gold,
        question: str,
        cues: list[Cue],
    ) -> None:
        self.extraction, self.verdict, self.gold, self.wanted = (
            extraction,
            verdict,
            gold,
            gold.answer_type,
        )
        self.givens = topic_of(question).givens
        self.text, self.question, self.cues = extraction.text, question, cues
        self.answer = extraction.answer or ""
        self.final_spellings = spellings(self.answer)
        self.limit = extraction.statement.marker if extraction.statement else len(self.text)
        self.first_final = self.limit  # where the final value is first stated
        self.stated: list[StatedAnswer] = []

    def add_final(self, start: int, end: int) -> None:
        self.first_final = min(self.first_final, start)
        self.stated.append(StatedAnswer(start, end, self.verdict, self.answer))

    def is_final(self, claim: Claim) -> bool:
        return bool(self.answer) and (
            spellings(claim.value)[:1] == self.final_spellings[:1]
            or same_value(claim.value, self.answer)
        )

    def find_first_conclusion(self) -> None:
        asked = asked_quantity(self.question)
        for claim in conclusions_on(self.text, self.final_spellings, 0, self.limit, asked):
            if not is_passing_mention(self.text, asked, claim):
                self.add_final(claim.start, claim.end)
                return

    def marked_claims(self) -> Iterator[Claim]:
        """Marked claims of other values that a cue follows. Records those of the final value."""
        text, last_cue = self.text, self.cues[-1].start if self.cues else 0
        for marker, limit in pair_with_limits(text, self.extraction.markers)[:_MAX_MARKERS]:
            if marker.position >= self.limit:
                return
            value_start = marker.value_at
            value_end = (
                sentence_end(text, value_start + 4)
                if marker.format is AnswerFormat.LINE
                else value_start + _MARKED_VALUE_CHARS
            )
            occurrence = first_occurrence(
                text, self.final_spellings, max(value_start, 0), min(value_end, self.limit)
            )
            if occurrence and marker.position > self.first_final:
                if (
                    marker.format is AnswerFormat.LINE
                    or occurrence[0] - value_start < _MARKER_GAP_CHARS
                ):
                    self.add_final(*occurrence)
            elif occurrence or marker.position < last_cue:
                if claim := marked_claim(self.extraction, marker, limit, self.wanted):
                    if self.is_final(claim):
                        self.add_final(claim.start, claim.end)
                    elif claim.end <= last_cue:
                        yield claim

    def prose_claims(self) -> Iterator[Claim]:
        text, cues, first_final, asked = (
            self.text,
            self.cues,
            self.first_final,
            asked_quantity(self.question),
        )
        gold = () if self.verdict is Verdict.CORRECT else spellings(self.gold.answers[0])
        if self.verdict is Verdict.CORRECT:
            # What follows a right answer is mostly checking, and most of a long trace. A detour
            # there changes no moment, so it is looked for only where the response names an error.
            cues = [cue for cue in cues if cue.start < first_final or cue.name in ERROR_CUES]
        corrected_at = first_final if names_an_error_near(cues, first_final) else 0
        search = ClaimSearch(
            asked, self.wanted.members, self.givens, self.final_spellings, gold, corrected_at
        )
        yield from doubted_claims(text, cues, search)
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

    def classify(self, claims: list[Claim]) -> None:
        asked = asked_quantity(self.question)
        classifier = ClaimClassifier(
            self.extraction, self.cues, self.stated, claims, asked, self.givens
        )
        for claim in islice(claims, _MAX_CLASSIFIED):
            if not classifier.is_answer(claim, is_gold=self.is_gold(claim)):
                continue
            if self.is_final(claim):
                self.add_final(claim.start, claim.end)
            elif _is_same_kind(claim.value, self.answer or self.gold.answers[0]):
                if (verdict := self.verdict_on(claim)) is not Verdict.UNDECIDED:
                    self.stated.append(StatedAnswer(claim.start, claim.end, verdict, claim.value))
                    if restatement := classifier.next_final(claim):
                        self.add_final(*restatement)

    def run(self) -> list[StatedAnswer]:
        searches_prose = bool(self.cues) and not self.wanted.words
        if searches_prose:
            self.find_first_conclusion()
        claims = {claim.end: claim for claim in self.marked_claims()}
        if final := self.extraction.statement:
            self.add_final(final.start, final.end)
        if searches_prose and self.gold.answers:
            for claim in self.prose_claims():
                is_other = spellings(claim.value)[:1] != self.final_spellings[:1]
                if is_other and claim.start < self.limit and "\\boxed" not in claim.value:
                    claims.setdefault(claim.end, claim)
        # The other values in a question of several parts answer the other parts.
        if claims and self.gold.answers and "Subproblem" not in self.question:
            self.classify(sorted(claims.values()))
        return sorted({answer.end: answer for answer in self.stated}.values())


def stated_answers(
    extraction: Extraction, verdict: Verdict, gold: Gold, question: str, cues: list[Cue]
) -> list[StatedAnswer]:
    """In order. Prose that only repeats the answer already held is left out."""
    final = extraction.statement
    if not cues and (
        not extraction.markers or not final or extraction.markers[0].position >= final.marker
    ):
        return (
            [StatedAnswer(final.start, final.end, verdict, extraction.answer or "")]
            if final
            else []
        )
    return _StatedAnswerSearch(extraction, verdict, gold, question, cues).run()
