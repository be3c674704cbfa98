"""A worked solution as a program: quantities, each given or computed from earlier ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rlaudit.perturb.arithmetic import OPERATIONS
from rlaudit.perturb.givens import Question
from rlaudit.perturb.numerals import Value, exact
from rlaudit.perturb.steps import SolutionLine


class Instruction(NamedTuple):
    target: int
    sign: str
    left: int
    right: int


@dataclass
class Program:
    """A quantity is named by its index in `values`, which holds those of the original item."""

    question: Question
    lines: list[SolutionLine]
    values: list[Value] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    inputs: dict[Value, int] = field(default_factory=dict)  # givens of one value change together
    results: dict[int, int] = field(default_factory=dict)  # each step's result -> its line
    units: dict[int, set[str]] = field(default_factory=dict)  # of the inputs and the results
    operands: list[tuple[int, int]] = field(default_factory=list)  # (line, quantity)
    pinned: set[int] = field(default_factory=set)  # these keep their values
    ties: set[tuple[int, int]] = field(default_factory=set)  # these stay equal
    unused: set[int] = field(default_factory=set)  # perhaps a threshold, or a side of a comparison
    answer: int = -1

    def add(self, value: Value) -> int:
        self.values.append(value)
        return len(self.values) - 1

    def compute(self, sign: str, left: int, right: int) -> int:
        target = self.add(exact(OPERATIONS[sign](self.values[left], self.values[right])))
        self.instructions.append(Instruction(target, sign, left, right))
        return target

    def sources(self, value: Value) -> list[int]:
        """The input and the results that have this value, oldest first."""
        return [index for index in self.units if self.values[index] == value]

    def pin(self, values: Iterable[Value]) -> None:
        for value in values:
            self.pinned.update(self.sources(value))
