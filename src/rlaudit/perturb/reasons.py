"""Why an item's numbers were not redrawn."""

from enum import StrEnum


class RefusalReason(StrEnum):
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
    RefusalReason.NO_SOLUTION: "The item has no worked solution.",
    RefusalReason.NOT_A_NUMBER: "The gold is not a plain number.",
    RefusalReason.NOT_ARITHMETIC: "The item has LaTeX or theory, beyond a story's arithmetic.",
    RefusalReason.TOO_LONG: "The item is too long, or has too many numbers, to trace.",
    RefusalReason.NO_STEPS: "The solution has no equation that can be replayed.",
    RefusalReason.GOLD_NOT_REPRODUCED: "No step of the solution gives the gold.",
    RefusalReason.UNTRACED: "The solution uses a number whose source was not found.",
    RefusalReason.ALL_FIXED: "Every number in the question is ambiguous, or fixed by the story.",
    RefusalReason.NO_DRAW: "No other numbers were found that fit the story and its difficulty.",
}


class NoVariant(Exception):
    def __init__(self, reason: RefusalReason) -> None:
        super().__init__(reason)
        self.reason = reason
