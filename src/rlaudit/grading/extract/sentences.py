"""Sentence boundaries in text that mixes prose, LaTeX, Markdown and JSON strings."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# How far a search for each of these goes, which keeps extraction linear in the response's length.
MAX_SENTENCE = 2_400
_MAX_SENTENCE_LOOKBACK = 400
_MAX_FORMULA_LOOKBACK = 600
_MAX_CODE_BLOCK = 4_000
# Room for the punctuation and white space between two sentences, and before a displayed formula.
_SENTENCE_GAP, _FORMULA_GAP = 12, 6

DISPLAY_MATH = (
    r"\\\[(?s:.{1,1500}?)\\\]|\$\$[^$]{1,1500}+\$\$"
    r"|\\begin\{(?:align|equation|eqnarray|gather)\*?\}(?s:.{1,1500}?)\\end\{(?:align|eq\w+"
    r"|gather)\*?\}"
)
INLINE_MATH = r"\\\(.{1,300}?\\\)"
# A line break as JSON writes it, but not the start of \ne, \neq, \nu, \not, \nabla or \nmid.
ESCAPED_NEWLINE = r"\\n(?!e\b|eq|u\b|ot|abla|mid)"
# A sentence, without its closing punctuation. It runs on through formulas, decimal points,
# abbreviations ("Mr.", "p.m.") and factorials.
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
# What lies between two sentences.
_GAP = re.compile(rf"(?:[\s.!?。！？]|{ESCAPED_NEWLINE}|(?<=[.!?])[*\")]+)*+")


def stripped(text: str, start: int, end: int) -> Span:
    """The span without the white space at its ends."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def sentence_end(text: str, position: int) -> int:
    """Where the sentence that holds `position` stops, before its closing punctuation."""
    match = _SENTENCE.match(text, position, position + MAX_SENTENCE)
    return match.end() if match else position


def sentence_start(text: str, position: int) -> int:
    low = max(0, position - _MAX_SENTENCE_LOOKBACK)
    low = text.rfind("\n", low, position) + 1 or low
    if (full_stop := text.rfind(". ", low, position)) >= 0:
        low = full_stop + 2
    rest = text[low:position]
    if "? " in rest or "\\n" in rest or "。" in rest:
        low += max(rest.rfind(b) + len(b) if b in rest else 0 for b in ("? ", "\\n\\n", "。"))
    return low


def previous_sentence_start(text: str, opening: int) -> int:
    """The start of the sentence before the one that starts at `opening`."""
    return sentence_start(text, max(0, opening - len(".\n\n")))


def sentence_before(text: str, opening: int) -> Span:
    """The sentence that ends before `opening`, with any formula that is set below it."""
    before = text[max(0, opening - _SENTENCE_GAP) : opening]
    kept = before.rstrip().removesuffix("\\n\\n").rstrip(" .。")
    anchor = end = opening - len(before) + len(kept)
    if kept.endswith(("\\]", "$$")):
        formula = text.rfind(
            "\\[" if kept[-1] == "]" else "$$", max(0, end - _MAX_FORMULA_LOOKBACK), end - 2
        )
        if formula >= 0:
            lead = text[max(0, formula - _FORMULA_GAP) : formula]
            anchor = formula - len(lead) + len(lead.rstrip())
    return sentence_start(text, max(0, anchor - 1)), end


def in_code(text: str, position: int) -> bool:
    """Whether `position` is in a Python code block, whose comments and variables are no answers."""
    fence = text.rfind("```", max(0, position - _MAX_CODE_BLOCK), position)
    return fence >= 0 and text.startswith("py", fence + len("```"))


def skip_gap(text: str, position: int) -> int:
    match = _GAP.match(text, position)
    return match.end() if match else position


def sentences(text: str, start: int) -> Iterator[Span]:
    while (start := skip_gap(text, start)) < len(text):
        end = max(sentence_end(text, start), start + 1)
        yield start, end
        start = end
