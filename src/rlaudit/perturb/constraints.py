"""What must still hold after a redraw, for the story to make sense and be as hard as it was."""

import re
from collections.abc import Iterator
from itertools import combinations, permutations

from rlaudit.perturb.arithmetic import OPERATIONS
from rlaudit.perturb.numerals import NON_TERMINATING, Value, exact, shape_of
from rlaudit.perturb.program import Program
from rlaudit.perturb.units import LIMITS, WHOLES

# The solution may then rest on a comparison that it does not write down.
_COMPARES = re.compile(
    r"\b(?:cheape|\w{3,}est\b(?<!interest)(?<!harvest)(?<!contest)(?<!forest)(?<!invest)|best|most"
    r"|least|m(?:ax|in)imum|enough|afford|whichever|which\b.*\?|exceed|limit|up to|median|range"
    r"|over \$?\d|(?:more|less|fewer) than \$?\d|or (?:more|less|fewer)|above|below"
    r"|under \$?\d|win)",
    re.IGNORECASE,
)
_RANKS = re.compile(
    r"\b(?:old|young|eld|tall|short|big|small|larg|long|heavy|heavi|light|fast|slow|high|low|cheap"
    r"|expensive|sale|discount|reduc|increas|decreas|rais|only)",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d ?[ap]\.?m\b|\d:\d\d|o['’]clock|noon|midnight", re.IGNORECASE)


def _compare(a: Value, b: Value) -> int:
    return (a > b) - (a < b)


def _same_kind(program: Program) -> list[int]:
    """A label for each quantity. Those that are added or subtracted share theirs."""
    labels = list(range(len(program.values)))
    for target, sign, left, right in program.instructions:
        if sign in "+-":
            merged = {labels[left], labels[right]}
            labels = [target if label in merged else label for label in labels]
    return labels


def _ordered_pairs(program: Program) -> Iterator[tuple[int, int]]:
    labels, values, question = _same_kind(program), program.values, program.question
    parts = {program.inputs[given.numeral.value] for given in question.givens if given.is_part}
    compares, ranks = _COMPARES.search(question.text), _RANKS.search(question.text)
    for a, b in combinations(program.units, 2):
        if values[a] == values[b]:
            continue
        are_inputs = b not in program.results
        shared = program.units[a] & program.units[b]
        are_alike = labels[a] == labels[b] or bool(shared - {""})
        unused = {index for index in (a, b) if index in program.unused and values[index] > 1}
        if (
            (unused and (compares or are_alike or "" in program.units[a] | program.units[b]))
            or (unused and {a, b} & parts)
            or unused.intersection(program.results)
            or (are_alike and (compares or ranks))
            or (are_inputs and (shared - {"", "$"} or {a, b} & parts))
        ):
            yield a, b


def _sums(program: Program) -> Iterator[tuple[list[int], int | None, Value]]:
    """Givens that add up to another given, or to a whole such as a week. None stands for that."""
    givens = [
        (program.inputs[g.numeral.value], g.numeral.value, g.unit) for g in program.question.givens
    ]
    labels = _same_kind(program)
    products = {(left, right) for _, sign, left, right in program.instructions if sign == "*"}
    for size in (2, 3, 4):
        for members in combinations(givens, size):
            total, units = sum(value for _, value, _ in members), {unit for *_, unit in members}
            parts = [index for index, *_ in members]
            if len(units - {""}) == 1 and total in WHOLES.get(max(units), ()):
                yield parts, None, total
            whole = program.inputs.get(total)
            if whole is None or whole in parts:
                continue
            if all(labels[part] == labels[whole] for part in parts):
                continue  # the solution adds it to them, so it is not their total
            if any(pair in products for pair in permutations([*parts, whole], 2)):
                continue  # nothing is multiplied by a part of itself
            kinds = units | program.units[whole]
            is_mixed = len(kinds) > 1 and kinds & {"$", "%", "time"}
            if not is_mixed and (size == 2 or len(units) <= 2):
                yield parts, whole, total


class Constraints:
    def __init__(self, program: Program) -> None:
        self.program, values = program, program.values
        self.orderings = [
            (a, b, _compare(values[a], values[b])) for a, b in _ordered_pairs(program)
        ]
        self.orderings += [(a, b, 0) for a, b in program.ties]
        self.distinct = [
            (a, b)
            for a, b in combinations(program.inputs.values(), 2)
            if (program.units[a] & program.units[b]) - {""}
        ]
        self.percentages = [
            program.inputs[given.numeral.value]
            for given in program.question.givens
            if given.unit == "%"
        ]
        self.sums = list(_sums(program))
        clock = (12, 24) if _CLOCK.search(program.question.text) else ()
        self.limits = [
            (index, limit, values[index] <= limit)
            for index, units in program.units.items()
            for limit in {*clock, *(limit for unit in units for limit in LIMITS.get(unit, ()))}
            if index not in program.results or (limit, "hour") != (12, max(units)) or clock
        ]

    def _is_like_original(self, index: int, value: Value, slack: int) -> bool:
        program, original = self.program, self.program.values[index]
        if index in program.pinned or original == 0 or value == 0:
            return False
        if 1 in (original, value) and not slack:
            return False
        if value == 1 and index == program.answer:  # the question asks "how many cows?"
            return False
        if (type(value) is int) != (type(original) is int) or (value < 0) != (original < 0):
            return False
        new, old = shape_of(value), shape_of(original)
        if (new.decimals == NON_TERMINATING) != (old.decimals == NON_TERMINATING):
            return False
        if index not in program.results and index != program.answer:  # inside a step
            return (new.digits == 0) == (old.digits == 0)
        return (
            (new.digits == 0) == (old.digits == 0)
            and abs(new.digits - old.digits) <= slack
            and abs(new.significant - old.significant) <= slack
            and 0 <= old.decimals - new.decimals <= slack
        )

    def _keeps_story(self, values: list[Value]) -> bool:
        old_percent = sum(self.program.values[index] for index in self.percentages)
        new_percent = sum(values[index] for index in self.percentages)
        return (
            all(_compare(values[a], values[b]) == order for a, b, order in self.orderings)
            and all(values[a] != values[b] for a, b in self.distinct)
            and all((values[index] <= limit) == side for index, limit, side in self.limits)
            and (new_percent < 100 or old_percent >= 100)
            and all(
                sum(values[index] for index in parts) == (total if whole is None else values[whole])
                for parts, whole, total in self.sums
            )
        )

    def replay(self, inputs: dict[int, Value], slack: int) -> list[Value] | None:
        """Every quantity, given these inputs. None if a constraint is broken.

        A step's result may have `slack` digits more or fewer than it had.
        """
        original = self.program.values
        values = original.copy()
        for index, value in inputs.items():
            values[index] = value
        for target, sign, left, right in self.program.instructions:
            if values[left] is original[left] and values[right] is original[right]:
                continue
            value = exact(OPERATIONS[sign](values[left], values[right]))
            if value != original[target]:
                if not self._is_like_original(target, value, slack):
                    return None
                values[target] = value
        return values if self._keeps_story(values) else None
