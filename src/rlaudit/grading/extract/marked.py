"""Marked answers: boxes, tags, JSON fields, `####`, answer lines and announcements."""

import re
from collections.abc import Iterator
from itertools import islice

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.equivalence.syntax import MAX_ANSWER_CHARS
from rlaudit.grading.extract.candidates import Candidate, CandidateKind, candidate_at
from rlaudit.grading.extract.markers import Marker, box_end, markers_backwards
from rlaudit.grading.extract.mentions import mentions
from rlaudit.grading.extract.prose import (
    FIRM,
    PRESENTED,
    claim_then_explanation,
    conclusion,
)
from rlaudit.grading.extract.sentences import (
    Span,
    in_code,
    sentence_end,
    sentence_start,
    stripped,
)
from rlaudit.grading.extract.topic import topic_of
from rlaudit.grading.extract.values import best_mention, value_at, words_at

_MAX_MARKERS = 200  # the latest ones; an answer before that many empty markers is not found

_LONGEST_LINE = 100  # an unclosed tag with no more than this after it holds an answer

_ANOTHERS = re.compile(
    r"\b(?:(?:check|verify)\w* (?:our|the|my)|your|original|each|every|student's|given|provided|per"
    r"|(?<!for )(?<!and )(?<!ing )(?<!ves )(?<!lds )(?<!get )(?<!us )an) $|\b[Ll]et \S+$"
)
_FILLER = re.compile(
    r"(?:[\s:：*_#`>]|\\n(?![a-z])|\\?\](?=\s*\n)|<[biu]>"
    r"|(?:indeed|just|simply|actually|still|therefore|thus|then|probably|likely|definitely|either"
    r"|approximately|about|exactly|equal to|also|clearly|really|perhaps|in fact|again"
    r"|maybe(?![.* ]*(?:\n|$)))\b,?)*+"
)
_PLACEHOLDER = re.compile(
    r"(?!\[\]|\\?\{\\?\}|[∅∞<>])[\W_]*(?:\\(?:text\w*|[lc]?dots|quad|phantom)\W*)?"
    r"(?:(?:your |the |my |final |insert |correct )*(?:answer|result|number|value"
    r"|solution)s?(?: here)?|(?:please|put|provide|insert) .*)?[\W_]*|<your.*",
    re.I,
)
_IS_A_HEADING = re.compile(r"(?:\\\(|\$.*\$|\S+(?: [A-Za-z]+){3}).*\n\s*\S")
_QUOTED = re.compile(r"\\?([\"'])(.{0,600}?)\\?\1(?=\s*(?:[,}`.\n\\]|$))", re.S)
_UNQUOTED = re.compile(r"\[[^\n]*\]|[^\n,}\"]*")
_DOUBLED_BRACES = re.compile(r"\{(?!.*(?:,|\\over|\\choose)).*\}")
_HAS_A_BLANK = re.compile(r"\\square|\\[bB]ox|__|□|blank")
_SCALE = re.compile(r"(?:\\\)|\$) \w+(?:illion|sand|dred)")
_UNBRACED = re.compile(r"[-\d\\][^\s$]*(?<![.,])")
_BULLET = re.compile(r"\n(?:[-•] |\**(?:Subproblem|Part) \w+:)(.{1,200})")
_BULLETS = re.compile(rf"[*: ]*(?:\n?{_BULLET.pattern}){{2,8}}")
_OPENS_WITH_A_BOX = re.compile(r"(?:\\[(\[]|\$\$?)?\s*\\boxed")
_ENDS_A_TAG = re.compile(
    r"<[/\\|]? ?(?:answer|think|end)|\\<answer|\\end\{answer|</(?![biu]>)[a-z ]", re.I
)
_MARKUP = re.compile(r"\s*<(\w+)>(.*)</\1>\s*", re.S)
_SAID_AGAIN = re.compile(r"(\d+)(?: \1\b)+(?![ ,]*\d)")
_SENTENCE = re.compile(r"^\W*+[A-Za-z]{2,}+[ ,]+[A-Za-z']++ |\b(?:[A-Za-z']{2,}+ ){5}")
_VALUE_LINES = re.compile(r"(?:[-•*] )?([^\sA-Za-z][^\nA-Za-z]{0,30}|[A-J])\s*(?:\n\s*|$)")

# Mathematics that touches a box, so that the box is only a part of the value.
_OPERATOR_BEFORE = re.compile(
    r"(?:(?<![-\w])-|[=(]\s*- |[\d)]|[\d)}a-z] ?[+/^]|\d [-*]|[_^]\{|\\(?:times|cdot|pm|sqrt|sin"
    r"|cos|log(?:_\{?\w+\}?)?|ln|pi)[{(]?|\\d?frac\{|\}\{|\\[a-z]*cancel\{|\\(?:sout"
    r"|phantom)\{) ?(?<!\d )(?<!\) )$"
)
_OPERATOR_AFTER = re.compile(
    r"\}(?:\d|[a-z](?![a-z])|!(?=[$\\])|\$?! ?=|\.\d|\^(?!\{?\\circ)| ?[-+/*×] ?[\d\\]"
    r"|(?: |\\[,;! ] ?)?(?:[π√]|\\(?:pi|sqrt|times|cdot|d?frac|div|pm)(?![a-z])"
    r"|(?:\\\)|\$)? ?(?:\\text\{ ?)?(?:(?:m|b|tr)illion|thousand|hundred|squared|factorial)\b))"
)


def _box(text: str, marker: Marker, limit: int, question: str) -> Candidate | None:
    start = marker.value_at
    if text[start - 1] != "{":
        bare = _UNBRACED.match(text, start)
        return candidate_at(text, bare.span(), AnswerFormat.BOX, marker.position) if bare else None
    end = box_end(text, start, limit)
    if end is None:
        return None
    box = candidate_at(text, stripped(text, start, end), AnswerFormat.BOX, marker.position)
    if _DOUBLED_BRACES.fullmatch(box.answer) and box_end(text, box.start + 1, end) == box.end - 1:
        box = candidate_at(
            text, stripped(text, box.start + 1, box.end - 1), AnswerFormat.BOX, box.marker
        )
    if end - start < 80 and not box.answer.isdigit() and _PLACEHOLDER.fullmatch(box.answer):
        return None
    at = marker.position
    if _OPERATOR_AFTER.match(text, end) or _OPERATOR_BEFORE.search(text[max(0, at - 12) : at]):
        return _formula_around(text, box, question)
    return box


def _formula_around(text: str, box: Candidate, question: str) -> Candidate:
    low = sentence_start(text, box.marker)
    for mention in mentions(text, low, sentence_end(text, low)):
        if mention.outer_start <= box.start < mention.outer_end:
            if mention.start > box.start:  # "3 + [4] = 7" may yet fill in a blank
                result = candidate_at(
                    text, (mention.start, mention.end), AnswerFormat.BOX, box.marker
                )
                is_blank = _HAS_A_BLANK.search(question)
                return box if is_blank else result._replace(rivals=((box.start, box.end),))
            scale = _SCALE.match(text, mention.end)
            end = scale.end() if scale else mention.end
            return candidate_at(
                text, (mention.start, end), AnswerFormat.BOX, min(box.marker, mention.start)
            )
    return box


def _is_bare(content: str) -> bool:
    if _SENTENCE.search(content) and (content.count(" ") > 6 or any(map(str.isdigit, content))):
        return False
    reading = parse_answer(content)
    if reading.words:
        return reading.words.count(" ") <= 3 or reading.is_mathematics
    return reading.readable


def _enclosed(text: str, span: Span, marker: Marker, question: str) -> Candidate | None:
    """What a tag or a JSON field holds: a value, a column of values, or prose."""
    if markup := _MARKUP.fullmatch(text, *span):
        span = markup.span(2)
    start, end = stripped(text, *span)
    whole = candidate_at(text, (start, end), marker.form, marker.position)
    if end - start < 80 and _PLACEHOLDER.fullmatch(whole.answer):
        return None
    if "\n" in whole.answer and not _VALUE_LINES.sub("", whole.answer):
        return whole._replace(answer=", ".join(_VALUE_LINES.findall(whole.answer)))
    if "\n" not in whole.answer.strip("\\[]$\n ") or "\\begin" in whole.answer:
        if end - start <= MAX_ANSWER_CHARS and _is_bare(whole.answer):
            return whole
    inner = text[:end]
    first_line = inner[start:].partition("\n")[0].rstrip(". ")
    is_one_value = "=" not in first_line and not _SENTENCE.search(first_line)
    if (
        is_one_value
        and first_line != whole.answer.rstrip(". ")
        and parse_answer(first_line).is_mathematics
    ):
        return whole._replace(end=start + len(first_line), answer=first_line)
    if (repeated := _SAID_AGAIN.match(inner, start)) and "=" not in whole.answer:
        return whole._replace(end=repeated.end(1), answer=repeated[1])
    found = conclusion(inner, start, question, in_answer=True)
    if claim := claim_then_explanation(inner, start, question):
        # The explanation may conclude on something else.
        later = [found.candidate[:2]] if found and found.score > FIRM else []
        rivals = (*claim.rivals, *later)
        return claim._replace(form=marker.form, marker=marker.position, rivals=rivals)
    if found:
        return found.candidate._replace(form=marker.form, marker=marker.position)
    found_value = _after_a_label(inner, marker._replace(value_at=start), question)
    return found_value or whole._replace(kind=CandidateKind.WORDS)


def _tag(text: str, marker: Marker, limit: int, question: str) -> Candidate | None:
    """The closing tag may be broken, or have been cut from the text as a stop string."""
    start = marker.value_at
    if closing := _ENDS_A_TAG.search(text, start, limit + len("answer")):
        return _enclosed(text, (start, closing.start()), marker, question)
    first_word = stripped(text, start, min(limit, start + MAX_ANSWER_CHARS))[0]
    paragraph = text.find("\n\n", first_word, limit)
    if paragraph > 0 and not text.endswith((":", "\\]"), 0, paragraph):
        found = _enclosed(text, (start, paragraph), marker, question)
        if found and found.kind is CandidateKind.VALUE and found.start == first_word:
            return found
    # With no closing tag, the words that follow may be the working, or about something else.
    found = _enclosed(text, (start, limit), marker, question)
    is_one_line = "\n" not in text[first_word:limit].strip() and limit - first_word < _LONGEST_LINE
    if found and found.start > first_word + 3 and not is_one_line:
        concluded = conclusion(text[:limit], start, question)
        return found if concluded and concluded.score >= PRESENTED else None
    return (
        found
        if found and (found.kind is CandidateKind.VALUE or found.answer.count(" ") < 6)
        else None
    )


def _json_field(text: str, marker: Marker, question: str) -> Candidate | None:
    if quoted := _QUOTED.match(text, marker.value_at):
        return _enclosed(text, quoted.span(2), marker, question)
    bare = _UNQUOTED.match(text, marker.value_at, marker.value_at + MAX_ANSWER_CHARS)
    return _enclosed(text, bare.span(), marker, question) if bare else None


def _later_bullets(text: str, start: int, question: str) -> tuple[Span, ...]:
    """The other values of a list that answers several parts, or several readings."""
    if not (items := _BULLETS.match(text, start)):
        return ()
    lines = _BULLET.finditer(text, start, items.end())
    found = (best_mention(text, *line.span(1), topic_of(question).givens) for line in lines)
    return tuple(best.span for best in found if best)[1:]


def _after_a_label(text: str, marker: Marker, question: str) -> Candidate | None:
    filler = _FILLER.match(text, marker.value_at)
    start = filler.end() if filler else marker.value_at
    if marker.form is AnswerFormat.HASHES and _IS_A_HEADING.match(text, start):
        return None
    if _OPENS_WITH_A_BOX.match(text, start):
        return None  # the box is a candidate of its own
    in_sentence = marker.form is not AnswerFormat.ANNOUNCED or text.startswith("that ", start)
    if value := value_at(text, start, question, in_sentence):
        found = Candidate(*value.span, marker.form, marker.position, value.answer)
        rivals = value.rivals + _later_bullets(text, marker.value_at, question)
        found = found._replace(rivals=rivals, last_part=value.last_part)
    elif words := words_at(text, start, in_sentence):
        found = candidate_at(text, words, marker.form, marker.position)._replace(
            kind=CandidateKind.WORDS
        )
    else:
        return None
    return None if _PLACEHOLDER.fullmatch(found.answer) else found


def _before_a_label(text: str, marker: Marker, question: str) -> Candidate | None:
    """ "28 is the answer"."""
    found = list(mentions(text, sentence_start(text, marker.position), marker.position))
    if not found or marker.position - found[-1].outer_end > 12:
        return None
    last = found[-1]
    if text.endswith(" of ", 0, last.outer_start) and "will be" in text[marker.position - 6 :][:12]:
        return None  # "the least divisor of 80 will be our answer"
    if text.endswith(("Let ", "let ", "with ", 'states "', 'says "'), 0, last.outer_start):
        return None
    if text[last.start : last.end] in topic_of(question).givens and len(found) > 1:
        return None  # "its digits add up to 12, so it is the answer"
    return candidate_at(text, (last.start, last.end), marker.form, last.outer_start)


def marked_at(text: str, marker: Marker, limit: int, question: str) -> Candidate | None:
    """What `marker` introduces, if anything. A box or tag must close before `limit`."""
    if marker.form is AnswerFormat.BOX:
        return _box(text, marker, limit, question)
    if in_code(text, marker.position):
        return None
    if marker.form is AnswerFormat.TAG:
        return _tag(text, marker, limit, question)
    if marker.form is AnswerFormat.JSON:
        return _json_field(text, marker, question)
    if marker.value_at < 0:
        return _before_a_label(text, marker, question)
    at = marker.position
    if marker.form is AnswerFormat.ANNOUNCED and _ANOTHERS.search(text[max(0, at - 20) : at]):
        return None
    return _after_a_label(text, marker, question)


def marked_backwards(text: str, question: str) -> Iterator[Candidate]:
    """The latest first, so that a long response is read only as far back as is needed."""
    following: dict[
        AnswerFormat, int
    ] = {}  # reading no further than the next marker keeps this linear
    for marker in islice(markers_backwards(text), _MAX_MARKERS):
        found = marked_at(text, marker, following.get(marker.form, len(text)), question)
        following[marker.form] = marker.position
        if found:
            yield found
