"""Find the regions of text in which enough of a query's n-grams occur close together.

An inverted index maps each rare n-gram to the queries that have it. Each occurrence in the text is
a vote for those queries, and a dense run of votes is a candidate. Only candidates are aligned.
The thresholds were tuned by hand for recall and speed on benchmarks/overlap.py.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlaudit.overlap.text.ngrams import Hashes, Ngrams, Offsets, buckets, hash_ngrams

Votes = NDArray[np.int64]

_CHUNK, _CHUNK_OVERLAP = 1 << 17, 256  # bytes; a chunk's arrays stay in the processor's cache
_MAX_GAP = 200  # bytes between two n-grams of one region
# A vote is packed into one integer, which sorts fast. From the high bits to the low: the query,
# the offset in the text, and the n-gram's rank by rarity within the query.
_QUERY_SHIFT, _OFFSET_SHIFT = 44, 12
_RANK_MASK, _BELOW_QUERY_MASK = (1 << _OFFSET_SHIFT) - 1, (1 << _QUERY_SHIFT) - 1
_MAX_FREQUENCY = 32  # of an indexed n-gram, in queries: it bounds the votes for each word of text
_FORMULAIC_SHARE = 0.5  # siblings have many of a query's n-grams by chance
_MIN_TABLE_BITS, _SPARE_TABLE_BITS = 16, 5  # at most 1 bucket in 32 is occupied


class _IndexSettings(NamedTuple):
    share: float  # of a query's indexed n-grams, which a region must have
    min_votes: int
    too_frequent: int  # an n-gram that so many queries have is not indexed,
    always_rarest: int  # unless it is one of this many rarest of its query


_SETTINGS = (  # in the order of `NgramSets`
    _IndexSettings(share=0.25, min_votes=3, too_frequent=8, always_rarest=6),
    _IndexSettings(share=0.3, min_votes=3, too_frequent=4, always_rarest=6),
    _IndexSettings(share=0.45, min_votes=5, too_frequent=8, always_rarest=0),
)


class CandidateRegion(NamedTuple):
    query: int
    document: int
    start: int  # in bytes
    end: int


def _concatenated_ranges(starts: Offsets, counts: Offsets) -> Offsets:
    """range(start, start + count) for each pair, in one array."""
    return np.asarray((starts - counts.cumsum() + counts).repeat(counts) + np.arange(counts.sum()))


def _votes_needed(
    indexed: NDArray[np.int64], settings: _IndexSettings, is_formulaic: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """For each query, given how many of its n-grams are indexed."""
    share = np.where(is_formulaic, max(settings.share, _FORMULAIC_SHARE), settings.share)
    minimum = np.full_like(indexed, settings.min_votes)
    if settings.always_rarest:
        # A query with few n-grams must still be found when one of its words is changed.
        minimum = (2 * indexed // 3).clip(2, settings.min_votes)
    return np.asarray(np.maximum(minimum, np.ceil(share * indexed)), np.int64)


class _InvertedIndex:
    """For one set of n-grams."""

    def __init__(
        self, by_query: list[Hashes], settings: _IndexSettings, is_formulaic: NDArray[np.bool_]
    ) -> None:
        by_query = [np.unique(hashes) for hashes in by_query]
        hashes = np.concatenate(by_query)
        queries = np.repeat(np.arange(len(by_query)), [len(own) for own in by_query])
        _, ngram, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        rarest_first = np.lexsort((counts[ngram], queries))
        hashes, frequency = hashes[rarest_first], counts[ngram][rarest_first]
        rank = np.arange(len(queries)) - np.searchsorted(queries, queries)
        is_rarest = (rank < settings.always_rarest) & (frequency <= _MAX_FREQUENCY)
        is_indexed = (frequency < settings.too_frequent) | (is_rarest & ~is_formulaic[queries])
        is_indexed &= rank <= _RANK_MASK
        indexed = np.bincount(queries[is_indexed], minlength=len(by_query))
        self.needed = _votes_needed(indexed, settings, is_formulaic)
        postings = np.flatnonzero(is_indexed & (indexed >= self.needed)[queries])
        postings = postings[hashes[postings].argsort()]
        self.postings = (queries << _QUERY_SHIFT | rank)[postings]  # votes that lack an offset
        self.hashes, self.first_posting, self.posting_counts = np.unique(
            hashes[postings], return_index=True, return_counts=True
        )
        # A one-hash Bloom filter, which spares most n-grams the binary search.
        self.bits = max(_MIN_TABLE_BITS, len(self.hashes).bit_length() + _SPARE_TABLE_BITS)
        self.bloom = np.zeros(1 << self.bits, bool)
        self.bloom[buckets(self.hashes, self.bits)] = True

    def votes(self, ngrams: Ngrams, chunk_start: int, document_starts: Offsets) -> Votes:
        """Offsets are counted as if _MAX_GAP bytes stood between documents."""
        likely = np.flatnonzero(self.bloom.take(buckets(ngrams.hashes, self.bits)))
        hashes, offsets = ngrams.hashes.take(likely), ngrams.offsets.take(likely) + chunk_start
        offsets += (np.searchsorted(document_starts, offsets, "right") - 1) * _MAX_GAP
        order = hashes.argsort()  # a search in sorted order is several times as fast
        hashes = hashes.take(order)
        entries = np.searchsorted(self.hashes, hashes)
        counts = self.posting_counts.take(entries, mode="clip")
        counts[self.hashes.take(entries, mode="clip") != hashes] = 0
        firsts = self.first_posting.take(entries, mode="clip")
        votes = self.postings.take(_concatenated_ranges(firsts, counts))
        return votes | (offsets.take(order) << _OFFSET_SHIFT).repeat(counts)

    def regions(self, votes: Votes, document_starts: Offsets) -> Iterator[CandidateRegion]:
        votes = np.sort(votes)
        # A run of votes ends at a gap, and at a change of query, which looks like a huge gap.
        runs = np.flatnonzero(np.diff(votes >> _OFFSET_SHIFT, prepend=-2 * _MAX_GAP) > _MAX_GAP)
        sizes, queries = np.diff(runs, append=len(votes)), votes.take(runs) >> _QUERY_SHIFT
        long = np.flatnonzero(sizes >= self.needed.take(queries))
        runs, sizes, queries = runs[long], sizes[long], queries[long]
        # An n-gram that repeats within a run counts once.
        ranks = votes[_concatenated_ranges(runs, sizes)] & _RANK_MASK
        run_and_rank = np.sort(np.arange(len(runs)).repeat(sizes) << _OFFSET_SHIFT | ranks)
        distinct = run_and_rank[np.diff(run_and_rank, prepend=-1) > 0] >> _OFFSET_SHIFT
        kept = np.bincount(distinct, minlength=len(runs)) >= self.needed[queries]
        starts = (votes[runs[kept]] & _BELOW_QUERY_MASK) >> _OFFSET_SHIFT
        ends = (votes[(runs + sizes - 1)[kept]] & _BELOW_QUERY_MASK) >> _OFFSET_SHIFT
        bases = document_starts + np.arange(len(document_starts)) * _MAX_GAP
        documents = np.searchsorted(bases, starts, "right") - 1
        columns = queries[kept], documents, starts - bases[documents], ends - bases[documents]
        return map(CandidateRegion, *(column.tolist() for column in columns))


class NgramPrefilter:
    """A formulaic question has no wording of its own, and is indexed by its rare n-grams alone."""

    def __init__(self, questions: Sequence[str], is_formulaic: Sequence[bool]) -> None:
        by_set = zip(*(hash_ngrams(question.encode()) for question in questions), strict=True)
        self._indexes = [
            _InvertedIndex([ngrams.hashes for ngrams in by_query], settings, np.array(is_formulaic))
            for by_query, settings in zip(by_set, _SETTINGS, strict=True)
        ]

    def candidates(self, documents: list[bytes]) -> list[CandidateRegion]:
        """Those of one query may overlap."""
        data, starts = b"\n".join(documents), np.cumsum([0, *(len(text) + 1 for text in documents)])
        votes: dict[_InvertedIndex, list[Votes]] = {index: [] for index in self._indexes}
        for offset in range(0, len(data) + 1, _CHUNK):
            ngram_sets = hash_ngrams(data[offset : offset + _CHUNK + _CHUNK_OVERLAP])
            for index, ngrams in zip(self._indexes, ngram_sets, strict=True):
                votes[index].append(index.votes(ngrams, offset, starts))
        return [
            region
            for index, chunks in votes.items()
            for region in index.regions(np.concatenate(chunks), starts)
        ]
