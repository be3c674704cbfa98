"""The words, phrases and templates that the questions of a benchmark share."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import compress
from typing import TypeVar

from rapidfuzz.distance import Indel

from rlaudit.overlap.words import bare, evidence, is_content

Part = TypeVar("Part")

_FEWEST_SHARING, _SHARED = 5, 0.02
_EVERYWHERE, _ENOUGH_ITEMS = 0.15, 30  # a word in this share of the items is a template's
# Ten items make a template. Fewer may be rewordings of one problem, whose original is a true hit.
_SIBLINGS = 10
_FEWEST_VARIANTS = 4  # of one problem, after which one more in the corpus is no news
_PHRASE = 5  # tokens: ordinary questions share shorter runs
_TEMPLATED = 0.4  # the share of an item's tokens that its template supplies
_ALIKE = 0.75  # at which one item would pass for a changed copy of the other
_DISTINCT = 7.0  # evidence, such as five two-digit numbers, that no sibling has by chance
_MOSTLY = 0.75  # of a word's uses: if so many are in one phrase, it is no slot


def _sharing_limit(items: int) -> int:
    """Text that this many items have is boilerplate."""
    return max(2, min(_FEWEST_SHARING, math.ceil(items * 0.6)), math.ceil(_SHARED * items))


def sibling_limit(items: int) -> int:
    """Long phrases that this many items have are a template's, however large the benchmark."""
    return min(_SIBLINGS, _sharing_limit(items))


def holders_of(by_item: Iterable[Iterable[Part]]) -> Counter[Part]:
    counts = Counter[Part]()
    for parts in by_item:
        counts.update({*parts})
    return counts


def shared(by_item: Iterable[Iterable[Part]], limit: float) -> set[Part]:
    return {part for part, count in holders_of(by_item).items() if count >= limit}


def _runs(tokens: list[str], length: int) -> list[tuple[str, ...]]:
    """Any number stands for any other."""
    masked = bare(tokens)
    return list(zip(*(masked[start:] for start in range(length)), strict=False))


def _phrases(tokens: list[str]) -> list[int]:
    return list(map(hash, _runs(tokens, _PHRASE)))


class Boilerplate:
    def __init__(self, questions: list[list[str]]) -> None:
        self.count, self.siblings = len(questions), sibling_limit(len(questions))
        self.tokens = holders_of(questions)
        everywhere = max(_EVERYWHERE * self.count, _ENOUGH_ITEMS / 4)
        self.usual = {token for token, count in self.tokens.items() if count >= everywhere}
        self.triples = shared((_runs(one, 3) for one in questions), _sharing_limit(self.count))
        self.questions, self.phrases = questions, holders_of(map(_phrases, questions))
        fewest = min(self.siblings, _FEWEST_VARIANTS)
        # A few of the items that have each shared phrase.
        self.holding = {one: list[int]() for one, count in self.phrases.items() if count >= fewest}
        for item, one in enumerate(questions):
            for phrase in self.holding.keys() & _phrases(one):
                if len(self.holding[phrase]) < _SIBLINGS:
                    self.holding[phrase].append(item)

    def _is_slot(self, triple: tuple[str, ...]) -> bool:
        """A name between a template's fixed words recurs too, but still tells items apart."""
        is_fixed = (token in self.usual or token == "0" for token in triple)
        return self.count >= _ENOUGH_ITEMS and sum(is_fixed) == 2

    def own(self, tokens: list[str]) -> list[bool]:
        own = [token not in self.usual for token in tokens]
        for place, triple in enumerate(_runs(tokens, 3)):
            if triple in self.triples and not self._is_slot(triple):
                own[place : place + 3] = [False] * 3
        return own

    def template_size(self, tokens: list[str]) -> int:
        """How many items share this one's template, or 0 if it has none."""
        supplied = [token in self.usual and is_content(token) for token in tokens]
        sizes = [self.tokens[token] for token in compress(tokens, supplied)]
        is_widespread = max(sizes, default=0) >= self.count / 2
        for place, phrase in enumerate(_phrases(tokens)):
            if (holders := self.phrases[phrase]) >= self.siblings:
                supplied[place : place + _PHRASE] = [True] * _PHRASE
                sizes.append(holders)
                is_widespread |= holders >= _EVERYWHERE * self.count
        if not sizes or sum(supplied) < _TEMPLATED * len(tokens):
            return 0
        return max(sizes) if is_widespread or self._alike(tokens) else 0

    def has_variants(self, tokens: list[str]) -> bool:
        """Whether several items are this problem with other numbers or names."""
        if sum(phrase in self.holding for phrase in _phrases(tokens)) < _TEMPLATED / 2 * len(
            tokens
        ):
            return False
        telling = set(filter(is_content, tokens))
        same = (len(telling & {*other}) > len(telling) / 2 for other in self._alike(tokens))
        return sum(same) + 1 >= _FEWEST_VARIANTS

    def _alike(self, tokens: list[str]) -> list[list[str]]:
        """An ordinary question, too, can be all stock phrases, but each from another question."""
        alike = holders_of(self.holding.get(phrase, ()) for phrase in {*_phrases(tokens)})
        ranked = sorted(alike, key=lambda item: (-alike[item], item))[:_SIBLINGS]
        ours = bare(tokens)
        return [
            other
            for other in (self.questions[item] for item in ranked)
            if other is not tokens and Indel.normalized_similarity(ours, bare(other)) >= _ALIKE
        ]

    def slots(self, tokens: list[str]) -> set[str]:
        """The words that fill a template, unlike those that mostly come with one phrase."""
        slots = {*tokens}
        for phrase in _runs(tokens, _PHRASE):
            if (holders := self.phrases[hash(phrase)]) >= _FEWEST_SHARING:
                slots -= {token for token in phrase if holders >= _MOSTLY * self.tokens[token]}
        return slots

    def is_distinct(self, tokens: list[str], template_size: int) -> bool:
        rare = max(2, _EVERYWHERE * template_size)
        return evidence({token for token in tokens if self.tokens[token] < rare}) >= _DISTINCT
