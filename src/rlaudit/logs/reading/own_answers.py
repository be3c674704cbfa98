"""A field named `answer` may hold what was extracted from the response, and not the gold."""

import re
from collections import defaultdict
from typing import Literal

from rlaudit.data import fields
from rlaudit.data.cells import is_missing
from rlaudit.data.chat import text_of
from rlaudit.data.fields import Path
from rlaudit.logs.reading.survey import Survey

_NONE_FOUND = re.compile(r"\W*(?:invalid|error|no.?answer|unknown)\W*", re.I)
_ENDING = 120  # characters
_FEWEST_ROWS = 30  # a good model is right this often in a row
_NEARLY_ALL = 0.97


def ends_with(response: str, answer: str) -> bool:
    ending = response[-_ENDING:].replace(",", "")
    answer = answer.replace(",", "").removesuffix(".0")
    if answer.lower() not in ending.lower():  # far quicker than compiling a pattern
        return False
    return bool(re.search(rf"(?<![\w.]){re.escape(answer)}(?!\w)", ending, re.IGNORECASE))


def is_the_models(
    survey: Survey, answer: Path, response: Path, question: Path | None
) -> Literal["yes", "perhaps", "no"]:
    """It is if it follows the responses, even where two to one question differ."""
    answers, followed = defaultdict(set), []
    for record in survey.records:
        value, text = fields.get(record, answer), fields.get(record, response)
        if isinstance(text, str) and not (is_missing(value) or _NONE_FOUND.fullmatch(str(value))):
            followed.append(ends_with(text, str(value)))
            if question and (asked := text_of(fields.get(record, question))):
                answers[asked].add(str(value))
    if not followed or sum(followed) < _NEARLY_ALL * len(followed):
        return "no"
    if any(len(values) > 1 for values in answers.values()):
        return "yes"
    return "perhaps" if len(followed) >= _FEWEST_ROWS else "no"
