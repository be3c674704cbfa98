"""Finds where each operand of a worked solution comes from.

A solution does not say, so an operand is traced by its value: to a given, an earlier result or a
constant. Where several sources are possible, all of them must stay equal in a variant, and the new
gold is then the same under every reading.
"""

import re
from collections import Counter
from fractions import Fraction
from itertools import combinations

from rlaudit.perturb.arithmetic import Expression, Operation, Unit, chain, flatten, most_terms
from rlaudit.perturb.givens import Question
from rlaudit.perturb.numerals import Value, divide
from rlaudit.perturb.program import Program
from rlaudit.perturb.reasons import NoVariant, RefusalReason
from rlaudit.perturb.steps import SolutionLine, Step
from rlaudit.perturb.units import fraction_forms, implied_constants

_MAX_QUANTITIES = 40  # three times a long GSM8K item's; the search for silent steps is cubic
_HUNDREDTH = Fraction(1, 100)
_IN_HUNDREDTHS = re.compile(r"percent|%|\bcents\b", re.IGNORECASE)

Linear = tuple[int | None, int | None]  # the quantities a and b of a*x + b; None for 0


def _operands(step: Step, fractions: set[tuple[Value, Value]]) -> list[tuple[Value, bool]]:
    """Each number, and whether it spells out one of the question's fractions or percentages."""
    tokens = flatten(step.expression)
    spelling: set[int] = set()
    for place in range(0, len(tokens) - 2, 2):
        left, sign, right = tokens[place : place + 3]
        right = right.value if isinstance(right, Unit) else right
        if (sign == "/" and (left, right) in fractions) or (
            sign == "*" and right == _HUNDREDTH and (left, 100) in fractions
        ):
            spelling |= {place, place + 2}
    return [
        (token, place in spelling)
        for place, token in enumerate(tokens)
        if not isinstance(token, str | Unit)
    ]


def _factors(expression: Expression) -> list[Expression]:
    """The operands of its products and quotients."""
    if not isinstance(expression, Operation):
        return []
    own = [expression.left, expression.right] if expression.sign in "*/" else []
    return [*own, *_factors(expression.left), *_factors(expression.right)]


class Tracer:
    def __init__(self, question: Question, lines: list[SolutionLine], gold: Value) -> None:
        self.program = Program(question, lines)
        steps = [step for line in lines for step in line.steps]
        if not steps:
            raise NoVariant(RefusalReason.NO_STEPS)
        if len(question.givens) + len(steps) > _MAX_QUANTITIES:
            raise NoVariant(RefusalReason.TOO_LONG)
        values = [step.value for step in steps]
        self.is_scaled = gold not in values  # the solution ends on 0.25, and the gold is 25 cents
        if self.is_scaled and not (
            values[-1] * 100 == gold and _IN_HUNDREDTHS.search(question.text)
        ):
            raise NoVariant(RefusalReason.GOLD_NOT_REPRODUCED)
        self.last_value = values[-1] if self.is_scaled else gold

        operands = [operand for step in steps for operand in _operands(step, question.fractions)]
        self.is_spelling = iter([is_spelling for _, is_spelling in operands])
        self.uses = Counter(value for value, is_spelling in operands if not is_spelling)
        self.uses_left = self.uses.copy()
        self.results_left = Counter(values) - Counter([self.last_value])
        self.uses_owed: Counter[int] = Counter()  # by each quantity, if none is there for nothing
        self.mentions_left: Counter[int] = Counter()
        self.untraced: list[int] = []  # operands with no source
        self.certainly_read: set[int] = set()  # each is the only source of some operand

        self.stated = set(question.constants)
        self.implied = implied_constants("\n".join([question.text, *(line.text for line in lines)]))
        self.counts = question.counts | question.ordinals
        self.counts |= {most_terms(step.expression) for step in steps}
        # A story may also leave unsaid that a cat has 4 paws, or that a trip has 3 legs.
        factors = Counter(value for step in steps for value in _factors(step.expression))
        mentions = Counter(given.numeral.value for given in question.givens) + self.results_left
        self.counts |= {count for count in (3, 4) if factors[count] > mentions[count]}
        self.explained = question.ordinals | self.implied  # no silent step lies behind these
        # "Half" and "triple" explain a factor of 2 or 3, and not a term of a sum.
        self.small_terms = {count for count in (2, 3, 4) if self.uses[count] > factors[count]}
        self._add_fractions({value for value, is_spelling in operands if is_spelling})

    def _add_fractions(self, spelled: set[Value]) -> None:
        """Once 20% has been used as 0.2, a 20 in the solution is likely to be something else."""
        for numerator, denominator in self.program.question.fractions:
            forms = fraction_forms(numerator, denominator)
            is_used = {numerator, denominator} <= spelled or any(
                self.uses[form] for form in forms if not isinstance(form, int)
            )
            self.explained |= forms
            if denominator != 100 and 100 not in self.implied:  # nothing is in percent
                forms -= {Fraction(100 * numerator, denominator or 1)}
            self.implied |= {form for form in forms if not (is_used and isinstance(form, int))}
            if not is_used:
                self.stated |= {numerator, denominator}
            elif denominator != 100:
                self.implied |= {denominator, denominator - numerator}
            elif numerator:  # 10% is also a division by 10
                self.implied.add(divide(denominator, numerator))

    def _candidates(self, value: Value) -> tuple[list[int], bool]:
        """The quantities that an operand may stand for, and whether it may be a constant."""
        sources = self.program.sources(value)
        waiting = [index for index in sources if self.uses_owed[index] > 0]
        spare = self.uses_left[value] - self.results_left[value]
        if waiting and spare <= sum(self.uses_owed[index] for index in waiting):
            # No use is to spare, so each belongs to a quantity that would otherwise go unused.
            # A given that is mentioned more often than it has been used is not ruled out.
            likely = [i for i in sources if i in waiting or self.mentions_left[i] > 0]
            return likely, value in self.stated and likely[0] not in self.program.results
        return sources, value in self.stated or value in self.implied or value in self.counts

    def _trace_operand(self, value: Value, siblings: list[Expression]) -> int:
        program = self.program
        if next(self.is_spelling):
            return program.add(value)
        sources, may_be_constant = self._candidates(value)
        owed = sum(self.uses_owed[index] for index in sources)
        if not may_be_constant and owed == self.uses_left[value] <= siblings.count(value):
            if all(self.uses_owed[index] > 0 for index in sources):
                sources = sources[:1]  # terms of one sum, in which their order makes no difference
        self.uses_left[value] -= 1
        if may_be_constant or not sources:
            program.pinned.update(sources)
            is_explained = value in self.stated | self.explained and value not in self.small_terms
            if not sources and not is_explained:
                self.untraced.append(len(program.values))
        self.mentions_left.subtract(sources[:1])
        if len(sources) == 1:
            self.certainly_read.update(sources)
        program.ties.update(combinations(sources, 2))
        if waiting := [index for index in sources if self.uses_owed[index] > 0]:
            self.uses_owed[waiting[0]] -= 1
        return sources[-1] if sources else program.add(value)

    def _compile(self, expression: Expression, line: int, siblings: list[Expression]) -> Linear:
        """`siblings` are the terms of the sum, or the factors of the product, that it is one of."""
        program = self.program
        if isinstance(expression, str):
            return program.add(1), None
        if isinstance(expression, Unit):
            return None, program.add(expression.value)
        if not isinstance(expression, Operation):
            index = self._trace_operand(expression, siblings)
            program.operands.append((line, index))
            return None, index
        members = chain(expression, expression.sign) if expression.sign in "+*" else []
        if members and all(member in siblings for member in members):
            members = siblings
        left = self._compile(expression.left, line, members)
        return self._combine(expression.sign, left, self._compile(expression.right, line, members))

    def _combine(self, sign: str, left: Linear, right: Linear) -> Linear:
        program = self.program
        if sign in "+-":
            slope, offset = (self._sum(sign, a, b) for a, b in zip(left, right, strict=True))
            return slope, offset
        if right[0] is not None:  # the equation is linear, so this is a product
            left, right = right, left
        factor = right[1]
        assert factor is not None
        slope, offset = (
            None if part is None else program.compute(sign, part, factor) for part in left
        )
        return slope, offset

    def _sum(self, sign: str, left: int | None, right: int | None) -> int | None:
        if right is None:
            return left
        return self.program.compute(sign, self.program.add(0) if left is None else left, right)

    def _substitute(self, expression: Expression, unknown: int, operands: list[int]) -> int:
        """Computes an equation's terms, so that x/3 stays whole and x - 5 stays positive."""
        if isinstance(expression, Operation):
            left = self._substitute(expression.left, unknown, operands)
            right = self._substitute(expression.right, unknown, operands)
            return self.program.compute(expression.sign, left, right)
        if isinstance(expression, Unit):
            return self.program.add(expression.value)
        return unknown if isinstance(expression, str) else operands.pop(0)

    def _trace_step(self, step: Step, line: int) -> None:
        program, first_operand = self.program, len(self.program.operands)
        slope, result = self._compile(step.expression, line, [])
        assert result is not None
        if slope is not None:
            result = program.compute("/", program.compute("-", program.add(0), result), slope)
            operands = [index for _, index in program.operands[first_operand:]]
            self._substitute(step.expression, result, operands)
        program.results[result], program.units[result] = line, {step.unit}
        if self.results_left[step.value]:
            self.results_left[step.value] -= 1
            self.uses_owed[result] = 1

    def trace(self) -> Program:
        program, givens = self.program, self.program.question.givens
        for value in dict.fromkeys(given.numeral.value for given in givens):
            index = program.inputs[value] = program.add(value)
            mentions = [given for given in givens if given.numeral.value == value]
            program.units[index] = {given.unit for given in mentions}
            if any(given.is_fixed for given in mentions):
                program.pinned.add(index)
                self.stated.add(value)
                continue
            self.mentions_left[index] = len(mentions)
            named = {given.unit for given in mentions if given.unit not in ("", "$")}
            self.uses_owed[index] = len(named) + sum(g.unit in ("", "$") for g in mentions)
        for number, line in enumerate(program.lines):
            for step in line.steps:
                self._trace_step(step, number)
        program.answer = program.sources(self.last_value)[-1]
        if self.is_scaled:
            program.answer = program.compute("*", program.answer, program.add(100))
        return program
