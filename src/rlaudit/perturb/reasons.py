"""Why an item's numbers were not redrawn."""

from enum import StrEnum


class Reason(StrEnum):
    NO_SOLUTION = "no_solution"
    NOT_A_NUMBER = "not_a_number"
    NOT_ARITHMETIC = "not_arithmetic"
    TOO_LONG = "too_long"
    NO_STEPS = "no_steps"
    GOLD_NOT_REPRODUCED = "gold_not_reproduced"
    UNTRACED = "untraced"
    ALL_FIXED = "all_fixed"
    NO_DRAW = "no_draw"


EXPLANATIONS = {
    Reason.NO_SOLUTION: "The item has no worked solution.",
    Reason.NOT_A_NUMBER: "The gold is not a plain number.",
    Reason.NOT_ARITHMETIC: "The item is more than a story with arithmetic: it has LaTeX or theory.",
    Reason.TOO_LONG: "The item is too long, or has too many numbers, to trace.",
    Reason.NO_STEPS: "The solution has no equation that can be replayed.",
    Reason.GOLD_NOT_REPRODUCED: "No step of the solution gives the gold.",
    Reason.UNTRACED: "The solution uses a number whose source was not found.",
    Reason.ALL_FIXED: "Every number in the question is ambiguous, or fixed by the story.",
    Reason.NO_DRAW: "No other numbers were found that keep the story's constraints and difficulty.",
}


class NoVariant(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason
