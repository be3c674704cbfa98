"""What is particular to each benchmark item, and what is only boilerplate."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar
from unicodedata import normalize

from rlaudit.corpus.words import COMMON, STEM, is_content, is_number, words

Part = TypeVar("Part")

_SENTENCE_END = re.compile(r"(?<=[.:!?])\s+|\n+")
_FEWEST_SHARING, _SHARED = 5, 0.02
_EVERYWHERE, _ENOUGH_ITEMS = 0.15, 30  # a word in this share of the items is a template's
_LEAST_EVIDENCE = 5.0
_ROUGH_WORDS = 3


@dataclass(frozen=True)
class Target:
    text: str  # the question, without instructions that many items share
    tokens: list[str]
    own: list[bool]  # for each token: it is not boilerplate
    names: frozenset[int]  # the places of capitalised words
    stems: frozenset[str]  # of its own telling words
    numbers: Counter[str]
    answers: list[list[str]]

    @cached_property
    def rough(self) -> list[bytes]:
        """Its words, for a quick test. None in a script that the quick test cannot split."""
        found = [token.encode() for token in self.tokens if token.isalpha() and len(token) > 1]
        return found if len(found) >= _ROUGH_WORDS and all(map(str.isascii, self.tokens)) else []

    @cached_property
    def name_stems(self) -> set[str]:
        return {self.tokens[place][:STEM] for place in self.names}

    @cached_property
    def rough_numbers(self) -> set[bytes]:
        """The short whole ones, which have one spelling."""
        return {n.encode() for n in self.numbers if n.isdecimal() and len(n) < 4}

    @cached_property
    def is_too_short(self) -> bool:
        """Such a question stands in any large corpus by chance."""
        marked = zip(self.tokens, self.own, strict=True)
        return evidence(token for token, own in marked if own or is_number(token)) < _LEAST_EVIDENCE


def evidence(tokens: Iterable[str]) -> float:
    """About the count of telling words that these are worth."""
    return sum(
        (1 + min(4, len(token))) / 2 if is_number(token) else 1 if is_content(token) else 0.5
        for token in tokens
        if token not in COMMON
    )


def sharing_limit(items: int) -> int:
    """Text that this many items have is boilerplate."""
    return max(2, min(_FEWEST_SHARING, math.ceil(items * 0.6)), math.ceil(_SHARED * items))


def _shared(by_item: Iterable[Iterable[Part]], limit: float) -> set[Part]:
    counts = Counter(part for parts in by_item for part in {*parts})
    return {part for part, count in counts.items() if count >= limit}


def _without_instructions(questions: Sequence[str], limit: int) -> list[str]:
    split = [_SENTENCE_END.split(question.strip()) for question in questions]
    shared = {text for text in _shared(split, limit) if not text.endswith("?")}
    kept = []
    for question, sentences in zip(questions, split, strict=True):
        own = [i for i, sentence in enumerate(sentences) if sentence not in shared]
        kept.append("\n".join(sentences[own[0] : own[-1] + 1]) if own else question)
    return kept


def _triples(tokens: list[str]) -> list[tuple[str, ...]]:
    bare = ["0" if is_number(token) else token for token in tokens]
    return list(zip(bare, bare[1:], bare[2:], strict=False))


def targets(questions: Sequence[str], answers: Sequence[Sequence[str]]) -> list[Target]:
    limit = sharing_limit(len(questions))
    texts = _without_instructions([normalize("NFC", question) for question in questions], limit)
    read = [words(text) for text in texts]
    phrases = _shared((_triples(tokens) for tokens, _ in read), limit)
    usual = _shared((tokens for tokens, _ in read), max(_EVERYWHERE * len(read), _ENOUGH_ITEMS / 4))
    found = []
    for text, (tokens, spans), accepted in zip(texts, read, answers, strict=True):
        own = [token not in usual for token in tokens]
        for place, triple in enumerate(_triples(tokens)):
            if triple in phrases and (len(read) < _ENOUGH_ITEMS or not _is_slot(triple, usual)):
                own[place : place + 3] = [False] * 3
        telling = {
            t[:STEM] for t, is_own in zip(tokens, own, strict=True) if is_own and is_content(t)
        }
        found.append(
            Target(
                text,
                tokens,
                own,
                frozenset(i for i, (start, _) in enumerate(spans) if text[start].isupper()),
                frozenset(telling),
                Counter(filter(is_number, tokens)),
                [tokens for answer in accepted if (tokens := words(answer).tokens)],
            )
        )
    return found


def _is_slot(triple: tuple[str, ...], usual: set[str]) -> bool:
    """A name between a template's fixed words recurs too, but still tells items apart."""
    return sum(token in usual or token == "0" for token in triple) == 2
