"""Choose the final answer among all that a response states."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rlaudit.answers.compare import compare, is_rounding_of
from rlaudit.answers.conclusion import conclusion
from rlaudit.answers.cues import ADMITS_ERROR, DOUBTS, GIVES_UP, SUPPOSES
from rlaudit.answers.endings import is_looping, own_text_end, stops_mid_sentence
from rlaudit.answers.markers import Form, Marker, box_end, markers, with_limits
from rlaudit.answers.mentions import mentions
from rlaudit.answers.reading import read
from rlaudit.answers.sentences import sentence_end, sentence_start
from rlaudit.answers.statements import Statement, statement_at
from rlaudit.answers.values import Wanted

_MAX_MARKERS = 200
_MAX_JOINED_BOXES = 12
_NEARBY = 400
_THINK_CLOSER = re.compile(r"<(?:/think|/thinking|\|end_of_thought\||/reasoning)>")
_THINK_OPENERS = ("<think>", "<thinking>", "<|begin_of_thought|>")

_LAYOUT = r"(?:[\s$*}]|\\[()\[\],; ]|\\q?quad|\\text\{)"
_NAME = rf"(?:[A-Za-z](?:_\{{?\w\}}?)?\s*={_LAYOUT}*+)?"
_LISTING = re.compile(rf"{_LAYOUT}*+(?:[,;]{_LAYOUT}*+)?(?:(?:and|和){_LAYOUT}*+)?{_NAME}")
_ALTERNATIVE = re.compile(
    r"[^.!?]{0,40}?(?:\bor\b|或)[^.!?]{0,30}|\W*[.,]\W*Or (?:maybe|perhaps)\W*"
)
_OTHER_CASE = re.compile(
    r"[^.\n]{0,40}[.;,]\W*(?:(?:and|[Bb]ut) )?(?:[Ii]f|[Oo]therwise)\b[^.\n]{0,80}"
)
_CORRECTS = re.compile(r"\b(?:[Nn]o|rather|[Ww]ait|equivalently|simpl\w+|i\.e|in other)\b")
_OR_AFTER_BOX = re.compile(
    rf"{_LAYOUT}*+[,(]?\s*(?:or|或者?)\b,? ?(?:(?:maybe|possibly|perhaps),? )?(?=[-\d$\\])"
)
_TAKEN_BACK = re.compile(
    r"[^.\n]{0,30}?(?:[,;.]\W*(?:[Bb]ut|However|which|Wait|No|Hmm)\b[^.\n]{0,12}?|\.\W*)"
    r"\b(?:[Tt]hat|[Tt]his|it|which)(?: answer)?(?: is|'s| was| would be) "
    r"(?:wrong|incorrect|not (?:right|correct))"
)


class Ending(NamedTuple):
    """How a response ends, and with which answer."""

    text: str  # the response up to any run-on text
    markers: list[Marker]
    statement: Statement | None
    answer: str | None  # several boxes are joined as one list
    cut_off: bool
    looping: bool
    ran_on: bool

    def loose_results(self, wanted: Wanted) -> list[str]:
        """The last values of a finished response that concludes nothing."""
        if self.cut_off or self.statement or self.markers or self.text.rstrip().endswith("?"):
            return []
        if GIVES_UP.search(self.text, max(0, len(self.text) - 200)):
            return []
        found = mentions(
            self.text,
            sentence_start(self.text, max(0, len(self.text) - 200)),
            len(self.text),
            wanted.equation,
        )
        return [self.text[m.start : m.end] for m in found][-1:]


def _latest_first(text: str, found: list[Marker], wanted: Wanted) -> Iterator[Statement]:
    for marker, limit in reversed(with_limits(text, found[-_MAX_MARKERS:])):
        if statement := statement_at(text, marker, limit, wanted):
            yield statement


def _restates(text: str, later: Statement, earlier: Statement) -> bool:
    """Whether `later` only repeats `earlier`: rounded, among other numbers, or unreadably."""
    was, now = text[earlier.start : earlier.end], text[later.start : later.end]
    if later.start < earlier.end + 2 or not read(now).readable:
        return True
    return (
        bool(compare(now, was).equal)
        or is_rounding_of(now, was)
        or any(compare(text[start:end], was).equal for start, end in later.rivals)
    )


def _joined_boxes(
    text: str, last: Statement, earlier: Iterator[Statement], wanted: Wanted
) -> tuple[Statement, str]:
    """Boxes or tags side by side are one answer: a list, or a hedge."""
    members, first, joiner = [text[last.start : last.end]], last, ", "
    for box in islice(earlier, _MAX_JOINED_BOXES):
        gap, value = text[box.end + 1 : first.marker], text[box.start : box.end]
        gap = gap.removeprefix("/answer>").removesuffix("<")
        if len(gap) > _NEARBY or (value == members[0] and len(members) == 1):
            break
        conditional = _OTHER_CASE.fullmatch(gap) and SUPPOSES.search(
            text, sentence_start(text, box.marker), first.marker
        )
        if conditional or (
            len(gap) < 80 and _ALTERNATIVE.fullmatch(gap) and not _CORRECTS.search(gap)
        ):
            joiner = " or "
        elif not _LISTING.fullmatch(gap):
            complete = len(members) >= wanted.members or "," in members[0]
            if complete or DOUBTS.search(gap) or value in members:
                break
        elif wanted.members == 1 and "=" in gap:  # "a = [5], b = [12]" are steps
            break
        if value not in members:
            members.insert(0, value)
            first = box
    if hedge := _OR_AFTER_BOX.match(text, last.end):
        other = next(mentions(text, hedge.end(), sentence_end(text, hedge.end())), None)
        if other and "\\boxed" not in text[other.start : other.end]:
            members.append(text[other.start : other.end])
            last, joiner = last._replace(end=other.end), " or "
    if len(members) == 1:
        return last, members[0]
    return last._replace(start=first.start, marker=first.marker), joiner.join(members)


def _last_explicit(text: str, found: list[Marker], wanted: Wanted) -> tuple[Statement, str] | None:
    statements = _latest_first(text, found, wanted)
    last = next(statements, None)
    if last is None:
        return None
    if last.form is not Form.BOX:
        for earlier in islice(statements, 2):
            nearby = last.marker - earlier.end < _NEARBY
            if earlier.form is Form.ANNOUNCED or not nearby or not _restates(text, last, earlier):
                break
            if last.form in (Form.LINE, Form.ANNOUNCED) or earlier.form is Form.BOX:
                last = earlier
            if last.form is Form.BOX:
                break
    if last.form in (Form.BOX, Form.TAG):
        alike = [
            m for m in found[-_MAX_MARKERS:] if m.form is last.form and m.position < last.marker
        ]
        near = alike and last.marker - alike[-1].position < _NEARBY + 200
        return _joined_boxes(text, last, _latest_first(text, alike if near else [], wanted), wanted)
    return last, text[last.start : last.end]


def _ends_in_open_box(text: str, found: list[Marker]) -> bool:
    if not found or found[-1].form is not Form.BOX or text[found[-1].value_at - 1] != "{":
        return False
    return box_end(text, found[-1].value_at, len(text)) is None


def _abandoned(text: str, last: Statement, unclosed: bool) -> bool:
    """In a response that is cut off: was it still deciding after this statement?"""
    if last.form is Form.ANNOUNCED and len(text) - last.end > 1_000:
        return True
    thinking = unclosed and any(tag in text[:200] for tag in _THINK_OPENERS)
    tentative = last.form is Form.ANNOUNCED or thinking
    return tentative and bool(DOUBTS.search(text, last.end))


def _opens_the_working(text: str, line: Statement) -> bool:
    """Some models write "Answer:" and then begin to solve."""
    words = text[line.marker : sentence_end(text, line.end)].count(" ")
    return words > 3 and (line.marker < 12 or (words > 5 and "=" in text[line.marker :]))


def _later_conclusion(
    text: str, last: Statement, thought_end: int, wanted: Wanted
) -> Statement | None:
    """A conclusion in prose that replaces the last explicit statement."""
    after = sentence_end(text, last.end)
    if not text[after:].strip(". \n"):
        return None
    unsure = False  # whether `last` may still be the answer
    if thought_end > last.start:
        later = _bare_answer(text, thought_end, wanted)
        later = later or conclusion(text, thought_end, wanted, firm=True)
        if later is None and last.form is not Form.BOX:
            later, unsure = conclusion(text, thought_end, wanted), len(text) - thought_end > _NEARBY
    elif last.form is Form.LINE and _opens_the_working(text, last):
        unsure = last.marker >= 12
        later = conclusion(text, after, wanted, firm=unsure)
        if later is None and (remark := conclusion(text, after, wanted)):
            return last._replace(rivals=(*last.rivals, remark[:2]))
    elif cue := (DOUBTS if last.form is Form.ANNOUNCED else ADMITS_ERROR).search(text, last.end):
        later = conclusion(text, sentence_start(text, cue.start()), wanted, firm=True)
    else:
        return None
    if later is None or wanted.words or _restates(text, later, last):
        return None
    if unsure or (thought_end < last.start and len(text) - last.end > _NEARBY):  # or ends a check
        return later._replace(rivals=(*later.rivals, (last.start, last.end)))
    return later


def _bare_answer(text: str, start: int, wanted: Wanted) -> Statement | None:
    """A response that is nothing but its answer."""
    stripped = text[start:].strip()
    if not stripped or len(stripped) > 200 or "\n\n" in stripped:
        return None
    reading = read(stripped)
    spoken = re.search(r"(?<![\\A-Za-z{])[A-Za-z]{2,} [A-Za-z]{2,} ", stripped)
    if (
        (wanted.words and reading.words)
        or reading.in_base
        or reading.clock
        or (reading.is_mathematics and not spoken)
    ):
        start = text.index(stripped, start)
        return Statement(start, start + len(stripped), Form.PROSE, start)
    return None


def find_ending(
    response: str, wanted: Wanted, question: str = "", truncated: bool | None = None
) -> Ending:
    """`truncated` is the log's word on whether generation hit its limit, where it has one."""
    found = markers(response)
    end = own_text_end(response, found, wanted, question)
    text, ran_on = response[:end], len(response) - end > 30
    if end < len(response):
        found = [marker for marker in found if marker.value_at < end]
    looping = is_looping(response)
    thought_end = 0
    for closer in _THINK_CLOSER.finditer(text) if "<" in text else ():
        thought_end = closer.end()
    open_box = _ends_in_open_box(text, found)
    closed = text[: found[-1].position] if open_box else text
    last, answer = _last_explicit(closed, found[: len(found) - open_box], wanted) or (None, None)
    if last is None and (last := _bare_answer(text, thought_end, wanted)):
        return Ending(text, found, last, text[last.start : last.end], False, looping, ran_on)

    ends_on_answer = last is not None and (
        sentence_end(text, last.end) >= len(text.rstrip(". \n}`"))
        or bool(thought_end and _bare_answer(text, thought_end, wanted))
    )
    guessed = looping or open_box or (not ends_on_answer and stops_mid_sentence(text))
    cut_off = end == len(response) and (guessed if truncated is None else truncated)

    chosen = last
    if last is None:
        chosen = None if cut_off or open_box else conclusion(text, thought_end, wanted)
        if chosen is None and thought_end and not cut_off:
            chosen = conclusion(text[: text.rfind("<", 0, thought_end)], 0, wanted, firm=True)
    elif cut_off:
        if thought_end < last.start and _abandoned(text, last, not thought_end):
            chosen = None
    else:
        chosen = _later_conclusion(text, last, thought_end, wanted) or last
    if chosen and chosen is last and _TAKEN_BACK.match(text, last.end, last.end + 120):
        chosen = None
    if chosen is not last:
        answer = text[chosen.start : chosen.end] if chosen else None
    return Ending(text, found, chosen, answer, cut_off, looping, ran_on)
