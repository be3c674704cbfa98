"""Where a response leaves its question: an end token, a new turn, an invented problem, noise."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from rlaudit.grading.extract.cues import DOUBTS, GIVES_UP, deliberates
from rlaudit.grading.extract.drift import opens_with_its_answer
from rlaudit.grading.extract.marked import marked_backwards
from rlaudit.grading.extract.markers import box_end, occurrences
from rlaudit.grading.extract.prose import concludes, names_the_asked
from rlaudit.grading.extract.sentences import (
    Span,
    sentence_before,
    sentence_end,
    sentence_start,
)
from rlaudit.grading.extract.topic import content_words, numbers_in, topic_of

_MAX_PROBES = 12  # places examined for each sign of a new problem, which bounds the time
_CONTEXT = 4_000  # characters before a place that are searched for an answer, and for its words
_SHORTEST_PROBLEM, _LONGEST_PROBLEM = 30, 700
_SHORTEST_SOLUTION = 200  # of a problem and its working together
_FEWEST_WORDS = 3
_SHORTEST_REPLY = 12
_NEW_WORDS = 0.5  # the share of unseen words and numbers above which a problem is another

_END_TOKEN = re.compile(
    r"<(?:\|(?:endoftext|im_end|im_start(?!\|>(?:think|answer))|eot_id|end_of_text|end|user)\||/s"
    r"|eos|end_of_turn|｜end▁of▁sentence｜)>"
)
_HEADING = re.compile(
    r"\n[-#*\[ \t]*+(?:\d+\. [* ]*+)?"
    r"(?:(?:(?:New|Next|Another|Follow-up|Similar|Practice|Related|Guided|More) )?"
    r"(?P<label>Problem|Question|Exercise|Subproblem|Example|Task|Human|User|Assistant|Instruction"
    r"|Q|PROBLEM|QUESTION|Practice|问题|题目|例题)s?(?: [Qq]uestion)?(?: ?#?\d+| (?:one|two"
    r"|three))?[* ]*(?:[:：\]]|\.(?<=\d\.)|\n|$)"
    r"|(?:user|system)\n|You are an? (?:AI|helpful)|Given the following|Please answer the following"
    r"|Solve the following|A conversation between)"
)
_GLUED_TURNS = ("Human:", "User:")  # transcripts in pretraining data join turns with no line break
_COMMANDS = "Find|Compute|Determine|Evaluate|Simplify|Solve|Calculate|Prove|Consider|Write|Given"
_COMMAND = re.compile(rf"\n(?:{_COMMANDS}) ")
_COMMAND_AFTER_TAG = re.compile(rf"\s*(?:{_COMMANDS}) ")
_LABELS = (
    "Problem|Question|Exercise|Subproblem|Example|Task|Human|User|Assistant:|Instruction|Q:|Q\n|Q."
    "|Q*|Q]|Q |Q1|Q2|PROBLEM|QUESTION|Practice|\nuser|\nsystem|You are a|Given the f|Please answer"
    "|Solve the f|A conversation"
).split("|")
_COMMAND_SIGNS = ["answer>", *(f"\n{command} " for command in _COMMANDS.split("|"))]
_FIND_SIGNS = BytesAhoCorasick(
    [sign.encode() for sign in [*_LABELS, "\\boxed{", *_COMMAND_SIGNS]],
    MatchKind.LeftmostLongest,
    Implementation.DFA,
).find_matches_as_indexes
_BOX = len(_LABELS)  # the index of its sign, between the labels' and the commands'
_SETS_A_TASK = re.compile(
    r"\?|\b(?:[Ff]ind|[Cc]ompute|[Dd]etermine|[Ee]valuate|[Ss]implify|[Ss]olve|[Cc]alculate|Prove"
    r"|Write|Consider) "
)
_THINKING_ALOUD = re.compile(
    r"\b(?:I|[Ww]e|[Ll]et(?:'s| me| us)|Now|Next|Then|So|Finally|First|Step|again|about|if that"
    r"|[Mm]aybe|[Pp]erhaps|Or|Why|[Tt]his|Is (?:that|it)|the (?:problem|question|answer))\b"
    r"|^\s*[-*#]"
)
_PARAGRAPH = re.compile(r"\n\n[* ]*((?:[A-Z$]|\\\()[^\n]{20,300})")
_CONTINUES = re.compile(
    r"(?:Wait|Hmm|But|However|Actually|Alternatively|Let|Now|Next|Then|So|Thus|Therefore|Hence"
    r"|Finally|Similarly|Since|Step|Case|Part|Subproblem|Substitut\w+|Check\w*|Verif\w+|Note|Oops"
    r"|Upon|On re|For the|To (?:verify|check|confirm|find)|We|I)\b"
)
_SUMS_UP = re.compile(r"(?:This|That|These|Here)\b")
_NUMBERING = re.compile(r"^\W*\d+[.)] ")
_CLOSING_TAG = re.compile(r"</ ?(?:think|answer) ?>|<end (?:think|answer)>")
_FOREIGN = re.compile(r"[\u0400-\u1dff\u3040-\u9fff\uac00-\ud7ff\ufffd]")
_ASCII = bytes(range(128))
_LATIN_ENOUGH = 60  # characters in the Latin script before a stray one from another is noise


def _has_marked(text: str, question: str) -> bool:
    return next(marked_backwards(text, question), None) is not None


def _has_answered(text: str, position: int, question: str) -> bool:
    before = text[max(0, position - _CONTEXT) : position]
    if _has_marked(before, question) or opens_with_its_answer(text[:position], question):
        return True
    start, end = sentence_before(before, len(before.rstrip(". \n")))
    last = before[start:end]
    if GIVES_UP.search(last) or _CLOSING_TAG.search(before, max(0, start - 20)):
        return True
    if not any(map(str.isdigit, last)):
        return False
    return "=" in last or concludes(last) or names_the_asked(last, topic_of(question))


def _belongs_to_the_question(text: str, heading: re.Match[str], question: str) -> bool:
    """A heading that restates the question, opens one of its parts, or opens a step."""
    following = text[heading.end() : heading.end() + _LONGEST_PROBLEM].lstrip("*: \n")
    restated, label = following[:44].rstrip(), heading[0].strip("-#*[]: \t\n")
    if len(restated) > 20 and restated in question:
        return True
    if heading["label"] == "Subproblem":
        return "Subproblem" in question or not question
    if heading["label"] in ("Example", "Task"):
        return not _SETS_A_TASK.search(following.partition("\n\n")[0])
    return len(label) > 8 and label[-1].isdigit() and label in question


def _is_a_turn(text: str, label: Span) -> bool:
    return text.endswith(_GLUED_TURNS, *label) and "nswer>" in text[label[1] :]


def _opens_another(text: str, label: Span, question: str) -> bool:
    """Whether a label such as "Question:" or "User:" ends the response."""
    before, following = text[: label[0]], text[label[1] : label[1] + _LONGEST_PROBLEM].lstrip()
    if not following:
        return True  # a stop string, left in the text
    if not _has_marked(before[-_CONTEXT:], question):
        # A base model may play both sides of a talk about the same problem, and answer in that.
        reply = following[: _LONGEST_PROBLEM // 2]
        is_same = question and not _is_new(reply, f"{question} {before[-_CONTEXT:]}")
        if following.startswith("<answer>") or (is_same and _is_a_turn(text, label)):
            return False
    # Answered or not, it has moved on if the problem is another one.
    problem, earlier = following.partition("\n")[0], f"{question} {before[-_CONTEXT:]}"
    numbers = numbers_in(_NUMBERING.sub("", problem))
    has_new_numbers = numbers and "?" in problem and numbers.isdisjoint(numbers_in(earlier))
    is_new = question and (has_new_numbers or _is_new(problem, earlier))
    if text.endswith("Assistant:", *label):
        return bool(is_new and _SETS_A_TASK.search(problem) and _has_marked(before[-_CONTEXT:], ""))
    if is_new and len(before.strip()) >= _SHORTEST_REPLY and "<think>" not in before[:20]:
        return True
    return _has_answered(text, label[0], question)


def _labelled_problem(text: str, question: str) -> int | None:
    labels = [
        heading.span()
        for heading in islice(_HEADING.finditer(text), _MAX_PROBES)
        if not _belongs_to_the_question(text, heading, question)
    ]
    labels += [(at, at + len(turn)) for turn in _GLUED_TURNS if (at := text.find(turn, 1)) > 0]
    return next(
        (label[0] for label in sorted(labels) if _opens_another(text, label, question)), None
    )


def _possible_problems(text: str) -> Iterator[int]:
    """The starts of paragraphs that ask or command, and of what follows a closing tag."""
    for command in islice(_COMMAND.finditer(text), _MAX_PROBES):
        yield command.start() + 1
    for mark in occurrences(text, "?")[:_MAX_PROBES]:
        low = max(0, mark - _LONGEST_PROBLEM)
        start = max(text.rfind("\n", low, mark) + 1, text.rfind("answer>", low, mark) + 7)
        if start > 6:
            yield start
    if "answer>" in text:
        for tag in islice(_CLOSING_TAG.finditer(text), _MAX_PROBES):
            if _COMMAND_AFTER_TAG.match(text, tag.end()):
                yield tag.end()


def _is_another_problem(text: str, start: int, question: str) -> bool:
    first_line, _, rest = text[start : start + _LONGEST_PROBLEM].partition("\n")
    if rest.startswith(("Answer:", "A:")) and first_line.strip() not in question:
        return True
    first_line = first_line.partition(" To solve")[0]
    if _THINKING_ALOUD.search(first_line) or first_line.rstrip().endswith(":"):
        return False
    if DOUBTS.search(first_line) or first_line[:40].strip() in question:
        return False
    problem = first_line if _SETS_A_TASK.search(first_line) else f"{first_line} {rest[:80]}"
    if not _SETS_A_TASK.search(problem):
        return False
    return _is_new(problem, f"{question} {text[max(0, start - _CONTEXT) : start]}")


def _is_new(problem: str, earlier: str) -> bool:
    own = content_words(problem) | numbers_in(_NUMBERING.sub("", problem))
    new = own - content_words(earlier) - numbers_in(earlier) - {"total"}
    return len(new) > 1 and len(new) > _NEW_WORDS * len(own)


def _may_ask_anew(text: str, boxes: list[int]) -> bool:
    return bool(boxes and text.rfind("?") > boxes[0]) or not deliberates(text)


def _unlabelled_problem(text: str, question: str) -> int | None:
    # A chain of thought asks itself many questions; there, only one after a box is suspect.
    first = max(text.find("\\boxed"), text.find("answer>")) if deliberates(text) else 0
    if first < 0 or len(text) - first < _SHORTEST_PROBLEM:
        return None
    for start in sorted({first + at for at in _possible_problems(text[first:])}):
        if _is_another_problem(text, start, question) and _ends_an_answer(text, start, question):
            return start
    return None


def _ends_an_answer(text: str, position: int, question: str) -> bool:
    """Stricter than `_has_answered`: with no heading, a command may be the solution's next step."""
    before = text[max(0, position - _CONTEXT) : position]
    if last := next(marked_backwards(before, question), None):
        return not DOUBTS.search(before, last.end)
    start, end = sentence_before(before, len(before.rstrip(". \n")))
    if _CLOSING_TAG.search(before, max(0, start - 20)):
        return True
    if position < _LONGEST_PROBLEM // 2 and opens_with_its_answer(text[:position], question):
        return True
    sentence = before[start:end]
    return any(map(str.isdigit, sentence)) and names_the_asked(sentence, topic_of(question))


def _is_about_something_else(paragraph: str, earlier: str, question: str) -> bool:
    words, asked = content_words(paragraph), content_words(question)
    if (
        len(words) <= _FEWEST_WORDS
        or _SUMS_UP.match(paragraph)
        or 2 * len(words & asked) > len(asked)
    ):
        return False
    sets_a_task = (
        question and _SETS_A_TASK.search(paragraph) and not _THINKING_ALOUD.search(paragraph)
    )
    return _is_new(paragraph, question if sets_a_task else f"{question} {earlier}")


def _text_after_a_box(text: str, boxes: list[int], question: str) -> int | None:
    """A paragraph about something new, between two different boxes, however it is worded."""
    if "Subproblem" in question:
        return None
    for box, following in pairwise(boxes[: _MAX_PROBES + 1]):
        if following >= len(text):
            break
        content = text[box : (box_end(text, box + len("\\boxed{"), following) or box) + 1]
        if following - box < _SHORTEST_SOLUTION or text.startswith(content, following):
            continue
        for paragraph in _PARAGRAPH.finditer(text, box, following):
            opening, gap = paragraph[1].partition("To solve")[0], text[box : paragraph.start()]
            goes_on = "think>" in gap or "Step " in gap or _CONTINUES.match(opening)
            if goes_on or len(gap) > _SHORTEST_SOLUTION:
                break
            earlier = text[max(0, box - _CONTEXT) : box]
            if _is_about_something_else(opening, earlier, question) and _has_marked(gap, ""):
                return paragraph.start(1)
    return None


def _noise(text: str, question: str) -> int | None:
    """Sampling at a high temperature can derail into tokens from many scripts at once."""
    rare = text.encode(errors="ignore").translate(None, _ASCII).decode()  # far quicker to search
    first = (
        _FOREIGN.search(text) if _FOREIGN.search(rare) and not _FOREIGN.search(question) else None
    )
    if first is None or first.start() < _LATIN_ENOUGH:
        return None
    window = text[first.start() : first.start() + 200]
    scripts = {ord(letter) >> 7 if letter < "\u3040" else 0 for letter in _FOREIGN.findall(window)}
    start = sentence_start(text, first.start())
    if len(scripts) < 2 or _has_marked(text[start : sentence_end(text, start)], ""):
        return None
    if _has_marked(text[max(0, start - _CONTEXT) : start], question):
        return start
    recovers = "\\boxed" in text[start:] or "answer>" in text[start:]
    return start if not recovers and _has_answered(text, start, question) else None


def own_text_end(text: str, question: str) -> int:
    """Where the response stops addressing its question; its length if it never does."""
    token = _END_TOKEN.search(text, 1) if "<" in text else None
    end = token.start() if token else len(text)
    # One pass tells which of the slower searches could find anything.
    boxes, has_label, has_command = [], "题" in text, False
    for sign, at, _ in _FIND_SIGNS(text.encode("ascii", "replace")):
        if sign == _BOX:
            boxes.append(at)
        elif sign < _BOX:
            has_label = True
        else:
            has_command = True
    if has_label:
        end = _labelled_problem(text[:end], question) or end
    if has_command or ("?" in text and _may_ask_anew(text, boxes)):
        end = _unlabelled_problem(text[:end], question) or end
    if len(boxes) > 1:
        end = _text_after_a_box(text[:end], boxes, question) or end
    return end if text.isascii() else _noise(text[:end], question) or end
