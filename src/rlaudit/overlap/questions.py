"""Cut a benchmark's question free of the instructions and the answer that may come with it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from unicodedata import normalize

_SENTENCE_END = re.compile(r"((?<=[.:!?])\s+|\n+)")
_CUE = r"(?:####|(?i:(?:the )?(?:final |correct )?(?:answer|solution)(?: is:?|:))|\bA:)"
_LEAD_IN = re.compile(rf"({_CUE})?[\s$*]*(?:\\boxed\{{)?$")
_SOLUTION_LABEL = re.compile(r"(?:\n|(?<=[.?!]) )\s*(?:Answer|Solution|A(?=:(?!.*\nB:))):", re.S)
_TWO_WORDS = re.compile(r"[a-z]{2} [a-z]{2}")
_AFTER_ANSWER = " \n\r\t.$*"
_LONGEST_LEAD_IN = 40
_LEAST_SOLUTION = 30  # characters, which do not end a question by chance
_BESIDE = 200
_NEARLY_ALL, _FEWEST_PASTED = 0.9, 3


class Asked(NamedTuple):
    question: str
    answers: Sequence[str] = ()
    solutions: Sequence[str] = ()


def _without_lead_in(text: str) -> tuple[str, bool]:
    """Text that stood before an answer, and whether it marked that as one."""
    lead_in = _LEAD_IN.search(text, max(0, len(text) - _LONGEST_LEAD_IN))
    assert lead_in  # it can be empty
    text = text[: lead_in.start()].rstrip()
    return text, bool(lead_in[1]) or "boxed" in lead_in[0] or text.endswith("?")


def _without_working(text: str) -> str:
    """A worked solution may stand between a question and its marked answer."""
    labels = [label.start() for label in _SOLUTION_LABEL.finditer(text)]
    if labels and "?" not in text[labels[-1] :]:
        return text[: labels[-1]]
    asked, mark, rest = text.rpartition("?")
    return asked + mark if mark and "=" in rest else text


def _before_answer(item: Asked) -> tuple[str, bool] | None:
    """The text before the answer that ends it, and whether that is surely pasted on."""
    for solution in map(str.strip, item.solutions):
        if len(solution) >= _LEAST_SOLUTION and (text := item.question.rstrip()).endswith(solution):
            before, is_marked = _without_lead_in(text.removesuffix(solution))
            is_prose = bool(_TWO_WORDS.search(solution)) and not before.endswith(":")
            return before, is_marked or is_prose
    text = item.question.rstrip(_AFTER_ANSWER)
    for answer in filter(None, (answer.rstrip(_AFTER_ANSWER) for answer in item.answers)):
        forms = dict.fromkeys((answer, answer.removesuffix(".0")))
        for ending in filter(text.endswith, (form + end for form in forms for end in ("", "}"))):
            if ending[0].isalpha() and text.removesuffix(ending)[-1:].isalpha():
                continue  # "invalid" does not end in the answer "valid"
            before, is_marked = _without_lead_in(text.removesuffix(ending))
            return _without_working(before) if is_marked else before, is_marked
    return None


def without_answers(items: Sequence[Asked]) -> list[str]:
    """An unmarked answer may end a question by chance, unless it ends nearly all of them."""
    cuts = [_before_answer(item) for item in items]
    # What follows a colon is the input of a puzzle, even if the puzzle's answer is the same.
    cuts = [None if cut and not cut[1] and cut[0].endswith(":") else cut for cut in cuts]
    is_the_rule = sum(map(bool, cuts)) >= max(_FEWEST_PASTED, _NEARLY_ALL * len(items))
    return [
        normalize("NFC", cut[0] if cut and cut[0] and (cut[1] or is_the_rule) else item.question)
        for item, cut in zip(items, cuts, strict=True)
    ]


class Cut(NamedTuple):
    """A run of a question's sentences, with a little of what stands before and after it."""

    text: str
    lead: str = ""
    trail: str = ""


class Sentences:
    def __init__(self, question: str) -> None:
        self.parts = _SENTENCE_END.split(question.strip())  # with the spaces between them
        self.each = self.parts[::2]

    def without_instructions(self, holders: Mapping[str, int], limit: float) -> Cut:
        """Without the opening and closing sentences that `limit` items hold.

        A shared question next to the rest stays, since it is what the item asks.
        """
        each = self.each
        own = [place for place, sentence in enumerate(each) if holders[sentence] < limit]
        first, last = (own[0], own[-1]) if own else (0, len(each) - 1)
        asking = [place for place, sentence in enumerate(each) if sentence.endswith("?")]
        if not any(first <= place <= last for place in asking):
            if last + 1 in asking:
                last += 1
            elif first - 1 in asking:
                first -= 1
        start, end = 2 * first, 2 * last + 1
        lead, trail = "".join(self.parts[:start]), "".join(self.parts[end:])
        return Cut("".join(self.parts[start:end]), lead[-_BESIDE:], trail[:_BESIDE])
