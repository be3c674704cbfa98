"""Whether a passage is a whole question, or only a part of a longer one of the same template."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from rlaudit.overlap.boilerplate import shared
from rlaudit.overlap.spelling import IGNORED, unmarked

Pieces = tuple[bytes, ...]

_NUMBER = re.compile(rb"\d+(?:\.\d+)?")
_PIECE = re.compile(rb"""\xe2..|\xc2.|[A-Za-z\x80-\xc1\xc3-\xe1\xe3-\xff]+|\n|[^\s\x01'"`$\\]""")
_BRACKETS = bytes.maketrans(b"[{<]}>", b"((()))")
_STOPS = (b".", b"?", b"!", b":", b"\n")
_OPERATORS = (b"+", b"-", b"*", b"/", b"^")
_SEEN = 200  # bytes on either side of a junction: a drawing may have long gaps


def _pieces(plain: bytes) -> list[bytes]:
    """Words, symbols and line ends. Any number is 0, and any bracket round."""
    return _PIECE.findall(_NUMBER.sub(b"0", plain).translate(_BRACKETS))


def _edge(pieces: list[bytes]) -> Pieces:
    """The first two pieces of the first sentence."""
    start = next((at for at, piece in enumerate(pieces) if piece not in _STOPS), len(pieces))
    return tuple(
        takewhile(lambda piece: piece not in _STOPS, map(bytes.lower, pieces[start : start + 2]))
    )


class Junctions:
    """What follows what inside the questions of a benchmark's templates."""

    def __init__(self, questions: Sequence[str], limit: int) -> None:
        read = [_pieces(unmarked(question.encode()).strip(IGNORED)) for question in questions]
        stops = [[at for at, piece in enumerate(one) if piece in _STOPS] for one in read]
        both = list(zip(read, stops, strict=True))
        pairs = shared(map(pairwise, read), 2)
        # In one case throughout, too. A capital after a small letter may begin a question.
        cases = (bytes, bytes.lower, bytes.upper)
        self.pairs = {(case(a), case(b)) for a, b in pairs for case in cases}
        self.openings = shared(
            ([_edge(one[at : at + 6]) for at in ats] for one, ats in both), limit
        )
        self.endings = shared(
            ([_edge(one[max(0, at - 6) : at][::-1]) for at in ats] for one, ats in both), limit
        )

    def runs_across(self, plain: bytes, place: int, is_distinct: bool) -> bool:
        """Whether a question that began before this place would go on after it.

        Sentences next to a distinct question are only other instructions.
        """
        before = _pieces(plain[max(0, place - _SEEN) : place])[::-1]
        after = _pieces(plain[place : place + _SEEN].partition(b"\0")[0])
        before = before[: before.index(b"\0")] if b"\0" in before else before
        if not before or not after:
            return False
        if before[0] in _STOPS or after[0] in _STOPS:
            ending, opening = _edge(before), _edge(after)
            is_inner = ending in self.endings and opening in self.openings
            return bool(ending and opening) and is_inner and not is_distinct
        if after[0] in _OPERATORS and after[1:2] == [b"0"] and len(before[0]) == 1:
            return True
        if before[0] in _OPERATORS and before[1:2] == [b"0"] and after[0] == b"0":
            return True
        # A comma says little, unless what lies beyond it fits as well.
        if after[:2] in ([b","], [b",", b"\n"]):
            return False
        around = before[: 1 + (before[0] == b",")][::-1] + after[: 1 + (after[0] == b",")]
        return self.pairs.issuperset(pairwise(around))
