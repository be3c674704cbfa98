"""Multiple choice: a letter, its value, and the options that the question lists."""

import re
from collections.abc import Callable
from functools import lru_cache

from rlaudit.grading.equivalence.qualifiers import DENIAL
from rlaudit.grading.equivalence.reading import ParsedAnswer, parse_answer
from rlaudit.grading.equivalence.syntax import MAX_ANSWER_CHARS, symbols
from rlaudit.grading.verdicts import Reason

Compare = Callable[[str, str], Reason]

_OPTION = re.compile(r"(?:\(([A-J])\)|(?<![\w(\\])([A-J])[.):](?=\s))[\s}\\~]*")
_DISOWNED = re.compile(
    r"(?:is|was|seems|\(|no\b|not\b|wrong|incorrect|wait|actually|but|sorry)", re.I
)
_OTHER_LETTER = re.compile(
    r"(?:^|\b(?i:or|and|also|then|actually|wait|but|is|mean|option|choice),? |[,;/] ?)"
    r"\(?([A-J])\)?(?= ?(?:$|[,;./)]|or\b|and\b|is (?:also |the )?(?:correct|right|answer)))"
)
_LONE_LETTER = re.compile(r"\b[A-J]\b")
_SELECTION = re.compile("A?B?C?D?E?F?G?H?")


@lru_cache(maxsize=1_024)
def options_in(question: str) -> dict[str, str]:
    if "B" not in question:
        return {}
    tail = question[-MAX_ANSWER_CHARS:]
    marks = list(_OPTION.finditer(tail))
    ends = [mark.start() for mark in marks[1:]] + [len(tail)]
    options = {}
    for mark, end in zip(marks, ends, strict=False):
        line = tail[mark.end() : end].split("\n")[0]
        options[mark[1] or mark[2]] = re.sub(r"\\(?:text|mathrm)\w*\s*\{\s*$", "", line).strip()
    return options if "A" in options and "B" in options else {}


def may_be_an_index(gold: str, question: str, compare: Compare) -> bool:
    """Whether a gold such as 2 is none of the options, and so may be the position of one."""
    if len(gold) != 1 or not "0" <= gold <= "9" or not (options := options_in(question)):
        return False
    return int(gold) <= len(options) and not any(compare(v, gold).equal for v in options.values())


def _contradicts_its_letter(
    answer: ParsedAnswer, options: dict[str, str], compare: Compare
) -> bool:
    """As "(A) 7" does where 7 is option B, and "(B) is wrong" does anywhere."""
    beside, own = answer.beside_choice, options.get(answer.choice or "")
    if own:
        match = compare(beside, own)
        if match.equal:
            return False
        if match in (Reason.DIFFERENT, Reason.HEDGED) and parse_answer(beside).is_mathematics:
            return True
        if any(compare(beside, option).equal for option in options.values()):
            return True
    if {*_OTHER_LETTER.findall(beside)} - {answer.choice}:
        return True
    return bool(_DISOWNED.match(beside) and DENIAL.search(beside))


def _selection(reading: ParsedAnswer) -> frozenset[str]:
    """The letters of "A, C" or of "AC"."""
    if reading.choices:
        return frozenset() if re.search(r"\d|\bor\b|/", reading.text) else reading.choices
    is_run = len(reading.text) > 1 and _SELECTION.fullmatch(reading.text)
    return frozenset(reading.text if is_run else reading.choice or "")


def _compare_selections(answer: ParsedAnswer, gold: ParsedAnswer) -> Reason | None:
    if answer.choices and gold.choice:
        return Reason.HEDGED
    own, asked = _selection(answer), _selection(gold)
    if own and asked:
        return Reason.EQUIVALENT if own == asked else Reason.DIFFERENT
    if answer.trees and gold.trees:
        return None
    return Reason.DIFFERENT if own and gold.choices else Reason.INCOMPARABLE


def compare_choices(
    answer: ParsedAnswer, gold: ParsedAnswer, question: str, compare: Compare
) -> Reason | None:
    """None where the letters settle nothing, and the values are to be compared."""
    if answer.choices or gold.choices:
        return _compare_selections(answer, gold)
    options = options_in(question)
    if answer.beside_choice and _contradicts_its_letter(answer, options, compare):
        return Reason.HEDGED
    if answer.choice and gold.choice:
        if answer.choice != gold.choice:
            return Reason.DIFFERENT
        if answer.is_mathematics and answer.beside_choice and gold.beside_choice:
            if compare(answer.beside_choice, gold.beside_choice) is Reason.DIFFERENT:
                return Reason.HEDGED
        return Reason.EQUIVALENT
    if answer.choice and len(_selection(gold)) > 2:
        return Reason.DIFFERENT
    lettered, other = (gold, answer) if gold.choice else (answer, gold)
    if lettered.beside_choice:
        return None  # "(C) 25" carries its value
    if other.text.upper() == lettered.choice:
        return Reason.EQUIVALENT
    if option := options.get(lettered.choice or ""):
        return compare(other.text, option) if lettered is gold else compare(option, other.text)
    if lettered is gold and {gold.choice} < {*_LONE_LETTER.findall(answer.text)}:
        return Reason.HEDGED if answer.trees else None
    if (other.trees and not symbols(other.trees[0])) or (other.words and not _selection(other)):
        return Reason.UNKNOWN_OPTIONS
    return None
