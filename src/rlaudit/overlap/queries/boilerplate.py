"""The words, phrases and templates that the questions of a benchmark share.

Questions from one template are siblings. A sibling in the corpus is not a copy, however similar.
The constants were tuned by hand on the data of benchmarks/overlap.py and overlap_siblings.py.
"""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import compress
from typing import TypeVar

from rapidfuzz.distance import Indel

from rlaudit.overlap.text.tokens import is_content_word, mask_numbers, specificity

Term = TypeVar("Term")

# Text is boilerplate if this many items have it, and this share of a large benchmark.
_MIN_SHARING, _SHARING_SHARE = 5, 0.02
_TINY_BENCH_SHARE = 0.6  # in place of that count, where there are only a few items
_WIDESPREAD_SHARE = 0.15  # a word in this share of the items belongs to a template
_ENOUGH_ITEMS = 30  # with fewer, such shares are unreliable
_MIN_WIDESPREAD = _ENOUGH_ITEMS / 4
# Ten items make a template. Fewer may be rewordings of one problem, whose original is a true hit.
_MIN_SIBLINGS = 10
_MIN_VARIANTS = 4  # with so many variants of a problem, one more in the corpus is to be expected
_PHRASE_LENGTH = 5  # tokens; ordinary questions share shorter n-grams
_TEMPLATED_SHARE = 0.4  # of an item's tokens, which its template supplies
_MIN_SIMILARITY = 0.75  # at this, one item would be matched as a changed copy of the other
_DISTINCT_SPECIFICITY = 7.0  # as of five two-digit numbers, which no sibling has by chance
_FIXED_WORD_SHARE = 0.75  # a word with this share of its uses in one phrase does not fill a slot


def _boilerplate_limit(item_count: int) -> int:
    """Text that this many items have is boilerplate."""
    if_small = min(_MIN_SHARING, math.ceil(_TINY_BENCH_SHARE * item_count))
    return max(2, if_small, math.ceil(_SHARING_SHARE * item_count))


def sibling_limit(item_count: int) -> int:
    """Long phrases that this many items have are a template's, however large the benchmark."""
    return min(_MIN_SIBLINGS, _boilerplate_limit(item_count))


def document_frequency(documents: Iterable[Iterable[Term]]) -> Counter[Term]:
    """In how many documents each term occurs."""
    frequency = Counter[Term]()
    for terms in documents:
        frequency.update({*terms})
    return frequency


def frequent_terms(documents: Iterable[Iterable[Term]], limit: float) -> set[Term]:
    return {term for term, count in document_frequency(documents).items() if count >= limit}


def _ngrams(tokens: list[str], n: int) -> list[tuple[str, ...]]:
    """With numbers masked."""
    masked = mask_numbers(tokens)
    return list(zip(*(masked[start:] for start in range(n)), strict=False))


def _phrases(tokens: list[str]) -> list[int]:
    return list(map(hash, _ngrams(tokens, _PHRASE_LENGTH)))


class Boilerplate:
    """Document frequencies over a benchmark's tokenised questions."""

    def __init__(self, questions: list[list[str]]) -> None:
        self.item_count, self.sibling_limit = len(questions), sibling_limit(len(questions))
        self._questions = questions
        self._token_frequency = document_frequency(questions)
        self._phrase_frequency = document_frequency(map(_phrases, questions))
        limit = max(_WIDESPREAD_SHARE * self.item_count, _MIN_WIDESPREAD)
        self._widespread = {token for token, n in self._token_frequency.items() if n >= limit}
        self._shared_trigrams = frequent_terms(
            (_ngrams(tokens, 3) for tokens in questions), _boilerplate_limit(self.item_count)
        )
        self._items_with = self._index_phrases()

    def _index_phrases(self) -> dict[int, list[int]]:
        """For each shared phrase, the first few items that have it."""
        limit = min(self.sibling_limit, _MIN_VARIANTS)
        index = {phrase: list[int]() for phrase, n in self._phrase_frequency.items() if n >= limit}
        for item, tokens in enumerate(self._questions):
            for phrase in index.keys() & _phrases(tokens):
                if len(index[phrase]) < _MIN_SIBLINGS:
                    index[phrase].append(item)
        return index

    def _has_slot(self, trigram: tuple[str, ...]) -> bool:
        """A name between a template's fixed words recurs too, but still distinguishes items."""
        fixed = sum(token in self._widespread or token == "0" for token in trigram)
        return self.item_count >= _ENOUGH_ITEMS and fixed == 2

    def is_specific(self, tokens: list[str]) -> list[bool]:
        """For each token, whether it is not boilerplate."""
        specific = [token not in self._widespread for token in tokens]
        for i, trigram in enumerate(_ngrams(tokens, 3)):
            if trigram in self._shared_trigrams and not self._has_slot(trigram):
                specific[i : i + 3] = [False, False, False]
        return specific

    def template_size(self, tokens: list[str]) -> int:
        """How many items share this one's template, or 0 if it has none."""
        from_template = [token in self._widespread and is_content_word(token) for token in tokens]
        sizes = [self._token_frequency[token] for token in compress(tokens, from_template)]
        is_widespread = max(sizes, default=0) >= self.item_count / 2
        for i, phrase in enumerate(_phrases(tokens)):
            if (frequency := self._phrase_frequency[phrase]) >= self.sibling_limit:
                from_template[i : i + _PHRASE_LENGTH] = [True] * _PHRASE_LENGTH
                sizes.append(frequency)
                is_widespread |= frequency >= _WIDESPREAD_SHARE * self.item_count
        if not sizes or sum(from_template) < _TEMPLATED_SHARE * len(tokens):
            return 0
        # An ordinary question, too, can be all stock phrases, but each from another question.
        return max(sizes) if is_widespread or self._similar_questions(tokens) else 0

    def has_variants(self, tokens: list[str]) -> bool:
        """Whether several items are this problem with other numbers or names."""
        shared_phrases = sum(phrase in self._items_with for phrase in _phrases(tokens))
        if shared_phrases < _TEMPLATED_SHARE / 2 * len(tokens):
            return False
        content = set(filter(is_content_word, tokens))
        similar = self._similar_questions(tokens)
        others = sum(len(content & {*other}) > len(content) / 2 for other in similar)
        return 1 + others >= _MIN_VARIANTS

    def _similar_questions(self, tokens: list[str]) -> list[list[str]]:
        """Only the few that share most phrases with this one are compared."""
        overlap = document_frequency(self._items_with.get(p, ()) for p in {*_phrases(tokens)})
        nearest = sorted(overlap, key=lambda item: (-overlap[item], item))[:_MIN_SIBLINGS]
        masked = mask_numbers(tokens)
        return [
            other
            for other in (self._questions[item] for item in nearest)
            if other is not tokens
            and Indel.normalized_similarity(masked, mask_numbers(other)) >= _MIN_SIMILARITY
        ]

    def slot_words(self, tokens: list[str]) -> set[str]:
        """The words that fill a template's slots, unlike those that mostly occur in one phrase."""
        fixed: set[str] = set()
        for phrase in _ngrams(tokens, _PHRASE_LENGTH):
            if (frequency := self._phrase_frequency[hash(phrase)]) >= _MIN_SHARING:
                uses = self._token_frequency
                fixed.update(word for word in phrase if frequency >= _FIXED_WORD_SHARE * uses[word])
        return {*tokens} - fixed

    def is_distinct(self, tokens: list[str], template_size: int) -> bool:
        """Whether it has so many rare words and numbers that no sibling contains them all."""
        limit = max(2, _WIDESPREAD_SHARE * template_size)
        rare = {token for token in tokens if self._token_frequency[token] < limit}
        return specificity(rare) >= _DISTINCT_SPECIFICITY
