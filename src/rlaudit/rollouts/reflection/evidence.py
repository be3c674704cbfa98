"""Was a value other than the final one put forward as the answer, or was it a step on the way?

Each sign below adds its weight to the log-odds that it was. The weights are a logistic regression
on model-labelled sentences from real traces; docs/moments.md gives the method and the error rates.
"""

import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property

from rlaudit.answers.cues import CONCLUDES, PROCEEDS, SUPPOSES
from rlaudit.answers.markers import Form
from rlaudit.answers.sentences import sentence_end, sentence_start, skip_gap
from rlaudit.answers.values import Wanted
from rlaudit.rollouts.reflection.asked import FILLER, Asked, formula_clause, stems
from rlaudit.rollouts.reflection.claims import Claim, spellings, uses
from rlaudit.rollouts.reflection.signposts import ERROR_CUES, Cue

WEIGHTS = {
    "called the answer": 2.0,
    "boxed": 2.9,
    "gives the formula asked for": 1.4,
    "names the quantity": 0.0,
    "names it and nothing else": 0.0,
    "share of the request's words": 0.8,
    "other words of the problem": -0.2,
    "other words": -0.1,
    "a total where one is asked": 0.4,
    "says nothing else": 0.5,
    "speaks of a part": -0.4,
    "concluded": 0.4,
    "hedged": -0.4,
    "supposed": -0.3,
    "about the form of the answer": 0.1,
    "left unevaluated": -0.4,
    "named in a story problem": -0.4,
    "a given of the problem": -0.4,
    "under one reading of the problem": -0.2,
    "a cue at once": 0.2,
    "no cue nearby": 0.3,
    "however at once": 0.9,
    "an error named at the turn": 1.3,
    "finds the result itself odd": 0.7,
    "sets out to verify": 0.8,
    "checked, and the work goes on": -0.4,
    "goes on to the next step": -0.8,
    "recalls what was asked": -0.3,
    "retells the problem": -0.6,
    "corrected at once": 0.1,
    "overruled at once": 0.9,
    "the turn is called a correction": 0.4,
    "the final answer in the same words": 0.1,
    "used on the way to the turn": -1.3,
    "used in the summary": -0.6,
    "looked back on": 1.2,
    "the closing words": 0.4,
    "used at once": -1.1,
    "stated again": 0.3,
    "the final answer came first": -1.1,
    "never reaches an answer": -0.3,
    "is the gold": 1.8,
    "is a gold of several digits": 0.9,
    "plainly called the answer": 1.3,
    "the gold, and however at once": 1.5,
    "a whole conclusion, then a cue": 1.2,
    "the same total, with another value": 2.1,
}
BIAS = -3.0

_PART = re.compile(
    r"\b(?:each|per|every|cases?|first|second|third|next|other|another|additional|extra|remaining"
    r"|left|initial(?:ly)?|original(?:ly)?|new|before|after|without|so far|already|at least|at most"
    r"|half|both|single|subtotal|except|excluding|including|not|no|here|range|between|subproblem)\b"
    r"|\b(?:for|when|with|at) [\\($ ]*[a-z]\w? ?="
)
_TOTAL = re.compile(r"\b(?:total|altogether|overall|final|in all)|[一总]共|共有|总数|结果")
_HEDGE = re.compile(
    r"\b(?:maybe|perhaps|might|alternatively|possibly|could|expect\w*|sometimes)\b|可能|也许"
)
_ASKS_MORE = re.compile(
    r"(?:question|problem) (?:is ask|ask|wants)|(?:we|I) (?:still |also )?(?:(?:need|want) (?:to find|the)|want)"
)
_VERIFIES = re.compile(
    r"verify|double-check|check (?:if|my|that|this|again)|make sure|confirm|is (?:that|this) (?:correct|right|all)"
    r"|seems? (?:too|a bit|high|low|straightforward|correct|right)|another (?:way|approach|method)|验"
)
_LOOKS_BACK = re.compile(
    r"\b(?:[Ee]arlier|[Pp]revious(?:ly)?|[Ii]nitial(?:ly)?|instead of|not|[Oo]riginally|before)\b[^.\d]{0,45}$"
)
_OPERAND = re.compile(r"(?:[-+*/×÷]|\\times|\\cdot|\\div|\b(?:by|times|plus|minus|from))[ $\\]*$")
_OPERATES = re.compile(
    r"(?: [a-z]+)?[ }$]*(?:[-+*/×÷](?!\*)|\\times|\\cdot|\\div|times|plus|minus|divided|multiplied)"
)
_CORRECTED = re.compile(r"\b(?:correct(?:ed)?|actually|final|instead|should be)\b|正确")
_ABOUT_FORM = re.compile(r"\b(?:expect|round|format|want|express|convert)")
_UNEVALUATED = re.compile(r"[\d)}] ?(?:[+*×!]|- |\\times|\\cdot)")
_FINDS_IT_ODD = re.compile(
    r"n't (?:seem|make sense|possible|be)|not (?:an integer|possible|a whole|make sense|seem)|negative"
    r"|impossible|too (?:high|low|large|small|big)|unrealistic|seems? (?:off|odd|strange|a bit)"
)
_A_READING = re.compile(r"\b(?:[Ii]f|[Ss]uppose|Alternatively|interpret\w*|[Mm]aybe)\b")
_CHECKED_THEN_ON = re.compile(
    r"\n(?:Now|Next|Then)\b(?!,? (?:let me|let's|to) (?:verify|check|double))|\. (?:Now|Next),"
)
_SUBJECT = re.compile(
    r"\W*(?:(?:So|Therefore|Thus|Hence|However|But)\W+)?(?:[Tt]he )?(?:correct |final )?(.*?)(?: is| are| ?=)"
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def is_passing_mention(text: str, asked: Asked, claim: Claim) -> bool:
    """Whether a sentence with the final value in it falls short of stating the answer."""
    if claim.form is not Form.PROSE:
        return False
    clause = text[claim.clause_start : claim.sentence_end]
    if SUPPOSES.search(clause) and " if " not in asked.request:
        return True
    if CONCLUDES.match(clause) or formula_clause(clause, asked) is not None:
        return False
    frame = stems(clause) - FILLER
    return not frame & asked.head or len(frame - asked.words) > 1


class Weighing:
    """The signs for and against the claims of one response."""

    def __init__(
        self,
        text: str,
        cues: list[Cue],
        finals: list[Claim],
        others: list[Claim],
        asked: Asked,
        wanted: Wanted,
    ) -> None:
        self.values = Counter(spellings(claim.value)[0] for claim in others)
        self.text, self.cues, self.finals, self.asked, self.wanted = (
            text,
            cues,
            finals,
            asked,
            wanted,
        )

    def frame(self, claim: Claim) -> set[str]:
        """What a claim says, apart from filler and values."""
        clause = self.text[claim.clause_start : max(claim.sentence_end, claim.end)]
        if formula_clause(clause, self.asked) is not None:
            return {self.asked.formula + "="}
        return stems(clause) - FILLER

    @cached_property
    def final_frames(self) -> list[tuple[int, set[str]]]:
        chosen = self.finals if len(self.finals) < 12 else self.finals[:6] + self.finals[-6:]
        return [(claim.start, self.frame(claim)) for claim in chosen]

    def wording(self, claim: Claim) -> dict[str, float]:
        text, asked, frame = self.text, self.asked, self.frame(claim)
        sentence = text[sentence_start(text, claim.clause_start) : claim.sentence_end]
        clause = text[claim.clause_start : claim.sentence_end].lower()
        formula = asked.formula + "=" in frame
        foreign = set() if formula else frame - asked.words
        marked = claim.form not in (Form.PROSE, Form.BOX) or " answer" in clause or "答案" in clause
        named = bool(frame & asked.head) or (
            not asked.head and any(key in clause for key in asked.keys)
        )
        return {
            "called the answer": marked,
            "boxed": claim.form is Form.BOX,
            "gives the formula asked for": formula,
            "names the quantity": named,
            "names it and nothing else": named and not foreign,
            "share of the request's words": len(frame & asked.words) / max(1, len(asked.words)),
            "other words of the problem": min(3, len(foreign & asked.context)),
            "other words": min(3, len(foreign - asked.context)),
            "a total where one is asked": asked.is_total and bool(_TOTAL.search(clause)),
            "says nothing else": not frame,
            "speaks of a part": any(part not in asked.request for part in _PART.findall(clause)),
            "concluded": bool(CONCLUDES.match(sentence) or clause.startswith(", so")),
            "hedged": bool(_HEDGE.search(sentence.lower())),
            "supposed": bool(SUPPOSES.search(sentence)) and " if " not in asked.request,
            "about the form of the answer": bool(_ABOUT_FORM.search(sentence)),
            "left unevaluated": bool(_UNEVALUATED.search(claim.value)),
            "named in a story problem": named and not marked and asked.is_story,
            "a given of the problem": not self.wanted.givens.isdisjoint(spellings(claim.value)),
            "under one reading of the problem": "would" in clause
            and bool(_A_READING.search(text, max(0, claim.start - 300), claim.start)),
        }

    def sequel(self, claim: Claim, turn: int) -> dict[str, float]:
        """What happens between the claim and `turn`, where the final answer is next stated."""
        text, end = self.text, claim.sentence_end
        following = self.cues[bisect_left(self.cues, (claim.end,)) :]
        gap = following[0].start - end if following else len(text)
        errors = [cue.start for cue in following if cue.name in ERROR_CUES]
        opening = skip_gap(text, end)
        objection = text[opening : sentence_end(text, opening)]
        corrects = bool(_CORRECTED.search(objection))
        return {
            "a cue at once": gap < 40,
            "no cue nearby": gap > 250,
            "however at once": gap < 40 and following[0].name == "however",
            "an error named at the turn": any(turn - 700 < at < turn + 400 for at in errors),
            "finds the result itself odd": bool(_FINDS_IT_ODD.search(text, end, end + 120)),
            "sets out to verify": bool(_VERIFIES.search(text, end, end + 200)),
            "checked, and the work goes on": bool(
                _CHECKED_THEN_ON.search(text, end, min(turn, end + 700))
            ),
            "goes on to the next step": bool(PROCEEDS.match(objection)),
            "recalls what was asked": bool(_ASKS_MORE.search(text, end, end + 160)),
            "retells the problem": bool(
                self.wanted.givens.intersection(_NUMBER.findall(objection))
            ),
            "corrected at once": corrects,
            "overruled at once": corrects
            and gap < 40
            and bool(self.finals)
            and self.finals[-1].value in objection,
            "the turn is called a correction": bool(
                _CORRECTED.search(text, sentence_start(text, turn), turn)
            ),
        }

    def afterlife(self, claim: Claim, turn: int) -> dict[str, float]:
        """An answer that is given up is left behind; an intermediate result is used to the end."""
        text, frame = self.text, self.frame(claim)
        later = uses(text, spellings(claim.value), claim.sentence_end, len(text))
        operands = [
            start
            for start, end in later
            if _OPERATES.match(text, end) or _OPERAND.search(text, max(0, start - 12), start)
        ]
        alike = [
            len(frame & other) / len(frame | other)
            for start, other in self.final_frames
            if start > claim.start and frame
        ]
        closing = [
            len(frame & other) / len(frame | other)
            for _, other in self.final_frames[-3:]
            if len(frame) > 1
        ]
        next_cue = next((cue.start for cue in self.cues if cue.start > claim.end), len(text))
        if len(claim.value) == 1:  # a digit turns up everywhere
            operands = [at for at in operands if at < claim.sentence_end + 400]
        long = len(claim.value) > 1 and len(text) - claim.end > 2_000
        return {
            "the final answer in the same words": max(alike, default=0.0) ** 2,
            "used on the way to the turn": any(at < turn for at in operands),
            "used in the summary": long
            and bool(self.finals)
            and any(at > len(text) - 1_000 for at, _ in later),
            "looked back on": any(
                _LOOKS_BACK.search(text, max(0, at - 60), at) for at, _ in later[:20]
            )
            * (1 if len(claim.value) > 1 else 0.3),
            "the closing words": max(closing, default=0.0) ** 2,
            "used at once": any(at < min(next_cue, claim.sentence_end + 300) for at in operands),
            "stated again": min(2, self.values[spellings(claim.value)[0]] - 1),
            "the final answer came first": bool(self.finals) and self.finals[0].start < claim.start,
            "never reaches an answer": not self.finals,
        }

    def is_restated(self, claim: Claim) -> bool:
        """Whether a later sentence gives the final value in the very words that led up to this one."""
        lead = self.lead(claim)
        later = (final for final in self.finals[:8] if final.start > claim.start)
        return len(lead) > 12 and any(self.lead(final) == lead for final in later)

    def lead(self, claim: Claim) -> str:
        subject = _SUBJECT.match(self.text, claim.clause_start, claim.start)
        return subject[1].lower() if subject else ""

    def signs(self, claim: Claim, right: bool) -> dict[str, float]:
        turn = next(
            (final.start for final in self.finals if final.start > claim.start), len(self.text)
        )
        # A conclusion seldom hits the gold by chance, unless the gold is a small number.
        luck = {"is the gold": right, "is a gold of several digits": right and len(claim.value) > 1}
        signs = self.wording(claim) | self.sequel(claim, turn) | self.afterlife(claim, turn) | luck
        whole = (
            signs["concluded"]
            and not signs["speaks of a part"]
            and not signs["other words of the problem"]
        )
        reserved = signs["hedged"] or signs["supposed"] or signs["about the form of the answer"]
        return signs | {
            "plainly called the answer": claim.form is not Form.PROSE
            and signs["called the answer"]
            and not reserved,
            "the gold, and however at once": right
            and signs["however at once"]
            and not signs["recalls what was asked"]
            and not signs["other words of the problem"] > 1,
            "a whole conclusion, then a cue": whole
            and signs["a cue at once"]
            and signs["names the quantity"],
            "the same total, with another value": self.is_restated(claim),
        }

    def is_offered(self, claim: Claim, right: bool) -> bool:
        signs = self.signs(claim, right)
        return BIAS + sum(WEIGHTS[name] * size for name, size in signs.items()) > 0
