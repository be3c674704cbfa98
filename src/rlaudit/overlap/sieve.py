"""The stretches of text in which enough of an item's grams stand together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlaudit.overlap.hashing import Grams, Hashes, Places, grams, slots

_SLICE, _OVERLAP = 1 << 17, 256  # bytes; a slice's arrays stay in the processor's cache
_GAP = 200  # bytes between two grams of one stretch
# A vote is one integer, which sorts fast: the item, then the place, then which of its grams.
_ITEM_AT, _PLACE_AT = 44, 12


class _Rule(NamedTuple):
    share: float  # of an item's grams, that a stretch must hold
    fewest: int
    usual: int  # a gram that so many items have is not looked up,
    rarest: int  # unless it is one of this many rarest of an item


_MOST_HOLDERS = 32  # of a gram that is looked up at all: it bounds the votes for each word of text
_FORMULAIC_SHARE = 0.5  # siblings have many of an item's grams by chance
_RULES = (_Rule(0.25, 3, 8, 6), _Rule(0.3, 3, 4, 6), _Rule(0.45, 5, 8, 0))  # for each sort


class Stretch(NamedTuple):
    item: int
    document: int
    start: int
    end: int


def _ranges(starts: Places, counts: Places) -> Places:
    return np.asarray((starts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum()))


class _Postings:
    """The items that hold each gram of one sort."""

    def __init__(self, by_item: list[Hashes], rule: _Rule, is_formulaic: NDArray[np.bool_]) -> None:
        by_item = [np.unique(hashes) for hashes in by_item]
        hashes = np.concatenate(by_item)
        items = np.repeat(np.arange(len(by_item)), [len(own) for own in by_item])
        _, gram, holders = np.unique(hashes, return_inverse=True, return_counts=True)
        order = np.lexsort((holders[gram], items))
        hashes, holders = hashes[order], holders[gram][order]
        rank = np.arange(len(items)) - np.searchsorted(items, items)
        is_rarest = (rank < rule.rarest) & (holders <= _MOST_HOLDERS) & ~is_formulaic[items]
        kept = ((holders < rule.usual) | is_rarest) & (rank < 1 << _PLACE_AT)
        held = np.bincount(items[kept], minlength=len(by_item))
        # An item of few grams must still be found when a word of it is changed.
        fewest = (2 * held // 3).clip(2, rule.fewest) if rule.rarest else rule.fewest
        share = np.maximum(rule.share, is_formulaic * _FORMULAIC_SHARE)
        self.needed = np.maximum(fewest, np.ceil(share * held)).astype(int)
        order = np.flatnonzero(kept & (held >= self.needed)[items])
        order = order[hashes[order].argsort()]
        self.votes = (items << _ITEM_AT | rank)[order]
        self.hashes, self.first, self.counts = np.unique(
            hashes[order], return_index=True, return_counts=True
        )
        self.bits = max(16, len(self.hashes).bit_length() + 5)
        self.present = np.zeros(1 << self.bits, bool)
        self.present[slots(self.hashes, self.bits)] = True

    def votes_in(self, text: Grams, offset: int, starts: Places) -> Places:
        """Places are counted as if a gap stood between the documents."""
        likely = np.flatnonzero(self.present.take(slots(text.hashes, self.bits)))
        hashes, places = text.hashes.take(likely), text.places.take(likely) + offset
        places += (np.searchsorted(starts, places, "right") - 1) * _GAP
        order = hashes.argsort()  # a search in order is several times as fast
        hashes = hashes.take(order)
        gram = np.searchsorted(self.hashes, hashes)
        counts = self.counts.take(gram, mode="clip")
        counts[self.hashes.take(gram, mode="clip") != hashes] = 0
        votes = self.votes.take(_ranges(self.first.take(gram, mode="clip"), counts))
        return votes | (places.take(order) << _PLACE_AT).repeat(counts)

    def stretches(self, parts: list[Places], starts: Places) -> Iterator[Stretch]:
        votes = np.sort(np.concatenate(parts))
        begins = np.flatnonzero(np.diff(votes >> _PLACE_AT, prepend=-2 * _GAP) > _GAP)
        sizes, items = np.diff(begins, append=len(votes)), votes.take(begins) >> _ITEM_AT
        full = np.flatnonzero(sizes >= self.needed.take(items))
        begins, sizes, items = begins[full], sizes[full], items[full]
        ranks = votes[_ranges(begins, sizes)] & (1 << _PLACE_AT) - 1
        members = np.sort(np.arange(len(begins)).repeat(sizes) << _PLACE_AT | ranks)
        distinct = members[np.diff(members, prepend=-1) > 0] >> _PLACE_AT
        is_full = np.bincount(distinct, minlength=len(begins)) >= self.needed[items]
        first, last = (
            (votes[at[is_full]] & (1 << _ITEM_AT) - 1) >> _PLACE_AT
            for at in (begins, begins + sizes - 1)
        )
        apart = starts + np.arange(len(starts)) * _GAP
        rows = np.searchsorted(apart, first, "right") - 1
        columns = items[is_full], rows, first - apart[rows], last - apart[rows]
        return map(Stretch, *(column.tolist() for column in columns))


class Sieve:
    """A formulaic item has no wording of its own, and is looked up by its rare grams alone."""

    def __init__(self, questions: Sequence[str], is_formulaic: Sequence[bool]) -> None:
        by_sort = zip(*(grams(question.encode()) for question in questions), strict=True)
        self.sorts = [
            _Postings([one.hashes for one in by_item], rule, np.array(is_formulaic))
            for by_item, rule in zip(by_sort, _RULES, strict=True)
        ]

    def stretches(self, documents: list[bytes]) -> list[Stretch]:
        """Those of one item may overlap."""
        data, starts = b"\n".join(documents), np.cumsum([0, *(len(text) + 1 for text in documents)])
        votes: dict[_Postings, list[Places]] = {postings: [] for postings in self.sorts}
        for at in range(0, len(data) + 1, _SLICE):
            hashed = grams(data[at : at + _SLICE + _OVERLAP])
            for postings, text in zip(self.sorts, hashed, strict=True):
                votes[postings].append(postings.votes_in(text, at, starts))
        return [
            one for postings, parts in votes.items() for one in postings.stretches(parts, starts)
        ]
