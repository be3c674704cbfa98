"""Text as tokens that case, spacing, markup and LaTeX do not change."""

import html
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

STEM = 5  # letters by which two forms of a word are taken for one
COMMON = frozenset(
    "about after all also an and any are as at be been being both but by can could did do does "
    "each every find for from get gets given got had has have he her here him his how if in into "
    "is it its just let many may more much must of off on only or other our out over own per she "
    "should so some such than that the their them then there these they this those to total up "
    "was we were what when where which while who will with would you your".split()
)
# Names of LaTeX commands, HTML tags and entities, which the sieve sees as words.
MARKUP = frozenset(
    "amp begin br cdot class dfrac displaystyle div em emph end frac gt href ldots left li lt math "
    "mathbf mathit mathrm mbox nbsp qquad quad quot right span strong sub sup td text textbf "
    "textit textrm tfrac tr".split()
)
OPERATORS = frozenset("+-*/=<>^")
_SIGNS = {"×": "*", "·": "*", "⋅": "*", "÷": "/", "⁄": "/", "−": "-", "–": "-"}
_SIGNS |= {"≤": "le", "≥": "ge", "≠": "ne", "√": "sqrt", "π": "pi", "∞": "infty"}
_COMMANDS = {"times": "*", "cdot": "*", "div": "/", "lt": "<", "gt": ">", "leq": "le", "geq": "ge"}
_COMMANDS |= {"neq": "ne", "dbinom": "binom", "tbinom": "binom", "dots": "", "cdots": ""}
_BRACED = r"\{((?:[^{}]|\{[^{}]{0,80}\}){0,200})\}"
FRACTION = re.compile(rf"\\[dt]?frac\s*(?:{_BRACED}|(\d))\s*(?:{_BRACED}|(\d))", re.I)
# Another element's attributes, such as an SVG path, may be what a question is about.
_STYLED = "a|b|br|code|div|em|font|h[1-6]|i|img|li|m[ino]|math|ol|p|pre|span|strong|su[bp]"
_STYLED += "|table|t[dhr]|ul"
_ATTRIBUTE = r""" [\w-]+=(?:"[^"]{0,200}"|'[^']{0,200}')"""
TAG = rf"</?(?=[A-Za-z])(?:(?i:{_STYLED})(?:{_ATTRIBUTE})+|[A-Za-z][A-Za-z0-9]{{0,9}}) ?/?>"
_TOKEN = re.compile(
    r"[A-Za-z]+(?![^\W\d_\u2e80-\uffff²³¹½¼¾])|\d{1,3}(?:(?:,|\{,\}|,\\!)\d{3})+(?!\d)(?:\.\d+)?"
    r"|\d+(?:\.\d+)?|[^\W\d_\u2e80-\uffff²³¹½¼¾]+|\\[A-Za-z]+|&#?\w{1,8};|\*\*+"
    rf"|{TAG}|[-+*/=<>^]|[^\x00-\x7f]"
)


class Words(NamedTuple):
    tokens: list[str]
    spans: list[tuple[int, int]]


def is_number(token: str) -> bool:
    return token[0].isdecimal()


def is_content(token: str) -> bool:
    return token[0].isalpha() and token not in COMMON and (len(token) > 1 or token > "\u2e80")


def evidence(tokens: Iterable[str]) -> float:
    """About the count of telling words that these are worth."""
    return sum(
        (1 + min(4, len(token))) / 2 if is_number(token) else 1 if is_content(token) else 0.5
        for token in tokens
        if token not in COMMON
    )


def bare(tokens: list[str]) -> list[str]:
    """With 0 for every number."""
    return ["0" if is_number(token) else token for token in tokens]


def plain_numbers(tokens: list[str]) -> list[str]:
    """9.0 as 9, and 6.50 as 6.5."""
    return [token.rstrip("0").rstrip(".") if "." in token else token for token in tokens]


@lru_cache(maxsize=1 << 16)
def _plain(written: str) -> tuple[str, ...]:
    first = written[0]
    if first == "\\":
        name = _COMMANDS.get(name := written[1:].lower(), name)
        return () if not name or name in MARKUP else (name,)
    if first == "&":
        meant = html.unescape(written)
        return () if meant == written else _within(meant)
    if len(written) > 1 and first in "<*":
        return ()
    if written in _SIGNS:
        return (_SIGNS[written],)
    if (usual := unicodedata.normalize("NFKC", written)) != written:
        return ("^", usual) if written in "²³" else _within(usual)
    if first.isdecimal():
        return (re.sub(r"[^\d.]", "", written),)
    return (written.casefold(),) if first.isalpha() or first in OPERATORS else ()


def _within(text: str) -> tuple[str, ...]:
    return tuple(token for written in _TOKEN.findall(text) for token in _plain(written))


def _as_quotient(match: re.Match[str]) -> str:
    """Of the same length, so that places in the text stay true."""
    return f"{match[1] or match[2] or ''}/{match[3] or match[4] or ''}".center(len(match[0]))


def _is_operand(token: str) -> bool:
    return len(token) == 1 or is_number(token)


def words(text: str) -> Words:
    """An operator counts only between numbers or letters, where it is no dash or markup."""
    for _ in range(2 * ("frac" in text.lower())):  # one may hold another
        text = FRACTION.sub(_as_quotient, text)
    found = [(token, match.span()) for match in _TOKEN.finditer(text) for token in _plain(match[0])]
    kept = [
        (token, (start, end))
        for i, (token, (start, end)) in enumerate(found)
        if token not in OPERATORS
        or (
            0 < i < len(found) - 1 and _is_operand(found[i - 1][0]) and _is_operand(found[i + 1][0])
        )
        or (token == "-" and text[end : end + 1].isdecimal() and not text[start - 1].isalpha())
    ]
    return Words([token for token, _ in kept], [span for _, span in kept])
