"""Hash the unigrams and bigrams of UTF-8 text with NumPy, with no Python loop over its words."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlaudit.overlap.text.tokens import MARKUP, STEM_LENGTH, STOPWORDS

Hashes = NDArray[np.uint64]
Offsets = NDArray[np.int64]

# Large odd constants, for multiplicative hashing.
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
_SPACE = ord(" ")
_BEFORE_LETTERS = ord("A") - 1  # digits lie between the space and this
_NON_ASCII = bytes(range(128, 256))
_FOLDED_ASCII = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() else _SPACE for byte in range(128)
)
_FOLD = _FOLDED_ASCII + _NON_ASCII
_FOLD_TO_ASCII = _FOLDED_ASCII + b" " * len(_NON_ASCII)
_PREFIX_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)  # by byte count
_PADDING = b" " * 12  # so that eight bytes can be read from any token, even after half a character
_STOPWORD_TABLE_BITS = 17  # 128 KB, in which a word collides with a stopword about once in 1,000
_FIRST_CJK_BYTE = 0xE3  # a character whose first byte is this or higher is a word by itself


class Ngrams(NamedTuple):
    hashes: Hashes
    offsets: Offsets  # in bytes


class NgramSets(NamedTuple):
    """The n-grams of one text, without its stopwords. Each set survives one kind of change."""

    word_bigrams: Ngrams  # skipping numbers, so they survive changed numbers
    token_bigrams: Ngrams  # of adjacent tokens and of successive numbers: they identify a formula
    unigrams: Ngrams  # they survive a rewording


def buckets(hashes: Hashes, bits: int) -> NDArray[np.int64]:
    """Each hash's index in a table of 2**bits entries."""
    return (hashes >> np.uint64(64 - bits)).view(np.int64)


@cache
def _stopword_table() -> NDArray[np.bool_]:
    """The few other words that collide with these are skipped in queries and corpus alike."""
    prefixes = [int.from_bytes(word.encode()[:8], "little") for word in STOPWORDS | MARKUP]
    hashes = np.array(prefixes).astype(np.uint64) * _MULTIPLIERS[0]
    table = np.zeros(1 << _STOPWORD_TABLE_BITS, bool)
    table[buckets(hashes, _STOPWORD_TABLE_BITS)] = True
    return table


@cache
def _two_byte_lower_case() -> NDArray[np.uint8]:
    """For each two-byte character, its lower case, or zeros if it is not a letter."""
    lower = (chr(code).lower().encode() if chr(code).isalpha() else b"" for code in range(0x800))
    return np.array([[*pair] if len(pair) == 2 else [0, 0] for pair in lower], np.uint8)


def _fold_non_ascii(text: NDArray[np.uint8]) -> Offsets:
    """Lowers letters and blanks punctuation, in place. Returns the edges of CJK characters."""
    leads = np.flatnonzero(text >= 0xC0)
    first, second = text[leads].astype(int), text[leads + 1]
    is_two_byte = first < 0xE0
    code_points = (first[is_two_byte] & 0x1F) << 6 | second[is_two_byte] & 0x3F
    two_byte = leads[is_two_byte]
    text[two_byte], text[two_byte + 1] = _two_byte_lower_case()[code_points].T
    # Symbols and punctuation: U+2000 to U+303F, and U+F000 to U+FFFF.
    is_symbol = (first == 0xE2) | (first == 0xEF) | ((first == _FIRST_CJK_BYTE) & (second == 0x80))
    text[leads[is_symbol][:, None] + np.arange(3)] = 0
    cjk = leads[(first >= _FIRST_CJK_BYTE) & (first < 0xEF) & ~is_symbol]
    return np.concatenate([cjk, cjk + 3])


def _stems(data: bytes) -> tuple[Hashes, Offsets]:
    """The first bytes, as an integer, and the offset of each token that is not a stopword."""
    folded = bytearray(b" " + data.translate(_FOLD) + _PADDING)
    text = np.frombuffer(folded, np.uint8)
    cjk_edges = None if data.isascii() else _fold_non_ascii(text)
    # 0 for a space, 1 for a digit and 2 for a letter. A token is a run of 1s or of 2s.
    classes = (text > _SPACE).view(np.uint8) + (text > _BEFORE_LETTERS).view(np.uint8)
    changes = classes[1:] != classes[:-1]
    if cjk_edges is not None:
        changes[cjk_edges - 1] = True
    edges = np.flatnonzero(changes) + 1
    tokens = np.flatnonzero(text.take(edges[:-1]) > _SPACE)
    starts = edges.take(tokens)
    lengths = edges.take(tokens + 1) - starts
    eight_bytes_at = np.ndarray(len(text) - 7, "<u8", folded, strides=(1,))
    prefixes = eight_bytes_at[starts] & _PREFIX_MASKS.take(lengths, mode="clip")
    is_stopword = _stopword_table().take(buckets(prefixes * _MULTIPLIERS[0], _STOPWORD_TABLE_BITS))
    kept = np.flatnonzero(~is_stopword)
    return prefixes.take(kept) & _PREFIX_MASKS[STEM_LENGTH], starts.take(kept) - 1


def _bigrams(stems: Hashes, offsets: Offsets) -> Ngrams:
    return Ngrams(stems[:-1] * _MULTIPLIERS[0] + stems[1:] * _MULTIPLIERS[1], offsets[:-1])


def hash_ngrams(data: bytes) -> NgramSets:
    stems, offsets = _stems(data)
    is_word = stems & np.uint64(0xC0) > 0  # a digit's byte has neither of the top two bits
    words, numbers = np.flatnonzero(is_word), np.flatnonzero(~is_word)
    adjacent = _bigrams(stems, offsets)
    numeric = _bigrams(stems[numbers] + _MULTIPLIERS[2], offsets[numbers])
    return NgramSets(
        word_bigrams=_bigrams(stems.take(words), offsets.take(words)),
        token_bigrams=Ngrams(
            np.r_[adjacent.hashes, numeric.hashes], np.r_[adjacent.offsets, numeric.offsets]
        ),
        unigrams=Ngrams(stems * _MULTIPLIERS[1], offsets),
    )


def ascii_tokens(data: bytes) -> list[bytes]:
    """Runs of ASCII letters and digits, in lower case. Far faster than `tokenize`."""
    return data.translate(_FOLD_TO_ASCII).split()
