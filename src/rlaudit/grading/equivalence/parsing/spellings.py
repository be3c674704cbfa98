"""Rewrites the words around a value (labels, asides, conditions) as mathematics, or drops them."""

import re
from collections.abc import Iterator

from rlaudit.grading.equivalence.parsing.blocks import CONDITION_WORD, piecewise, without_blocks
from rlaudit.grading.equivalence.parsing.notation import WORD
from rlaudit.grading.equivalence.parsing.numerals import with_digits
from rlaudit.grading.equivalence.qualifiers import is_harmless
from rlaudit.grading.equivalence.syntax import Undecidable

_HAS_WORDS = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{2}|\\(?:forall|in)\b")
_ROUGHLY = "about|approximately|approx\\.?|roughly|around"
# Words before a value that change nothing: "about", "exactly".
_LEAD_IN = re.compile(
    rf"(?:^|(?<=[=,:] )|(?<=\bor )|(?<=\bis ))"
    rf"(?:{WORD}?(?:{_ROUGHLY}|exactly|only|just|indeed|either)\s+)+",
    re.I,
)
_OR_ASIDE = re.compile(rf"\(\s*{WORD}?or ([^()]+)\)$")

_NUMBERED = re.compile(r"(?:^(?=\(1\) )|[,;] ?| (?:and )?)\([1-9]\) ")  # (1) 3; (2) 15
# M(4, 1.5) is a point, but C(10, 3) is a binomial, and N(0, 1) and U(0, 1) are distributions.
_POINT = r"[A-Z]'? ?\((?=[^()]*\d)[^(),]+(?:,[^(),]+){1,2}\)"
_NAMED_POINTS = re.compile(rf"(?![NU]|C ?\(\d+, ?\d+\)$){_POINT}(?:(?:[,;] ?|,? and ){_POINT})*")

_VARIABLES = r"[A-Za-z](?:_\{?\d\}?)?(?:(?:, ?| and )[A-Za-z](?:_\{?\d\}?)?){0,3}"
_KIND = (
    r"(?:positive |non-?negative )?integers?|natural numbers?"
    r"|(?:real |arbitrary )*(?:constants?(?: of integration)?|numbers?)|reals?"
)
# A closing ", where k is an integer" or " for any integer k".
_DECLARATION = re.compile(
    r"(?:[,;(] ?(?:(?:for|where|with|and) )?| (?:for|where|with) )(?:(?:all|any|every|some|an?) )?"
    rf"(?:(?P<kind>{_KIND}) (?P<names>{_VARIABLES})"
    rf"|(?P<subjects>{_VARIABLES}) (?:is |are )?(?:(?:an?|any|some|the) )?(?:arbitrary )?"
    rf"(?P<predicate>{_KIND})) ?\)?$"
)
_DOMAINS = {"positive": "Z+", "non": "Z0+", "integer": "Z", "natural": "N"}
_FOR_ALL = re.compile(
    rf",? ?(?:for (?:all|every|any) |\\forall ?){_VARIABLES}(?: ?\\in ?\\reals)?$"
)
_MEMBERSHIP_ASIDE = re.compile(r"\( ?([A-Za-z] ?\\in ?\\(?:domain\{[^{}]+\}|reals)) ?\)$")
_NO_WORDS = r"(?:(?<=[\\A-Za-z])[A-Za-z]|[A-Za-z](?![A-Za-z])|[^A-Za-z,;])"
_SETTING = rf"[A-Za-z] ?= ?{_NO_WORDS}+?"
# A closing ", attained at x = 2".
_LOCATION = re.compile(
    r",? \(?(?:(?:attained|achieved|reached) )?(?:at|when|for) "
    rf"(?P<settings>{_SETTING}(?:(?:, ?| and ){_SETTING}){{0,2}})\)?$"
)
# A closing " for t > 0".
_CONDITION = re.compile(
    rf",? (?:\(?(?:{CONDITION_WORD}|where|with|\\forall)(?: all| any| every| some)?) "
    r"(?P<condition>[^,]*(?:[<>=]|\\(?:in|[lg]eq?|neq?)\b).*)$"
)
# One case of a definition: "n if n is even", "1 otherwise".
_CASE = re.compile(rf"(.+?),? (?:{CONDITION_WORD} (.+)|(otherwise))")
_CASE_BREAK = re.compile(r"[;,] (?:and )?(?!if |for |when |otherwise)| and ")
_LETTER = re.compile(r"(?<![\\A-Za-z])[A-Za-z](?![A-Za-z])")

# A closing bracket that starts with a word. The next three are the kinds that may hold a number:
# "about 0.33", "since 2 + 2 = 4", "to 2 decimal places".
_ASIDE = re.compile(rf"\s+\(\s*{WORD}?([A-Za-z]{{2,}}\b[^()]*|i\.e\.[^()]*)\)$")
_RESTATEMENT = re.compile(rf"(?:{_ROUGHLY}|i\.e\.|that is|which is),? (.*\d.*)")
_REASON = re.compile(r"(?:since|because|as|from|using|by)\b.*(?:[=<>+*/]|\\[a-z])")
_MEASURE = re.compile(
    r"(?:to|rounded|correct to|in|per|after|over|with|for|at|on|out of|including)\b"
    r"(?:\D*\d[\d.,]* ?(?:%|[a-z]))+\D*"
)
_PART_BREAK = re.compile(r"(?:[,;] ?| )(?:and|while|whereas) |[,;] (?=[A-Za-z])")
# "the mean is 12", "x_1 = 3", "width 4".
_LABELLED = re.compile(
    r"(?P<label>[A-Za-z][A-Za-z' ]{0,60}?|[A-Za-z]_\{?\w+\}?)"
    r"(?:(?P<verb> ?[=:] ?| (?:is equal to|equals|is|are|must be) )| (?=[-(\d＄]|\\frac))"
    r"(?P<value>.+)"
)
_FILLER = re.compile(r"(?:(?:the|an?|its|value of) )*", re.I)


def _before(text: str, count: int) -> str:
    """The start of `text` up to its `count`th character, not counting word marks."""
    end = count
    while (counted := end - text.count(WORD, 0, end)) < count:
        end += count - counted
    return text[:end].strip()


def _rewrite_declaration(text: str) -> str:
    """Turns "2k, where k is an integer" into "2k, k in Z". That a constant is real says nothing."""
    words = text.replace(WORD, "")
    if match := _FOR_ALL.search(words):
        return _before(text, match.start())
    if not (match := _DECLARATION.search(words)):
        return _MEMBERSHIP_ASIDE.sub(r", \1", text)
    kind, value = match["kind"] or match["predicate"], _before(text, match.start())
    domain = next((name for start, name in _DOMAINS.items() if kind.startswith(start)), None)
    names = re.split(", ?| and ", match["names"] or match["subjects"]) if domain else []
    return value + "".join(rf", {name} \in \domain{{{domain}}}" for name in names)


def _rewrite_condition(text: str) -> str:
    """Rewrites "2t for t > 0", "4 at x = 2" and "n if n is even, 1 otherwise"."""
    words = text.replace(WORD, "")
    if "\\begin" in words:
        return text
    cases = [_CASE.fullmatch(piece) for piece in _CASE_BREAK.split(words)]
    if len(cases) > 1 and all(cases):
        return piecewise([(case[1], case[2] or case[3]) for case in cases if case])
    if match := _LOCATION.search(words):
        value = _before(text, match.start())
        if not re.match(rf"{match['settings'][0]} ?=", value):
            return value
    if match := _CONDITION.search(words):
        value, condition = _before(text, match.start()), match["condition"]
        if not any(letter in value for letter in _LETTER.findall(condition)):
            raise Undecidable("a value that holds only under a condition")
        return f"{value}, {condition.removesuffix(')') if '(' in match[0][:3] else condition}"
    return text


def as_mathematics(text: str) -> str:
    if "\\begin" in text:
        text = without_blocks(text)
    if _NUMBERED.match(text) and len(parts := _NUMBERED.split(text)[1:]) > 1:
        named = zip("abcdefghi", parts, strict=False)
        text = ", ".join(f"{name} = {part.strip(' ,;.')}" for name, part in named)
    elif _NAMED_POINTS.fullmatch(text):
        text = re.sub(r"(?:^|(?<=[,;] )|(?<=\),)|(?<=and ))[A-Z]'? ?(?=\()", "", text)
    if not _HAS_WORDS.search(text):
        return text
    text = _OR_ASIDE.sub(r" or \1", _LEAD_IN.sub("", text))
    return _rewrite_condition(_rewrite_declaration(text))


def _without_aside(text: str) -> str:
    """An aside may hold numbers only as a restatement, a calculation or a measure."""
    match = _ASIDE.search(text)
    if not match or not is_harmless(aside := match[1].replace(WORD, "")):
        return text
    if restated := _RESTATEMENT.fullmatch(aside):
        return rf"{text[: match.start()]} \approx {restated[1]}"
    if any(map(str.isdigit, aside)):
        if re.search(r"\b(?:or|answer)\b", aside):
            return text
        if not _REASON.match(aside) and not _MEASURE.fullmatch(aside):
            return text
    return text[: match.start()]


def _as_equations(words: str) -> str:
    """Turns "the mean is 12 and x is 5" into "mean = 12, x = 5". One label alone is dropped."""
    parts = [_LABELLED.fullmatch(part) for part in _PART_BREAK.split(words)]
    if not all(parts):
        parts = [_LABELLED.fullmatch(words)]
    equations = []
    for part in parts:
        # Without a verb, the word in "twice 5" or "under 5" may be no label.
        if not part or not is_harmless(part["label"]) or (len(parts) == 1 and not part["verb"]):
            return words
        label = part["label"].strip()
        name = label[_FILLER.match(label).end() :]  # type: ignore[union-attr]  # always matches
        if len(name) == 1 or "_" in name:
            equations.append(f"{name} = {part['value']}")
        elif len(parts) == 1:
            return part["value"]
        else:
            name = re.sub("[^a-z]", "", name.lower().partition(" of ")[0])
            equations.append(f"{WORD}{name} = {part['value']}")
    return ", ".join(equations)


def simpler_spellings(text: str) -> Iterator[str]:
    """Simpler rewrites of the text, to try if the text itself does not parse."""
    shorter = _without_aside(text)
    words = shorter.replace(WORD, "")
    equations = _as_equations(words)
    seen = {text}
    for spelling in (shorter, with_digits(words), equations, with_digits(equations)):
        if spelling not in seen:
            seen.add(spelling)
            yield spelling
