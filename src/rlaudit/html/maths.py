"""A question's LaTeX as MathML, which browsers draw without a script. Responses stay as written."""

import html
import re
from functools import lru_cache
from xml.etree.ElementTree import Element

from markupsafe import Markup

# Pandoc's rule for dollars, under which "$5 and $6" is money.
_FORMULA = re.compile(
    r"\$\$([^$]{1,300})\$\$|\\\[(.{1,300}?)\\\]|\\\((.{1,300}?)\\\)"
    r"|(?<!\\)\$(?!\s)([^$]{1,300})(?<![\s\\])\$(?!\d)",
    re.DOTALL,
)
_DEFINES = re.compile(r"\\(?:(?:re)?new|def|Declare)")
_TAGS = frozenset(
    "math mrow mi mn mo mtext mfrac msqrt mroot msub msup msubsup mover munder munderover "
    "mtable mtr mtd".split()
)
_MOST_MARKUP = 4_000  # characters for one question, so that a page stays small


def _sanitised(element: Element) -> Markup:
    """From known tags and escaped text alone: the source could name links and styles."""
    text = html.unescape(element.text or "")
    if text.startswith("\\") and len(text) > 1:
        raise ValueError("an unknown command")
    if element.tag == "mspace":
        return Markup("<mtext>&nbsp;</mtext>")
    tag = Markup(element.tag if element.tag in _TAGS else "mrow")
    is_binomial = element.get("linethickness") == "0"
    no_bar = Markup(' linethickness="0"' if is_binomial else "")
    inside = Markup("").join([text, *map(_sanitised, element)])
    return Markup("<{0}{1}>{2}</{0}>").format(tag, no_bar, inside)


def _as_mathml(source: str) -> Markup | None:
    from latex2mathml.converter import convert_to_element

    if _DEFINES.search(source) or source.count("{") != source.count("}"):
        return None
    try:
        return _sanitised(convert_to_element(source))
    except Exception:  # the converter has many kinds of error, with no common base
        return None


@lru_cache(maxsize=256)
def with_maths(text: str) -> Markup:
    parts: list[str] = []
    at = size = 0
    for match in _FORMULA.finditer(text):
        if size < _MOST_MARKUP and (drawn := _as_mathml(next(filter(None, match.groups())))):
            parts += [text[at : match.start()], drawn]
            at, size = match.end(), size + len(drawn)
    return Markup("").join([*parts, text[at:]])
