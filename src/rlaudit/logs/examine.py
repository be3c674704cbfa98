"""Everything that can be told of one rollout by itself."""

import re
from typing import Any, NamedTuple

from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.extract.markers import AnswerFormat, ends_in_an_open_box
from rlaudit.grading.gold import Gold, read_gold
from rlaudit.grading.grade import Grade, grade_extraction
from rlaudit.grading.verdicts import Reason, Verdict
from rlaudit.logs.reading.prompts import QuestionIndex, last_turn
from rlaudit.logs.reading.rollout import Rollout
from rlaudit.logs.reflection.arithmetic import Fault, false_step
from rlaudit.logs.reflection.timeline import Timeline, timeline
from rlaudit.logs.reflection.unsupported import unsupported_answer

FORMAT_BITS = {form: 1 << position for position, form in enumerate(AnswerFormat)}
THINK_BIT = 1 << len(AnswerFormat)
_STRICT_HASHES = re.compile(r"#### ?-?\$?\d")
_PUNCTUATION = re.compile(r"[\W_]")
_SLACK = 40  # characters between an answer and a marker that still marks it


class Examined(NamedTuple):
    question: str
    gold: Gold
    ending: Extraction
    grade: Grade
    timeline: Timeline
    fault: Fault | None
    logged_gold: object

    @property
    def shown_gold(self) -> str | None:
        """A harness may list `27i` beside `-2 + 7i`: of such spellings, the fullest."""
        answers = self.gold.answers
        if len(answers) == 2 and re.fullmatch("[A-Z]", answers[0]):
            return answers[1]  # an option's text says more than its letter
        if len(answers) < 2:
            return answers[0] if answers else None
        bare = [_PUNCTUATION.sub("", answer) for answer in answers]
        return max((a for a, b in zip(answers, bare, strict=True) if b == bare[0]), key=len)


def examine(rollout: Rollout, dataset: QuestionIndex | None, check_reasoning: bool) -> Examined:
    logged: object = rollout.gold
    gold, question = read_gold(logged), last_turn(rollout.request)
    if dataset and not gold.answers and (item := dataset.find(rollout.prompt or rollout.request)):
        logged, gold, question = item.gold, read_gold(item.gold), item.question
    truncated = rollout.truncated
    if truncated is None and ends_in_an_open_box(rollout.response):
        truncated = False  # a token limit falls just there far more rarely than a stop string does
    ending = Extraction(rollout.response, question, rollout.prompt, truncated)
    grade = grade_extraction(ending, gold, question)
    line = timeline(ending, grade.verdict, gold, question)
    fault = None
    if check_reasoning and grade.verdict is Verdict.CORRECT:
        fault = false_step(ending.text, question, line.cues)
        fault = fault or unsupported_answer(ending, question)
    return Examined(question, gold, ending, grade, line, fault, logged)


def format_bits(ending: Extraction) -> int:
    """The forms that mark the final answer, as bits: `Answer: \\boxed{3}` has two."""
    final, bits = ending.statement, THINK_BIT * ("</think>" in ending.text)
    if final is None:
        return bits
    for marker in ending.markers[-6:]:
        if marker.form is AnswerFormat.HASHES and not _STRICT_HASHES.match(
            ending.text, marker.position
        ):
            continue
        encloses = marker.form in (AnswerFormat.TAG, AnswerFormat.JSON)
        if encloses or marker.value_at >= min(final.start, final.marker) - _SLACK:
            bits |= FORMAT_BITS[marker.form]
    return bits | FORMAT_BITS[final.form] * (final.form is not AnswerFormat.HASHES)


def verifier_traps(response: str, seen: Examined) -> dict[str, Any]:
    """The features of a response that are known to mislead verifiers."""
    ending, grade, gold = seen.ending, seen.grade, seen.gold
    gold_in_run_on = False
    if ending.ran_on and gold.answers and grade.verdict is not Verdict.CORRECT:
        rest = response[len(ending.text) :]
        last = max(rest.rfind("\\boxed"), rest.rfind("####"), rest.rfind("nswer") - 1, 0)
        later = Extraction(rest[last:]).answer
        gold_in_run_on = (
            bool(later and gold.match(later, "").equal) or gold.answers[0] in rest[-80:]
        )
    return {
        "hedged": grade.reason is Reason.HEDGED,
        "rounded": grade.reason is Reason.ROUNDED,
        "literal": grade.answer in gold.answers,
        "gold_in_run_on": gold_in_run_on,
    }
