"""Which items are of one kind, judged by their text alone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]

_SHARPNESS = 3  # so that an item of another kind weighs next to nothing
_ROWS_AT_ONCE = 1_000
_FEWEST_PEERS = 4
_ALIKE_ENOUGH = 0.6
_TERM = re.compile(r"[^\W\d_\u4e00-\u9fff]+|\d+|\S")


class Neighbours(NamedTuple):
    """For each item, its nearest others among some chosen ones, nearest first."""

    items: NDArray[np.int64]
    likeness: Values

    @property
    def weights(self) -> Values:
        weights = self.likeness**_SHARPNESS
        return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-30))

    def mean(self, values: Values) -> Values:
        return np.asarray(np.einsum("ik,ik...->i...", self.weights, values[self.items]))


def _terms(text: str) -> list[str]:
    words = ["0" if term.isdigit() else term for term in _TERM.findall(text.lower())]
    return words + [f"{a} {b}" for a, b in zip(["", *words], [*words, ""], strict=True)]


class Kinds:
    def __init__(self, texts: Sequence[str]) -> None:
        # No weight for rarity: a kind shows in its common words, not in an item's own names.
        vectorizer = TfidfVectorizer(analyzer=_terms, binary=True, use_idf=False)
        self.vectors = vectorizer.fit_transform(texts)

    def nearest(self, among: Mask, count: int) -> Neighbours:
        """An item is never its own neighbour."""
        chosen = np.flatnonzero(among)
        indexes, likenesses = [], []
        for start in range(0, len(among), _ROWS_AT_ONCE):
            block = (self.vectors[start : start + _ROWS_AT_ONCE] @ self.vectors[chosen].T).toarray()
            block += 1e-3
            block[np.arange(start, start + len(block))[:, None] == chosen] = 0
            order = np.argsort(-block, axis=1, kind="stable")[:, :count]
            indexes.append(chosen[order])
            likenesses.append(np.take_along_axis(block, order, 1))
        return Neighbours(np.concatenate(indexes), np.concatenate(likenesses))

    def have_peers(self, among: Mask, rest: Mask, rank: int | None = None) -> Mask:
        """Whether `among` holds a few items about as like each item as those in `rest` are."""
        if among.sum() <= _FEWEST_PEERS:
            return np.zeros(len(among), bool)
        rank = rank or max(_FEWEST_PEERS, round(_FEWEST_PEERS * rest.sum() / among.sum()))
        theirs = self.nearest(among, _FEWEST_PEERS).likeness[:, -1]
        ours = self.nearest(rest, rank).likeness[:, -1] if rest.any() else 0
        return np.asarray(theirs >= _ALIKE_ENOUGH * ours)
