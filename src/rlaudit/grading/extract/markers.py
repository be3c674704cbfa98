"""The places where a response may be about to state an answer, found in linear time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlaudit.grading.answer_formats import AnswerFormat as AnswerFormat


class Marker(NamedTuple):
    position: int
    form: AnswerFormat
    value_at: int


_BOX = re.compile(r"\s*\{|\s+(?=[^\s{])")
_BOX_NAME = re.compile(r"\\(?:boxed|fbox|framebox)")
_BRACE = re.compile(r"\\[{}]|[{}]")
_AFTER_ANSWER = re.compile(
    r"(?P<answer_tag> ?>(?! tags?\b)|(?<=<answer) \w+=\"\w*\">|(?<=\\begin\{answer)\}"
    r"|(?<=[(\[]answer)[)\]])|(?P<json>(?:\\?[\"'][*\s]*:|\**:[* ]*+(?=\"[^\"\n]{1,80}\"))\s*)"
    r"|s?(?P<answer_line>[*_ }]*(?:\([^()\n]{1,30}\)|(?:for|to) [\w ]{1,20}(?=\**:))?[*_ ]*(?:[:：]"
    r"|(?=\s*\n)|(?<= )(?=[-$\\]*\d[^\n]{0,12}(?:\n|$))))"
    r"|(?P<announced_as> of(?= [-$\\(]*[\d\\]))"
    r"|(?!, as )s?(?: (?:to|for|of|in|here|now|then|I got|we get|based on)\b[^.,:\n]{0,50}?)?[*,]*"
    r"(?P<announced>\s*=| IS\b| (?:(?:\w+ly|still|indeed|also) )?(?:is|are|remains|becomes|equals"
    r"|(?:would|should|must|will|might|could|may|has to|seems to|appears to)(?: \w+)?? be"
    r"|comes (?:out )?to|as)\b)"
)
_HEADING_LEAD = re.compile(
    r"(?:^|[.!>]\s|\\n|\\text(?:bf)?\{)[-#*_>\s\d.✅]*"
    r"(?:(?:so|thus|therefore|hence|the|my|our|correct(?:ed)?|revised|short)[ ,*]+)*$"
    r"|final[ _]$",
    re.I,
)
_IS_THE_ANSWER = re.compile(
    r" (?:is|as|be) (?:indeed |still )?(?:the|our|my) (?:(?:correct|final|right|intended) )?$"
)
_HASH_VALUE = re.compile(
    r"[ \t#]*+(?:\n(?=[-$]?[\d.,]+\s*$))?(?!\d+[.)] +\**[A-Za-z])(?=[-\d$\\(\[€£.]|[A-J]\s*$"
    r"|\S+\s*$|[a-z](?:\^| [-+=<>\\]))"
)
_OTHER_LEADS = {
    "答案": re.compile(r"(?:应该|应|就|可能)?(?:[是为][:：]?|[:：】])"),
    "故选": re.compile(r"[:：]?"),
    "\nA:": re.compile(r"(?= *[-$]?[\d.][^\n]{0,20}(?:\n|$))"),
}
_FORMS = {form.value: form for form in AnswerFormat} | {"announced_as": AnswerFormat.ANNOUNCED}
_OPENS_A_TAG = re.compile(r"(?:< ?|<final_|(?:^|[\n>.]) *[-(\[]?|\\begin\{)$")
_LAST_VALUE = 12  # characters, as in a closing "(Answer: D)"
_LONGEST_OPEN_BOX = 60
_LAST_STRETCH = 512  # characters, within which most responses have their last marker


def occurrences(text: str, needle: str, start: int = 0, end: int | None = None) -> list[int]:
    """Those that begin between `start` and `end`."""
    end = len(text) if end is None else end + len(needle) - 1
    found, position = [], text.find(needle, start, end)
    while position >= 0:
        found.append(position)
        position = text.find(needle, position + len(needle), end)
    return found


def _answer_marker(text: str, position: int) -> Marker | None:
    """What the word "answer" at `position` introduces."""
    before = text[max(0, position - 40) : position]
    after = _AFTER_ANSWER.match(text, position + len("answer"))
    form = _FORMS[after.lastgroup] if after and after.lastgroup else None
    if (form is None or form is AnswerFormat.LINE) and (reverse := _IS_THE_ANSWER.search(before)):
        return Marker(position - len(before) + reverse.start(), AnswerFormat.ANNOUNCED, -1)
    if (
        before.endswith(" (")
        and before[-3:-2] not in ">\n"
        and text.startswith(")", position + len("answer"))
    ):
        return Marker(position - 2, AnswerFormat.ANNOUNCED, -1)  # "91 eggs (Answer)"
    if (
        after is None
        or form is None
        or (form is AnswerFormat.TAG and not _OPENS_A_TAG.search(before[-8:]))
    ):
        return None
    if form is AnswerFormat.LINE and not _HEADING_LEAD.search(before.rpartition("\n")[2]):
        is_the_ending = text[position] == "A" and len(text) - after.end() < _LAST_VALUE
        if not after[0].endswith(":") or not (is_the_ending or before.endswith(("the ", "our "))):
            return None
        form = AnswerFormat.ANNOUNCED
    return Marker(position, form, after.end())


def markers(text: str, start: int = 0, end: int | None = None) -> list[Marker]:
    """In order: those whose telling letters lie between `start` and `end`."""
    words = occurrences(text, "nswer", start, end) + occurrences(text, "NSWER", start, end)
    found = [marker for at in words if (marker := _answer_marker(text, max(0, at - 1)))]
    for position in occurrences(text, "box", start, end):
        if name := _BOX_NAME.search(text, max(0, position - 6), position + 5):
            if name.start() < position + 2 and (opening := _BOX.match(text, name.end())):
                found.append(Marker(name.start(), AnswerFormat.BOX, opening.end()))
        elif text.endswith("<|begin_of_box|>", 0, position + 5):  # as GLM models write it
            found.append(Marker(position - 2, AnswerFormat.TAG, position + 5))
    if "\b" in text:  # a box, mangled by JSON
        found += [
            Marker(at, AnswerFormat.BOX, at + 6) for at in occurrences(text, "\boxed{", start, end)
        ]
    for position in occurrences(text, "####", start, end) if "#" in text else ():
        if value := _HASH_VALUE.match(text, position + 4, position + 80):
            found.append(Marker(position, AnswerFormat.HASHES, value.end()))
    for lead, pattern in _OTHER_LEADS.items():
        for position in occurrences(text, lead, start, end) if lead[-2] in text else ():
            if value := pattern.match(text, position + len(lead)):
                form = (
                    AnswerFormat.ANNOUNCED
                    if value[0][:1] not in ("", ":", "：")
                    else AnswerFormat.LINE
                )
                found.append(Marker(position, form, value.end()))
    found.sort()
    return found


def markers_backwards(text: str) -> Iterator[Marker]:
    """In stretches that double, so that the last marker of a long text is found at once."""
    end, length = len(text), _LAST_STRETCH
    while end > 0:
        yield from reversed(markers(text, max(0, end - length), end))
        end, length = end - length, 2 * length


def box_end(text: str, start: int, limit: int) -> int | None:
    """The closing brace of a box whose content begins at `start`."""
    end = text.find("}", start, limit)
    if end >= 0 and text.find("{", start, end) < 0 and text[end - 1] != "\\":
        return end
    depth = 1
    for brace in _BRACE.finditer(text, start, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.start()
    return None


def ends_in_an_open_box(text: str) -> bool:
    """Whether only the last box's closing brace is missing, as when "}" was the stop string."""
    at = text.rfind("\\boxed{", -_LONGEST_OPEN_BOX) + len("\\boxed{")
    if at < len("\\boxed{") or not (text[-1].isalnum() or text[-1] in "%})") or "\n" in text[at:]:
        return False
    return box_end(text + "}", at, len(text) + 1) == len(text)


def with_limits(text: str, found: list[Marker]) -> list[tuple[Marker, int]]:
    """Each marker with the next of its form: reading no further keeps the search linear."""
    following: dict[AnswerFormat, int] = {}
    limited = []
    for marker in reversed(found):
        limited.append((marker, following.get(marker.form, len(text))))
        following[marker.form] = marker.position
    return limited[::-1]
