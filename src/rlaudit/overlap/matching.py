"""Read a passage closely, and say whether and how it copies an item."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, count
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel, LCSseq

from rlaudit.overlap.hashing import rough_tokens
from rlaudit.overlap.targets import Target
from rlaudit.overlap.words import STEM, Words, bare, evidence, is_content, plain_numbers, words

Kind = Literal["exact", "near", "template"]
KINDS: tuple[Kind, ...] = ("exact", "near", "template")

AFTER = 1_200  # characters after a question in which its answer stands beside it
_STRAIGHT_AFTER = 8  # tokens
_ANSWER_CUES = ("####", "answer", "boxed", "result", "=")
_WIDEST = 1.6  # times the item's length
_SPREAD = 1.2
_NEAR_WORDS, _CLOSE_NUMBERS, _PINNED = 0.5, 0.65, 1.8
_NEAR_EVIDENCE, _LEAST_NEAR = 8.0, 5.0  # in telling words: see `evidence`
_TEMPLATE_WORDS, _TEMPLATE_STEMS = 0.75, 0.62
_TEMPLATE_EVIDENCE, _LEAST_TEMPLATE = 7, 4
_LONG_FORMULA, _WHOLE = 14, 0.95
_ROUGHLY = 0.6


class Match(NamedTuple):
    kind: Kind
    likeness: float
    start: int  # in characters
    end: int
    with_answer: bool


def _places(sought: list[str], tokens: list[str]) -> Iterator[tuple[int, int]]:
    """Each run of tokens that spells `sought`, however its words are spaced or hyphenated."""
    spelt, parts = ([f" {t} " if t[0].isdecimal() else t for t in x] for x in (sought, tokens))
    wanted = "".join(spelt)
    text = "".join(parts)
    if (at := text.find(wanted)) < 0:
        return
    starts = dict(zip(accumulate(map(len, parts), initial=0), count()))
    while at >= 0:
        if at in starts and at + len(wanted) in starts:
            yield starts[at], starts[at + len(wanted)]
        at = text.find(wanted, at + 1)


def is_answered(target: Target, after: str) -> bool:
    """Further on, a small number is there by chance unless something marks it."""
    tokens, spans = words(after if target.answers else "")
    for answer in target.answers:
        for first, _ in _places(answer, plain_numbers(tokens)):
            before = after[max(0, spans[first][0] - 24) : spans[first][0]].lower()
            if first < _STRAIGHT_AFTER or evidence(answer) >= 2:
                return True
            if any(cue in before[-4:] or (cue != "=" and cue in before) for cue in _ANSWER_CUES):
                return True
    return False


def _densest(target: Target, tokens: list[str]) -> tuple[int, int]:
    """The run of about the item's length that holds most of its words and numbers."""
    places = [i for i, t in enumerate(tokens) if t[:STEM] in target.stems or t in target.numbers]
    width, inside, first, best = _WIDEST * len(target.tokens) + 4, Counter[str](), 0, (0, 0, 0, 0)
    for place in places:
        inside[tokens[place][:STEM]] += 1
        while place - places[first] > width:
            if left := inside.pop(stem := tokens[places[first]][:STEM]) - 1:
                inside[stem] = left
            first += 1
        best = max(best, (len(inside), -place, places[first], place + 1))
    return best[2:] if places else (0, len(tokens))


class _Comparison(NamedTuple):
    first: int  # the passage's tokens that the item lines up with
    last: int
    in_order: float  # the share of the item's tokens that line up, any number with any other
    stems: int  # how many of its own words are there, in any order
    kept_words: float
    numbers: Counter[str]  # those of its numbers that are there
    lost: set[int]  # the places of its own words that line up in no phrase
    renumbered: bool
    renamed: bool


def _compare(target: Target, text: str, passage: Words) -> _Comparison | None:
    low, high = _densest(target, passage.tokens)
    slack = min(len(target.tokens) // 3 + 2, 12)
    low = max(0, low - slack)
    tokens = passage.tokens[low : high + slack]
    stems = target.stems & {token[:STEM] for token in tokens if is_content(token)}
    blocks = Indel.opcodes(bare(target.tokens), bare(tokens)).as_matching_blocks()[:-1]
    if not blocks:
        return None
    pairs = {block.a + n: block.b + n for block in blocks for n in range(block.size)}
    firm = [block for block in blocks if block.size > 1] or blocks
    first, last = firm[0].b, firm[-1].b + firm[-1].size
    # Pieces of neighbouring problems line up too, but spread further than one copy does.
    in_order = len(pairs) / max(len(target.tokens), (last - first) / _SPREAD)
    in_phrases = {block.a + n for block in firm for n in range(block.size)}
    # A close copy ends where the item does. The solution after it may hold any number.
    copy = range(len(tokens))
    if in_order >= _TEMPLATE_WORDS:
        rest = len(target.tokens) - firm[-1].a - firm[-1].size
        copy = copy[max(0, first - firm[0].a) : last + rest]
    unpaired = {
        i for i, token in enumerate(target.tokens) if i not in in_phrases and is_content(token)
    }
    numbers = target.numbers & Counter(tokens[i] for i in copy)
    has_new_names = any(
        text[passage.spans[low + i][0]].isupper() and tokens[i] not in target.tokens for i in copy
    )
    return _Comparison(
        low + first,
        low + last,
        in_order,
        len(stems),
        len(stems) / len(target.stems) if target.stems else in_order,
        numbers,
        {i for i in unpaired if target.own[i]},
        numbers != target.numbers
        and any(target.tokens[a] != tokens[b] for a, b in pairs.items() if b in copy),
        bool(unpaired) and unpaired <= target.names and has_new_names,
    )


def _is_template(target: Target, seen: _Comparison) -> bool:
    """A question with few words of its own must keep all of them, or all but its names."""
    if seen.in_order < _TEMPLATE_WORDS:
        return False
    if seen.stems >= _TEMPLATE_EVIDENCE and seen.kept_words >= _TEMPLATE_STEMS:
        return True
    marked = zip(target.tokens, target.own, strict=True)
    own = {place: token for place, (token, is_own) in enumerate(marked) if is_own}
    if seen.renamed:
        rest = {token for place, token in own.items() if place not in target.names}
        return sum(map(is_content, rest)) >= _LEAST_TEMPLATE
    if seen.stems >= _LEAST_TEMPLATE and not seen.lost:
        return True
    is_long = len(target.tokens) >= _LONG_FORMULA and len(own) >= _LONG_FORMULA / 2
    return is_long and not seen.lost and seen.in_order >= _WHOLE


def _is_near(target: Target, seen: _Comparison) -> bool:
    """The less of its wording a passage keeps, the more its numbers must pin it down."""
    is_close, pinning = seen.in_order >= _TEMPLATE_WORDS, evidence(seen.numbers)
    may_lose_one = is_close and seen.stems + pinning >= _NEAR_EVIDENCE
    if seen.numbers.total() < (_CLOSE_NUMBERS if may_lose_one else 0.8) * target.numbers.total():
        return False
    support = seen.kept_words + seen.in_order + pinning / 8 + seen.stems / 25
    if seen.kept_words < _NEAR_WORDS or support < _PINNED:
        return False
    return seen.stems + pinning >= (_LEAST_NEAR if is_close else _NEAR_EVIDENCE)


def _changed_copy(target: Target, text: str, passage: Words) -> tuple[Kind, float, int, int] | None:
    if not (seen := _compare(target, text, passage)):
        return None
    is_template, likeness = _is_template(target, seen), (seen.in_order + seen.kept_words) / 2
    if is_template and (seen.renumbered or seen.renamed):
        return "template", likeness, seen.first, seen.last
    if is_template or _is_near(target, seen):
        return "near", likeness, seen.first, seen.last
    return None


def could_match(target: Target, data: bytes) -> bool:
    """A quick test that copies pass, and most of what the sieve keeps does not."""
    if not target.rough:
        return True
    tokens = rough_tokens(data)
    stems = {token[:STEM] for token in tokens}
    missing = {stem for stem in target.stems if stem.encode() not in stems}
    if len(missing) > (1 - _NEAR_WORDS) * len(target.stems):
        return False
    if len(stems & target.rough_numbers) >= _CLOSE_NUMBERS * len(target.rough_numbers):
        return True
    if missing and len(target.stems) - len(missing) < _TEMPLATE_EVIDENCE:
        if (
            not missing <= target.name_stems
            or len(target.stems - target.name_stems) < _LEAST_TEMPLATE
        ):
            return False
    return bool(LCSseq.similarity(target.rough, tokens) >= _ROUGHLY * len(target.rough))


def matches(target: Target, text: str, read_to: int) -> list[Match]:
    """The copies in `text[:read_to]`. What follows is read only for the answer."""
    passage = words(text[:read_to])
    found: list[tuple[Kind, float, int, int]]
    found = [("exact", 1.0, *place) for place in _places(target.tokens, passage.tokens)]
    if not found and (changed := _changed_copy(target, text, passage)):
        found = [changed]
    return [
        Match(kind, likeness, start, end, is_answered(target, text[end : end + AFTER]))
        for kind, likeness, first, last in found
        for start, end in [(passage.spans[first][0], passage.spans[last - 1][1])]
    ]
