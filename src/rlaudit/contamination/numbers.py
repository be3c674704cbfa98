"""Copies of a question with its numbers redrawn."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

_NUMBER = re.compile(r"(?<![\w^_.,])\d+(?![,.]?\d)")
_WORD_BEFORE = re.compile(r"(\w+\W{0,3})?$")
_ENOUGH = 12  # numbers seen in one kind of place, for them to stand for it


def _place(text: str, match: re.Match[str]) -> tuple[str, int]:
    before = _WORD_BEFORE.search(text, max(0, match.start() - 16), match.start())
    return re.sub(r"\d+", "0", before[0] if before else ""), len(match[0])


class NumberPool:
    """Draws numbers as a set of questions uses them: after the same word, and of the same length.

    So a redrawn number is as natural as the one that it replaces, however hard the set is.
    """

    def __init__(self, questions: Sequence[str]) -> None:
        self.by_place: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        self.by_length: dict[int, Counter[str]] = defaultdict(Counter)
        for question in questions:
            for match in _NUMBER.finditer(question):
                self.by_place[_place(question, match)][match[0]] += 1
                self.by_length[len(match[0])][match[0]] += 1

    def _draw(self, text: str, match: re.Match[str], rng: random.Random) -> str:
        for pool in (self.by_place[_place(text, match)], self.by_length[len(match[0])]):
            if pool.total() >= _ENOUGH:
                if pool[match[0]] > 0.8 * pool.total():  # a part of the template
                    return match[0]
                others = [number for number in pool if number != match[0]]
                return rng.choices(others, [pool[number] for number in others])[0]
        return str(rng.randrange(max(2, 10 ** (len(match[0]) - 1)), 10 ** len(match[0])))

    def redrawn(self, question: str, seed: object, preferred: Sequence[str] = ()) -> str:
        """A repeated number stays repeated. `preferred` ones go first where their length fits."""
        rng, chosen = random.Random(f"{seed} {question}"), dict[str, str]()

        def draw(match: re.Match[str]) -> str:
            fitting = (n for n in preferred if len(n) == len(match[0]) and n not in chosen.values())
            number = next(filter(str.isdigit, fitting), None) or self._draw(question, match, rng)
            return chosen.setdefault(match[0], number)

        return _NUMBER.sub(draw, question)
