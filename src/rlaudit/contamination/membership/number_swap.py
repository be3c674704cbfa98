"""Copies of a question with other numbers. A model that has seen it prefers the original's."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

# A whole number that is no exponent, subscript, decimal or part of a word.
_NUMBER = re.compile(r"(?<![\w^_.,])\d+(?![,.]?\d)")
_WORD_BEFORE = re.compile(r"(\w+\W{0,3})?$")
# Round numbers, set by hand.
_LOOK_BACK = 16  # characters in which to find the word before a number
_FEWEST_TO_DRAW_FROM = 12  # numbers in one context, for them to represent it
_CONSTANT_SHARE = 0.8  # a number this common in its context is part of the template

NumberContext = tuple[str, int]  # the word before a number, and how many digits the number has


def _context_of(text: str, match: re.Match[str]) -> NumberContext:
    before = _WORD_BEFORE.search(text, max(0, match.start() - _LOOK_BACK), match.start())
    return re.sub(r"\d+", "0", before[0] if before else ""), len(match[0])


class NumberPool:
    """Draws numbers as a set of questions uses them: after the same word, and of the same length.

    So a new number is as natural as the one that it replaces, however hard the set is.
    """

    def __init__(self, questions: Sequence[str]) -> None:
        self.by_context: dict[NumberContext, Counter[str]] = defaultdict(Counter)
        self.by_length: dict[int, Counter[str]] = defaultdict(Counter)
        for question in questions:
            for match in _NUMBER.finditer(question):
                self.by_context[_context_of(question, match)][match[0]] += 1
                self.by_length[len(match[0])][match[0]] += 1

    def _draw(self, text: str, match: re.Match[str], rng: random.Random) -> str:
        original, digits = match[0], len(match[0])
        for counts in (self.by_context[_context_of(text, match)], self.by_length[digits]):
            if counts.total() < _FEWEST_TO_DRAW_FROM:
                continue
            if counts[original] > _CONSTANT_SHARE * counts.total():
                return original
            others = [number for number in counts if number != original]
            return rng.choices(others, [counts[number] for number in others])[0]
        return str(rng.randrange(max(2, 10 ** (digits - 1)), 10**digits))

    def redraw(self, question: str, seed: object, preferred: Sequence[str] = ()) -> str:
        """A repeated number stays repeated. `preferred` ones go first where their length fits."""
        rng = random.Random(f"{seed} {question}")
        replacements: dict[str, str] = {}

        def replacement(match: re.Match[str]) -> str:
            unused = (
                number
                for number in preferred
                if number.isdigit()
                and len(number) == len(match[0])
                and number not in replacements.values()
            )
            number = next(unused, None) or self._draw(question, match, rng)
            return replacements.setdefault(match[0], number)

        return _NUMBER.sub(replacement, question)
