"""A nearest-neighbour index over questions, by their wording alone.

A question's likelihood and difficulty depend far more on its type (its template or topic) than on
exposure. So items are only ever compared with similar ones.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

from rlaudit.core.arrays import Mask, Values

_ROWS_AT_ONCE = 1_000  # bounds the memory of the dense similarity matrix
_TERM = re.compile(r"[^\W\d_\u4e00-\u9fff]+|\d+|\S")  # a word, a number, or any one other sign
# The rest were set by hand.
_WEIGHT_EXPONENT = 6  # so that an item of another type weighs next to nothing
_SIMILARITY_CAP = 0.8  # items this similar all weigh the same
_SCALE_RANK = 8  # similarities are relative to that of an item's 8th nearest neighbour
_FEWEST_MATCHES = 4
# How similar an item's matches must be, relative to its neighbours in its own set: for the item
# itself, and on average around it.
_MIN_RATIO, _MIN_LOCAL_RATIO = 0.6, 0.8
_RATIO_CAP = 1.2  # so that one very well matched neighbour does not make up for the others


class Neighbours(NamedTuple):
    """For each item, its nearest others among some candidates, nearest first."""

    items: NDArray[np.int64]
    similarity: Values

    @property
    def weights(self) -> Values:
        """Each row sums to 1."""
        weights = self.similarity.clip(max=_SIMILARITY_CAP) ** _WEIGHT_EXPONENT
        return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-30))

    def mean(self, values: Values) -> Values:
        """For each item, the weighted mean of its neighbours' values."""
        return np.asarray(np.einsum("ik,ik...->i...", self.weights, values[self.items]))


def _terms(text: str) -> list[str]:
    """Words and word pairs, with every number as "0"."""
    words = ["0" if term.isdigit() else term for term in _TERM.findall(text.lower())]
    return words + [f"{a} {b}" for a, b in zip(["", *words], [*words, ""], strict=True)]


class NeighbourIndex:
    """Similarity is the cosine of two items' terms, relative to their own nearest neighbours'.

    So a free-form problem is similar to other free-form ones, and to none from a template.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        # No IDF: a problem's type shows in its common words, not in its own names.
        vectorizer = TfidfVectorizer(analyzer=_terms, binary=True, use_idf=False, dtype=np.float32)
        self._vectors = vectorizer.fit_transform(texts)
        self._searches: dict[tuple[bytes, int], Neighbours] = {}
        self._scale = np.ones(len(texts))  # the first search is in plain cosines
        everything = np.ones(len(texts), bool)
        self._scale = self._search(everything, _SCALE_RANK).similarity[:, -1] + 1e-9

    def _search(self, among: Mask, count: int) -> Neighbours:
        candidates = np.flatnonzero(among)
        count = min(count, len(candidates))
        items, similarities = [], []
        for start in range(0, len(among), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(among)))
            # The offset lets items that share no term still outrank the item itself.
            block = (self._vectors[rows] @ self._vectors[candidates].T).toarray() + 1e-3
            block /= np.maximum(self._scale[rows, None], self._scale[candidates])
            block[rows[:, None] == candidates] = 0
            top = np.argpartition(-block, count - 1, axis=1)[:, :count]
            order = np.take_along_axis(top, np.argsort(-np.take_along_axis(block, top, 1)), 1)
            items.append(candidates[order])
            similarities.append(np.take_along_axis(block, order, 1).astype(float))
        return Neighbours(np.concatenate(items), np.concatenate(similarities))

    def nearest(self, among: Mask, count: int) -> Neighbours:
        """An item never counts as its own neighbour."""
        key = among.tobytes(), count
        if key not in self._searches:
            self._searches[key] = self._search(among, count)
        return self._searches[key]

    def has_matches(self, candidates: Mask, own_set: Mask, rank: int | None = None) -> Mask:
        """Whether a few `candidates` are about as similar to each item as its `own_set` is.

        The yardstick is the item's neighbour of that `rank` in its own set. By default the rank
        allows for the two sets' sizes.
        """
        if candidates.sum() <= _FEWEST_MATCHES:
            return np.zeros(len(candidates), bool)
        scaled_rank = round(_FEWEST_MATCHES * own_set.sum() / candidates.sum())
        rank = rank or max(_FEWEST_MATCHES, scaled_rank)
        similarity = self.nearest(candidates, _FEWEST_MATCHES).similarity[:, -1]
        if own_set.sum() < 2:
            return np.asarray(similarity >= _MIN_RATIO)
        ratio = similarity / np.maximum(self.nearest(own_set, rank).similarity[:, -1], 1e-9)
        # One item's ratio is noisy, so a small gap counts only if its neighbours show it too.
        local_ratio = self.nearest(own_set, _SCALE_RANK).mean(ratio.clip(max=_RATIO_CAP))
        return np.asarray((ratio >= _MIN_RATIO) & (local_ratio >= _MIN_LOCAL_RATIO))


@lru_cache(maxsize=1)
def neighbour_index(texts: tuple[str, ...]) -> NeighbourIndex:
    """Cached: several analyses in a row use the same items, and a search is quadratic in them."""
    return NeighbourIndex(texts)
