"""What a question is about, to tell its conclusion from a step and from another problem."""

import re
from functools import lru_cache
from typing import NamedTuple

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?<!,)%?")
_WORD = re.compile(r"(?<![\\a-z])[a-z]{3,}")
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


class Topic(NamedTuple):
    givens: frozenset[str]  # the question's numbers
    asked: frozenset[str]  # the words that name what it asks for


def content_words(text: str) -> set[str]:
    """Cut to five letters, which makes most inflections of a word alike."""
    words = _WORD.findall(text.lower())
    return {word.removesuffix("s")[:5] for word in words if word not in _FUNCTION_WORDS}


def numbers_in(text: str) -> set[str]:
    return set(_NUMBER.findall(text))


@lru_cache(maxsize=1_024)
def topic_of(question: str) -> Topic:
    requests = _REQUEST.findall(question[-1_000:])
    request = _CONDITION.split(requests[-1])[0] if requests else ""
    return Topic(frozenset(numbers_in(question)), frozenset(content_words(request)))
