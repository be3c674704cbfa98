"""Detects an echo: an answer that equals the gold but only repeats the question's expression.

Asked for 214 + 377, a response that answers "214 + 377" or "200 + 391" has not answered.
"""

import re
from collections import Counter
from functools import lru_cache

from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.equivalence.structures import stated_values
from rlaudit.grading.equivalence.syntax import Node
from rlaudit.grading.extract.mentions import mentions
from rlaudit.grading.extract.topic import numbers_in

# Limits that bound the time. Both keep the end of the question, where the request is.
_MAX_EXPRESSIONS = 40
_MAX_QUESTION_CHARS = 2_000
# "12", "3/4", "5 cm": nothing that is left to work out.
_PLAIN_NUMBER = re.compile(
    r"[-＄]*(?:[\d.,]+|\d+ ?/ ?\d+|\d* ?\\frac ?\{\d+\}\{\d+\}) ?(?:[%°]|[A-Za-z]{2,}[ A-Za-z^\d/]*"
    r"| [A-Za-z])?"
)
# The number that follows is itself the thing to work on: "Simplify ", "What is ".
_ASKS_TO_REWRITE = re.compile(
    r"\b(?:[Cc]onvert|[Ee]xpress|[Ww]rite|[Rr]ewrite|[Ss]implify|[Rr]educe|[Ww]hat is|[Ee]valuate"
    r"|[Cc]ompute|[Cc]alculate|[Dd]ivide|quotient)\b(?:(?: the \w+(?: number)?)?|[^.?\d]{0,120}:)"
    r"[\s:$\\(]*$"
)
_OFFERS_OPTIONS = re.compile(r"\b[Ww]hich\b|\b(?:larg|small|great)(?:er|est)\b")
_FIRST_OPTION = re.compile(r"\(A\)|(?<!\w)A[.):] ")
_TOKEN = re.compile(r"\d+(?:\.\d+)?|\\(?:sqrt|pi|sin|cos|tan|log|ln|binom)|(?<![\\a-z])[a-z]+|[!^]")
_TIMES_IN_WORDS = re.compile(r"(?<=\d) (?:x|times) (?=\d)")  # "3 x 4"
_DECIMAL = re.compile(r"-?[\d,.]+")
_OPERATOR = r"[-–−+*×·÷]|\\(?:times|cdot|div)"
_ARITHMETIC = re.compile(rf"(?:[\d\s,.()/$]|{_OPERATOR}|\\left|\\right)+")
_OPERATION = re.compile(rf"[\d)]\s*(?:{_OPERATOR})\s*[-\d(\\$]")


def is_unworked(answer: str, gold: str) -> bool:
    """Whether it is arithmetic such as "68 * (80 + 11)", where the gold is one number."""
    if not (_DECIMAL.fullmatch(gold) and _ARITHMETIC.fullmatch(answer)):
        return False
    return bool(_OPERATION.search(answer)) and gold not in numbers_in(answer)


def _terms(expression: str) -> Counter[str]:
    """Its numbers, names and functions, in any order: "377 + 214 + 0" contains "214 + 377"."""
    return Counter(_TOKEN.findall(_TIMES_IN_WORDS.sub("*", parse_answer(expression).text)))


@lru_cache(maxsize=256)
def _expressions(question: str) -> list[str]:
    """The expressions in the question that a response could repeat."""
    question = question[-_MAX_QUESTION_CHARS:]
    expressions = []
    for mention in mentions(question, 0, len(question)):
        whole = question[mention.outer_start : mention.outer_end].strip("$ ?=")
        for text in {question[mention.start : mention.end], whole}:
            # A number that the story gives may well be the answer too.
            is_plain = _PLAIN_NUMBER.fullmatch(parse_answer(text).text)
            is_given = is_plain and not _ASKS_TO_REWRITE.search(question, 0, mention.start)
            if not is_given and _terms(text):
                expressions.append(text)
    return expressions[-_MAX_EXPRESSIONS:]


def _value_of(answer: str) -> Node | None:
    trees = parse_answer(answer).trees
    return stated_values(trees[0])[-1] if trees else None


def is_echo(answer: str, gold: str, question: str) -> bool:
    """For an answer that equals the gold: does it only repeat what was to be worked on?"""
    if not question or answer.isdigit() or _value_of(answer) == _value_of(gold):
        return False
    is_equation = "=" in gold or "=" not in answer or "olve" in question
    answer_terms, gold_terms = (
        _terms(answer if is_equation else answer.rpartition("=")[2]),
        _terms(gold),
    )
    question = _FIRST_OPTION.split(question, 1)[0]
    if _OFFERS_OPTIONS.search(question):
        return False
    for expression in _expressions(question):
        if is_unworked(answer, gold) and _OPERATION.search(expression):
            if compare(answer, expression).equal:
                return True
        question_terms = _terms(expression)
        if question_terms <= answer_terms and compare(answer, expression).equal:
            answer_tree = parse_answer(answer).trees[:1]
            is_verbatim = answer_tree == parse_answer(expression).trees[:1]
            if is_verbatim and answer_tree != parse_answer(gold).trees[:1]:
                return True
            if answer_terms != gold_terms and (
                question_terms == answer_terms or not question_terms <= gold_terms
            ):
                return True
    return False
