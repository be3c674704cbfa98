"""Find exact copies in one Aho-Corasick pass, however many queries share their wording.

The pass runs over compacted text, which has no spaces, punctuation or markup. Each hit is then
checked against the question's canonical form, and for being a whole question.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation
from rapidfuzz.distance import Prefix

from rlaudit.overlap.queries.boilerplate import sibling_limit
from rlaudit.overlap.queries.query import Query, lacks_words
from rlaudit.overlap.queries.questions import QuestionExcerpt
from rlaudit.overlap.search.boundaries import QuestionBoundaries
from rlaudit.overlap.text.normalize import (
    IGNORED,
    blank_markup,
    canonical_forms,
    compact,
    compact_offsets,
)
from rlaudit.overlap.text.tokens import normalize_numbers, tokenize

_MIN_BYTES, _MIN_DISTINCT_BYTES = 6, 2  # a simpler pattern is on every page
_UNIQUE_PREFIX_BYTES = 24  # by which a pattern's prefix extends past any that another shares
_MAX_DFA_BYTES = 50_000  # of patterns: a DFA is four times as fast, but takes up to 1 KB for each
# Round numbers, in bytes.
_MAX_ROW = 400  # of a dataset's row with a short question, before its answer
_SURROUNDINGS = 400  # read on either side of a hit
_CONTEXT = 24  # of the question's neighbouring sentences, compacted, that are compared
_ANSWER_LABEL = b"\nAnswer: "  # as `shards` writes a row's gold
_LINE = re.compile(rb"[^\n\0]{0,200}")
_INSIDE_A_TOKEN = re.compile(
    rb"(?<=\d)(?:\.?\d|,\d{3}(?!\d))|(?<=\d\.)\d|(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z]"
)


class ExactOccurrence(NamedTuple):
    query: int
    document: int
    start: int  # in bytes
    end: int
    is_conclusive: bool  # it is too specific to be there by chance


class _ExcerptPattern(NamedTuple):
    query: int
    is_conclusive: bool
    before: bytes  # the question's own text on either side, compacted
    after: bytes
    is_partial: bool  # it lacks sentences that vary among its siblings


def _plain(text: str) -> bytes:
    return blank_markup(text.encode(errors="replace"))


def _pattern(
    index: int, query: Query, excerpt: QuestionExcerpt, *, is_conclusive: bool
) -> _ExcerptPattern:
    return _ExcerptPattern(
        index,
        is_conclusive,
        before=compact(_plain(excerpt.before))[-_CONTEXT:],
        after=compact(_plain(excerpt.after))[:_CONTEXT],
        is_partial=len(excerpt.text) < len(query.text),
    )


def _patterns(index: int, query: Query) -> Iterator[tuple[bytes, _ExcerptPattern]]:
    """Each text that is searched for. A short question is conclusive with its instructions."""
    excerpts = {query.core: False} | {query.excerpt: not query.is_too_short}
    if query.is_too_short and query.question != query.text:
        excerpts[QuestionExcerpt(query.question)] = not lacks_words(tokenize(query.question).tokens)
    for excerpt, is_conclusive in excerpts.items():
        pattern, text = _pattern(index, query, excerpt, is_conclusive=is_conclusive), excerpt.text
        # `compact` lowers only ASCII letters.
        for cased in {text} if text.isascii() else {text, text.lower(), text.upper()}:
            yield _plain(cased), pattern


def _question_lines(row: bytes) -> list[bytes]:
    """The lines of a short row that may be a question: those before its answer, or all as one."""
    answer = row.find(_ANSWER_LABEL, 0, _MAX_ROW)
    if answer < 0:
        return [row] if len(row) < _MAX_ROW else []
    return row[:answer].split(b"\n") if answer else []


def _begins_with_answer(query: Query, after: bytes) -> bool:
    """Whether the rest of the line is the answer. On a line of its own, its start is enough."""
    line = _LINE.match(after.lstrip(IGNORED))
    assert line  # it can be empty
    tokens = normalize_numbers(tokenize(line[0].decode(errors="ignore")).tokens)
    if tokens and after.startswith(b"\n"):
        return any(tokens == answer[: len(tokens)] for answer in query.answers)
    return tokens in query.answers


class ExactMatcher:
    """Searches for those of the `queries` whose `indices` are given."""

    def __init__(self, queries: Sequence[Query], indices: Sequence[int]) -> None:
        self._queries = queries
        # By compacted text, and then by canonical form.
        self._patterns: dict[bytes, dict[bytes, set[_ExcerptPattern]]] = {}
        self._short_questions: dict[bytes, set[int]] = {}  # by canonical form
        self.only_in_rows = set(indices)  # too short to be searched for in running text
        for index in indices:
            for plain, pattern in _patterns(index, queries[index]):
                self._add(plain, pattern)
        self._keys = sorted(self._patterns)
        templated = [query.question for query in queries if query.is_templated]
        self._boundaries = QuestionBoundaries(templated, sibling_limit(len(queries)))

    def _add(self, plain: bytes, pattern: _ExcerptPattern) -> None:
        key = compact(plain)
        for form in canonical_forms(plain):
            if len(key) >= _MIN_BYTES and len(set(key)) >= _MIN_DISTINCT_BYTES:
                self._patterns.setdefault(key, {}).setdefault(form, set()).add(pattern)
                self.only_in_rows.discard(pattern.query)
            if form and not pattern.is_conclusive and not pattern.is_partial:
                self._short_questions.setdefault(form, set()).add(pattern.query)

    @cached_property
    def _automaton(self) -> BytesAhoCorasick:
        """Each process builds its own. It holds only prefixes, so long questions cost no more."""
        # The keys are sorted, so each shares its longest prefix with a neighbour.
        shared = [0, *(Prefix.similarity(*pair) for pair in pairwise(self._keys)), 0]
        prefixes = [
            key[: max(shared[i], shared[i + 1]) + _UNIQUE_PREFIX_BYTES]
            for i, key in enumerate(self._keys)
        ]
        is_small = sum(map(len, prefixes)) <= _MAX_DFA_BYTES
        implementation = Implementation.DFA if is_small else Implementation.ContiguousNFA
        return BytesAhoCorasick(prefixes, implementation=implementation)

    def _is_whole(self, pattern: _ExcerptPattern, plain: bytes, start: int, end: int) -> bool:
        """Whether the question begins and ends there, and is not part of a longer one."""
        query = self._queries[pattern.query]

        def continues_across(offset: int) -> bool:
            if _INSIDE_A_TOKEN.match(plain, offset):
                return True
            return self._boundaries.continues_across(plain, offset, is_distinct=query.is_distinct)

        before = plain[max(0, start - _SURROUNDINGS) : start]
        after = plain[end : end + _SURROUNDINGS]
        has_own_before = pattern.before and compact(before).endswith(pattern.before)
        has_own_after = pattern.after and compact(after).startswith(pattern.after)
        if pattern.is_partial and (has_own_before or has_own_after):
            return False  # a sibling: a copy would have matched the longer pattern
        if not has_own_before and continues_across(start):
            return False
        if has_own_after or not continues_across(end):
            return True
        if query.is_templated and after[:1].isalnum():
            return False  # a longer number or string is likelier than an answer with no space
        return _begins_with_answer(query, after)

    def is_whole(self, index: int, data: bytes, start: int, end: int) -> bool:
        """The same test, for a copy that the prefilter found."""
        query = self._queries[index]
        pattern = _pattern(index, query, query.excerpt, is_conclusive=True)
        return self._is_whole(pattern, blank_markup(data), start, end)

    def _find_in_rows(self, texts: list[bytes]) -> Iterator[ExactOccurrence]:
        """A short question is conclusive as a dataset's row: alone, or a line before an answer."""
        for document, text in enumerate(texts):
            start = 0
            for line in _question_lines(text):
                forms = canonical_forms(blank_markup(line))
                end = start + len(line)
                for index in {i for form in forms for i in self._short_questions.get(form, ())}:
                    if start == 0 or not self._queries[index].is_templated:
                        yield ExactOccurrence(index, document, start, end, is_conclusive=True)
                start = end + 1

    def _find_in_text(self, texts: list[bytes]) -> Iterator[ExactOccurrence]:
        plain = blank_markup(b"\0".join(texts))
        compacted = compact(plain)
        prefixes = self._automaton.find_matches_as_indexes(compacted, overlapping=True)
        keys = self._keys
        hits = [(keys[i], at) for i, at, _ in prefixes if compacted.startswith(keys[i], at)]
        if not hits:
            return
        offsets = compact_offsets(plain)
        document_starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        for key, at in hits:
            start, end = int(offsets[at]), int(offsets[at + len(key) - 1]) + 1
            if _INSIDE_A_TOKEN.match(plain, start):
                continue
            forms, by_form = canonical_forms(plain[start:end]), self._patterns[key]
            for pattern in {pattern for form in forms for pattern in by_form.get(form, ())}:
                if self._is_whole(pattern, plain, start, end):
                    document = int(document_starts.searchsorted(start, "right")) - 1
                    base = int(document_starts[document])
                    yield ExactOccurrence(
                        pattern.query, document, start - base, end - base, pattern.is_conclusive
                    )

    def find(self, texts: list[bytes]) -> list[ExactOccurrence]:
        """Sorted. Of a query's overlapping occurrences one is kept, a conclusive one if any is."""
        occurrences: list[ExactOccurrence] = []
        if self._short_questions:
            occurrences += self._find_in_rows(texts)
        if self._keys:
            occurrences += self._find_in_text(texts)
        kept: list[ExactOccurrence] = []
        for current in sorted(occurrences):
            if not kept or not _overlaps(kept[-1], current):
                kept.append(current)
            elif current.is_conclusive and not kept[-1].is_conclusive:
                kept[-1] = current
        return kept


def _overlaps(earlier: ExactOccurrence, later: ExactOccurrence) -> bool:
    is_same_pair = (earlier.query, earlier.document) == (later.query, later.document)
    return is_same_pair and later.start < earlier.end
