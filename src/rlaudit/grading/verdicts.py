"""The grader's verdicts, and the reasons for each."""

from enum import StrEnum


class Verdict(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    NO_ANSWER = "no_answer"
    UNDECIDED = "undecided"


class Reason(StrEnum):
    """Why a response got its verdict. Each reason belongs to one verdict."""

    verdict: Verdict
    explanation: str

    def __new__(cls, code: str, verdict: str = "", explanation: str = "") -> "Reason":
        member = str.__new__(cls, code)
        member._value_, member.verdict, member.explanation = code, Verdict(verdict), explanation
        return member

    # Outcomes of comparing an answer with the gold.
    SAME = "same", "correct", "The answer equals the gold."
    EQUIVALENT = "equivalent", "correct", "The answer equals the gold in another form."
    DIFFERENT = "different", "wrong", "The answer differs from the gold."
    ROUNDED = "rounded", "wrong", "The answer is a rounded form of the exact gold."
    HEDGED = "hedged", "wrong", "The answer hedges between different values."
    GOLD_ROUNDED = "gold_rounded", "undecided", "The answer rounds to a gold that may be rounded."
    REWORDED = "reworded", "undecided", "The answer is worded differently from the gold."
    UNKNOWN_OPTIONS = (
        "unknown_options",
        "undecided",
        "One side is an option's letter, and the options are not known.",
    )
    INCOMPARABLE = "incomparable", "undecided", "The answer cannot be compared with the gold."
    UNREADABLE_ANSWER = "unreadable_answer", "undecided", "The answer cannot be parsed."
    UNREADABLE_GOLD = "unreadable_gold", "undecided", "The gold is not a value that can be checked."
    NO_GOLD = "no_gold", "undecided", "There is no gold."

    # Outcomes of extracting the answer from the response.
    NOT_STATED = "not_stated", "no_answer", "The response gives no final answer."
    CUT_OFF = "cut_off", "no_answer", "The response is truncated before a final answer."
    GAVE_UP = "gave_up", "no_answer", "The response ends by saying that it has no answer."
    RETRACTED = "retracted", "no_answer", "The response denies its value, or only supposes it."
    ECHOED = "echoed", "no_answer", "The response leaves the question's expression not worked out."
    TENTATIVE = "tentative", "undecided", "The response offers the right value only as a guess."
    UNEVALUATED = (
        "unevaluated",
        "undecided",
        "The response stops at a calculation whose result would be the gold.",
    )
    AMBIGUOUS = (
        "ambiguous",
        "undecided",
        "The response can be read as giving several answers, and one of them is right.",
    )

    @property
    def equal(self) -> bool | None:
        """Whether the answer is right; None if the verdict is `undecided`."""
        return None if self.verdict is Verdict.UNDECIDED else self.verdict is Verdict.CORRECT
