"""The closing instruction of a prompt, which says how to answer and is no part of the problem."""

import re
from functools import lru_cache

# A closing sentence that says only how to answer. One with digits may be part of the problem.
_CLOSING = re.compile(
    r"(?:(?<=[.?!$] )|(?<=\n))(?:Please |Now,? )?"
    r"(?:Answer|Respond|Reply|Put|Output|Give|Provide|Write|Think|Reason|Let's think)\b"
    r"(?=[^.\n]*(?:\bthe (?:option )?letter\b|boxed|step.by.step|final answer|####|<answer>))"
    r"[^\n?\d.]*\.?\s*\Z"
)
_MAX_CLOSING_CHARS = 200  # characters at the end that are searched, which keeps the search quick
_MIN_QUESTION_CHARS = 12  # characters that always stay


@lru_cache(maxsize=512)
def without_instruction(question: str) -> str:
    """What stays the same when a problem is asked under another closing instruction."""
    while match := _CLOSING.search(
        question, max(_MIN_QUESTION_CHARS, len(question) - _MAX_CLOSING_CHARS)
    ):
        question = question[: match.start()]
    return question
