"""Align a passage with a query, and classify it as an exact, near or template match.

Decontamination usually flags any shared long n-gram. This aligns whole questions instead, by their
longest common subsequence with numbers masked, so it also finds reworded and renumbered copies.
The thresholds were tuned by hand on other seeds of the generator in benchmarks/overlap.py.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, count
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel, LCSseq

from rlaudit.overlap.queries.query import Query
from rlaudit.overlap.text.ngrams import ascii_tokens
from rlaudit.overlap.text.tokens import (
    STEM_LENGTH,
    Tokenized,
    is_content_word,
    mask_numbers,
    normalize_numbers,
    specificity,
    tokenize,
)

MatchKind = Literal["exact", "near", "template"]
MATCH_KINDS: tuple[MatchKind, ...] = ("exact", "near", "template")  # the closest first

# An answer after a match
ANSWER_WINDOW = 1_200  # characters: room for a worked solution
_ADJACENT_TOKENS = 8  # further on, a short answer may be there by chance
_LONG_ANSWER = 2  # in `specificity`, as of a three-digit number
_ANSWER_MARKERS = ("####", "answer", "boxed", "result")
_MARKER_WINDOW, _EQUALS_WINDOW = 24, 4  # characters before the answer

# The part of a passage that is aligned
_MAX_STRETCH, _EXTRA_WIDTH = 1.6, 4  # times the query's length, plus tokens
_MAX_PADDING = 12  # tokens on either side
_FREE_STRETCH = 1.2  # times the query's length; a wider alignment scores lower
_CLOSE_ALIGNMENT = 0.75  # the share of the query's tokens that a close copy has in order

# A near match
_NEAR_STEM_RECALL = 0.5
_NUMBER_RECALL, _CLOSE_NUMBER_RECALL = 0.8, 0.65  # a close copy may lose one number of three
_NEAR_SPECIFICITY, _CLOSE_SPECIFICITY = 8.0, 5.0
_NEAR_SCORE = 1.8  # of recall + alignment + the matched numbers and stems, in these units:
_NUMBERS_PER_POINT, _STEMS_PER_POINT = 8, 25

# A template match
_TEMPLATE_STEMS, _TEMPLATE_STEM_RECALL = 7, 0.62
_MIN_TEMPLATE_STEMS = 4  # with fewer than _TEMPLATE_STEMS, none may be lost
_LONG_FORMULA, _FORMULA_ALIGNMENT = 14, 0.95  # tokens, and the share of them in order

_QUICK_ALIGNMENT = 0.6  # below _CLOSE_ALIGNMENT, since `ascii_tokens` splits text crudely


class PassageMatch(NamedTuple):
    kind: MatchKind
    similarity: float
    start: int  # in characters
    end: int
    with_answer: bool


class _TokenMatch(NamedTuple):
    kind: MatchKind
    similarity: float
    start: int  # in tokens
    end: int


def _joinable(tokens: list[str]) -> list[str]:
    """Words may run together, but numbers stay apart."""
    return [f" {token} " if token[0].isdecimal() else token for token in tokens]


def _find_all(needle: list[str], tokens: list[str]) -> Iterator[tuple[int, int]]:
    """Each run of tokens that spells `needle`, however its words are spaced or hyphenated."""
    parts = _joinable(tokens)
    wanted, text = "".join(_joinable(needle)), "".join(parts)
    if (offset := text.find(wanted)) < 0:
        return
    token_at = dict(zip(accumulate(map(len, parts), initial=0), count()))
    while offset >= 0:
        if offset in token_at and offset + len(wanted) in token_at:
            yield token_at[offset], token_at[offset + len(wanted)]
        offset = text.find(wanted, offset + 1)


def has_answer(query: Query, after: str) -> bool:
    """Whether the text after a match gives the answer: at once, marked, or too long for chance."""
    if not query.answers:
        return False
    tokens, spans = tokenize(after)
    for answer in query.answers:
        for first, _ in _find_all(answer, normalize_numbers(tokens)):
            if first < _ADJACENT_TOKENS or specificity(answer) >= _LONG_ANSWER:
                return True
            start = spans[first][0]
            before = after[max(0, start - _MARKER_WINDOW) : start].lower()
            if "=" in before[-_EQUALS_WINDOW:] or any(mark in before for mark in _ANSWER_MARKERS):
                return True
    return False


def _best_window(query: Query, tokens: list[str]) -> tuple[int, int]:
    """The first run of about the query's length that has the most of its stems and numbers."""
    hits = [i for i, t in enumerate(tokens) if t[:STEM_LENGTH] in query.stems or t in query.numbers]
    width = _MAX_STRETCH * len(query.tokens) + _EXTRA_WIDTH
    best, most = (0, len(tokens)), 0
    in_window, first = Counter[str](), 0
    for hit in hits:
        in_window[tokens[hit][:STEM_LENGTH]] += 1
        while hit - hits[first] > width:
            stem = tokens[hits[first]][:STEM_LENGTH]
            in_window[stem] -= 1
            if not in_window[stem]:
                del in_window[stem]
            first += 1
        if len(in_window) > most:
            best, most = (hits[first], hit + 1), len(in_window)
    return best


class _PassageAlignment(NamedTuple):
    start: int  # the passage's tokens that the query aligns with
    end: int
    in_order: float  # the share of the query's tokens that align, with numbers masked
    stems: int  # how many of its stems are there, in any order
    stem_recall: float
    numbers: Counter[str]  # those of its numbers that are there
    loses_words: bool  # one of its specific content words aligns in no phrase
    renumbered: bool
    renamed: bool


def _align(query: Query, text: str, passage: Tokenized) -> _PassageAlignment | None:
    low, high = _best_window(query, passage.tokens)
    padding = min(len(query.tokens) // 3 + 2, _MAX_PADDING)
    low = max(0, low - padding)
    tokens = passage.tokens[low : high + padding]
    # Each block has an index into the query (a), an index into `tokens` (b) and a size.
    opcodes = Indel.opcodes(mask_numbers(query.tokens), mask_numbers(tokens))
    blocks = opcodes.as_matching_blocks()[:-1]  # the last is empty
    if not blocks:
        return None
    aligned = {block.a + n: block.b + n for block in blocks for n in range(block.size)}
    phrases = [block for block in blocks if block.size > 1] or blocks
    start, end = phrases[0].b, phrases[-1].b + phrases[-1].size
    # Pieces of neighbouring problems align too, but spread further than one copy does.
    in_order = len(aligned) / max(len(query.tokens), (end - start) / _FREE_STRETCH)
    copy = range(len(tokens))
    if in_order >= _CLOSE_ALIGNMENT:
        # A close copy ends where the query does. The solution after it may hold any number.
        unaligned_tail = len(query.tokens) - phrases[-1].a - phrases[-1].size
        copy = copy[max(0, start - phrases[0].a) : end + unaligned_tail]
    in_phrases = {block.a + n for block in phrases for n in range(block.size)}
    lost = {i for i, t in enumerate(query.tokens) if i not in in_phrases and is_content_word(t)}
    stems = query.stems & {token[:STEM_LENGTH] for token in tokens if is_content_word(token)}
    numbers = query.numbers & Counter(tokens[i] for i in copy)
    has_new_numbers = any(query.tokens[a] != tokens[b] for a, b in aligned.items() if b in copy)
    has_new_names = any(
        text[passage.spans[low + i][0]].isupper() and tokens[i] not in query.tokens for i in copy
    )
    return _PassageAlignment(
        start=low + start,
        end=low + end,
        in_order=in_order,
        stems=len(stems),
        stem_recall=len(stems) / len(query.stems) if query.stems else in_order,
        numbers=numbers,
        loses_words=any(query.is_specific[i] for i in lost),
        renumbered=has_new_numbers and numbers != query.numbers,
        renamed=has_new_names and bool(lost) and lost <= query.names,
    )


def _has_same_wording(query: Query, alignment: _PassageAlignment) -> bool:
    """A question with few specific words must keep all of them, or all but its names."""
    if alignment.in_order < _CLOSE_ALIGNMENT:
        return False
    if alignment.stems >= _TEMPLATE_STEMS and alignment.stem_recall >= _TEMPLATE_STEM_RECALL:
        return True
    specific = [i for i, is_specific in enumerate(query.is_specific) if is_specific]
    if alignment.renamed:
        others = {query.tokens[i] for i in specific if i not in query.names}
        return sum(map(is_content_word, others)) >= _MIN_TEMPLATE_STEMS
    if alignment.loses_words:
        return False
    if alignment.stems >= _MIN_TEMPLATE_STEMS:
        return True
    is_long_formula = len(query.tokens) >= _LONG_FORMULA and len(specific) >= _LONG_FORMULA / 2
    return is_long_formula and alignment.in_order >= _FORMULA_ALIGNMENT


def _is_near(query: Query, alignment: _PassageAlignment) -> bool:
    """The less of the wording a passage keeps, the more specific its matching numbers must be."""
    is_close = alignment.in_order >= _CLOSE_ALIGNMENT
    number_specificity = specificity(alignment.numbers)
    matched = alignment.stems + number_specificity
    min_recall = _NUMBER_RECALL
    if is_close and matched >= _NEAR_SPECIFICITY:
        min_recall = _CLOSE_NUMBER_RECALL
    score = (
        alignment.stem_recall
        + alignment.in_order
        + number_specificity / _NUMBERS_PER_POINT
        + alignment.stems / _STEMS_PER_POINT
    )
    return (
        alignment.numbers.total() >= min_recall * query.numbers.total()
        and alignment.stem_recall >= _NEAR_STEM_RECALL
        and score >= _NEAR_SCORE
        and matched >= (_CLOSE_SPECIFICITY if is_close else _NEAR_SPECIFICITY)
    )


def _changed_copy(query: Query, text: str, passage: Tokenized) -> _TokenMatch | None:
    if not (alignment := _align(query, text, passage)):
        return None
    similarity = (alignment.in_order + alignment.stem_recall) / 2
    has_same_wording = _has_same_wording(query, alignment)
    if has_same_wording and (alignment.renumbered or alignment.renamed):
        return _TokenMatch("template", similarity, alignment.start, alignment.end)
    if has_same_wording or _is_near(query, alignment):
        return _TokenMatch("near", similarity, alignment.start, alignment.end)
    return None


def could_match(query: Query, data: bytes) -> bool:
    """A quick test that copies pass, and most of the prefilter's other candidates do not."""
    if not query.ascii_words:
        return True
    tokens = ascii_tokens(data)
    stems = {token[:STEM_LENGTH] for token in tokens}
    missing = {stem for stem in query.stems if stem.encode() not in stems}
    if len(missing) > (1 - _NEAR_STEM_RECALL) * len(query.stems):
        return False
    if len(stems & query.short_integers) >= _CLOSE_NUMBER_RECALL * len(query.short_integers):
        return True
    # Without the query's numbers, it can only be a template match.
    if missing and len(query.stems) - len(missing) < _TEMPLATE_STEMS:
        only_names_missing = missing <= query.name_stems
        if not only_names_missing or len(query.stems - query.name_stems) < _MIN_TEMPLATE_STEMS:
            return False
    in_order = LCSseq.similarity(query.ascii_words, tokens)
    return bool(in_order >= _QUICK_ALIGNMENT * len(query.ascii_words))


def find_matches(query: Query, text: str, search_to: int) -> list[PassageMatch]:
    """The copies in `text[:search_to]`. What follows is searched only for the answer."""
    passage = tokenize(text[:search_to])
    copies = [_TokenMatch("exact", 1.0, *run) for run in _find_all(query.tokens, passage.tokens)]
    if not copies and (changed := _changed_copy(query, text, passage)):
        copies = [changed]
    matches = []
    for copy in copies:
        start, end = passage.spans[copy.start][0], passage.spans[copy.end - 1][1]
        with_answer = has_answer(query, text[end : end + ANSWER_WINDOW])
        matches.append(PassageMatch(copy.kind, copy.similarity, start, end, with_answer))
    return matches
