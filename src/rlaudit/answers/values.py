"""The value that a sentence presents, or that begins at a given place."""

import re
from typing import NamedTuple

from rlaudit.answers.mentions import (
    DENIED,
    Mention,
    mentions,
    prominence,
    spelled_mentions,
    with_words,
)
from rlaudit.answers.reading import read
from rlaudit.answers.sentences import sentence_end

Span = tuple[int, int]


class Wanted(NamedTuple):
    """The kind of answer to look for. The gold's value plays no part in the search."""

    words: bool = False
    choice: bool = False
    equation: bool = False
    members: int = 1
    givens: frozenset[str] = frozenset()  # the numbers in the question


_LIST_ITEM = re.compile(r"1\. +\S")
_JOINER = re.compile(
    r"[*\s]*(?:,?\s*\(?(?:or|and|或者?|和)\s*(?:(?:maybe|possibly|perhaps),? )?|[,;、]\s*)[*\s]*"
)
_LETTER = re.compile(r"(?:(?:[Oo]ption|[Cc]hoice) )?[*$]*(\(?[A-J]\)?)(?![A-Za-z\d']| [a-z]{3})")
_LONE_NUMBER = re.compile(
    r"(?:\\?\$)?-?\d++(?:,\d{3})*+(?:\.\d++)?(?=(?: (?!or\b|and\b|pi\b"
    r"|root\b)[a-z]{2,}+){0,8}(?:\.?(?:\n|$)"
    r"|\. ))"
)
_CLAUSE = re.compile(r"(?: [a-z]{2,}){0,3} (?:is|are|costs?|weighs?|takes?|equals?) [\\$(*]*\d")
_PROSE = re.compile(r"(?<![\\{\w])[A-Za-z']{2,} [A-Za-z']{2,} [A-Za-z']{2,}\b")
_DELIMITER_OR_WORDS = re.compile(
    r"\\[(\[]|\\boxed|=.*=|(?<![\\{a-z])[a-z]{2,}\b(?<!\bor)(?<!\band)"
)
_WORKING = re.compile(r"=\s*\**[-$\\]*\d")


def stripped(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def _with_following(text: str, found: list[Mention], wanted: Wanted) -> Span:
    """The first mention, with those joined to it: "2 and 11", "5 or 7", "2 hours 40 minutes"."""
    first = last = found[0]
    for mention in found[1:]:
        gap = text[last.outer_end : mention.outer_start]
        joined = _JOINER.fullmatch(gap) and (wanted.members > 1 or "or" in gap or "或" in gap)
        compound = gap.strip() in ("", "and") and text[last.end - 1].isalpha()
        listed = _JOINER.fullmatch(gap) and not text[
            mention.outer_end : mention.outer_end + 2
        ].strip(".$ \n")
        if not (joined or listed or (compound and text[mention.end - 1].isalpha())):
            break
        last = mention
    if last is first:
        return first.start, first.end
    unclosed = text.count("(", first.start, last.end) > text.count(")", first.start, last.end)
    return first.outer_start, last.outer_end + (unclosed and text.startswith(")", last.outer_end))


def _lists(text: str, earlier: Mention, later: Mention, wanted: Wanted) -> bool:
    """Whether two mentions are members of one answer, as in "x = -7 and x = 5"."""
    if not _JOINER.fullmatch(text, earlier.outer_end, later.outer_start):
        return False
    names = [text[m.outer_start : m.start].strip("$\\( ") for m in (earlier, later)]
    return wanted.members > 1 or (names[0] == names[1] and names[0] != "=")


def best_mention(
    text: str, start: int, end: int, wanted: Wanted
) -> tuple[int, Span, tuple[Span, ...]] | None:
    """The value that a sentence presents, how prominently, and its rivals."""
    found = list(mentions(text, start, end, wanted.equation))
    if not any(text[m.start : m.end].strip() for m in found):
        found = spelled_mentions(text, start, end)
    if not found:
        return None
    scores = [prominence(text, start, mention, wanted.givens) for mention in found]
    top = max(scores)
    # Among results of working the last is the conclusion; among mere objects, the first.
    best = scores.index(top) if top < 3 else len(scores) - 1 - scores[::-1].index(top)
    while best and _lists(text, found[best - 1], found[best], wanted):
        best -= 1
    span = _with_following(text, found[best:], wanted)
    rivals = tuple(
        (m.start, m.end)
        for m, score in zip(found, scores, strict=True)
        if not span[0] <= m.start < span[1] and score >= top - 2 and score > -3
    )
    return top, span, rivals


def _is_one_formula(candidate: str) -> bool:
    """Undelimited LaTeX, such as an interval, that splitting into mentions would break up."""
    if "\\" not in candidate or "$" in candidate or _DELIMITER_OR_WORDS.search(candidate):
        return False
    return read(candidate).is_mathematics


def value_at(
    text: str, start: int, limit: int, wanted: Wanted, in_sentence: bool
) -> tuple[Span, tuple[Span, ...]] | None:
    """The value that begins at `start`, or, if `in_sentence`, that its sentence presents."""
    if number := _LONE_NUMBER.match(text, start, limit):
        if text[start - 1 : start] == "\n" and _LIST_ITEM.match(text, start):
            return None
        return with_words(text, *number.span()), ()
    end = min(sentence_end(text, start), limit)
    if text[end : end + 1] in ("?", "？") or start >= end:
        return None
    if wanted.choice and (letter := _LETTER.match(text, start, end)):
        hedge = _JOINER.match(text, letter.end(), end)
        other = hedge and _LETTER.match(text, hedge.end(), end)
        return (letter.start(1), (other or letter).end(1)), ()
    whole = stripped(text, start, start + len(text[start:end].rstrip("*_` ")))
    if wanted.words or wanted.choice:
        reading = read(text[slice(*whole)])
        if reading.words or reading.choice or (wanted.words and in_sentence):
            return whole, ()
        if first := re.match(r"[A-Za-z]+(?=[*$]*[,;(])", text[start:end]):
            return (start, start + first.end()), ()
    if end - start < 300 and _is_one_formula(text[slice(*whole)]):
        return whole, ()
    found = list(mentions(text, start, end, wanted.equation))
    if found and not text[start : found[0].outer_start].strip("*_ "):
        after = found[0].outer_end
        goes_on = _WORKING.search(text, after, end) or (in_sentence and _CLAUSE.match(text, after))
        if not goes_on or wanted.members > 1:
            return _with_following(text, found, wanted), ()
        in_sentence = True  # "15 sets * $5 = $75", or "3 loaves cost $4"
    if end - start < 60 and not (in_sentence and found and _PROSE.search(text, start, end)):
        reading = read(text[slice(*whole)])
        if reading.is_mathematics:
            return whole, ()
    best = best_mention(text, start, end, wanted) if in_sentence else None
    return best[1:] if best and best[0] > DENIED else None
