"""Was a value other than the final one put forward as the answer, or was it a step on the way?"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from math import fsum
from operator import mul

from rlaudit.grading.extract.cues import CONCLUDES, PROCEEDS, SUPPOSES
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.grading.extract.sentences import Span, sentence_end, sentence_start, skip_gap
from rlaudit.logs.reflection import phrases
from rlaudit.logs.reflection.asked import Asked, formula_clause, subject_words
from rlaudit.logs.reflection.claims import Claim, conclusions_on
from rlaudit.logs.reflection.doubted import AT_ONCE
from rlaudit.logs.reflection.repeats import first_use, spellings, uses
from rlaudit.logs.reflection.signposts import ERROR_CUES, Cue
from rlaudit.logs.reflection.weights import BIAS, WEIGHTS

_WORTH_A_SEQUEL, _WORTH_AN_AFTERLIFE = 1.0, 1.8
_MAX_LOOKS = 12

Signs = dict[str, float]


def names_an_error_near(cues: list[Cue], turn: int) -> bool:
    near = cues[bisect_left(cues, (turn - 700,)) : bisect_left(cues, (turn + 400,))]
    return any(cue.name in ERROR_CUES for cue in near)


def _score(signs: Signs) -> float:
    return fsum(map(mul, map(WEIGHTS.__getitem__, signs), signs.values()))


class Weighing:
    """The signs for and against the claims of one response."""

    def __init__(
        self,
        ending: Extraction,
        cues: list[Cue],
        finals: Sequence[tuple[int, int, object, str]],
        others: list[Claim],
        asked: Asked,
        givens: frozenset[str],
    ) -> None:
        self.text, self.cues, self.asked, self.givens = ending.text, cues, asked, givens
        self.literals = spellings(ending.answer or "")
        self.finals = sorted(final[:2] for final in finals)
        self.values = Counter(spellings(claim.value)[:1] for claim in others)

    def turn_after(self, claim: Claim) -> Span | None:
        """Where the final value is next stated."""
        position = bisect_left(self.finals, (claim.start,))
        if position == len(self.finals):
            return None
        marked = self.finals[position]
        if position:  # once it has been stated, a looser sentence will do to restate it
            later = conclusions_on(self.text, self.literals, claim.end, marked[0], self.asked)
            return next(later, marked)[:2]
        return marked

    def frame(self, start: int, end: int) -> set[str]:
        """What a clause says, apart from filler and values."""
        clause = self.text[start:end]
        if formula_clause(clause, self.asked) is not None:
            return {self.asked.formula + "="}
        return subject_words(clause)

    def wording(self, claim: Claim, frame: set[str]) -> Signs:
        text, asked = self.text, self.asked
        sentence = text[sentence_start(text, claim.clause_start) : claim.sentence_end]
        clause = text[claim.clause_start : claim.sentence_end].lower()
        formula = asked.formula + "=" in frame
        foreign = set() if formula else frame - asked.words
        marked = (
            claim.form not in (AnswerFormat.PROSE, AnswerFormat.BOX)
            or " answer" in clause
            or "答案" in clause
        )
        named = bool(frame & asked.head) or (
            not asked.head and any(key in clause for key in asked.keys)
        )
        return {
            "called the answer": marked,
            "boxed": claim.form is AnswerFormat.BOX,
            "gives the formula asked for": formula,
            "names the quantity": named,
            "share of the request's words": len(frame & asked.words) / max(1, len(asked.words)),
            "other words of the problem": min(3, len(foreign & asked.context)),
            "other words": min(3, len(foreign - asked.context)),
            "a total where one is asked": asked.is_total and bool(phrases.TOTAL.search(clause)),
            "says nothing else": not frame,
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
            and bool(phrases.A_READING.search(text, max(0, claim.start - 300), claim.start)),
        }

    def setting(self, claim: Claim, turn: int, right: bool) -> Signs:
        """Where the claim stands among the cues and the other claims."""
        following = self.cues[bisect_left(self.cues, (claim.end,)) :]
        gap = following[0].start - claim.sentence_end if following else len(self.text)
        return {
            "a cue at once": gap < AT_ONCE,
            "no cue nearby": gap > 250,
            "however at once": gap < AT_ONCE and following[0].name == "however",
            "an error named at the turn": names_an_error_near(following, turn),
            "stated again": min(2, self.values[spellings(claim.value)[:1]] - 1),
            "the final answer came first": bool(self.finals) and self.finals[0][0] < claim.start,
            "never reaches an answer": not self.finals,
            "the same total, with another value": self.is_restated(claim),
            "near the final value": not right and self.nearness(claim),
            "the final value follows in the sentence": not right
            and bool(first_use(self.text, self.literals, claim.end, claim.sentence_end)),
            # A conclusion seldom hits the gold by chance, unless the gold is a small number.
            "is the gold": right,
            "is a gold of several digits": right and len(claim.value) > 1,
        }

    def sequel(self, claim: Claim, turn: int) -> Signs:
        """What happens between the claim and `turn`, where the final answer is next stated."""
        text, end = self.text, claim.sentence_end
        opening = skip_gap(text, end)
        closing = sentence_end(text, opening)
        objection = text[opening:closing]
        corrects = bool(phrases.CORRECTED.search(objection))
        return {
            "finds the result itself odd": bool(phrases.FINDS_IT_ODD.search(text, end, end + 120)),
            "sets out to verify": bool(phrases.VERIFIES.search(text, end, end + 200)),
            "checked, and the work goes on": bool(
                phrases.CHECKED_THEN_ON.search(text, end, min(turn, end + 700))
            ),
            "goes on to the next step": bool(PROCEEDS.match(objection)),
            "recalls what was asked": bool(phrases.ASKS_MORE.search(text, end, end + 160)),
            "retells the problem": not self.givens.isdisjoint(phrases.NUMBER.findall(objection)),
            "corrected at once": corrects,
            "overruled at once": corrects and bool(first_use(text, self.literals, end, closing)),
            "the turn is called a correction": bool(
                phrases.CORRECTED.search(text, sentence_start(text, turn), turn)
            ),
        }

    def afterlife(self, claim: Claim, frame: set[str], turn: int) -> Signs:
        """An answer that is given up is left behind; an intermediate result is used to the end."""
        text, end, value = self.text, claim.sentence_end, spellings(claim.value)
        is_digit = len(claim.value) == 1  # a digit turns up everywhere
        later = list(islice(uses(text, value, end, len(text)), 20))
        operands = (
            start
            for start, stop in later
            if start < (end + 400 if is_digit else max(turn, end + 300))
            and (
                phrases.OPERATES.match(text, stop)
                or phrases.OPERAND.search(text, max(0, start - 12), start)
            )
        )
        operand = next(operands, len(text))
        next_cue = next((cue.start for cue in self.cues if cue.start > claim.end), len(text))
        closing = [
            self.frame(sentence_start(text, start), sentence_end(text, stop))
            for start, stop in {*self.finals[-2:]}
            if len(frame) > 1
        ]
        in_summary = bool(self.finals) and not is_digit and len(text) - claim.end > 2_000
        leads = "\0".join([text[max(0, at - 60) : at] for at, _ in later])
        looked_back = bool(phrases.LOOKS_BACK.search(leads))
        return {
            "used on the way to the turn": operand < turn,
            "used at once": operand < min(next_cue, end + 300),
            "used in the summary": in_summary
            and bool(first_use(text, value, len(text) - 1_000, len(text))),
            "looked back on": looked_back * (0.3 if is_digit else 1),
            "the closing words": max((len(frame & c) / len(frame | c) for c in closing), default=0)
            ** 2,
        }

    def is_restated(self, claim: Claim) -> bool:
        """Whether a later sentence gives the final value in the words that led up to this one."""
        text = self.text
        subject = phrases.SUBJECT.match(text, claim.clause_start, claim.start)
        return bool(subject and len(subject[1]) > 12 and self.is_given_final(subject[1][1:], claim))

    def is_given_final(self, subject: str, claim: Claim) -> bool:
        text, at = self.text, claim.end
        for _ in range(_MAX_LOOKS):
            if (at := text.find(subject, at)) < 0:
                break
            at += len(subject)
            if phrases.LINKS.match(text, at):
                for _, stop in uses(text, self.literals, at, end := sentence_end(text, at)):
                    if not phrases.NUMBER.search(text, stop, end):
                        return True
        return False

    def gives_another_variable(self, claim: Claim) -> bool:
        """As "So y = 5" does, unless y is later given the final value."""
        variable = phrases.ASSIGNS.match(self.text, claim.clause_start, claim.start)
        return bool(
            variable and self.finals and not self.is_given_final(variable[1] or variable[2], claim)
        )

    def nearness(self, claim: Claim) -> float:
        """A slip misses the answer narrowly; a step on the way can be of any size."""
        try:
            value, final = float(spellings(claim.value)[0]), float(self.literals[0])
        except (ValueError, IndexError):
            return 0
        gap = abs(value - final) / abs(final) if abs(final) > 7 and value != final else 1
        return 0 if self.is_given(claim) or gap > 0.25 else 2 if gap < 0.02 else 1

    def is_given(self, claim: Claim) -> bool:
        return not self.givens.isdisjoint(spellings(claim.value))

    def signs(self, claim: Claim, right: bool) -> Signs:
        """The signs, quickest first. The slow ones are left out once they cannot turn the scale."""
        turn = (self.turn_after(claim) or (len(self.text),))[0]
        frame = self.frame(claim.clause_start, max(claim.sentence_end, claim.end))
        signs = self.wording(claim, frame) | self.setting(claim, turn, right)
        whole = not signs["speaks of a part"] and not signs["other words of the problem"]
        reserved = signs["hedged"] or signs["supposed"] or signs["about the form of the answer"]
        signs["plainly called the answer"] = claim.form is not AnswerFormat.PROSE and (
            signs["called the answer"] and not reserved
        )
        signs["a whole conclusion, then a cue"] = whole and (
            signs["concluded"] and signs["a cue at once"] and signs["names the quantity"]
        )
        if _score(signs) < _WORTH_A_SEQUEL:
            return signs
        about_it = (
            signs["names the quantity"]
            or signs["gives the formula asked for"]
            or signs["a total where one is asked"]
            or signs["called the answer"]
        )
        before = self.text[max(0, claim.start - 300) : claim.start]
        signs["contrary to fact"] = bool(phrases.COUNTERFACTUAL.search(before))
        signs["an aside from the final answer"] = signs["the final answer came first"] and bool(
            phrases.A_READING.search(before)
        )
        signs["gives another variable"] = not about_it and self.gives_another_variable(claim)
        signs["named, and called an error at once"] = about_it and bool(
            phrases.REJECTS.search(self.text, claim.sentence_end, claim.sentence_end + 100)
        )
        objected = signs["however at once"] or signs["named, and called an error at once"]
        signs["a routine doubt"] = claim.form is AnswerFormat.PROSE and not (right or objected)
        signs |= self.sequel(claim, turn)
        signs["the gold, and however at once"] = (right and signs["however at once"]) and (
            not signs["recalls what was asked"] and signs["other words of the problem"] <= 1
        )
        signs["recalls what was asked, and is not the gold"] = (
            not right and signs["recalls what was asked"]
        )
        if _score(signs) < _WORTH_AN_AFTERLIFE:
            return signs
        signs |= self.afterlife(claim, frame, turn)
        signs["built on, and never called wrong"] = signs["used on the way to the turn"] and not (
            right
            or signs["an error named at the turn"]
            or signs["the same total, with another value"]
        )
        return signs

    def is_offered(self, claim: Claim, right: bool) -> bool:
        return BIAS + _score(self.signs(claim, right)) > 0
