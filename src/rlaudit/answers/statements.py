"""Explicit statements of an answer: boxes, tags, JSON fields, `####`, answer lines, announcements."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from rlaudit.answers.cues import SUPPOSES
from rlaudit.answers.mentions import DENIED, Mention, mentions, prominence, spelled_mentions
from rlaudit.answers.reading import read
from rlaudit.answers.sentences import sentence_end, sentence_start
from rlaudit.answers.syntax import MAX_ANSWER_CHARS

Span = tuple[int, int]


class Form(StrEnum):
    """How a response marks its answer."""

    BOX = "boxed"
    TAG = "answer_tag"
    JSON = "json"
    HASHES = "hashes"
    LINE = "answer_line"
    ANNOUNCED = "announced"
    PROSE = "prose"


class Wanted(NamedTuple):
    """The kind of answer to look for. The gold's value plays no part in the search."""

    words: bool = False
    choice: bool = False
    equation: bool = False
    members: int = 1
    givens: frozenset[str] = frozenset()  # the numbers in the question


class Statement(NamedTuple):
    start: int
    end: int
    form: Form
    marker: int  # where the words or signs that introduce it begin
    rivals: tuple[Span, ...] = ()  # other values in the same sentence that could be meant


class Marker(NamedTuple):
    position: int
    form: Form
    value_at: int


_BOX = re.compile(r"\s*\{|\s+(?=[^\s{])")
_BRACE = re.compile(r"\\[{}]|[{}]")
_AFTER_ANSWER = re.compile(
    r"(?P<answer_tag>>)"
    r"|(?P<json>(?:\\?[\"'][*\s]*:|\**:[* ]*+(?=\"[^\"\n]{1,80}\"))\s*)"
    r"|s?(?P<answer_line>[*_ }]*(?:\([^()\n]{1,30}\)|(?:for|to) [\w ]{1,20}(?=\**:))?[*_ ]*(?:[:：]|(?=\s*\n)))"
    r"|s?(?: (?:to|for|of|in|here|now|then|I got|we get)\b[^.,:\n]{0,50}?)?[*,]*"
    r"(?P<announced>\s*=| (?:(?:\w+ly|still|indeed|also) )?(?:is|are|remains|becomes|equals"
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
_SOMEONE_ELSES = re.compile(
    r"\b(?:wrong|incorrect|initial|previous|earlier|original|first|each|every|student's|possible"
    r"|given|provided|sample|example|naive|an|per) $|\b(?:thought|said|assumed|claimed|states|stated) [^,]*$",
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
_INTEGER = re.compile(r"-?\d++(?=\.?(?:\n|$)|\. )")
_LIST_ITEM = re.compile(r"1\. +\S")
_IS_A_HEADING = re.compile(r"\\\(.*\n\s*\S")
_QUOTED = re.compile(r"\\?([\"'])(.{0,600}?)\\?\1(?=\s*(?:[,}`.\n\\]|$))", re.S)
_JOINER = re.compile(
    r"[*\s]*(?:,?\s*\(?(?:or|and|或者?|和)\s*(?:(?:maybe|possibly|perhaps),? )?|[,;、]\s*)[*\s]*"
)
_LETTER = re.compile(r"(?:(?:[Oo]ption|[Cc]hoice) )?[*$]*(\(?[A-J]\)?)(?![A-Za-z\d']| [a-z]{3})")
_HASH_VALUE = re.compile(r"[ \t#]*+(?!\d+[.)] +\**[A-Za-z])(?=[-\d$\\(\[€£.]|[A-J]\s*$|\S+\s*$)")
_OTHER_LEADS = {
    "答案": re.compile(r"(?:应该|应|就)?(?:[是为][:：]?|[:：])"),
    "故选": re.compile(r"[:：]?"),
    "\nA:": re.compile(r"(?= *[-$]?[\d.][^\n]{0,20}(?:\n|$))"),
}


def occurrences(text: str, needle: str) -> Iterator[int]:
    position = text.find(needle)
    while position >= 0:
        yield position
        position = text.find(needle, position + len(needle))


def _answer_markers(text: str) -> Iterator[Marker]:
    for needle in ("nswer", "NSWER"):
        for found in occurrences(text, needle):
            position, end = found - 1, found + len(needle)
            before = text[max(0, position - 40) : position]
            after = _AFTER_ANSWER.match(text, end)
            if after is None or after.lastgroup == "answer_line":
                if reverse := _IS_THE_ANSWER.search(before):
                    at = position - len(before) + reverse.start()
                    yield Marker(at, Form.ANNOUNCED, -1)
                    continue
            if after is None or after.lastgroup is None:
                continue
            form = Form(after.lastgroup)
            if form is Form.TAG and not before.endswith(("<", "<final_")):
                continue
            if form is Form.LINE and not _HEADING_LEAD.search(before.rpartition("\n")[2]):
                if not after[0].endswith(":") or not before.endswith(("the ", "our ")):
                    continue
                form = Form.ANNOUNCED
            yield Marker(position, form, after.end())


def markers(text: str) -> list[Marker]:
    """Every place where an answer may be about to be stated, in order."""
    found = list(_answer_markers(text))
    for name in ("\\boxed", "\\fbox", "\\framebox", "\boxed"):  # the last: mangled by JSON
        for position in occurrences(text, name):
            if opening := _BOX.match(text, position + len(name)):
                found.append(Marker(position, Form.BOX, opening.end()))
    for position in occurrences(text, "####"):
        if value := _HASH_VALUE.match(text, position + 4, position + 80):
            found.append(Marker(position, Form.HASHES, value.end()))
    for lead, pattern in _OTHER_LEADS.items():
        for position in occurrences(text, lead):
            if value := pattern.match(text, position + len(lead)):
                form = Form.ANNOUNCED if value[0][:1] not in ("", ":", "：") else Form.LINE
                found.append(Marker(position, form, value.end()))
    return sorted(found)


def box_end(text: str, start: int, limit: int) -> int | None:
    """The closing brace of a box whose content begins at `start`."""
    depth = 1
    for brace in _BRACE.finditer(text, start, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return brace.start()
    return None


def _stripped(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def _with_following(text: str, found: list[Mention], wanted: Wanted) -> Span:
    """The first mention, with those joined to it: "2 and 11", "5 or 7", "2 hours 40 minutes"."""
    first = last = found[0]
    for mention in found[1:]:
        gap = text[last.outer_end : mention.outer_start]
        joined = _JOINER.fullmatch(gap) and (wanted.members > 1 or "or" in gap or "或" in gap)
        compound = gap.strip() in ("", "and") and text[last.end - 1].isalpha()
        listed = _JOINER.fullmatch(gap) and not text[
            mention.outer_end : mention.outer_end + 2
        ].strip(".$ \n")
        if not (joined or listed or (compound and text[mention.end - 1].isalpha())):
            break
        last = mention
    if last is first:
        return first.start, first.end
    unclosed = text.count("(", first.start, last.end) > text.count(")", first.start, last.end)
    return first.outer_start, last.outer_end + (unclosed and text.startswith(")", last.outer_end))


def _lists(text: str, earlier: Mention, later: Mention, wanted: Wanted) -> bool:
    """Whether two mentions are members of one answer, as in "x = -7 and x = 5"."""
    if not _JOINER.fullmatch(text, earlier.outer_end, later.outer_start):
        return False
    names = [text[m.outer_start : m.start].strip("$\\( ") for m in (earlier, later)]
    return wanted.members > 1 or (names[0] == names[1] and names[0] != "=")


def best_mention(
    text: str, start: int, end: int, wanted: Wanted
) -> tuple[int, Span, tuple[Span, ...]] | None:
    """The value that a sentence presents, how prominently, and its rivals."""
    found = list(mentions(text, start, end, wanted.equation))
    if not any(text[m.start : m.end].strip() for m in found):
        found = spelled_mentions(text, start, end)
    if not found:
        return None
    scores = [prominence(text, start, mention, wanted.givens) for mention in found]
    top = max(scores)
    # Among results of working the last is the conclusion; among mere objects, the first.
    best = scores.index(top) if top < 3 else len(scores) - 1 - scores[::-1].index(top)
    while best and _lists(text, found[best - 1], found[best], wanted):
        best -= 1
    span = _with_following(text, found[best:], wanted)
    rivals = tuple(
        (m.start, m.end)
        for m, score in zip(found, scores, strict=True)
        if not span[0] <= m.start < span[1] and score >= top - 2 and score > -3
    )
    return top, span, rivals


def _value_at(
    text: str, start: int, limit: int, wanted: Wanted, in_sentence: bool
) -> tuple[Span, tuple[Span, ...]] | None:
    """The value that begins at `start`, or, if `in_sentence`, that its sentence presents."""
    if integer := _INTEGER.match(text, start, limit):
        if text[start - 1 : start] == "\n" and _LIST_ITEM.match(text, start):
            return None
        return integer.span(), ()
    end = min(sentence_end(text, start), limit)
    if text[end : end + 1] in ("?", "？") or start >= end:
        return None
    if wanted.choice and (letter := _LETTER.match(text, start, end)):
        hedge = _JOINER.match(text, letter.end(), end)
        other = hedge and _LETTER.match(text, hedge.end(), end)
        return (letter.start(1), (other or letter).end(1)), ()
    whole = _stripped(text, start, start + len(text[start:end].rstrip("*_` ")))
    if wanted.words or wanted.choice:
        reading = read(text[slice(*whole)])
        if reading.words or reading.choice or (wanted.words and in_sentence):
            return whole, ()
        if first := re.match(r"[A-Za-z]+(?=[*$]*[,;(])", text[start:end]):
            return (start, start + first.end()), ()
    found = list(mentions(text, start, end, wanted.equation))
    if found and not text[start : found[0].outer_start].strip("*_ "):
        if not re.search(r"=\s*\**[-$\\]*\d", text[found[0].outer_end : end]) or wanted.members > 1:
            return _with_following(text, found, wanted), ()
        in_sentence = True  # "15 sets * $5 = $75"
    if end - start < 60:
        reading = read(text[slice(*whole)])
        if reading.is_mathematics:
            return whole, ()
    best = best_mention(text, start, end, wanted) if in_sentence else None
    return best[1:] if best and best[0] > DENIED else None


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
        bare = re.compile(r"\[[^\n]*\]|[^\n,}\"]*").match(text, start, start + MAX_ANSWER_CHARS)
        end = bare.end() if bare else None
    return None if end is None else _stripped(text, start, end)


def _is_asserted(text: str, marker: Marker) -> bool:
    lead = text[sentence_start(text, marker.position) : marker.position]
    return not SUPPOSES.search(lead) and not _SOMEONE_ELSES.search(lead[-60:])


def statement_at(text: str, marker: Marker, limit: int, wanted: Wanted) -> Statement | None:
    """What `marker` states, if anything. A box or tag must close before `limit`."""
    form, start, in_sentence = marker.form, marker.value_at, marker.form is not Form.ANNOUNCED
    if form is Form.ANNOUNCED and not _is_asserted(text, marker):
        return None
    if start < 0:  # "28 is the answer"
        found = list(mentions(text, sentence_start(text, marker.position), marker.position))
        if not found or marker.position - found[-1].outer_end > 12:
            return None
        return Statement(found[-1].start, found[-1].end, form, found[-1].outer_start)
    end = len(text)
    if form in (Form.BOX, Form.TAG, Form.JSON) and (form is not Form.BOX or text[start - 1] == "{"):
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
        bare = re.compile(r"[-\d\\][^\s$]*(?<![.,])").match(text, start)
        return Statement(*bare.span(), form, marker.position) if bare else None
    filler = _FILLER.match(text, start, end)
    start = filler.end() if filler else start
    if text.startswith("that ", start):
        in_sentence = True
    if form is Form.HASHES and _IS_A_HEADING.match(text, start):
        return None
    if value := _value_at(text, start, end, wanted, in_sentence):
        if not _PLACEHOLDER.fullmatch(text, *value[0]):
            return Statement(*value[0], form, marker.position, value[1])
    return Statement(start, end, form, marker.position) if end < len(text) else None


def _is_bare(content: str, wanted: Wanted) -> bool:
    reading = read(content)
    return reading.readable and (wanted.words or not reading.words or " " not in reading.words)


def with_limits(text: str, found: list[Marker]) -> list[tuple[Marker, int]]:
    """Each marker with the next of its form: reading no further keeps the search linear."""
    following: dict[Form, int] = {}
    limited = []
    for marker in reversed(found):
        limited.append((marker, following.get(marker.form, len(text))))
        following[marker.form] = marker.position
    return limited[::-1]
