"""Grades the output of a program, as in CRUXEval: Python literals, compared exactly.

In a string, case, spaces and punctuation all count, so the rules for mathematics do not apply.
"""

import ast
import json
import re

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.syntax import MAX_ANSWER_CHARS
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.verdicts import Reason

_ESCAPE = r"""\\[\\'"abfnrtvxu0]"""
# Only the tokens of a literal, so that Python's parser has nothing to warn of.
_TOKENS = re.compile(
    rf"""(?:b?'(?:[^'\\\n]|{_ESCAPE})*+'|b?"(?:[^"\\\n]|{_ESCAPE})*+\""""
    r"|\d++(?:e-?\d++)?(?![A-Za-z])|[-.,:()\[\]{} ]|True|False|None)++"
)
_NOT_A_LITERAL = object()


def _parse_literal(text: str) -> object:
    text = text.strip()
    if len(text) > MAX_ANSWER_CHARS or not _TOKENS.fullmatch(text):
        return _NOT_A_LITERAL
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return _NOT_A_LITERAL


def is_text_literal(text: str) -> bool:
    """Whether `text` is a Python literal that holds a string or a dict."""
    has_text = "'" in text or '"' in text or text.startswith("{")
    return has_text and _parse_literal(text) is not _NOT_A_LITERAL


def json_answer(extraction: Extraction) -> Candidate | None:
    """The decoded string of the `"answer"` field on which the response ends, if it has one."""
    fields = [marker for marker in extraction.markers if marker.format is AnswerFormat.JSON]
    if not fields or extraction.body.in_thinking or fields[-1].position < extraction.body.visible:
        return None
    text, start = extraction.text, fields[-1].value_at
    if not text.startswith('"', start):
        return None
    try:
        answer, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    except ValueError:
        return None
    if text[end:].strip("}` \n"):
        return None
    return Candidate(start + 1, end - 1, AnswerFormat.JSON, fields[-1].position, answer)


def compare_literal(answer: str, gold: str) -> Reason:
    """A string may be given with its quotes or without them."""
    # JSON has decoded any "\n" inside the answer's quotes.
    expected, given = _parse_literal(gold), _parse_literal(answer.strip().replace("\n", "\\n"))
    if answer == gold:
        return Reason.SAME
    if expected in (given, answer):
        return Reason.EQUIVALENT
    if given is not _NOT_A_LITERAL:
        return Reason.DIFFERENT
    # An unquoted word is a string. Anything else may be the gold in a sentence, or badly escaped.
    is_a_word = isinstance(expected, str) and answer.isalnum()
    return Reason.DIFFERENT if is_a_word else Reason.UNREADABLE_ANSWER
