"""A fast path for the commonest response: one that ends on a marked answer and nothing else.

It returns what the table of rules would select, or None. The tests compare the two.
"""

import re

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.marked import candidate_at_marker
from rlaudit.grading.extract.markers import Marker
from rlaudit.grading.extract.stance import is_plain_lead, lead_of

_TAIL = 600  # the end of the text in which another box or tag could bear on the last
_LAST_LINE_WINDOW = 40  # holds a label and a number
_NEGATION_WINDOW = 8  # holds a "not" just before the label
_ONLY_CLOSERS = r"(?:\\[)\]]|[\s$*.]|</answer>)*+"
# After a box: only closing delimiters, and perhaps some lower-case words such as a unit.
_AFTER_BOX = re.compile(
    rf"\}}(?:{_ONLY_CLOSERS}|(?:\\[)\],]|[ $*])*+(?:\\text\{{)?(?P<words>[ a-z]{{1,80}}+)\}}?"
    rf"{_ONLY_CLOSERS})"
)
# Words after a box that could take it back, hedge it or offer another value.
_CUES_AFTER_BOX = frozenset(
    "is was would seems fails does cannot not no or if when but though only unless assuming "
    "provided maybe perhaps possibly might may could guess wrong answer rather should make".split()
)
# A text's last words, if they are a label and a plain number: "#### 18", "The answer is 18."
_LAST_LINE = re.compile(
    r"(?:(?P<label>\nA: |\nAnswer: |\n#### )|\. The (?P<announced>answer is )"
    r"|<(?P<answer_tag>answer>) ?)(?P<value>-?(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d++)?)"
    r"(?(answer_tag) ?</answer>|\.?)\s*$"
)
# For each opening: its format, and how far into it the marker starts.
_OPENINGS = {
    "\nA: ": (AnswerFormat.LINE, 0),
    "\nAnswer: ": (AnswerFormat.LINE, 1),
    "\n#### ": (AnswerFormat.HASHES, 1),
    "answer is ": (AnswerFormat.ANNOUNCED, 0),
    "answer>": (AnswerFormat.TAG, 0),
}


def _last_box(text: str, at: int, question: str) -> Candidate | None:
    candidate = candidate_at_marker(
        text, Marker(at, AnswerFormat.BOX, at + len("\\boxed{")), len(text), question
    )
    if candidate is None or not (after := _AFTER_BOX.fullmatch(text, candidate.end)):
        return None
    if after["words"] and not _CUES_AFTER_BOX.isdisjoint(after["words"].split()):
        return None
    earlier = text[max(0, at - _TAIL) : at]
    boxes = earlier.count("box") - earlier.count(" box")
    if (boxes and boxes != earlier.count(f"\\boxed{{{candidate.answer}}}")) or " boxed" in earlier:
        return None
    return candidate if is_plain_lead(lead_of(text, candidate)) else None


def fast_path_answer(text: str, question: str) -> Candidate | None:
    low = max(0, len(text) - _TAIL)
    if (at := text.rfind("\\boxed{", low)) >= 0:
        return _last_box(text, at, question)
    last = _LAST_LINE.search(text, max(0, len(text) - _LAST_LINE_WINDOW))
    if last is None:
        return None
    group = "label" if last["label"] else "announced" if last["announced"] else "answer_tag"
    answer_format, offset = _OPENINGS[last[group]]
    marker = last.start(group) + offset
    earlier = text[low:marker]
    # Any other marker nearby, or a negation, is left to the rules.
    if (
        "nswer" in earlier
        or "#" in earlier
        or "answer>" in text[:low]
        or "\nA:" in earlier
        or "not" in earlier[-_NEGATION_WINDOW:]
    ):
        return None
    if "box" in earlier and (earlier.count("box") > earlier.count(" box") or "boxed" in earlier):
        return None
    return Candidate(*last.span("value"), answer_format, marker, last["value"])
