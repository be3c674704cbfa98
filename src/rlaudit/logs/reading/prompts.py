"""What a rendered prompt says: its question, and the answer format that it demands."""

import re
from functools import lru_cache

from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.logs.reading.joining import QuestionIndex
from rlaudit.logs.reading.turns import last_turn

__all__ = ["QuestionIndex", "demanded_format", "last_turn", "without_instruction"]

# Each pattern is tried only where its clue is found, which is far quicker.
_DEMANDS = (
    (AnswerFormat.HASHES, "####", re.compile(r"####(?!#| (?!Answer|Final|Number|Your)[A-Z][a-z])")),
    (AnswerFormat.TAG, "<answer>", re.compile("<answer>")),
    (AnswerFormat.BOX, "boxed", re.compile(r"boxed(?:(?<=\\boxed)|(?= (?:answer|format|form)))")),
    (AnswerFormat.JSON, '"answer"', re.compile(r'"answer"\s*:')),
    (
        AnswerFormat.LINE,
        "Answer:",
        re.compile(r"Answer:(?:(?<=[\"'`*]Answer:)(?!\*\*\s*$)| [$<\[])"),
    ),
)

# A closing sentence that says only how to answer. Its numbers could be part of the problem.
_CLOSING = re.compile(
    r"(?:(?<=[.?!$] )|(?<=\n))(?:Please |Now,? )?"
    r"(?:Answer|Respond|Reply|Put|Output|Give|Provide|Write|Think|Reason|Let's think)\b"
    r"(?=[^.\n]*(?:\bthe (?:option )?letter\b|boxed|step.by.step|final answer|####|<answer>))"
    r"[^\n?\d.]*\.?\s*\Z"
)
_LONGEST_CLOSING = 200  # characters
_SHORTEST_QUESTION = 12


@lru_cache(maxsize=512)
def without_instruction(question: str) -> str:
    """What stays the same when a problem is asked under another closing instruction."""
    while match := _CLOSING.search(
        question, max(_SHORTEST_QUESTION, len(question) - _LONGEST_CLOSING)
    ):
        question = question[: match.start()]
    return question


@lru_cache(maxsize=512)
def demanded_format(prompt: str) -> AnswerFormat | None:
    for form, clue, pattern in _DEMANDS:
        if clue in prompt and pattern.search(prompt):
            return form
    return None
