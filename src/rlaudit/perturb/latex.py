"""Changes to a question's mathematics that keep its meaning: other letters, other notation."""

import random
import re
import string
from collections.abc import Callable
from itertools import pairwise

# A drawing, or mathematics. The dollar signs of "$5 and $6" enclose none.
_NOT_PROSE = re.compile(
    r"(?P<drawing>\[asy\].*?\[/asy\])|\\[$\\]"
    r"|(?P<maths>\$\$.+?\$\$|\\\[.+?\\\]|\\\(.+?\\\)|\\begin\{(?P<block>\w+\*?)\}.+?\\end\{(?P=block)\}"
    r"|\$(?:\\.|[^$\\])+\$(?!\d))",
    re.DOTALL,
)
_PIECE = re.compile(
    r"(?P<layout>\\begin\{(?:array|tabular)\}(?:\[\w\])?\{(?:[^{}]|\{[^{}]*\})*\}"
    r"|\\(?:begin|end|[hv]space|multicolumn\{\d+\})\{[^{}]*\}|\\\\(?:\[[^\]]*\])?)"
    r"|(?P<text>\\(?:text\w*|math(?:rm|bb|cal|it|op)|operatorname|[mh]box|emph)\s*"
    r"(?:\{(?:[^{}]|\{[^{}]*\})*\}|[A-Za-z]))"
    r"|\\[A-Za-z]+|(?P<letters>[A-Za-z]+)"
)
_WORD_IN_MATHS = re.compile(
    r"[a-z]{5}|[A-Z][a-z]{2}|^(?:sin|cos|tan|cot|sec|csc|cis|log|ln|exp|mod|gcd|lcm|max|min|det|deg"
    r"|and|or|if|for|is|of|cm|mm|km|kg|ft|in|th|st|nd|rd|am|pm|area|GCD|GCF|LCM|Re|Im)"
)
_LONE_LETTER = re.compile(r"(?<![A-Za-z'’.\\])(?:[B-HJ-Zb-z]|[A-Z]{2,}|(?<=[a-z] )A)(?![A-Za-z])")
_SPELLING_MATTERS = re.compile(r"letters?\b|alphabet|\bwords?\b|vowel|hexadecimal|roman", re.I)
_HAS_AXES = re.compile(
    r"axis|axes|graph|plane|point|line|curve|circle|coordinate|slope|intercept|parabola|ellipse"
    r"|hyperbola|conic|vert(?:ex|ic)|horizontal|quadrant|region|area|asymptote|origin|polar|domain"
    r"|range|function|sphere|vector|distance|volume|focus|foci|directrix|inverse|proportional",
    re.IGNORECASE,
)
# Letters that are customary for the same things. Those with a fixed meaning (e, i, O) are in none.
_VARIABLES, _PARAMETERS, _INTEGERS = "xyzwtuv", "abcdpqrs", "nmkj"
_FUNCTIONS, _POINTS = "fgh", "ABCDEFGHJKLMNPQRSTUVWXYZ"
_NOTATIONS = (
    (r"\\dfrac(?![a-z])", r"\\frac"),
    (r"\\frac(?![a-z])", r"\\dfrac"),
    (r"\\([lg]e)(?![a-z])", r"\\\1q"),
    (r"\\([lg]e)q(?![a-z])", r"\\\1"),
    (r"\\neq(?![a-z])", r"\\ne"),
    (r"\\ldots(?![a-z])", r"\\dots"),
    (r"\\dots(?![a-z])", r"\\ldots"),
    (r"\^\\circ(?![a-z])", r"^{\\circ}"),
    (r"\^([0-9])(?![0-9])", r"^{\1}"),
    (r"\^\{([0-9])\}(?![0-9])", r"^\1"),
    (r"\A\$\$(.*)\$\$\Z", r"\\[\1\\]"),
)


def split_maths(text: str) -> list[tuple[str, str]]:
    """Its stretches in order, each as ("prose", "maths" or "drawing", its text)."""
    stretches, position = [], 0
    for match in _NOT_PROSE.finditer(text):
        if match["drawing"] or match["maths"]:
            stretches.append(("prose", text[position : match.start()]))
            stretches.append(("drawing" if match["drawing"] else "maths", match[0]))
            position = match.end()
    return [*stretches, ("prose", text[position:])]


def edit(text: str, kind: str, change: Callable[[str], str]) -> str:
    return "".join(change(part) if its == kind else part for its, part in split_maths(text))


def _letters(text: str) -> tuple[set[str], set[str]]:
    """Those that are variables, and those that also stand where renaming would not reach."""
    variables: set[str] = set()
    elsewhere: set[str] = set()
    for kind, part in split_maths(text):
        if kind == "prose":
            elsewhere.update(*_LONE_LETTER.findall(part))
        elif kind == "drawing":
            for label in re.findall(r'"[^"]*"|\b[A-Z]\b', part):
                elsewhere.update(filter(str.isalpha, label))
        else:
            for piece in _PIECE.finditer(part):
                if piece["text"]:
                    elsewhere.update(*re.findall(r"(?<![\\A-Za-z])(?:[A-Z]+|[a-z])\b", piece[0]))
                elif letters := piece["letters"]:
                    (elsewhere if _WORD_IN_MATHS.search(letters) else variables).update(letters)
    return variables, elsewhere


def _conventional_letters(question: str, variables: set[str]) -> set[str]:
    """Those whose meaning the question may leave to custom."""
    fixed = {letter for letter in variables if letter.swapcase() in variables}  # side a, angle A
    if _HAS_AXES.search(question) or "(x,y" in question.replace(" ", ""):
        fixed.update("xyzr")
    if re.search(r"triangle|ellipse|hyperbola|quadratic formula", question, re.I):
        fixed.update("abcrsRK")
    if re.search(r"\\int|\bd[a-z]\b|differen|deriv", question):
        fixed.add("d")
    if re.search(r"_\{?1[1-6]\}?|base", question):  # digits above 9
        fixed.update("ABCDEF")
    fixed.update(re.findall(r"\b([CPE])(?:\(|_|\[)", question))  # combinations, probability
    fixed.update(re.findall(r"\^\{?\\?([T])\b", question))  # a transpose
    fixed.update(re.findall(r"\b(m)\W*(?:angle|widehat|overarc|arc|overline)", question))  # measure
    fixed.update(re.findall(r"\\(?:mathbf|hat|vec|bold) ?\{?([jk])\b", question))  # unit vectors
    for unit in re.findall(r"\d(?:\\?[ ,])?([mgsh])\b", question):  # unless m also stands alone
        if not re.search(rf"(?<![\d\\A-Za-z]){unit}\b", re.sub(rf"\d\\?[ ,]{unit}", "", question)):
            fixed.add(unit)
    if re.search(r"coin|north|south", question, re.I):
        fixed.update("HTNSEW")
    return fixed


def _has_dollars_as_money(text: str) -> bool:
    """Words between the signs, as in "100$ to use and 600$", were then taken for mathematics."""
    stretches = split_maths(text)
    for (_, before), (kind, part) in pairwise(stretches):
        if kind == "maths" and part.startswith("$"):
            bare = _PIECE.sub(lambda piece: piece["letters"] or "#", part)
            if before[-1:].isdigit() or re.search(r"\b[a-z]{2,} [a-z]{3,}\b", bare):
                return True
    return False


def choose_letters(question: str, solution: str, gold: str, rng: random.Random) -> dict[str, str]:
    """A new letter for each variable or point that can safely change. The gold's letters stay."""
    variables, fixed = _letters(question)
    is_alphabet = re.search(r"\b[A-Za-z], ?[A-Za-z],? ?\\[lc]?dots", question)
    if is_alphabet or _SPELLING_MATTERS.search(question) or _has_dollars_as_money(question):
        return {}
    in_gold = set(re.sub(r"\\[A-Za-z]+", "", gold))
    fixed |= in_gold | _conventional_letters(question, variables)
    taken = {*variables, *fixed, *_letters(solution)[0], *_letters(solution)[1]}
    taken |= {letter.swapcase() for letter in variables} | set("dCEP")
    new_letters: dict[str, str] = {}
    for family in (_VARIABLES, _PARAMETERS, _INTEGERS, _FUNCTIONS, _POINTS):
        old = [letter for letter in family if letter in variables]
        unused = [letter for letter in family if letter not in taken]
        # A family changes whole and in order, so that ABC may become KLM and never KBA.
        if old and not fixed.intersection(old) and len(old) <= len(unused):
            runs = ["".join(unused[n : n + len(old)]) for n in range(len(unused) - len(old) + 1)]
            consecutive = [run for run in runs if run in string.ascii_letters]
            new_letters |= dict(zip(old, rng.choice(consecutive or runs), strict=True))
    return new_letters


def can_rename(text: str, new_letters: dict[str, str]) -> bool:
    if new_letters and _has_dollars_as_money(text):
        return False
    return not _letters(text)[1].intersection(new_letters)


def rename_letters(text: str, new_letters: dict[str, str]) -> str:
    table = str.maketrans(new_letters)

    def rename(piece: re.Match[str]) -> str:
        return piece[0].translate(table) if piece["letters"] else piece[0]

    return edit(text, "maths", lambda part: _PIECE.sub(rename, part)) if table else text


def change_notation(question: str, rng: random.Random) -> str:
    """Applies about half of the rules that fit, such as \\le for \\leq."""
    stretches = [part for kind, part in split_maths(question) if kind == "maths"]
    fitting = [rule for rule in _NOTATIONS if any(re.search(rule[0], s, re.S) for s in stretches)]
    chosen = rng.sample(fitting, (len(fitting) + 1) // 2)

    def change(part: str) -> str:
        for pattern, replacement in chosen:
            part = re.sub(pattern, replacement, part, flags=re.DOTALL)
        return part

    return edit(question, "maths", change)
