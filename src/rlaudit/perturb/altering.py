"""Alters one number of a question, so that its old answer is almost surely wrong.

The new answer is not known. A model that still gives the old one is probably recalling it.
"""

import random
import re
from collections import Counter
from typing import NamedTuple

from rlaudit.perturb.latex import split_maths
from rlaudit.perturb.numerals import Numeral, find_numerals, replace_numerals
from rlaudit.perturb.redraw import alternatives

# Up to this, a whole answer is often also the answer to the altered question.
_COMMON_ANSWER = 12
# An answer of these kinds often stays the same when a number moves a little.
_INSENSITIVE = re.compile(
    r"remainder|units digit|ones digit|tens digit|last (?:\w+ )?digits?|\\pmod|modul|residue"
    r"|nearest|round|floor|ceil|greatest common|gcd|prime factor|degree of|how many digits"
    r"|sum of (?:all |the )*(?:\w+ ){0,2}(?:roots|solutions|values)|product of (?:all |the )*"
    r"(?:\w+ ){0,2}(?:roots|solutions|values)|which of|\(A\)|slope|period|asymptote|coefficient"
    r"|quotient|domain|median|\bmode\b|cent(?:er|re) of|constant term|axis of symmetry"
    r"|\\(?:sin|cos|tan|cot|sec|csc) ?\(?-?\d|(?:how many|number of).*digits|set of .*area",
    re.IGNORECASE | re.DOTALL,
)
_BOUND_BEFORE = re.compile(
    r"(?:than|least|most|between|and|to|under|over|below|above|exceed\w*|[<>]|\\[lg]eq?|\\neq?)"
    r"(?: or equal to)?[ $]*$"
)
_NOTATION_BEFORE = re.compile(
    r"(?:[_^][{(]?-?|\\sqrt\[|base[- ]\$?|[A-Za-z.:]|\d,|,\\!|\{,\}|ac\d?)$"
)
_NOTATION_AFTER = re.compile(r"_|,\\!|\{,\}|[:.]\d|\}?\$?-?(?:st|nd|rd|th|digit)|\$? decimal")
_LONG_NUMBER = re.compile(r"[0-9,.]{100}")  # Python limits the digits that it converts
_LIST = re.compile(r"\\[lc]?dots|\.\.\.")


class Altered(NamedTuple):
    question: str
    old_number: str
    new_number: str


def _has_rare_answer(gold: str) -> bool:
    if re.fullmatch(r"-?[0-9]{1,9}", gold):
        return abs(int(gold)) > _COMMON_ANSWER
    return bool(re.search("[2-9]", gold)) and "\\text" not in gold


def _candidates(question: str, solution: str | None) -> list[Numeral]:
    """Whole numbers that stand once, that the solution uses, and that are no bound or index."""
    numerals = find_numerals(question)
    mentions = Counter(numeral.value for numeral in numerals)
    used = {numeral.value for numeral in find_numerals(solution or question)}
    return [
        numeral
        for numeral in numerals
        if numeral.text.isdigit()
        and not numeral.text.startswith("0")
        and numeral.value > 1
        and mentions[numeral.value] == 1
        and numeral.value in used
        and not _BOUND_BEFORE.search(question[max(0, numeral.start - 30) : numeral.start])
        and not _NOTATION_BEFORE.search(question[max(0, numeral.start - 30) : numeral.start])
        and not _NOTATION_AFTER.match(question, numeral.end)
    ]


def alter(
    question: str, solution: str | None, gold: str, count: int, rng: random.Random
) -> list[Altered]:
    """Up to `count` distinct questions. None where the old answer might well stay right."""
    has_drawing = any(kind == "drawing" for kind, _ in split_maths(question))
    if has_drawing or _LONG_NUMBER.search(f"{question} {solution}") or not _has_rare_answer(gold):
        return []
    if _INSENSITIVE.search(question) or _LIST.search(question):
        return []
    changes = [
        (numeral, value)
        for numeral in _candidates(question, solution)
        for value in alternatives(numeral.value, is_loose=False)
    ]
    return [
        Altered(replace_numerals(question, {numeral: value}), numeral.text, str(value))
        for numeral, value in rng.sample(changes, min(count, len(changes)))
    ]
