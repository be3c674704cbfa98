"""Marked answers that stand side by side are one answer: a list, or a hedge."""

import re
from collections.abc import Iterator
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.cues import SUPPOSES
from rlaudit.grading.extract.sentences import sentence_start

_MAX_MEMBERS = 12
_WIDEST_GAP = 140

_LAYOUT = r"(?:[\s$*}]|\\[()\[\],; ]|\\q?quad|\\text\{|</?(?:answer>)?)"
_BULLET = r"(?:(?<=\n)(?:[-•]|\d+[.)]|\(?[a-d]\)) )?"
_NAME = rf"(?:(?P<name>[A-Za-z](?:_\{{?\w\}}?)?)\s*={_LAYOUT}*+)?"
_LISTING = re.compile(
    rf"{_LAYOUT}*+(?:[,;/]{_LAYOUT}*+)?(?:(?:and|while|和){_LAYOUT}*+)?{_BULLET}{_LAYOUT}*+{_NAME}"
)
_NAMED = re.compile(r"(?<![\w+])([A-Za-z](?:_\{?\w\}?)?)\s*=[\s$]*$")
_ALTERNATIVE = re.compile(
    r"[^.!?]{0,40}?(?:\bor\b|\bwhereas\b|或)[^.!?]{0,30}|\W*[.,]\W*(?:Or"
    r"|Alternatively)\b[^.\n]{0,30}"
)
_OTHER_CASE = re.compile(
    r"[^.\n]{0,40}[.;,]\W*(?:(?:and|[Bb]ut) )?(?:[Ii]f|[Oo]therwise)\b[^.\n]{0,80}"
)
_CORRECTS = re.compile(r"\b(?:[Nn]o|rather|[Ww]ait|equivalently|simpl\w+|i\.e|in other)\b")


def _joiner(text: str, earlier: Candidate, later: Candidate) -> str | None:
    gap = text[earlier.end : later.marker]
    if _LISTING.fullmatch(gap):
        return ", "
    if len(gap) < 80 and _ALTERNATIVE.fullmatch(gap) and not _CORRECTS.search(gap):
        return " or "
    opening = sentence_start(text, earlier.marker)
    if _OTHER_CASE.fullmatch(gap) and SUPPOSES.search(text, opening, later.marker):
        return " or "
    return None


def _name_of(text: str, member: Candidate) -> str | None:
    named = _NAMED.search(text[max(0, member.marker - 12) : member.marker])
    return named and named[1]


def joined(text: str, last: Candidate, earlier: Iterator[Candidate], question: str) -> Candidate:
    """`earlier` has the candidates before `last`, latest first."""
    opener = {AnswerFormat.BOX: "box", AnswerFormat.TAG: "answer", AnswerFormat.HASHES: "####"}.get(
        last.form
    )
    if not opener or text.rfind(opener, max(0, last.marker - 3 * _WIDEST_GAP), last.marker) < 0:
        return last
    members, joiner = [last], ", "
    for other in islice((c for c in earlier if c.form is last.form), _MAX_MEMBERS):
        if members[0].marker - other.end > _WIDEST_GAP or other.end > members[0].marker:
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
    is_working = last.form is AnswerFormat.TAG and "=" in last.answer  # a step to each tag
    in_parts = joiner == ", " and ("Subproblem" in question or is_working)
    return whole._replace(answer=joiner.join(values), last_part=last.answer if in_parts else None)
