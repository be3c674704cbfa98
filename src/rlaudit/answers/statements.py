"""Explicit answers: boxes, tags, JSON fields, `####`, answer lines, announcements."""

import re
from typing import NamedTuple

from rlaudit.answers.cues import SUPPOSES
from rlaudit.answers.markers import Form, Marker, box_end
from rlaudit.answers.mentions import mentions
from rlaudit.answers.reading import read
from rlaudit.answers.sentences import sentence_start
from rlaudit.answers.syntax import MAX_ANSWER_CHARS
from rlaudit.answers.values import Span, Wanted, best_mention, stripped, value_at


class Statement(NamedTuple):
    start: int
    end: int
    form: Form
    marker: int  # where the words or signs that introduce it begin
    rivals: tuple[Span, ...] = ()  # other values in the same sentence that could be meant


_SOMEONE_ELSES = re.compile(
    r"\b(?:check|verify)\w* (?:our|the|my) $|"
    r"\b(?:wrong|incorrect|initial|previous|earlier|original|first|each|every|student's|possible"
    r"|given|provided|sample|example|naive|an|per) $"
    r"|\b(?:thought|said|assumed|claimed|states|stated) [^,]*$",
    re.I,
)
_FILLER = re.compile(
    r"(?:[\s:：*_#`>]|\\n(?![a-z])|\\?\](?=\s*\n)"
    r"|(?:indeed|just|simply|actually|still|therefore|thus|then|probably|likely|definitely|either"
    r"|approximately|about|exactly|equal to|also|clearly|really|maybe|perhaps|in fact|again)\b,?)*+"
)
_PLACEHOLDER = re.compile(
    r"[\W_]*(?:\\(?:text\w*|[lc]?dots|quad|phantom)\W*)?"
    r"(?:(?:your |the |my |final |insert )*(?:answer|result|number|value|solution)s?(?: here)?"
    r"|(?:please|put) .*)?[\W_]*",
    re.I,
)
_IS_A_HEADING = re.compile(r"\\\(.*\n\s*\S")
_QUOTED = re.compile(r"\\?([\"'])(.{0,600}?)\\?\1(?=\s*(?:[,}`.\n\\]|$))", re.S)
_UNQUOTED = re.compile(r"\[[^\n]*\]|[^\n,}\"]*")
_UNBRACED = re.compile(r"[-\d\\][^\s$]*(?<![.,])")
_BULLET = re.compile(r"\n(?:[-•] |\**(?:Subproblem|Part) \w+:)(.{1,200})")
_BULLETS = re.compile(rf"[*: ]*(?:\n?{_BULLET.pattern}){{2,8}}")
_DELIMITED = (Form.BOX, Form.TAG, Form.JSON)
_PLAIN_LEADS = {"So the ", "So, the ", "Therefore, the ", "Thus, the ", "The ", "The final "}


def _delimited(text: str, marker: Marker, limit: int) -> Span | None:
    start = marker.value_at
    if marker.form is Form.BOX:
        end = box_end(text, start, limit)
    elif marker.form is Form.TAG:
        closing = text.find("</", start, limit)
        end = closing if closing >= 0 else None
    elif quoted := _QUOTED.match(text, start):
        start, end = quoted.span(2)
    else:
        bare = _UNQUOTED.match(text, start, start + MAX_ANSWER_CHARS)
        end = bare.end() if bare else None
    return None if end is None else stripped(text, start, end)


def _is_asserted(text: str, marker: Marker) -> bool:
    lead = text[sentence_start(text, marker.position) : marker.position]
    return lead in _PLAIN_LEADS or not (SUPPOSES.search(lead) or _SOMEONE_ELSES.search(lead[-60:]))


def _later_bullets(text: str, start: int, wanted: Wanted) -> tuple[Span, ...]:
    """The other values of a list that answers several parts, or several readings."""
    if not (items := _BULLETS.match(text, start)):
        return ()
    lines = _BULLET.finditer(text, start, items.end())
    found = (best_mention(text, *line.span(1), wanted) for line in lines)
    return tuple(best[1] for best in found if best)[1:]


def statement_at(text: str, marker: Marker, limit: int, wanted: Wanted) -> Statement | None:
    """What `marker` states, if anything. A box or tag must close before `limit`."""
    form, start, in_sentence = marker.form, marker.value_at, marker.form is not Form.ANNOUNCED
    if form is Form.ANNOUNCED and not _is_asserted(text, marker):
        return None
    if start < 0:  # "28 is the answer"
        found = list(mentions(text, sentence_start(text, marker.position), marker.position))
        if not found or marker.position - found[-1].outer_end > 12:
            return None
        if (
            text.endswith(" of ", 0, found[-1].outer_start)
            and "will be" in text[marker.position - 6 :][:12]
        ):
            return None  # "the least divisor of 80 will be our answer"
        return Statement(found[-1].start, found[-1].end, form, found[-1].outer_start)
    end = len(text)
    if form in _DELIMITED and (form is not Form.BOX or text[start - 1] == "{"):
        span = _delimited(text, marker, limit)
        if span is None:
            return None
        start, end = span
        if end - start < 80 and _PLACEHOLDER.fullmatch(text, start, end):
            return None
        if form is Form.BOX or end - start > MAX_ANSWER_CHARS or _is_bare(text[start:end], wanted):
            return Statement(start, end, form, marker.position)
        start = max(start, sentence_start(text, end - 1))
    elif form is Form.BOX:
        bare = _UNBRACED.match(text, start)
        return Statement(*bare.span(), form, marker.position) if bare else None
    filler = _FILLER.match(text, start, end)
    start = filler.end() if filler else start
    if text.startswith("that ", start):
        in_sentence = True
    if form is Form.HASHES and _IS_A_HEADING.match(text, start):
        return None
    if text.startswith(("\\boxed", "\\[\n\\boxed", "\\(\\boxed", "$\\boxed"), start) and end == len(
        text
    ):
        return None  # the box is a statement of its own
    if value := value_at(text, start, end, wanted, in_sentence):
        if not _PLACEHOLDER.fullmatch(text, *value[0]):
            rivals = value[1] + _later_bullets(text, marker.value_at, wanted)
            return Statement(*value[0], form, marker.position, rivals)
    return Statement(start, end, form, marker.position) if end < len(text) else None


def _is_bare(content: str, wanted: Wanted) -> bool:
    reading = read(content)
    return reading.readable and (wanted.words or not reading.words or " " not in reading.words)
