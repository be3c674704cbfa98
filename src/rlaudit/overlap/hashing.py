"""Hash the words, and pairs of words, of UTF-8 text, with no loop over its words."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlaudit.overlap.words import COMMON, MARKUP, STEM

Hashes = NDArray[np.uint64]
Places = NDArray[np.int64]

_ODD = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
_GAP = ord(" ")
_FOLDED = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if chr(byte).isalnum() else _GAP
    for byte in range(256)
)
_ASCII = _FOLDED[:128] + b" " * 128
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_SKIP_BITS = 17
_IDEOGRAPHS = 0xE3  # from this first byte on, a character is a word


class Grams(NamedTuple):
    hashes: Hashes
    places: Places  # in bytes


def slots(hashes: Hashes, bits: int) -> Places:
    return (hashes >> np.uint64(64 - bits)).view(np.int64)


@cache
def _skipped() -> NDArray[np.bool_]:
    """A few other words share a slot with these, and are skipped in items and corpus alike."""
    heads = np.array([int.from_bytes(word.encode()[:8], "little") for word in COMMON | MARKUP])
    table = np.zeros(1 << _SKIP_BITS, bool)
    table[slots(heads.astype(np.uint64) * _ODD[0], _SKIP_BITS)] = True
    return table


@cache
def _folded_pairs() -> NDArray[np.uint8]:
    """For each two-byte character, its lower case, or zeros if it is no letter."""
    lower = (chr(code).lower().encode() if chr(code).isalpha() else b"" for code in range(0x800))
    return np.array([[*pair] if len(pair) == 2 else [0, 0] for pair in lower], np.uint8)


def _fold_beyond_ascii(text: NDArray[np.uint8]) -> Places:
    """Returns the places at which ideographs begin and end."""
    leads = np.flatnonzero(text >= 0xC0)
    first, second = text[leads].astype(int), text[leads + 1]
    pairs = leads[short := first < 0xE0]
    folded = _folded_pairs()[(first[short] & 31) << 6 | second[short] & 63]
    text[pairs], text[pairs + 1] = folded.T
    is_sign = (first == 0xE2) | (first == 0xEF) | ((first == _IDEOGRAPHS) & (second == 0x80))
    text[leads[is_sign][:, None] + np.arange(3)] = 0
    ideographs = leads[(first >= _IDEOGRAPHS) & (first < 0xEF) & ~is_sign]
    return np.concatenate([ideographs, ideographs + 3])


def _pairs(stems: Hashes, starts: Places) -> Grams:
    return Grams(stems[:-1] * _ODD[0] + stems[1:] * _ODD[1], starts[:-1])


def rough_tokens(data: bytes) -> list[bytes]:
    """Runs of ASCII letters and digits, in lower case."""
    return data.translate(_ASCII).split()


def grams(data: bytes) -> tuple[Grams, Grams, Grams]:
    """Three sorts, without common words.

    Pairs of words outlast other numbers. Pairs of tokens, and of successive numbers, pin down a
    formula. Single tokens outlast a rewording.
    """
    folded = bytearray(b" " + data.translate(_FOLDED) + b" " * 12)
    text = np.frombuffer(folded, np.uint8)
    breaks = None if data.isascii() else _fold_beyond_ascii(text)
    kinds = (text > _GAP).view(np.uint8) + (text > 64).view(np.uint8)  # gap, digit or letter
    changes = kinds[1:] != kinds[:-1]
    if breaks is not None:
        changes[breaks - 1] = True
    edges = np.flatnonzero(changes) + 1
    tokens = np.flatnonzero(text.take(edges[:-1]) > _GAP)
    starts = edges.take(tokens)
    lengths = edges.take(tokens + 1) - starts
    eight_from = np.ndarray(len(text) - 7, "<u8", folded, strides=(1,))
    heads = eight_from[starts] & _FIRST_BYTES.take(lengths, mode="clip")
    kept = np.flatnonzero(~_skipped().take(slots(heads * _ODD[0], _SKIP_BITS)))
    stems, starts = heads.take(kept) & _FIRST_BYTES[STEM], starts.take(kept) - 1
    is_letter = stems & np.uint64(0xC0) > 0
    telling, numbers = np.flatnonzero(is_letter), np.flatnonzero(~is_letter)
    every, figures = _pairs(stems, starts), _pairs(stems[numbers] + _ODD[2], starts[numbers])
    return (
        _pairs(stems.take(telling), starts.take(telling)),
        Grams(np.r_[every.hashes, figures.hashes], np.r_[every.places, figures.places]),
        Grams(stems * _ODD[1], starts),
    )
