"""A linear classifier: was a claimed value offered as the answer, or is it an intermediate result?

Its features describe the claim's wording, the cues around it, the text that follows it, and how its
value is used later. The "revision" is where the final value is next stated. Weights are in
weights.py. The window sizes below are round numbers, set by hand.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from math import fsum
from operator import mul

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.cues import CONCLUDES, PROCEEDS, SUPPOSES
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.sentences import Span, sentence_end, sentence_start, skip_gap
from rlaudit.logs.reflection import phrases
from rlaudit.logs.reflection.asked_quantity import AskedQuantity, formula_clause, subject_words
from rlaudit.logs.reflection.claims import Claim, conclusions_on
from rlaudit.logs.reflection.cues import ERROR_CUES, Cue
from rlaudit.logs.reflection.doubted_claims import IMMEDIATE_CUE_CHARS
from rlaudit.logs.reflection.spellings import find_value, first_occurrence, spellings
from rlaudit.logs.reflection.weights import BIAS, WEIGHTS

# The slower features are computed only for claims that score this much on the quicker ones.
_MIN_SCORE_FOR_FOLLOW_UP, _MIN_SCORE_FOR_CONTEXT = 1.0, 1.8
_MAX_SUBJECT_MATCHES, _MAX_LATER_USES = 12, 20  # these bound the time spent on one claim
_MAX_WORD_COUNT, _MAX_RESTATEMENTS = 3, 2  # caps on the features that count
_DIGIT_DISCOUNT = 0.3  # a single digit recurs by chance
_MIN_SUBJECT_CHARS = 12  # a shorter subject recurs by chance
# A value is near the final one, or very near, within these relative errors. Small numbers are all
# near one another.
_NEAR, _VERY_NEAR, _SMALL_NUMBER = 0.25, 0.02, 7

# Windows, in characters.
_BEFORE_CLAIM, _NEARBY_CUE = 300, 250
_ERROR_BEFORE_REVISION, _ERROR_AFTER_REVISION = 700, 400
# After the claim's sentence, for each kind of phrase.
_REJECTION, _SURPRISE, _QUESTION_RECALL, _VERIFICATION, _NEXT_STEP = 100, 120, 160, 200, 700
_OPERAND, _DIGIT_OPERAND = 300, 400
_OPERATOR_LEAD, _REFERENCE_LEAD = 12, 60  # before a later use of the value
_SUMMARY = 1_000  # at the end of the response

ClaimFeatures = dict[str, float]


def names_an_error_near(cues: list[Cue], revision: int) -> bool:
    first = bisect_left(cues, (revision - _ERROR_BEFORE_REVISION,))
    last = bisect_left(cues, (revision + _ERROR_AFTER_REVISION,))
    return any(cue.name in ERROR_CUES for cue in cues[first:last])


def _score(features: ClaimFeatures) -> float:
    return fsum(map(mul, map(WEIGHTS.__getitem__, features), features.values()))


def _basic_interactions(has: ClaimFeatures, claim: Claim) -> ClaimFeatures:
    is_partial = has["speaks of a part"] or has["other words of the problem"]
    is_qualified = has["hedged"] or has["supposed"] or has["about the form of the answer"]
    is_marked = claim.form is not AnswerFormat.PROSE and has["called the answer"]
    is_conclusion = has["concluded"] and has["names the quantity"] and not is_partial
    return {
        "plainly called the answer": is_marked and not is_qualified,
        "a whole conclusion, then a cue": is_conclusion and has["a cue at once"],
    }


def _follow_up_interactions(has: ClaimFeatures) -> ClaimFeatures:
    is_gold, recalls_question = has["is the gold"], has["recalls what was asked"]
    is_off_topic = recalls_question or has["other words of the problem"] > 1
    return {
        "the gold, and however at once": is_gold and has["however at once"] and not is_off_topic,
        "recalls what was asked, and is not the gold": recalls_question and not is_gold,
    }


def _context_interactions(has: ClaimFeatures) -> ClaimFeatures:
    is_retracted = (
        has["an error named at the revision"] or has["the same total, with another value"]
    )
    is_built_on = has["used on the way to the revision"] and not has["is the gold"]
    return {"built on, and never called wrong": is_built_on and not is_retracted}


class ClaimClassifier:
    """For the claims of one response."""

    def __init__(
        self,
        extraction: Extraction,
        cues: list[Cue],
        finals: Sequence[tuple[int, int, object, str]],
        others: list[Claim],
        asked: AskedQuantity,
        givens: frozenset[str],
    ) -> None:
        self.text, self.cues, self.asked, self.givens = extraction.text, cues, asked, givens
        self.final_spellings = spellings(extraction.answer or "")
        self.finals = sorted(final[:2] for final in finals)
        self.claim_counts = Counter(spellings(claim.value)[:1] for claim in others)

    def next_final(self, claim: Claim) -> Span | None:
        """Where the final value is next stated."""
        position = bisect_left(self.finals, (claim.start,))
        if position == len(self.finals):
            return None
        marked = self.finals[position]
        if position:  # once it has been stated, a looser sentence will do to restate it
            later = conclusions_on(
                self.text, self.final_spellings, claim.end, marked[0], self.asked
            )
            return next(later, marked)[:2]
        return marked

    def precedes(self, phrase: re.Pattern[str], claim: Claim) -> bool:
        return bool(phrase.search(self.text, max(0, claim.start - _BEFORE_CLAIM), claim.start))

    def follows(self, phrase: re.Pattern[str], claim: Claim, window: int) -> bool:
        return bool(phrase.search(self.text, claim.sentence_end, claim.sentence_end + window))

    def has_final_value(self, start: int, end: int) -> bool:
        return bool(first_occurrence(self.text, self.final_spellings, start, end))

    def content_words(self, start: int, end: int) -> set[str]:
        """The stems of a clause's words, without stop words and values."""
        clause = self.text[start:end]
        if formula_clause(clause, self.asked) is not None:
            return {self.asked.formula + "="}
        return subject_words(clause)

    def wording_features(self, claim: Claim, words: set[str]) -> ClaimFeatures:
        text, asked = self.text, self.asked
        sentence = text[sentence_start(text, claim.clause_start) : claim.sentence_end]
        clause = text[claim.clause_start : claim.sentence_end].lower()
        formula = asked.formula + "=" in words
        extra_words = set() if formula else words - asked.words
        marked = (
            claim.form not in (AnswerFormat.PROSE, AnswerFormat.BOX)
            or " answer" in clause
            or "答案" in clause
        )
        named = bool(words & asked.head) or (
            not asked.head and any(keyword in clause for keyword in asked.keywords)
        )
        return {
            "called the answer": marked,
            "boxed": claim.form is AnswerFormat.BOX,
            "gives the formula asked for": formula,
            "names the quantity": named,
            "share of the request's words": len(words & asked.words) / max(1, len(asked.words)),
            "other words of the problem": min(_MAX_WORD_COUNT, len(extra_words & asked.context)),
            "other words": min(_MAX_WORD_COUNT, len(extra_words - asked.context)),
            "a total where one is asked": asked.is_total and bool(phrases.TOTAL.search(clause)),
            "says nothing else": not words,
            "speaks of a part": any(
                part not in asked.request for part in phrases.PART.findall(clause)
            ),
            "concluded": bool(CONCLUDES.match(sentence) or clause.startswith(", so")),
            "hedged": bool(phrases.HEDGE.search(sentence.lower())),
            "supposed": bool(SUPPOSES.search(sentence)) and " if " not in asked.request,
            "about the form of the answer": bool(phrases.ABOUT_FORM.search(sentence)),
            "left unevaluated": bool(phrases.UNEVALUATED.search(claim.value)),
            "named in a story problem": named and not marked and asked.is_story,
            "a given of the problem": self.is_given(claim),
            "under one reading of the problem": "would" in clause
            and self.precedes(phrases.A_READING, claim),
        }

    def position_features(self, claim: Claim, revision: int, is_gold: bool) -> ClaimFeatures:
        """Where the claim stands among the cues and the other claims."""
        following = self.cues[bisect_left(self.cues, (claim.end,)) :]
        gap = following[0].start - claim.sentence_end if following else len(self.text)
        return {
            "a cue at once": gap < IMMEDIATE_CUE_CHARS,
            "no cue nearby": gap > _NEARBY_CUE,
            "however at once": gap < IMMEDIATE_CUE_CHARS and following[0].name == "however",
            "an error named at the revision": names_an_error_near(following, revision),
            "stated again": min(
                _MAX_RESTATEMENTS, self.claim_counts[spellings(claim.value)[:1]] - 1
            ),
            "the final answer came first": bool(self.finals) and self.finals[0][0] < claim.start,
            "never reaches an answer": not self.finals,
            "the same total, with another value": self.is_restated(claim),
            "near the final value": not is_gold and self.closeness_to_final(claim),
            "the final value follows in the sentence": not is_gold
            and self.has_final_value(claim.end, claim.sentence_end),
            # A conclusion seldom hits the gold by chance, unless the gold is a small number.
            "is the gold": is_gold,
            "is a gold of several digits": is_gold and len(claim.value) > 1,
        }

    def follow_up_features(self, claim: Claim, revision: int) -> ClaimFeatures:
        """What happens between the claim and the revision."""
        text, end = self.text, claim.sentence_end
        opening = skip_gap(text, end)
        closing = sentence_end(text, opening)
        objection = text[opening:closing]
        corrects = bool(phrases.CORRECTED.search(objection))
        return {
            "finds the result itself odd": self.follows(phrases.FINDS_IT_ODD, claim, _SURPRISE),
            "sets out to verify": self.follows(phrases.VERIFIES, claim, _VERIFICATION),
            "checked, and the work goes on": self.follows(
                phrases.CHECKED_THEN_ON, claim, min(revision - end, _NEXT_STEP)
            ),
            "goes on to the next step": bool(PROCEEDS.match(objection)),
            "recalls what was asked": self.follows(phrases.ASKS_MORE, claim, _QUESTION_RECALL),
            "retells the problem": not self.givens.isdisjoint(phrases.NUMBER.findall(objection)),
            "corrected at once": corrects,
            "overruled at once": corrects and self.has_final_value(end, closing),
            "the revision is called a correction": bool(
                phrases.CORRECTED.search(text, sentence_start(text, revision), revision)
            ),
        }

    def context_features(self, claim: Claim, words: set[str], revision: int) -> ClaimFeatures:
        """An abandoned answer is not used again, but an intermediate result is."""
        text, end, value = self.text, claim.sentence_end, spellings(claim.value)
        is_digit = len(claim.value) == 1  # a digit turns up everywhere
        later = list(islice(find_value(text, value, end, len(text)), _MAX_LATER_USES))
        operands = (
            start
            for start, stop in later
            if start < (end + _DIGIT_OPERAND if is_digit else max(revision, end + _OPERAND))
            and (
                phrases.OPERATES.match(text, stop)
                or phrases.OPERAND.search(text, max(0, start - _OPERATOR_LEAD), start)
            )
        )
        operand = next(operands, len(text))
        next_cue = next((cue.start for cue in self.cues if cue.start > claim.end), len(text))
        closing = [
            self.content_words(sentence_start(text, start), sentence_end(text, stop))
            for start, stop in {*self.finals[-2:]}
            if len(words) > 1
        ]
        in_summary = bool(self.finals) and not is_digit and len(text) - claim.end > 2 * _SUMMARY
        leads = "\0".join([text[max(0, at - _REFERENCE_LEAD) : at] for at, _ in later])
        overlap = max((len(words & other) / len(words | other) for other in closing), default=0)
        looked_back = bool(phrases.LOOKS_BACK.search(leads))
        return {
            "used on the way to the revision": operand < revision,
            "used at once": operand < min(next_cue, end + _OPERAND),
            "used in the summary": in_summary
            and bool(first_occurrence(text, value, len(text) - _SUMMARY, len(text))),
            "looked back on": looked_back * (_DIGIT_DISCOUNT if is_digit else 1),
            "the closing words": overlap**2,
        }

    def is_restated(self, claim: Claim) -> bool:
        """Whether a later sentence gives the final value in the words that led up to this one."""
        text = self.text
        subject = phrases.SUBJECT.match(text, claim.clause_start, claim.start)
        return bool(
            subject
            and len(subject[1]) > _MIN_SUBJECT_CHARS
            and self.is_assigned_final_value(subject[1][1:], claim)
        )

    def is_assigned_final_value(self, subject: str, claim: Claim) -> bool:
        text, at = self.text, claim.end
        for _ in range(_MAX_SUBJECT_MATCHES):
            at = text.find(subject, at)
            if at < 0:
                break
            at += len(subject)
            if phrases.LINKS.match(text, at):
                end = sentence_end(text, at)
                for _, stop in find_value(text, self.final_spellings, at, end):
                    if not phrases.NUMBER.search(text, stop, end):
                        return True
        return False

    def gives_another_variable(self, claim: Claim) -> bool:
        """As "So y = 5" does, unless y is later given the final value."""
        variable = phrases.ASSIGNS.match(self.text, claim.clause_start, claim.start)
        return bool(
            variable
            and self.finals
            and not self.is_assigned_final_value(variable[1] or variable[2], claim)
        )

    def closeness_to_final(self, claim: Claim) -> float:
        """0 to 2. A mistaken answer is often close; an intermediate result can be of any size."""
        try:
            value, final = float(spellings(claim.value)[0]), float(self.final_spellings[0])
        except (ValueError, IndexError):
            return 0
        if value == final or abs(final) <= _SMALL_NUMBER or self.is_given(claim):
            return 0
        error = abs(value - final) / abs(final)
        if error > _NEAR:
            return 0
        return 2 if error < _VERY_NEAR else 1

    def is_given(self, claim: Claim) -> bool:
        return not self.givens.isdisjoint(spellings(claim.value))

    def objection_features(self, claim: Claim, basic: ClaimFeatures) -> ClaimFeatures:
        """Whether the claim is only supposed, and how it is objected to."""
        is_on_topic = (
            basic["names the quantity"]
            or basic["gives the formula asked for"]
            or basic["a total where one is asked"]
            or basic["called the answer"]
        )
        before = self.text[max(0, claim.start - _BEFORE_CLAIM) : claim.start]
        is_aside = basic["the final answer came first"] and bool(phrases.A_READING.search(before))
        is_called_an_error = is_on_topic and self.follows(phrases.REJECTS, claim, _REJECTION)
        stands_out = basic["is the gold"] or basic["however at once"] or is_called_an_error
        return {
            "contrary to fact": bool(phrases.COUNTERFACTUAL.search(before)),
            "an aside from the final answer": is_aside,
            "gives another variable": not is_on_topic and self.gives_another_variable(claim),
            "named, and called an error at once": is_called_an_error,
            "a routine doubt": claim.form is AnswerFormat.PROSE and not stands_out,
        }

    def features(self, claim: Claim, is_gold: bool) -> ClaimFeatures:
        """Quickest first. The slow features are skipped for a claim that scores too low."""
        next_final = self.next_final(claim)
        revision = next_final[0] if next_final else len(self.text)
        words = self.content_words(claim.clause_start, max(claim.sentence_end, claim.end))
        features = self.wording_features(claim, words)
        features |= self.position_features(claim, revision, is_gold)
        features |= _basic_interactions(features, claim)
        if _score(features) < _MIN_SCORE_FOR_FOLLOW_UP:
            return features
        features |= self.objection_features(claim, features)
        features |= self.follow_up_features(claim, revision)
        features |= _follow_up_interactions(features)
        if _score(features) < _MIN_SCORE_FOR_CONTEXT:
            return features
        features |= self.context_features(claim, words, revision)
        return features | _context_interactions(features)

    def is_answer(self, claim: Claim, *, is_gold: bool) -> bool:
        return BIAS + _score(self.features(claim, is_gold)) > 0
