"""Grids of integers, as puzzles have them: nested lists, or rows of numbers on separate lines."""

import re

Grid = list[list[int]]

_CELL = r"-?\d{1,15}"
_ROW = rf"\[\s*{_CELL}(?:\s*,\s*{_CELL})*+\s*\]"
_NESTED = re.compile(rf"\[\s*{_ROW}(?:\s*,\s*{_ROW})*+\s*,?\s*\]")
_LINE = rf"{_CELL}(?:[ \t]+{_CELL})++[ \t]*"
_LINES = re.compile(rf"{_LINE}(?:\r?\n[ \t]*{_LINE})++")


def parse_grid(text: str) -> Grid | None:
    """The rows of a grid, or None. It needs no parser, so a grid may be of any size."""
    if "\n" not in text and "[" not in text:
        return None
    text = text.strip("`$ \n").removeprefix("json").strip()
    if _NESTED.fullmatch(text):
        rows = re.findall(_ROW, text)
    elif _LINES.fullmatch(text):
        rows = text.splitlines()
    else:
        return None
    return [[int(cell) for cell in re.findall(_CELL, row)] for row in rows]
