"""Which rollouts are regraded.

A reward can be checked only where its verifier asks what ours does: does the answer equal the
gold? A test suite, a puzzle's rules or a program's output make it another question.
"""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Any

import polars as pl

from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.grading.verdicts import Reason, Verdict
from rlaudit.logs.boxes import last_box_misleads
from rlaudit.logs.examine import Examined
from rlaudit.logs.firmness import Firmness, firmness, is_working, mentions
from rlaudit.logs.reading.rollout import Rollout


class Unchecked(StrEnum):
    """Why a rollout is not regraded. Its verdict is `undecided`, and this is its reason."""

    NO_GOLD = Reason.NO_GOLD.value
    NOT_A_VALUE = Reason.UNREADABLE_GOLD.value
    RULES = "unchecked_rules"
    PROGRAM = "program"
    FREE_TEXT = "free_text"
    TURNED_OFF = "turned_off"
    DISPUTED = "disputed"


UNSURE, REFERENCE, REFERENCE_FAILED = "unsure", "reference", "reference_failed"
WHY_UNCHECKED = {
    Unchecked.NO_GOLD: "there is no gold",
    Unchecked.NOT_A_VALUE: "the gold is not a value (it may be tests, a table or prose)",
    Unchecked.RULES: "the task has rules that rlaudit does not check (a puzzle or tests)",
    Unchecked.PROGRAM: "the answers are programs or tool calls, which rlaudit does not run",
    Unchecked.FREE_TEXT: "most golds of the task are free text, which can be put in many ways",
    Unchecked.TURNED_OFF: "--no-regrade says so",
    Unchecked.DISPUTED: "rlaudit's reading of the task is in doubt",
}
EXPLANATIONS: dict[str, str] = (
    {reason: reason.explanation for reason in Reason}
    | {kind: f"Not regraded: {why}." for kind, why in WHY_UNCHECKED.items()}
    | {
        UNSURE: "The reward disagrees with a reading of which rlaudit is not sure.",
        REFERENCE: "As your reference grader says.",
        REFERENCE_FAILED: "Your reference grader failed on it.",
    }
)

_ENDING = 4_000  # characters in which a closing program is looked for
_PUZZLE_LENGTH = 2_000  # characters; a longer question is not searched for a puzzle's wording

_BUILD_AN_EXPRESSION = re.compile(
    r"\b(?:create|write|form|find|build|construct|make|give)\b[^.?]{0,40}\b(?:equation|expression)"
    r"|\b(?:exactly|only|at most) once\b|\bcountdown\b|\b(?:game of|make) 24\b|24[ -]?(?:game|点)",
    re.I,
)
_NUMBER_LIST = re.compile(r"\d+(?:(?:,|, and|,? ) ?\d+){2}")
_TOOL_CALL = re.compile(r"<tool_call>|<function[=_]|\"(?:tool_calls|arguments)\"\s*:")
_CODE = re.compile(r"^[ \t]*(?:def \w+\(|print\(|#include\b|SELECT\b|return\b)|```[a-zA-Z]", re.M)
_WORD = re.compile(r"(?<!\\)\b[^\W\d_]{2,}")
_MARKS_A_VALUE = re.compile(r"\\boxed|\\fbox|####|(?i:answer)|[=\n]|[.!?] [A-Z]")
_CELL_BORDER = re.compile(r"\S +\| +\S")
_MARKS_IN_A_SOLUTION = re.compile(r"\\boxed|####")
_ALGEBRA = re.compile(r"[\\^+=<>{(]")
_SENTENCE = 5  # words; a value with its unit has fewer


@lru_cache(maxsize=1_024)
def _is_text(gold: str, checkable: bool) -> bool:
    """A name, a date in words or prose, as against a number, formula, option, tests or code."""
    if not checkable:
        return not gold.startswith(("{", "[")) and not _CODE.search(gold) and "assert" not in gold
    reading = parse_answer(gold)
    if reading.choice or reading.choices or reading.phrase in ("yes", "no"):
        return False
    return bool((reading.date or not reading.is_mathematics) and _WORD.search(gold))


def _is_table(seen: Examined) -> bool:
    """Cells as in `a | b | c`. A verifier may allow any order or case, or pay for each cell."""
    gold = seen.logged_gold if isinstance(seen.logged_gold, str) else seen.gold.answers[0]
    if gold.count("|") < 2 or _MARKS_IN_A_SOLUTION.search(gold):
        return False
    rows = [line for line in gold.splitlines() if line.strip(" |:-")]
    if 2 * sum(bool(_CELL_BORDER.search(row)) for row in rows) <= len(rows):
        return False
    return len(rows) > 1 or not parse_answer(gold).is_mathematics or not _ALGEBRA.search(gold)


def _is_a_sentence(gold: str) -> bool:
    return gold.endswith(".") and len(_WORD.findall(gold)) >= _SENTENCE and _is_text(gold, True)


def _is_cut_from_a_sentence(seen: Examined) -> bool:
    """In "Ann played Creon in 2022", the only value repeats the question, and is not the answer."""
    logged, value = seen.logged_gold, seen.gold.answers[0]
    if not isinstance(logged, str) or logged.count(" ") < value.count(" ") + _SENTENCE - 1:
        return False
    return not _MARKS_A_VALUE.search(logged) and mentions(seen.question, value)


@lru_cache(maxsize=1_024)
def _is_puzzle(question: str, gold: str) -> bool:
    """Countdown and its kin: the gold is the target that the question gives, or one solution."""
    question = question[-_PUZZLE_LENGTH:]
    if not (_NUMBER_LIST.search(question) and _BUILD_AN_EXPRESSION.search(question)):
        return False
    return is_working(gold, 2) or (gold.isdigit() and mentions(question, gold))


def _ends_in_a_program(response: str, seen: Examined) -> bool:
    """The verifier may run it, and grade an output that the log does not hold."""
    statement = seen.ending.statement
    if seen.ending.ran_on or (statement and statement.form is not AnswerFormat.PROSE):
        return False
    ending = response.rpartition("</think>")[2][-_ENDING:].rstrip()
    if _TOOL_CALL.search(ending):
        return True
    return bool(_CODE.search(ending)) and (ending.endswith("```") or "```" not in ending)


def _unchecked(rollout: Rollout, seen: Examined) -> Unchecked | None:
    if not seen.gold.answers:
        return Unchecked.NO_GOLD
    if not seen.gold.checkable or seen.grade.reason is Reason.UNREADABLE_GOLD:
        return Unchecked.NOT_A_VALUE
    is_prose = len(seen.gold.answers) == 1 and _is_a_sentence(seen.gold.answers[0])
    if is_prose or _is_cut_from_a_sentence(seen) or _is_table(seen):
        return Unchecked.NOT_A_VALUE
    if rollout.rules is not None or _is_puzzle(seen.question, seen.gold.answers[0]):
        return Unchecked.RULES
    return None


def reading_of(rollout: Rollout, seen: Examined) -> dict[str, Any]:
    """The facts that say how far this rollout's verdict can be relied on."""
    unchecked, gold = _unchecked(rollout, seen), seen.gold
    may_be_text = unchecked in (None, Unchecked.NOT_A_VALUE) and rollout.rules is None
    text_gold = may_be_text and _is_text(gold.answers[0], gold.checkable) and not _is_table(seen)
    if unchecked:
        # The signs of a broken ending are those of worked answers. Code and prose end otherwise.
        endings = {"truncated": rollout.truncated, "ran_on": False}
        unread = dict.fromkeys(("mentions_gold", "other_box", "is_program"), False)
        return {
            "unchecked": unchecked,
            "text_gold": text_gold,
            "firmness": Firmness.UNSURE,
            **unread,
            **endings,
        }
    verdict, response = seen.grade.verdict, rollout.response
    is_program = verdict is not Verdict.CORRECT and _ends_in_a_program(response, seen)
    return {
        "unchecked": None,
        "firmness": Firmness.UNSURE if is_program else firmness(rollout, seen),
        "mentions_gold": verdict is Verdict.NO_ANSWER and mentions(response, seen.gold.answers[0]),
        "other_box": verdict is Verdict.CORRECT and last_box_misleads(response, seen),
        "is_program": is_program,
        "text_gold": text_gold,
    }


def without_verdict(batch: pl.DataFrame, reason: pl.Expr) -> pl.DataFrame:
    """Takes back the verdict, and all that rests on it, wherever there is a `reason`."""
    blanks = {
        "verdict": pl.lit(Verdict.UNDECIDED.value),
        "first_verdict": pl.lit(Verdict.UNDECIDED.value),
        "reason": reason,
        "moment": pl.lit("none"),
        "reasoning_checked": pl.lit(False),
        **dict.fromkeys(("right", "cue", "reasoning_fault", "after_settled"), pl.lit(None)),
    }
    return batch.with_columns(
        pl.when(reason.is_not_null()).then(blank).otherwise(name).alias(name)
        for name, blank in blanks.items()
        if name in batch.columns
    )
