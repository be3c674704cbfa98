"""Sentence boundaries in text that mixes prose, LaTeX, Markdown and JSON strings."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

MAX_SENTENCE = 2_400
_LONGEST_CODE = 4_000

DISPLAY_MATH = (
    r"\\\[(?s:.{1,1500}?)\\\]|\$\$[^$]{1,1500}+\$\$"
    r"|\\begin\{(?:align|equation|eqnarray|gather)\*?\}(?s:.{1,1500}?)\\end\{(?:align|eq\w+"
    r"|gather)\*?\}"
)
INLINE_MATH = r"\\\(.{1,300}?\\\)"
ESCAPED_NEWLINE = r"\\n(?!e\b|eq|u\b|ot|abla|mid)"
_SENTENCE = re.compile(
    r"(?:(?!(?<=\$\$|\\\]) [A-Z][a-z])[^.!?\n。！？\\$:：]++"  # a formula may end its sentence
    rf"|{DISPLAY_MATH}|{INLINE_MATH}"
    r"|[:：][*\s]*+(?=\\\[|\$|\\\(|\\b[oe]|[-\d][\d,./]*+\.?\s*(?:\n|$)|\*\*)"  # a value set below
    r"|(?<=[a-z,])\s++(?=\\\[|\$\$|\\begin)"
    r"|[:：$]|\.(?=[^\s\"*\\])(?!\) [A-Z])|(?<=\b[ap]\.m)\.(?= [a-z])|(?<=\bM[rs])\.|(?<=\bMrs)\."
    r"|(?<=\bDr)\."
    rf"|(?<=[\d)])!|(?<=\}})!(?= ?[=$\\])|(?!{ESCAPED_NEWLINE})\\.?"
    r")*+"
)
_GAP = re.compile(rf"(?:[\s.!?。！？]|{ESCAPED_NEWLINE}|(?<=[.!?])[*\")]+)*+")


def stripped(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def sentence_end(text: str, position: int) -> int:
    """Where the sentence that holds `position` stops, before its closing punctuation."""
    match = _SENTENCE.match(text, position, position + MAX_SENTENCE)
    return match.end() if match else position


def sentence_start(text: str, position: int) -> int:
    low = position - 400 if position > 400 else 0
    low = text.rfind("\n", low, position) + 1 or low
    if (found := text.rfind(". ", low, position)) >= 0:
        low = found + 2
    rest = text[low:position]
    if "? " in rest or "\\n" in rest or "。" in rest:
        low += max(rest.rfind(b) + len(b) if b in rest else 0 for b in ("? ", "\\n\\n", "。"))
    return low


def sentence_before(text: str, opening: int) -> Span:
    """The sentence that ends before `opening`, with any formula that is set below it."""
    before = text[opening - 12 if opening > 12 else 0 : opening]
    kept = before.rstrip().removesuffix("\\n\\n").rstrip(" .。")
    anchor = end = opening - len(before) + len(kept)
    if kept.endswith(("\\]", "$$")):
        formula = text.rfind("\\[" if kept[-1] == "]" else "$$", max(0, end - 600), end - 2)
        if formula >= 0:
            lead = text[max(0, formula - 6) : formula]
            anchor = formula - len(lead) + len(lead.rstrip())
    return sentence_start(text, max(0, anchor - 1)), end


def in_code(text: str, position: int) -> bool:
    """Whether it lies in a Python block, where comments and variables answer nothing."""
    fence = text.rfind("```", max(0, position - _LONGEST_CODE), position)
    return fence >= 0 and text.startswith("py", fence + 3)


def skip_gap(text: str, position: int) -> int:
    match = _GAP.match(text, position)
    return match.end() if match else position


def sentences(text: str, start: int) -> Iterator[Span]:
    while (start := skip_gap(text, start)) < len(text):
        end = max(sentence_end(text, start), start + 1)
        yield start, end
        start = end
