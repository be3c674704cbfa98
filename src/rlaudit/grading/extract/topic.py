"""What a question is about, to tell its conclusion from a step and from another problem."""

import re
from functools import lru_cache
from typing import NamedTuple

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?<!,)%?")
_WORD = re.compile(r"(?<![\\a-z])[a-z]{3,}")
# The part of a question that asks: what follows "How many", "Find" and the like.
_REQUEST = re.compile(
    r"\b(?:[Hh]ow (?:many|much|old|long|far|\w+)|[Ww]hat|[Ww]hich|[Ww]ho|When(?= d| w)|[Ff]ind"
    r"|[Cc]ompute|[Dd]etermine|[Cc]alculate|[Ee]valuate|Write|Convert|Express)\b((?:[^.?\n]"
    r"|\.(?=\S)){0,200})"
)
_CONDITION = re.compile(r"\b(?:if|given|assuming|such that|so that|when|where)\b")
_FUNCTION_WORDS = frozenset(
    "the and are was were has have had does did will would can could should for from with that "
    "this these those there their they them then than she her his him its you your our what which "
    "who how many much not but all any each per into out also been being let now thus therefore "
    "hence since find compute determine calculate evaluate value number answer problem question "
    "following given".split()
)


_STEM_LENGTH = 5  # at this length most inflections of a word are alike
_REQUEST_WINDOW = 1_000  # the request is at the end of a question


class Topic(NamedTuple):
    givens: frozenset[str]  # the question's numbers
    request_words: frozenset[str]  # the words that name what it asks for


def content_words(text: str) -> set[str]:
    """The stems of the text's words, without function words."""
    words = _WORD.findall(text.lower())
    return {word.removesuffix("s")[:_STEM_LENGTH] for word in words if word not in _FUNCTION_WORDS}


def numbers_in(text: str) -> set[str]:
    return set(_NUMBER.findall(text))


@lru_cache(maxsize=1_024)
def topic_of(question: str) -> Topic:
    requests = _REQUEST.findall(question[-_REQUEST_WINDOW:])
    request = _CONDITION.split(requests[-1])[0] if requests else ""
    return Topic(frozenset(numbers_in(question)), frozenset(content_words(request)))
