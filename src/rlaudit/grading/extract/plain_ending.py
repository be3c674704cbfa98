"""A fast path for the commonest response: one that ends on a marked answer and nothing else.

It gives what the table of rules would give, or nothing. The tests compare the two.
"""

import re

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.marked import marked_at
from rlaudit.grading.extract.markers import Marker
from rlaudit.grading.extract.stance import is_plain_lead, lead_of

_TAIL = 600  # the end of the text in which another box or tag could bear on the last
_ONLY_CLOSERS = r"(?:\\[)\]]|[\s$*.]|</answer>)*+"
_AFTER_BOX = re.compile(
    rf"\}}(?:{_ONLY_CLOSERS}|(?:\\[)\],]|[ $*])*+(?:\\text\{{)?(?P<words>[ a-z]{{1,80}}+)\}}?"
    rf"{_ONLY_CLOSERS})"
)
# Words after a box that could take it back, hedge it or offer another value.
_LOADED_AFTER = frozenset(
    "is was would seems fails does cannot not no or if when but though only unless assuming "
    "provided maybe perhaps possibly might may could guess wrong answer rather should make".split()
)
_LAST_LINE = re.compile(
    r"(?:(?P<answer_line>\nA: |\nAnswer: )|(?P<hashes>\n#### )|\. The (?P<announced>answer is )"
    r"|<(?P<answer_tag>answer>) ?)(?P<value>-?(?:[1-9]\d{0,2}(?:,\d{3})++|\d++)(?:\.\d++)?)"
    r"(?(answer_tag) ?</answer>|\.?)\s*$"
)
# For each opening: its form, and how far into it the marker starts.
_OPENINGS = {
    "\nA: ": (AnswerFormat.LINE, 0),
    "\nAnswer: ": (AnswerFormat.LINE, 1),
    "\n#### ": (AnswerFormat.HASHES, 1),
    "answer is ": (AnswerFormat.ANNOUNCED, 0),
    "answer>": (AnswerFormat.TAG, 0),
}


def _last_box(text: str, at: int, question: str) -> Candidate | None:
    found = marked_at(text, Marker(at, AnswerFormat.BOX, at + len("\\boxed{")), len(text), question)
    if found is None or not (after := _AFTER_BOX.fullmatch(text, found.end)):
        return None
    if after["words"] and not _LOADED_AFTER.isdisjoint(after["words"].split()):
        return None
    earlier = text[at - _TAIL if at > _TAIL else 0 : at]
    boxes = earlier.count("box") - earlier.count(" box")
    if (boxes and boxes != earlier.count(f"\\boxed{{{found.answer}}}")) or " boxed" in earlier:
        return None
    return found if is_plain_lead(lead_of(text, found)) else None


def plain_ending(text: str, question: str) -> Candidate | None:
    low = len(text) - _TAIL if len(text) > _TAIL else 0
    if (at := text.rfind("\\boxed{", low)) >= 0:
        return _last_box(text, at, question)
    last = _LAST_LINE.search(text, len(text) - 40 if len(text) > 40 else 0)
    if last is None:
        return None
    index = 1 if last[1] else 2 if last[2] else 3 if last[3] else 4
    form, offset = _OPENINGS[last[index]]
    marker = last.start(index) + offset
    earlier = text[low:marker]
    if (
        "nswer" in earlier
        or "#" in earlier
        or "answer>" in text[:low]
        or "\nA:" in earlier
        or "not" in earlier[-8:]
    ):
        return None
    if "box" in earlier and (earlier.count("box") > earlier.count(" box") or "boxed" in earlier):
        return None
    return Candidate(*last.span("value"), form, marker, last["value"])
