"""Rewrites multi-line LaTeX (`aligned`, `cases`, `array`) as one line for the parser."""

import re

from rlaudit.grading.equivalence.parsing.notation import WORD

_ENVIRONMENTS = (
    "aligned|align|alignat|eqnarray|gather|gathered|split|equation|multline|d?cases|array"
)
# One environment, perhaps after the "\{" of a system of equations.
_BLOCK = re.compile(
    rf"(?P<brace>\\\{{\s*)?\\begin\{{(?P<name>(?:{_ENVIRONMENTS})\*?)\}}(?:\s*\{{[lcr|\d ]+\}})?"
    r"(?P<body>.*)\\end\{(?P=name)\}"
)
_INNER_BLOCK = re.compile(r"\\begin\{(\w+)\}.*?\\end\{\1\}")
_ROW_BREAK, _COLUMN_BREAK = "\ue002", "\ue003"  # those of an inner matrix, hidden for now
_RELATION = re.compile(r"[=<>]|\\(?:approx|equiv|[lg]eq?|neq?|in)\b")
_CONTINUES = re.compile(r"[=<>+*-]|\\(?:approx|equiv|[lg]eq?|times|cdot)\b")
_NUMBERING = re.compile(r"\\(?:tag\*?|label)\s*\{[^{}]*\}|\\no(?:number|tag)\b")
_THEREFORE = re.compile(r"^\s*\\(?:Rightarrow|Longrightarrow|implies|therefore|iff)\b")

CONDITION_WORD = r"(?:if|for|when|whenever)\b"
_OTHERWISE = re.compile("otherwise|else|elsewhere|o\\.?w")
# "n is even", or "odd n".
_PARITY = re.compile(r"\b([A-Za-z])(?: is)? (even|odd)\b|\b(even|odd) ([A-Za-z])\b")


def _condition(text: str) -> str:
    text = re.sub(rf"^{CONDITION_WORD}", "", text.replace(WORD, "").strip(" ,.;"))
    if _OTHERWISE.fullmatch(text):
        return "0 = 0"
    return _PARITY.sub(
        lambda m: rf"{m[1] or m[4]} = {int('odd' in m.groups())} \pmod{{2}}", text
    ).strip()


def piecewise(rows: list[tuple[str, str]]) -> str:
    """Rows of a value and its condition in words, as the `cases` block that the parser takes."""
    cells = (f"{value.strip(' ,;')} & {_condition(condition)}" for value, condition in rows)
    return r"\begin{cases}" + r" \\ ".join(cells) + r"\end{cases}"


def _rows(body: str) -> list[str]:
    body = _INNER_BLOCK.sub(
        lambda m: m[0].replace("\\\\", _ROW_BREAK).replace("&", _COLUMN_BREAK), body
    )
    rows = (_THEREFORE.sub("", row).strip() for row in _NUMBERING.sub("", body).split("\\\\"))
    return [row for row in rows if row.strip("& ")]


def _join_rows(rows: list[str]) -> str:
    """Joins rows into a line. One that opens with an operator continues the row before it."""
    line = ""
    for row in rows:
        row = row.replace("&", " ").strip(" ,.;")
        line += f" {row}" if not line or _CONTINUES.match(row) else f", {row}"
    return line


def _rewrite_block(block: re.Match[str]) -> str:
    rows = _rows(block["body"])
    cells = [row.split("&") for row in rows]
    if "cases" in block["name"] or block["brace"]:
        if cells and all(len(row) == 2 and not _RELATION.match(row[1].strip()) for row in cells):
            if not any(_RELATION.search(value) for value, _ in cells):
                return piecewise([(value, condition) for value, condition in cells])
    if block["name"] == "array" and not _RELATION.search(block["body"]):
        return block[0]  # a matrix
    return _join_rows(rows)


def without_blocks(text: str) -> str:
    text = _BLOCK.sub(_rewrite_block, text, count=1)
    return text.replace(_ROW_BREAK, "\\\\").replace(_COLUMN_BREAK, "&").strip()
