"""Words that hedge, deny or add a value. Text that has one is never dropped as decoration."""

import re

from rlaudit.grading.equivalence.parsing.numerals import SMALL_WORD

DOUBT = re.compile(
    r"\b(?:maybe|perhaps|possibly|probably|presumably|might|guess(?:ing)?|unsure|uncertain"
    r"|not (?:sure|certain)|(?:could|may)(?: \w+)? be|alternatively)\b|也?可能是|也许|或许",
    re.I,
)
DENIAL = re.compile(
    r"\b(?:not|no|nope|never|nor|cannot|wrong(?:ly)?|incorrect(?:ly)?|false|untrue|invalid"
    r"|mistaken?|rejected|impossible|actually|instead|wait|sorry|oops|kidding|but|however|if|unless"
    r"|except|otherwise|else|versus|vs|suppos(?:e|ed|ing)|assum(?:e|ed|ing)|hypothetical(?:ly)?"
    r"|unlikely|doubt(?:ful)?|fails?|then|also|answer is)\b|n't\b|[不错否非]|可能|如果|假设",
    re.I,
)
# "in three days" and "two-digit numbers" say what is counted; a bare "six" is another value.
_NUMBER_WORD = re.compile(
    r"(?:\b(in|for|the|of|per|each|every|after|over|all|with|on|at|these|those|first|last|next|his"
    rf"|her|their|by|from|than|between|among|into|within) )?\b{SMALL_WORD}(-)?",
    re.I,
)


def is_harmless(words: str) -> bool:
    """Whether a value means the same without `words`, as far as words alone can show."""
    if DENIAL.search(words) or DOUBT.search(words):
        return False
    return all(before or hyphen for before, hyphen in _NUMBER_WORD.findall(words))
