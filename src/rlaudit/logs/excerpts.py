"""A response cut into marked pieces, shortened around its marks where it is too long to show."""

import re
from typing import NamedTuple

from rlaudit.logs.evidence import Mark

_MAX_MARKS = 80
_BLANK_LINES = re.compile(r"\n(?: {0,8}\n)+")
_BOUNDARY = re.compile(r"[.?] +|\n+")
_ANSWERS = ("correct", "wrong", "undecided")


class Piece(NamedTuple):
    text: str
    kind: str  # "" for plain text, "gap" for what is left out, else the mark's kind


def key_marks(marks: list[Mark]) -> list[Mark]:
    """The marks that tell the story: each change of verdict, the last answer, and any fault."""
    answers = [mark for mark in marks if mark[2] in _ANSWERS]
    turns = [
        m for i, m in enumerate(answers) if i in (0, len(answers) - 1) or m[2] != answers[i - 1][2]
    ]
    turns = turns if len(turns) <= 5 else turns[:3] + turns[-2:]
    return sorted(turns + [mark for mark in marks if mark[2] in ("fault", "run_on")])


def drawn_marks(marks: list[Mark]) -> list[Mark]:
    return (
        marks if len(marks) <= _MAX_MARKS else sorted({*marks[: _MAX_MARKS - 8], *key_marks(marks)})
    )


def _windows(text: str, marks: list[Mark], budget: int) -> list[tuple[int, int]]:
    length = len(text)
    if length <= budget:
        return [(0, length)]
    centres = [*(start for start, _, _ in key_marks(marks)), length]
    reach = budget // (2 * len(centres))
    windows: list[tuple[int, int]] = []
    for centre in centres:
        low, high = max(0, centre - reach), min(length, centre + reach)
        if low and (start := _BOUNDARY.search(text, low, centre - reach // 2)):
            low = start.end()
        if high < length:
            high = max(text.rfind(" ", centre + reach // 2, high), 0) or high
        if windows and low <= windows[-1][1] + 40:
            low = windows.pop()[0]
        windows.append((low, high))
    return windows


def key_passages(text: str, marks: list[Mark], budget: int) -> list[Piece]:
    """Without blank lines, so that the whole story fits on a screen."""
    return [Piece(_BLANK_LINES.sub("\n", p.text), p.kind) for p in pieces(text, marks, budget)]


def pieces(text: str, marks: list[Mark], budget: int) -> list[Piece]:
    result, at = [], 0
    for low, high in _windows(text, marks, budget):
        if low > at:
            result.append(Piece(f"{low - at:,} characters left out", "gap"))
            at = low
        for start, end, kind in drawn_marks(marks):
            start, end = max(start, at), min(end, high)
            if start < end:
                result += [Piece(text[at:start], ""), Piece(text[start:end], kind)]
                at = end
        result.append(Piece(text[at:high], ""))
        at = high
    return [piece for piece in result if piece.text]
