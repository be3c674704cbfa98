"""Rewords a question by rules that keep its meaning, and leave its mathematics alone."""

import random
import re

from rlaudit.perturb.latex import edit, split_maths

_OPENS = r"(?:^|(?<=[.?!] )|(?<=[.?!]  )|(?<=\n))"  # a sentence
_AFTER_A_CLAUSE = r"(?:(?<=, )|(?<=then ))"
_ASKS = r"(?= the\b| all\b| \Z)"  # \Z: mathematics follows
_PERIOD = r"(?= (?:day|week|month|year|morning|night|evening)\b)"
_AMOUNT = r"(?= (?:\$?\d|an? (?!total)|some\b|two\b|three\b|four\b|five\b))"
# Each rule: a pattern, and what may take its place.
_RULES = {
    rf"{_OPENS}(?:Find|Determine){_ASKS}": ("Find", "Determine", "Work out"),
    rf"{_OPENS}(?:Compute|Calculate){_ASKS}": ("Find", "Compute", "Calculate", "Determine"),
    rf"{_AFTER_A_CLAUSE}(?:find|determine|compute|calculate){_ASKS}": ("find", "determine"),
    rf"{_OPENS}Evaluate(?= \Z)": ("Compute", "Find the value of"),
    rf"{_OPENS}(?:Suppose|Assume)(?: that)?(?= (?:[a-z]|\Z))(?! that| for)": (
        "Suppose that",
        "Assume that",
    ),
    rf"{_OPENS}Given that\b": ("If",),
    r"\b(?:Express|Give|Write|Enter)(?= your answer\b)": ("Express", "Give", "Write", "State"),
    r"\b(?:smallest|least)(?= (?:possible|positive|integer)\b)(?<!at least)": ("smallest", "least"),
    r"\b(?:largest|greatest)(?= (?:possible|positive|value)\b)": ("largest", "greatest"),
    r"\b(?:altogether|in total|in all)(?=\?)": ("altogether", "in total", "in all"),
    rf"(?<!of )(?<!for )\bevery{_PERIOD}": ("each",),
    rf"(?<!of )(?<!for )(?<!on )(?<!in )\beach{_PERIOD}": ("every",),
    r"(?<=\w )per (?=(?:day|week|month|year)\b[.,?])": ("each ",),
    rf"\bbuys{_AMOUNT}": ("purchases",),
    rf"\bbought{_AMOUNT}": ("purchased",),
    r"(?<=\bto )buy\b(?! (?:back|out|in|up)\b)": ("purchase",),
    rf"\bpurchased{_AMOUNT}": ("bought",),
    r"\bwants to\b": ("would like to",),
    r"\bdecides to\b": ("chooses to",),
    r"\bdecided to\b": ("chose to",),
    r"\bneeds to\b": ("has to",),
    r"(?<=\b(?:has|had) )a total of (?=\d)": ("",),
    r"\b(?<=have )left(?=\?)": ("remaining",),
    r"\b(?<=are )left(?=\?)": ("remaining", "left over"),
    r"\btwice as (?=many|much)": ("two times as ",),
    rf"{_OPENS}Then,? (?=he\b|she\b|they\b)": ("After that, ", "Next, "),
    rf"{_OPENS}However,": ("But",),
    r"\bcurrently(?= \d+ years)": ("now",),
    rf"{_OPENS}Expand(?= \Z)": ("Multiply out",),
    r"(?<=\b[Ii]n the )diagram\b": ("figure",),
    r"(?<=\b[Ii]n the )figure(?=,| below| shown)": ("diagram",),
    r"\bsuch that(?= \Z)": ("for which",),
    r"\bat random\b": ("randomly",),
}
_COMPILED_RULES = {re.compile(pattern): options for pattern, options in _RULES.items()}
_WHAT_IS = re.compile(rf"(?:{_OPENS}(W)|(?<=, )w)hat is ((?=the |\$)(?:\$[^$]+\$|[^?.$])+)\?")
_SHARE_APPLIED = 0.75  # of the rules that fit, so that an item's variants differ


def reword(question: str, rng: random.Random) -> str:
    if '"' in question or "``" in question or "“" in question:  # quoted words may be counted
        return question
    prose = [part for kind, part in split_maths(question) if kind == "prose"]
    chosen = []
    for pattern, options in _COMPILED_RULES.items():
        match = next(filter(None, map(pattern.search, prose)), None)
        if match and rng.random() < _SHARE_APPLIED:
            chosen.append((pattern, rng.choice([text for text in options if text != match[0]])))

    def apply(part: str) -> str:
        for pattern, replacement in chosen:
            part = pattern.sub(replacement, part)
        return part

    question = edit(question, "prose", apply)
    if rng.random() < _SHARE_APPLIED:
        verb = rng.choice(("Find", "Determine"))
        question = _WHAT_IS.sub(lambda m: f"{verb if m[1] else verb.lower()} {m[2]}.", question)
    return question
