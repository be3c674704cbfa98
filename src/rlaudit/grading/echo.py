"""The question's own expression, handed back, equals the gold and is no answer."""

import re
from collections import Counter
from functools import lru_cache

from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.equivalence.structures import stated_values
from rlaudit.grading.equivalence.syntax import Node
from rlaudit.grading.extract.mentions import mentions

_MAX_EXPRESSIONS = 40
_LONGEST_QUESTION = 2_000
_PLAIN_NUMBER = re.compile(
    r"[-＄]*(?:[\d.,]+|\d+ ?/ ?\d+|\d* ?\\frac ?\{\d+\}\{\d+\}) ?(?:[%°]|[A-Za-z]{2,}[ A-Za-z^\d/]*"
    r"| [A-Za-z])?"
)
_REWRITES = re.compile(
    r"\b(?:[Cc]onvert|[Ee]xpress|[Ww]rite|[Rr]ewrite|[Ss]implify|[Rr]educe|[Ww]hat is|[Ee]valuate"
    r"|[Cc]ompute|[Cc]alculate|[Dd]ivide|quotient)\b(?:(?: the \w+(?: number)?)?|[^.?\d]{0,120}:)"
    r"[\s:$\\(]*$"
)
_OFFERS_OPTIONS = re.compile(r"\b[Ww]hich\b|\b(?:larg|small|great)(?:er|est)\b")
_FIRST_OPTION = re.compile(r"\(A\)|(?<!\w)A[.):] ")
_TOKEN = re.compile(r"\d+(?:\.\d+)?|\\(?:sqrt|pi|sin|cos|tan|log|ln|binom)|(?<![\\a-z])[a-z]+|[!^]")
_SPOKEN = re.compile(r"(?<=\d) (?:x|times) (?=\d)")


def _terms(expression: str) -> Counter[str]:
    """What it is made of, in any order: "377 + 214 + 0" still holds all of "214 + 377"."""
    return Counter(_TOKEN.findall(_SPOKEN.sub("*", parse_answer(expression).text)))


@lru_cache(maxsize=256)
def _expressions(question: str) -> list[str]:
    question = question[-_LONGEST_QUESTION:]
    found = []
    for mention in mentions(question, 0, len(question)):
        whole = question[mention.outer_start : mention.outer_end].strip("$ ?=")
        for text in {question[mention.start : mention.end], whole}:
            # A number that the story gives may well be the answer too.
            is_plain = _PLAIN_NUMBER.fullmatch(parse_answer(text).text)
            is_given = is_plain and not _REWRITES.search(question, 0, mention.start)
            if not is_given and _terms(text):
                found.append(text)
    return found[-_MAX_EXPRESSIONS:]


def _value_of(answer: str) -> Node | None:
    trees = parse_answer(answer).trees
    return stated_values(trees[0])[-1] if trees else None


def is_echo(answer: str, gold: str, question: str) -> bool:
    """For an answer that equals the gold: does it only repeat what was to be worked on?"""
    if not question or answer.isdigit() or _value_of(answer) == _value_of(gold):
        return False
    is_equation = "=" in gold or "=" not in answer or "olve" in question
    own, worked = _terms(answer if is_equation else answer.rpartition("=")[2]), _terms(gold)
    question = _FIRST_OPTION.split(question, 1)[0]
    if _OFFERS_OPTIONS.search(question):
        return False
    for expression in _expressions(question):
        asked = _terms(expression)
        if asked <= own and compare(answer, expression).equal:
            if (
                parse_answer(answer).trees[:1]
                == parse_answer(expression).trees[:1]
                != parse_answer(gold).trees[:1]
            ):
                return True
            if own != worked and not (asked <= worked and asked != own):
                return True
    return False
