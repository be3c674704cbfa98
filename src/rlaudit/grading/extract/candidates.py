"""A candidate: a span of a response that may be its answer."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.sentences import Span


class CandidateKind(Enum):
    VALUE = auto()  # mathematics, an option's letter, or whatever is in a box
    WORDS = auto()  # a phrase or a sentence with no value in it


class Stance(IntEnum):
    """How strongly the response asserts a candidate, from most to least."""

    ASSERTED = 0
    LIKELY = 1  # "probably 5"
    TENTATIVE = 2  # "it might be 5"
    SUPPOSED = 3  # "if it were 5", "one student says 5"
    DENIED = 4  # "not 5", "5, which is wrong"


class Candidate(NamedTuple):
    start: int
    end: int
    format: AnswerFormat
    marker: int  # where the words or signs that introduce it begin
    answer: str  # the text from `start` to `end`, or several values joined as one list
    kind: CandidateKind = CandidateKind.VALUE
    stance: Stance = Stance.ASSERTED
    rivals: tuple[Span, ...] = ()  # other values that could be meant
    last_part: str | None = None  # of "a = 3 and b = 7", the 7: a question may ask for b alone

    def with_rival(self, other: "Candidate") -> "Candidate":
        return self._replace(rivals=(*self.rivals, (other.start, other.end)))


def candidate_at(text: str, span: Span, form: AnswerFormat, marker: int) -> Candidate:
    return Candidate(span[0], span[1], form, marker, text[span[0] : span[1]])
