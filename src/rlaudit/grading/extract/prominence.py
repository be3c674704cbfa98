"""How much a value reads as the result of its sentence."""

import re
from functools import lru_cache

from rlaudit.grading.extract.mentions import HAS_VALUE, Mention

_COPULA = re.compile(
    r"(?:\b(?:is|are|be|was|were|equals?|equal to|gives?(?: us)?|gets?|obtain|yields?|totals?"
    r"|(?<!is the )(?:total|sum|product|probability|area|perimeter) of|totaling|comes? (?:out )?to"
    r"|results? in|simplifies to|becomes?|remains?|that's|it's|leaves|costs?|up to|arrives? at"
    r"|ends? at|(?:sums?|evaluates|reduces|closest) to|namely|has (?:area|length)|(?:maximum"
    r"|minimum)(?: number| value)?|(?:ratio|remainder|value) of|answer|of only|(?:left|up"
    r"|ends?) with|(?:holds|true|satisfied) (?:when|for|if))|[是为得有])(?: (?:indeed|still|just"
    r"|only|exactly|about|approximately|actually"
    r"|also|simply|therefore|now|thus|roughly|around|again|at))*[\s:：*]*$",
    re.I,
)
_COUNTS = re.compile(r"\b(?:so|thus|therefore|hence|then|and),? there (?:are|is) $", re.I)
_MEASURES = re.compile(
    r"\ban? (?:[a-z]+ ){1,2}of $|\b(?:giving(?: us)?|resulting in|i\.e\.|has [a-z]+) $"
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:for|in|after|over|with|from|at|on|than|by|of|the|per|each|every|all|these|those|his|her"
    r"|their|its|within|during|across|between|among|under|first|last|other|to(?: [a-z]+)?|step"
    r"|and|between|modulo|mod|base|when|if)[ *]*$",
    re.I,
)
_SIDE_CLAUSE = re.compile(
    r"\b(?:[Bb]ecause|[Ss]ince|(?<!holds )(?<!true )(?<!satisfied )(?:[Ww]hen|[Ii]f)|[Aa]s(?! an? )"
    r"|[Gg]iven|[Ww]hile|[Aa]ssuming|whereas)\b"
)
_OPENING_ASIDE = re.compile(
    r"(?:\w+, )?\W*(?:[Aa]fter|[Bb]efore|[Ww]ith|[A-Z][a-z]+ing)\b(?:(?!, ).)*$"
)
_TRAILING_CLAUSE = re.compile(
    r" (?:which|and|where|with|but|as)\b(?! (?:is|equals|gives|simplif|sum|tells|the |their "
    r"|so ))"
)
_DENIED = re.compile(
    r"(?:\b(?:not|cannot|never)(?: be| equal to)?|instead of|(?:rather|other) than|n't(?: be)?"
    r"|anything but|(?:^|\bis |\bbe )(?:greater|less|more|fewer) than)"
    r"[ *]*$"
)
_REFERENCE = re.compile(
    r"\b(?i:theorem|lemma|problems?|exercise|example|figure|table|page|section|chapter|step|case"
    r"|(?:see|from|by|in) (?:equation|line|rule)) #?$"
)
_SETS_A_CASE = re.compile(
    r"(?:^(?=[A-Z])|[,.;] )(?:[Ff]or|[Ww]hen|[Ii]f|[Aa]t|[Ww]ith|[Ll]et|[Tt]ak\w+|[Tt]ry\w*) $"
)
_OPERATORS = tuple(f"{sign} " for sign in "-+*/×÷")
_WORDS_BEFORE = 4  # the space after the last word counts as one
_OPERAND_AFTER = re.compile(r"(?: ?(?!or\b|and\b|so\b)[A-Za-z/()]++){0,4} ?(?:[+×÷=]|[-*/x] [\d$])")
_IS_THE = re.compile(r" (?:is|are) the (?!same|number of)")
_ENDS_THE_SENTENCE = re.compile(r" ?(?:\.\s|\.?$|\.?</)")
_CLAUSE_FOLLOWS = re.compile(r"(?:[^.\n]|\.\d){0,80}?, ")
BOLD_NUMBER = re.compile(r"\\mathbf\{[- ]*(?:[1-9]|0 ?\.)")
_MODIFIER = re.compile(r"-[A-Za-z]|(?<=\d(?:st|nd|rd|th))")


DENIED = -20  # the prominence of a value that its sentence rules out


@lru_cache(maxsize=4_096)
def _after_words(words: str) -> int:
    """What the few words just before a value make of it."""
    if _DENIED.search(words) or _REFERENCE.search(words):
        return DENIED
    if _COUNTS.search(words):
        return 3
    if _COPULA.search(words) or words.rstrip("*\n ").endswith((":", "：")):
        return 2
    return -3 * bool(_CIRCUMSTANCE.search(words))


def _is_an_aside(before: str, mention: Mention, score: int) -> bool:
    _, comma, clause = before[-160:].rpartition(",")
    if score < 4 and _SIDE_CLAUSE.search(clause):
        return True
    return bool(comma and not mention.result and _TRAILING_CLAUSE.match(clause))


def prominence(text: str, start: int, mention: Mention, givens: frozenset[str]) -> int:
    """Above 0 where the sentence that opens at `start` presents `mention` as a result."""
    before, after = text[start : mention.outer_start], mention.outer_end
    near, value = before[-40:].replace("\\$", ""), text[mention.start : mention.end]
    score = 1
    if near.endswith("anything but "):
        return DENIED
    if (
        mention.result
        and mention.start - mention.outer_start < 8
        and _SETS_A_CASE.search(near[-12:])
    ):
        score -= 1  # "for n = 6"
    elif mention.result or near.rstrip("* $").endswith(("=", ">>")):
        score += 3
    elif _ENDS_THE_SENTENCE.match(text, after) and _MEASURES.search(near):
        score += 2  # "for a score of 94."
    elif (weight := _after_words(" ".join(near.split(" ")[-_WORDS_BEFORE:]))) == DENIED:
        return DENIED
    else:
        score += weight
    if (
        "**" in before
        and before.count("**") % 2
        and text.find("**", mention.end, mention.end + 60) >= 0
    ):
        score += 4 if len(before) - before.rfind("**") < 6 else 1
    elif BOLD_NUMBER.search(value):
        score += 4
    if score in (1, 3) and _ENDS_THE_SENTENCE.match(text, after):
        score += 1
    if not mention.result and score > 0 and _IS_THE.match(text, after):
        score += 2  # "6 is the mean"
    if _MODIFIER.match(text, after):
        score -= 4
    follows_an_operator = near.endswith(_OPERATORS) or value[0] in "+*/×÷"
    if _OPERAND_AFTER.match(text, after) or (follows_an_operator and not mention.result):
        score -= 5
    if before.count("(") > before.count(")"):
        score -= 4
    if _OPENING_ASIDE.match(before) and _CLAUSE_FOLLOWS.match(text, mention.end):
        score -= 3
    if _is_an_aside(before, mention, score):
        score -= 2
    if not mention.result and value.split(" ", 1)[0].lstrip("\\$") in givens:
        score -= 2
    is_a_name = len(value) < 3 or value == "one" or value.isupper()
    if is_a_name and not HAS_VALUE.search(value) and value[0] not in "\\(":
        score -= 3  # a variable that is being talked about
    return score
