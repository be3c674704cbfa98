"""Scores how strongly a sentence presents a value as its result. The weights are set by hand."""

import re
from functools import lru_cache

from rlaudit.grading.extract.mentions import HAS_VALUE, Mention

# Words that introduce a result: "is", "gives us", "a total of", "comes to about".
_COPULA = re.compile(
    r"(?:\b(?:is|are|be|was|were|equals?|equ(?:al|ivalent) to|gives?(?: us)?|gets?|obtain"
    r"|yields?|totals?"
    r"|(?<!is the )(?:total|sum|product|probability|area|perimeter) of|totaling|comes? (?:out )?to"
    r"|results? in|simplifies to|becomes?|remains?|that's|it's|leaves|costs?|up to|arrives? at"
    r"|ends? at|(?:sums?|evaluates|reduces|closest) to|namely|has (?:area|length)|(?:maximum"
    r"|minimum)(?: number| value)?|(?:ratio|remainder|value) of|answer|of only|(?:left|up"
    r"|ends?) with|(?:holds|true|satisfied) (?:when|for|if))|[是为得有])(?: (?:indeed|still|just"
    r"|only|exactly|about|approximately|actually"
    r"|also|simply|therefore|now|thus|roughly|around|again|at))*[\s:：*]*$",
    re.I,
)
# "So there are ".
_THERE_ARE = re.compile(r"\b(?:so|thus|therefore|hence|then|and),? there (?:are|is) $", re.I)
# Weaker introductions, which count only at the end of a sentence: "a score of ".
_WEAK_COPULA = re.compile(
    r"\ban? (?:[a-z]+ ){1,2}of $|\b(?:giving(?: us)?|resulting in|i\.e\.|has [a-z]+) $"
)
# Words before a value that is only a circumstance: "for 3 days", "each 5".
_CIRCUMSTANCE = re.compile(
    r"\b(?:for|in|after|over|with|from|at|on|than|by|of|the|per|each|every|all|these|those|his|her"
    r"|their|its|within|during|across|between|among|under|first|last|other|to(?: [a-z]+)?|step"
    r"|and|between|modulo|mod|base|when|if)[ *]*$",
    re.I,
)
# Opens a subordinate clause: "because", "when".
_SIDE_CLAUSE = re.compile(
    r"\b(?:[Bb]ecause|[Ss]ince|(?<!holds )(?<!true )(?<!satisfied )(?:[Ww]hen|[Ii]f)|[Aa]s(?! an? )"
    r"|[Gg]iven|[Ww]hile|[Aa]ssuming|whereas)\b"
)
# A sentence's introductory phrase, up to its comma: "After buying 3".
_OPENING_ASIDE = re.compile(
    r"(?:\w+, )?\W*(?:[Aa]fter|[Bb]efore|[Ww]ith|[A-Z][a-z]+ing)\b(?:(?!, ).)*$"
)
# A clause after the main one that adds no result: ", with 2 left".
_TRAILING_CLAUSE = re.compile(
    r" (?:which|and|where|with|but|as)\b(?! (?:is|equals|gives|simplif|sum|tells|the |their "
    r"|so ))"
)
# Words that rule out the value after them: "not", "instead of".
_NEGATION = re.compile(
    r"(?:\b(?:not|cannot|never)(?: be| equal to)?|instead of|(?:rather|other) than|n't(?: be)?"
    r"|anything but|(?:^|\bis |\bbe )(?:greater|less|more|fewer) than)"
    r"[ *]*$"
)
# Words that make a number a reference: "Theorem 3", "step 2".
_REFERENCE = re.compile(
    r"\b(?i:theorem|lemma|problems?|exercise|example|figure|table|page|section|chapter|step|case"
    r"|(?:see|from|by|in) (?:equation|line|rule)) #?$"
)
# Words that make an equation a case and no result: "For n = 6".
_SETS_A_CASE = re.compile(
    r"(?:^(?=[A-Z])|[,.;] )(?:[Ff]or|[Ww]hen|[Ii]f|[Aa]t|[Ww]ith|[Ll]et|[Tt]ak\w+|[Tt]ry\w*) $"
)
_OPERATORS = tuple(f"{sign} " for sign in "-+*/×÷")
_WORDS_BEFORE = 4  # the space after the last word counts as one
# An operator follows, perhaps after a unit: "3 apples + ".
_OPERAND_AFTER = re.compile(r"(?: ?(?!or\b|and\b|so\b)[A-Za-z/()]++){0,4} ?(?:[+×÷=]|[-*/x] [\d$])")
# After a value: "6 is the mean".
_IS_THE = re.compile(r" (?:is|are) the (?!same|number of)")
_LETTER = re.compile("[A-Za-z]")
_IS_A_NUMBER = re.compile(r" is [-$\\(* ]*\d")
_ENDS_THE_SENTENCE = re.compile(r" ?(?:\.\s|\.?$|\.?</)")
_CLAUSE_FOLLOWS = re.compile(r"(?:[^.\n]|\.\d){0,80}?, ")
BOLD_NUMBER = re.compile(r"\\mathbf\{[- ]*(?:[1-9]|0 ?\.)")
# The number modifies a word: "3-digit", "5th".
_MODIFIER = re.compile(r"-[A-Za-z]|(?<=\d(?:st|nd|rd|th))")

# Levels of prominence.
DENIED = -20  # the sentence rules the value out
NEUTRAL = 1  # nothing is known for or against it: "She buys 5 pens"
PRESENTED = 3  # it follows "is" or the like
STATED = 4  # it follows "=" or a label, or follows "is" and ends the sentence

# What each feature adds to NEUTRAL.
_AFTER_EQUALS, _AFTER_THERE_ARE, _AFTER_COPULA, _BEFORE_IS_THE, _SENTENCE_FINAL = 3, 3, 2, 2, 1
_BOLD, _IN_BOLD_TEXT = 4, 1
_A_CASE, _A_GIVEN, _IN_SIDE_CLAUSE = -1, -2, -2
_A_CIRCUMSTANCE, _A_VARIABLE, _IN_OPENING_PHRASE = -3, -3, -3
_A_MODIFIER, _IN_BRACKETS, _AN_OPERAND = -4, -4, -5

# How much text around a value the patterns need to see.
_CASE_WINDOW, _NEAR_WINDOW, _BOLD_WINDOW, _CLAUSE_WINDOW = 12, 40, 60, 160
_SHORT_LEFT_SIDE = 8  # "n = " is shorter than this, and a calculation is not
_BOLD_GAP = 6  # bold type that opens this near a value is for that value
_SHORT_NAME = 3  # a variable's name is shorter than this


@lru_cache(maxsize=4_096)
def _weight_of_words(words: str) -> int:
    """The weight of the few words just before a value."""
    if _NEGATION.search(words) or _REFERENCE.search(words):
        return DENIED
    if _THERE_ARE.search(words):
        return _AFTER_THERE_ARE
    if _COPULA.search(words) or words.rstrip("*\n ").endswith((":", "：")):
        return _AFTER_COPULA
    return _A_CIRCUMSTANCE if _CIRCUMSTANCE.search(words) else 0


def _is_an_aside(before: str, mention: Mention, score: int) -> bool:
    _, comma, clause = before[-_CLAUSE_WINDOW:].rpartition(",")
    if score < STATED and _SIDE_CLAUSE.search(clause):
        return True
    return bool(comma and not mention.result and _TRAILING_CLAUSE.match(clause))


def prominence(text: str, start: int, mention: Mention, givens: frozenset[str]) -> int:
    """Above 0 where the sentence that opens at `start` presents `mention` as a result."""
    before, after = text[start : mention.outer_start], mention.outer_end
    near, value = before[-_NEAR_WINDOW:].replace("\\$", ""), text[mention.start : mention.end]
    score = NEUTRAL
    if near.endswith("anything but "):
        return DENIED
    if (
        mention.result
        and mention.start - mention.outer_start < _SHORT_LEFT_SIDE
        and _SETS_A_CASE.search(near[-_CASE_WINDOW:])
    ):
        score += _A_CASE
    elif mention.result or near.rstrip("* $").endswith(("=", ">>")):
        score += _AFTER_EQUALS
    elif near.endswith("value of ") and _IS_A_NUMBER.match(text, after) and _LETTER.search(value):
        score += _A_CIRCUMSTANCE  # "the value of $2^x$ is 3"
    elif _ENDS_THE_SENTENCE.match(text, after) and _WEAK_COPULA.search(near):
        score += _AFTER_COPULA  # "for a score of 94."
    elif (weight := _weight_of_words(" ".join(near.split(" ")[-_WORDS_BEFORE:]))) == DENIED:
        return DENIED
    else:
        score += weight
    if (
        "**" in before
        and before.count("**") % 2
        and text.find("**", mention.end, mention.end + _BOLD_WINDOW) >= 0
    ):
        score += _BOLD if len(before) - before.rfind("**") < _BOLD_GAP else _IN_BOLD_TEXT
    elif BOLD_NUMBER.search(value):
        score += _BOLD
    if score in (NEUTRAL, PRESENTED) and _ENDS_THE_SENTENCE.match(text, after):
        score += _SENTENCE_FINAL
    if not mention.result and score > 0 and _IS_THE.match(text, after):
        score += _BEFORE_IS_THE
    if _MODIFIER.match(text, after):
        score += _A_MODIFIER
    follows_an_operator = near.endswith(_OPERATORS) or value[0] in "+*/×÷"
    if _OPERAND_AFTER.match(text, after) or (follows_an_operator and not mention.result):
        score += _AN_OPERAND
    if before.count("(") > before.count(")"):
        score += _IN_BRACKETS
    if _OPENING_ASIDE.match(before) and _CLAUSE_FOLLOWS.match(text, mention.end):
        score += _IN_OPENING_PHRASE
    if _is_an_aside(before, mention, score):
        score += _IN_SIDE_CLAUSE
    if not mention.result and value.split(" ", 1)[0].lstrip("\\$") in givens:
        score += _A_GIVEN
    is_a_name = len(value) < _SHORT_NAME or value == "one" or value.isupper()
    if is_a_name and not HAS_VALUE.search(value) and value[0] not in "\\(":
        score += _A_VARIABLE
    return score
