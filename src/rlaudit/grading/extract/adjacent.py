"""Joins adjacent marked answers into one: a list ("[2] and [3]") or a hedge ("[2] or [3]")."""

import re
from collections.abc import Iterator
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.cues import SUPPOSES
from rlaudit.grading.extract.sentences import sentence_start

_MAX_MEMBERS = 12  # bounds the time
_MAX_GAP = 140  # answers further apart are not adjacent
_MAX_ALTERNATIVE_GAP = 80  # an "or" in a longer gap belongs to the working
_NAME_WINDOW = 12  # holds the "x =" before an answer
# For each format that can be joined, a part of its marker: a quick test for an earlier one.
_KEYWORDS = {AnswerFormat.BOX: "box", AnswerFormat.TAG: "answer", AnswerFormat.HASHES: "####"}

_LAYOUT = r"(?:[\s$*}]|\\[()\[\],; ]|\\q?quad|\\text\{|</?(?:answer>)?)"
_BULLET = r"(?:(?<=\n)(?:[-•]|\d+[.)]|\(?[a-d]\)) )?"
_NAME = rf"(?:(?P<name>[A-Za-z](?:_\{{?\w\}}?)?)\s*={_LAYOUT}*+)?"
# The gap between two members of a list: markup, a comma or "and", a bullet, "y =".
_LISTING = re.compile(
    rf"{_LAYOUT}*+(?:[,;/]{_LAYOUT}*+)?(?:(?:and|while|和){_LAYOUT}*+)?{_BULLET}{_LAYOUT}*+{_NAME}"
)
_NAMED = re.compile(r"(?<![\w+])([A-Za-z](?:_\{?\w\}?)?)\s*=[\s$]*$")
# The gap between two alternatives: a short clause with "or", or ". Alternatively".
_ALTERNATIVE = re.compile(
    r"[^.!?]{0,40}?(?:\bor\b|\bwhereas\b|或)[^.!?]{0,30}|\W*[.,]\W*(?:Or"
    r"|Alternatively)\b[^.\n]{0,30}"
)
# The gap between two cases: ". Otherwise it is".
_OTHER_CASE = re.compile(
    r"[^.\n]{0,40}[.;,]\W*(?:(?:and|[Bb]ut) )?(?:[Ii]f|[Oo]therwise)\b[^.\n]{0,80}"
)
# The "or" corrects or restates the first value: "or rather", "or equivalently".
_CORRECTS = re.compile(r"\b(?:[Nn]o|rather|[Ww]ait|equivalently|simpl\w+|i\.e|in other)\b")


def _joiner(text: str, earlier: Candidate, later: Candidate) -> str | None:
    """ ", " between list members, " or " between alternatives; None if the two are unrelated."""
    gap = text[earlier.end : later.marker]
    if _LISTING.fullmatch(gap):
        return ", "
    if (
        len(gap) < _MAX_ALTERNATIVE_GAP
        and _ALTERNATIVE.fullmatch(gap)
        and not _CORRECTS.search(gap)
    ):
        return " or "
    opening = sentence_start(text, earlier.marker)
    if _OTHER_CASE.fullmatch(gap) and SUPPOSES.search(text, opening, later.marker):
        return " or "
    return None


def _name_of(text: str, member: Candidate) -> str | None:
    named = _NAMED.search(text[max(0, member.marker - _NAME_WINDOW) : member.marker])
    return named and named[1]


def join_adjacent(
    text: str, last: Candidate, earlier: Iterator[Candidate], question: str
) -> Candidate:
    """`last`, with the answers adjacent to it. `earlier` yields those before it, latest first."""
    keyword = _KEYWORDS.get(last.format)
    if not keyword or text.rfind(keyword, max(0, last.marker - 3 * _MAX_GAP), last.marker) < 0:
        return last
    members, joiner = [last], ", "
    for other in islice((c for c in earlier if c.format is last.format), _MAX_MEMBERS):
        if members[0].marker - other.end > _MAX_GAP or other.end > members[0].marker:
            break
        if not (between := _joiner(text, other, members[0])):
            break
        members.insert(0, other)
        joiner = between if between == " or " else joiner
    values = list(dict.fromkeys(member.answer for member in members))
    if len(values) == 1:
        return last
    whole = last._replace(start=members[0].start, marker=members[0].marker)
    names = [_name_of(text, member) for member in members]
    if joiner == ", " and all(names) and len({*names}) == len(names):
        parts = (f"{name} = {member.answer}" for name, member in zip(names, members, strict=True))
        return whole._replace(answer=", ".join(parts), last_part=last.answer)
    # Of a question in several parts, the last is the one asked.
    is_working = last.format is AnswerFormat.TAG and "=" in last.answer  # each tag holds one step
    in_parts = joiner == ", " and ("Subproblem" in question or is_working)
    return whole._replace(answer=joiner.join(values), last_part=last.answer if in_parts else None)
