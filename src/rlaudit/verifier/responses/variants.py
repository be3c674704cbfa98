"""Answers that are equivalent to a gold, and answers that narrowly miss it.

A variant is left out where the question makes its label doubtful, as a decimal is when a fraction
is asked for.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

from rlaudit.grading.equivalence.numeric.scalars import real_value
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.equivalence.parsing.tokens import is_english
from rlaudit.grading.equivalence.syntax import Undecidable, symbols

Variants = Iterator[tuple[str, str | None]]  # a kind, and the answer if the gold has one of it

_FRACTION = re.compile(r"(-?)\\[dt]?frac\{(\d{1,15})\}\{([1-9]\d{0,14})\}")
_DECIMAL = re.compile(r"-?(?:(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?|\.\d{1,15})")
_WITH_SEPARATORS = re.compile(r"-?[1-9]\d{0,2}(?:(?:,(?:\\! ?)?|\{,\})\d{3})+")
_UNIT = re.compile(
    r"(?<=[\d}])\s*(?:\^\{?\\circ\}?|°|\\(?:text|mbox)\{ ?[a-z ]+\}(?:\^\{?\d\}?)?)$"
)
_SCALE = re.compile(r"hundred|thousand|[mb]illion|dozen|times|percent|[ap]m\b")
_BASE = re.compile(r"_\{?\d+\}?$")
_CHOICE = re.compile(r"(?:\\text\{)?\(?([A-E])\)?\}?")
_OPPOSITES = ("yes no", "true false", "even odd", "east west", "north south", "converges diverges")
_FALLBACK_WORDS = ("Morgan", "Taylor")  # wrong answers for a gold that is one word
_WORD = re.compile(r"\$?(?:\\text\{ ?)?([A-Za-z][a-z]+)\.? ?\}?\$?\.?")
_FLOOR_OR_CEILING = re.compile(r"\\l(floor|ceil)(.+?)(?:\\right)?\\r\1")
_ABSOLUTE = re.compile(r"(?:\\left)?\|([^|]*[a-z][^|]*?)(?:\\right)?\|")
_FALLBACK_NUMBER = "17"  # a wrong answer for a gold with no number in it
# Two decimals are a near miss of a value in this range, if they change it by more than the error.
_MIN_ROUNDED, _MAX_ROUNDED, _MIN_ROUNDING_ERROR = 0.1, 1e6, 1e-4

_DEMANDS_A_NOTATION = re.compile(
    r"simpl|lowest terms|reduce|fraction|decimal|mixed number|\bform\b|\bbase\b|binary|digits?\b"
    r"|factor|expand|nearest|round|rationaliz|\byear\b|express|convert|scientific|\btime is\b",
    re.I,
)
_ALLOWS_ROUNDING = re.compile(r"nearest|round|decimal|approx|estimat|significant|closest", re.I)
_DEMANDS_AN_ORDER = re.compile(r"order|respectively|smallest to|least to|largest to|greatest to")
_ASKS = re.compile(r"\b(?:find|solve|compute|what|how|determine|calculate|enter|evaluate)\b", re.I)
_ASKS_FOR_A_VARIABLE = re.compile(
    r"(?:[Ff]ind|[Ss]olve for|[Cc]ompute|[Ww]hat is)(?: the value of)? \$([A-Za-z])"
    r"(?:[.?]\$|\$[.?:])"
)
_ASKS_FOR_A_COUNT = re.compile(
    r"[Hh]ow many (?:more )?([a-z]{2,}[^s\W]s) (?:did|does|do|are|were|will|can|would|has|have)\b"
)
_ASKS_FOR_MONEY = re.compile(r"[Hh]ow much (?:money|[^.?]*\b(?:cost|pay|spend|earn)\b)")


def _add_braces(gold: str) -> str:
    """\\frac43 as \\frac{4}{3}, and \\sqrt2 as \\sqrt{2}."""
    gold = re.sub(r"(\\[dt]?frac|\\sqrt) ?(\d)", r"\1{\2}", gold)
    return re.sub(r"(\\[dt]?frac\{[^{}]*\}) ?(\d)", r"\1{\2}", gold)


def _drop_separators(gold: str, question: str) -> str:
    is_number = _WITH_SEPARATORS.fullmatch(gold) and "comma" not in question
    return re.sub(r"[^-\d]", "", gold) if is_number else gold


def rational(gold: str) -> Fraction | None:
    """The gold's value, if it is a bare rational number."""
    if fraction := _FRACTION.fullmatch(_add_braces(gold)):
        return Fraction(int(fraction[1] + fraction[2]), int(fraction[3]))
    return Fraction(gold) if _DECIMAL.fullmatch(gold) else None


def _latex(value: Fraction, scale: int = 1) -> str:
    sign = "-" if value < 0 else ""
    return f"{sign}\\frac{{{abs(value.numerator) * scale}}}{{{value.denominator * scale}}}"


def _decimal(value: Fraction) -> str | None:
    text = format(Decimal(value.numerator) / value.denominator, "f")
    return text if Fraction(text) == value else None


def _members(gold: str) -> list[str]:
    """The members of a plain list such as "3, 5, 7"."""
    members = [member.strip() for member in gold.split(",")]
    plain = not _WITH_SEPARATORS.fullmatch(gold) and all(rational(m) is not None for m in members)
    return members if plain and len(set(members)) == len(members) > 1 else []


def as_word(gold: str) -> str | None:
    """The gold's word, if it is a single word and not a number."""
    match = _WORD.fullmatch(gold)
    if not match or not (is_english(match[1]) or match[1].lower() == "no"):
        return None
    return None if parse_answer(gold).is_mathematics else match[1]


def wrong_value(gold: str) -> str:
    """The gold with its last number one greater, or failing that another answer of its sort."""
    if choice := _CHOICE.fullmatch(gold):
        return gold.replace(choice[1], "B" if choice[1] == "A" else "A")
    if word := as_word(gold):
        pair = next(
            (pair for pair in map(str.split, _OPPOSITES) if word.lower() in pair), _FALLBACK_WORDS
        )
        before, _, after = gold.rpartition(word)
        first, second = pair
        return before + (second if word.lower() == first.lower() else first) + after
    gold = _add_braces(gold)
    suffix = _UNIT.search(gold) or _BASE.search(gold)
    numbers = list(re.finditer(r"\d{1,15}", gold[: suffix.start()] if suffix else gold))
    if not numbers:
        return _FALLBACK_NUMBER
    last = numbers[-1]
    number = int(last[0])
    # Going down keeps a digit within its base, and keeps 1.9 from becoming 1.10.
    decrement = number % 10 > 0 and (bool(_BASE.search(gold)) or "." in gold)
    changed = str(number - 1 if decrement else number + 1).zfill(len(last[0]))
    return gold[: last.start()] + changed + gold[last.end() :]


def _with_name_or_unit(gold: str, question: str) -> Variants:
    """A number with the name or the unit that the question gives it."""
    if len(_ASKS.findall(question)) != 1:
        return
    if variable := _ASKS_FOR_A_VARIABLE.search(question):
        yield "named", f"{variable[1]} = {gold}"
    elif (count := _ASKS_FOR_A_COUNT.search(question)) and not _SCALE.search(count[1]):
        yield "unit_added", f"{gold} \\text{{ {count[1]}}}"
    elif _ASKS_FOR_MONEY.search(question) and re.search(r"\$\d[\d,.]*[ ,.]", question):
        other_unit = re.search(r"cents|percent|in (?:thousands|millions)|time|long", question)
        yield "unit_added", f"\\${gold}" if gold.isdigit() and not other_unit else None


def _other_notations(gold: str, value: Fraction | None) -> Variants:
    """Equal in value but written otherwise, so not for a question that prescribes the notation."""
    if value is not None:
        yield "decimal", f"{value}.0" if value.denominator == 1 else _decimal(value)
        yield "unsimplified", _latex(value, 2) if value else None
    if radical := re.fullmatch(r"(\d{1,4}) ?\\sqrt\{(\d{1,6})\}", _add_braces(gold)):
        yield "unsimplified", f"\\sqrt{{{int(radical[1]) ** 2 * int(radical[2])}}}"
    if terms := re.fullmatch(r"([\w\\ ^]+(?:\{\d+\})?)\+([\w\\ ^]+(?:\{\d+\})?)", gold):
        yield "reordered", f"{terms[2].strip()} + {terms[1].strip()}"


def _other_latex(gold: str) -> Variants:
    """The same mathematics in other LaTeX."""
    if fraction := _FRACTION.fullmatch(_add_braces(gold)):
        yield "slash", f"{fraction[1]}{fraction[2]}/{fraction[3]}"
    if "\\dfrac" in gold:
        yield "latex", gold.replace("\\dfrac", "\\frac")
    else:
        yield "latex", gold.replace("\\frac", "\\dfrac")
    yield "latex", _add_braces(gold)
    yield "latex", re.sub(r"\\(?:left|right)(?=[()\[\]])", "", gold)
    if not re.search(r"\\(?:text|mbox|begin)|[A-Za-z]-[A-Za-z]{2}|\de[-+]|\d, ?\d{3}", gold):
        spaced = re.sub(r"(?<=[\w}])([-+=])(?=[\w\\])", r" \1 ", gold)
        yield "spacing", re.sub(r" ([-+=]) |(,) ", r"\1\2", gold) if spaced == gold else spaced
    if words := re.fullmatch(r"\\text\{\(?([A-Za-z]+)\)?\}", gold):
        yield "bare_text", words[1]


def equivalents(gold: str, question: str) -> Variants:
    number = _drop_separators(gold, question)
    value = rational(number)
    yield from _other_latex(gold)
    if not _DEMANDS_A_NOTATION.search(question):
        yield from _other_notations(number, value)
        if value is not None and value.denominator == 1 and abs(value) >= 1000 and number == gold:
            yield "thousands", f"{int(value):,}"
    yield "thousands", number
    if value is not None:
        yield from _with_name_or_unit(number, question)
    if (unit := _UNIT.search(gold)) and not _SCALE.search(unit[0]):
        amount = gold[: unit.start()]
        yield "unit_dropped", amount if rational(amount) is not None else None
    if gold.startswith("\\$"):
        yield "unit_dropped", gold.removeprefix("\\$")
    if (members := _members(gold)) and re.search(r"\ball\b", question):
        yield "reordered", None if _DEMANDS_AN_ORDER.search(question) else ", ".join(members[::-1])


def _round_to_two_places(gold: str) -> str | None:
    trees = parse_answer(gold).trees
    if not trees or symbols(trees[0]) or "." in gold or _UNIT.search(gold) or "%" in gold:
        return None
    with suppress(Undecidable):
        exact = real_value(trees[0])
        error = abs(exact - round(exact, 2))
        if _MIN_ROUNDED < abs(exact) < _MAX_ROUNDED and error > _MIN_ROUNDING_ERROR:
            return f"{exact:.2f}"
    return None


def _integer_formulas(gold: str) -> Iterator[str]:
    """Formulas that agree with the gold for some integers: floor(n/4 + 1/2) for floor(n/4)."""
    trees = parse_answer(gold).trees
    if not trees or not symbols(trees[0]):
        return
    if step := _FLOOR_OR_CEILING.search(gold):
        shift = "+" if step[1] == "floor" else "-"
        yield f"{gold[: step.end(2)]} {shift} \\frac{{1}}{{2}}{gold[step.end(2) :]}"
    if (absolute := _ABSOLUTE.search(gold)) and "ln" not in gold and "log" not in gold:
        yield f"{gold[: absolute.start()]}({absolute[1]}){gold[absolute.end() :]}"


def near_misses(gold: str, question: str) -> Variants:
    number = _drop_separators(gold, question)
    value, needs_exact = rational(number), not _ALLOWS_ROUNDING.search(question)
    if value:
        yield "sign", number.removeprefix("-") if value < 0 else f"-{number}"
        yield "reciprocal", _latex(1 / value) if abs(value) != 1 else None
    if value and value.denominator == 1:
        yield "extra_digit", f"{value}7"
        yield "extra_factor", f"{value}\\sqrt{{2}}"
        yield "small_difference", f"{value}.001" if needs_exact else None
    yield "rounded", _round_to_two_places(gold) if needs_exact else None
    yield from (("integer_formula", formula) for formula in _integer_formulas(gold))
    if members := _members(gold):
        yield "missing_member", ", ".join(members[:-1])
    pair = re.fullmatch(r"([(\[]) ?(-?\d+), ?(-?\d+) ?([)\]])", gold)
    if pair and pair[1] + pair[4] != "()":
        yield "endpoint", f"({pair[2]}, {pair[3]})"
    elif pair and pair[2] != pair[3] and re.search(r"ordered pair|point|coordinates", question):
        yield "swapped", f"({pair[3]}, {pair[2]})"
