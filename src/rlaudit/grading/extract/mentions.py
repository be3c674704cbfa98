"""Find the values that a sentence mentions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlaudit.grading.equivalence.numerals import NUMERAL, SPOKEN_OPERATOR
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.equivalence.units import SCALES, is_unit
from rlaudit.grading.extract.sentences import DISPLAY_MATH, INLINE_MATH

_FUNCTION = r"(?:sqrt|cbrt|pi|sin|cos|tan|log|ln|exp|infinity)"
_PLAIN_RUN = (
    r"(?:[-\d+/^=.]++"
    r"|\[(?:\[[-\d.,/ ]+\],? ?)+\]"  # a matrix as code writes it
    rf"|[(\[](?:[^()\[\]A-Za-z\n]|\\[a-z]++|{_FUNCTION}|[a-z](?![a-z]))*+[)\]]"
    r"|\\(?:text|mathrm|mbox)\w*\s*\{[^{}]*\}|\\[a-zA-Z]++|\\[^()\[\]]"
    rf"|(?<![A-Za-z'’])(?:{_FUNCTION}|[A-Za-z])(?![A-Za-z'’&])|(?<=[\d)}}])[a-z]{{2,3}}\b"
    r"|,(?=\d)|:(?=\d)|(?<=\d ):(?= \d)|(?<!\*)\*(?!\*)|(?<=[\d)])\*\*(?=[\d(]|[a-z]\b)"
    r"|(?<!\d) | (?!\(|\$)"  # "12 (3 x 4)" is a value and an aside
    r"|<(?![</a-z])|[^\sA-Za-z,;:*\"'’`#@”“&|\\?<\u3000-\u9fff\uff00-\uffef]"
    r")++"
)
_PIECE = re.compile(
    rf"(?P<math>{DISPLAY_MATH}|{INLINE_MATH}"
    r"|(?<!\\)\$(?![\d,.]++[ *]++(?:[A-Za-z(]{2}|[-+*/x=×] \$|a ))(?:[^$\n\\]|\\.){1,300}+\$(?!\d))"
    r"|[A-Za-z'’]{2,}+(?<!sqrt)(?<!\bpi)(?!\()[ ,]*+(?:[a-z]{2,}+(?<!sqrt)(?<!\bpi)(?!\()[ ,]*+)*+"
    r"|<<[^<>]{0,80}>>|</?\w+>|\s++"  # GSM8K's calculator notes, and tags
    rf"|(?P<plain>{_PLAIN_RUN})"
)
HAS_VALUE = re.compile(r"[\dπ∞½¼¾⅓⅔]|pi\b|infty|infinity")
_SPELLED = re.compile(rf"\b{NUMERAL}", re.I)
_ARTICLE = re.compile(r"(?:&|[aAI] (?=[\d$])|[-•] (?=\D)|\d+\. |[\s)\].,]|\\(?:approx|quad)|≈)*+")
_DANGLING = re.compile(r"(?:[\s.,(\[=+*/×-]|\\[,; ]|\\tag\{\d+\}|\\$|(?<=\d) [aAI]\b)++$")
_SEVERAL_ASSIGNMENTS = re.compile(r"=[^=]*(?:,|\bor\b|\band\b)[^=,]{1,24}=")
_BROKEN_LINK = re.compile(r"(?:^|= ?)(-?\d+(?:\.\d+)?) ?= ?(-?\d+(?:\.\d+)?)$")
_SUFFIX = re.compile(
    rf"(?: {SPOKEN_OPERATOR} (?:pi\b|\d++(?:\.\d++)?(?![,.]\d| [a-z]))|(?: times)? root \d++"
    r"| and a half| squared| cubed"
    r"| factorial| [ap]\.?m\b\.?"
    r"| [AP]\.?M\b| (?P<power>square |cubic )?(?P<word>[A-Za-z]+)(?:\^\d|[²³])?|\s?[万亿])"
)
_ALIGNED = re.compile(
    r"\s*\\begin\{(?:aligned|align\*?|gathered|split|array\}\{[lrc]{1,3})\}(.*)\\end\{\w+\*?\}\W*",
    re.S,
)
_NEXT_STEP = re.compile(r"\\(?:Longrightarrow|Rightarrow|implies|iff|therefore)|⇒|\\\\(?=\s)")
_VARIABLE = re.compile(r"(?<![\\A-Za-z{])[a-df-hj-z](?![A-Za-z])")
_OPERATOR = re.compile(r"[-+]")
_RATIO = re.compile(r" to \d++(?![.,]\d)")
_PREFIX = re.compile(r"(?:negative|square root of) $")


class Mention(NamedTuple):
    start: int
    end: int
    result: bool  # it stands after an equals sign
    outer_start: int  # with its delimiters and left-hand side
    outer_end: int


def _balanced(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    opened = piece.count("(") + piece.count("[")
    if opened < piece.count(")") + piece.count("]") and piece[-1] in ")]":
        return start, end - 1
    if piece.count("{") < piece.count("}"):
        return start, start + len(piece.rstrip("} "))
    return (
        (start + 1, end)
        if piece[0] == "(" and ")" not in piece and "]" not in piece
        else (start, end)
    )


def with_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Takes in the words that change a value: "3 million", "5 squared", "2 hours"."""
    if prefix := _PREFIX.search(text, max(0, start - 16), start):
        start = prefix.start()
    while suffix := _SUFFIX.match(text, end):
        word = suffix["word"]
        if word and word not in SCALES and (word == "in" or not is_unit(word)):
            break
        end = suffix.end()
    if (ratio := _RATIO.match(text, end)) and "ratio" in text[max(0, start - 60) : start]:
        end = ratio.end()
    return start, end


def _inside(text: str, low: int, high: int) -> tuple[int, int]:
    """A formula without its delimiters; of a derivation, only its last step."""
    if text.startswith("\\begin", low):
        low, high = text.index("}", low) + 1, text.rindex("\\end", low, high)
    else:
        width = 1 if text[low] == "$" and text[low + 1] != "$" else 2
        low, high = low + width, high - width
        if block := _ALIGNED.fullmatch(text, low, high):
            low, high = block.span(1)
    if high - low > 12:
        high = low + len(text[low:high].rstrip("\\ \n.,"))
        for step in _NEXT_STEP.finditer(text, low, high):
            low = step.end() if "=" in text[step.end() : high] else low
    return low, high


def _is_an_equation(text: str, low: int, equals: int, high: int) -> bool:
    """Whether the left-hand side is a part of the answer, as in y = 2x + 3 or x + y = 1."""
    if text.find("=", low, equals) >= 0 or high - low > 120:
        return False
    left, right = ({*_VARIABLE.findall(text, *side)} for side in ((low, equals), (equals, high)))
    if not left or not (right or (len(left) > 1 and _OPERATOR.search(text, low, equals))):
        return False
    return bool(parse_answer(text[low:high]).trees)


def mentions(text: str, start: int, end: int) -> Iterator[Mention]:
    """Each value between `start` and `end`. Of `a = b = c` that is c."""
    reached = start
    for piece in _PIECE.finditer(text, start, end):
        if not piece.lastgroup or piece.start() < reached:
            continue
        low, high = piece.span()
        if piece.lastgroup == "math":
            low, high = _inside(text, low, high)
        elif not HAS_VALUE.search(piece[0]):
            continue
        if tail := _DANGLING.search(text, max(low, high - 12), high):
            high = tail.start()
        equals = text.rfind("=", low, high)
        result = equals >= 0 and text[equals - 1] not in "<>!"
        if result and text.count("{", equals, high) != text.count("}", equals, high):
            result = False  # the equals sign of a sum's lower limit
        if (
            result
            and (broken := _BROKEN_LINK.search(text[low:high].rstrip()))
            and float(broken[1]) != float(broken[2])
        ):
            low += broken.start(1)  # "x = 3 = 7" is not 7
        elif result and not _SEVERAL_ASSIGNMENTS.search(text, low, high):
            low = low if _is_an_equation(text, low, equals, high) else equals + 1
        if (residue := text.rfind("\\equiv", low, high)) >= 0:
            low, result = residue + len("\\equiv"), True
        lead = _ARTICLE.match(text, low, high)
        low = lead.end() if lead else low
        if low >= high:
            continue
        if text[low - 1 : low] == "." and text[low].isdigit():
            low -= 1
        low, high = _balanced(text, low, high)
        if piece.lastgroup == "plain":
            low, high = with_words(text, low, high)
        reached = high
        if low < high:
            outer_end = piece.end() if piece.lastgroup == "math" else high
            yield Mention(low, high, result, min(piece.start(), low), outer_end)


def spelled_mentions(text: str, start: int, end: int) -> list[Mention]:
    return [Mention(*m.span(), False, *m.span()) for m in _SPELLED.finditer(text, start, end)]
