"""Which items are of one kind, judged by their text alone."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from rlaudit.core.arrays import Mask, Values

_SHARPNESS = 6  # so that an item of another kind weighs next to nothing
_ROWS_AT_ONCE = 1_000
_FEWEST_PEERS = 4
_REACH_RANK = 8
_ALIKE_ALONE, _ALIKE_AROUND = 0.6, 0.8
_ALL_ALIKE = 0.8  # items this alike weigh the same
_TERM = re.compile(r"[^\W\d_\u4e00-\u9fff]+|\d+|\S")


class Neighbours(NamedTuple):
    """For each item, its nearest others among some chosen ones, nearest first."""

    items: NDArray[np.int64]
    likeness: Values

    @property
    def weights(self) -> Values:
        weights = self.likeness.clip(max=_ALL_ALIKE) ** _SHARPNESS
        return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-30))

    def standing_in(self, kept: Mask, replaced: Mask) -> Values:
        """How many items each counts for, once the `replaced` hand theirs to their neighbours."""
        counts = kept.astype(float)
        np.add.at(counts, self.items[replaced], self.weights[replaced])
        return counts

    def mean(self, values: Values) -> Values:
        return np.asarray(np.einsum("ik,ik...->i...", self.weights, values[self.items]))


def _terms(text: str) -> list[str]:
    words = ["0" if term.isdigit() else term for term in _TERM.findall(text.lower())]
    return words + [f"{a} {b}" for a, b in zip(["", *words], [*words, ""], strict=True)]


class NeighbourIndex:
    """Likeness is shared wording, as a part of what either item shares with its own nearest.

    So a free-written problem is like others of its sort, and unlike any from a template.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        # No weight for rarity: a kind shows in its common words, not in an item's own names.
        vectorizer = TfidfVectorizer(analyzer=_terms, binary=True, use_idf=False, dtype=np.float32)
        self.vectors = vectorizer.fit_transform(texts)
        self.found: dict[tuple[bytes, int], Neighbours] = {}
        self.reach = np.ones(len(texts))
        self.reach = self._search(np.ones(len(texts), bool), _REACH_RANK).likeness[:, -1] + 1e-9

    def _search(self, among: Mask, count: int) -> Neighbours:
        chosen = np.flatnonzero(among)
        items, likenesses, count = [], [], min(count, len(chosen))
        for start in range(0, len(among), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(among)))
            block = (self.vectors[rows] @ self.vectors[chosen].T).toarray() + 1e-3
            block /= np.maximum(self.reach[rows, None], self.reach[chosen])
            block[rows[:, None] == chosen] = 0
            best = np.argpartition(-block, count - 1, axis=1)[:, :count]
            order = np.take_along_axis(best, np.argsort(-np.take_along_axis(block, best, 1)), 1)
            items.append(chosen[order])
            likenesses.append(np.take_along_axis(block, order, 1).astype(float))
        return Neighbours(np.concatenate(items), np.concatenate(likenesses))

    def nearest(self, among: Mask, count: int) -> Neighbours:
        """An item never counts as its own neighbour."""
        if (key := (among.tobytes(), count)) not in self.found:
            self.found[key] = self._search(among, count)
        return self.found[key]

    def have_peers(self, among: Mask, rest: Mask, rank: int | None = None) -> Mask:
        """Whether `among` holds a few items about as like each item as those in `rest` are."""
        if among.sum() <= _FEWEST_PEERS:
            return np.zeros(len(among), bool)
        rank = rank or max(_FEWEST_PEERS, round(_FEWEST_PEERS * rest.sum() / among.sum()))
        theirs = self.nearest(among, _FEWEST_PEERS).likeness[:, -1]
        if rest.sum() < 2:
            return np.asarray(theirs >= _ALIKE_ALONE)
        ratio = theirs / np.maximum(self.nearest(rest, rank).likeness[:, -1], 1e-9)
        # One item's ratio is noisy, so a small gap counts only if its neighbours show it too.
        around = self.nearest(rest, _REACH_RANK).mean(ratio.clip(max=1.2))
        return np.asarray((ratio >= _ALIKE_ALONE) & (around >= _ALIKE_AROUND))


@lru_cache(maxsize=1)
def neighbour_index(texts: tuple[str, ...]) -> NeighbourIndex:
    """Several analyses in a row ask about the same items, and a search costs their square."""
    return NeighbourIndex(texts)
