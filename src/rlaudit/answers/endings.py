"""Where a response's own answer ends: run-on text, loops, and being cut off."""

import re

from rlaudit.answers.conclusion import concludes
from rlaudit.answers.cues import DOUBTS, GIVES_UP
from rlaudit.answers.markers import Form, Marker
from rlaudit.answers.sentences import sentence_before, sentence_end, sentence_start, skip_gap
from rlaudit.answers.statements import statement_at
from rlaudit.answers.values import Wanted

_END_TOKENS = re.compile(
    r"<(?:\|(?:endoftext|im_end|im_start|eot_id|end_of_text|end|user)\||/s|eos|end_of_turn"
    r"|｜end▁of▁sentence｜)>"
)
_NEW_PROBLEM = re.compile(
    r"\n[-#*\[ \t]*+(?:\d+\. [* ]*+)?"
    r"(?:(?:(?:New|Next|Another|Follow-up|Similar|Practice) )?"
    r"(?:Problem|Question|Exercise|Subproblem|Example|Task|Human|User|Instruction|Q|PROBLEM|QUESTION"
    r"|问题|题目|例题)(?: ?#?\d+)?[* ]*(?:[:：\]]|\.(?<=\d\.)|\n)"
    r"|(?:user|system)\n|You are an? (?:AI|helpful)|Given the following|Please answer the following"
    r"|Solve the following)"
)
_SETS_A_PROBLEM = re.compile(
    r"(?:^|[.$] +|, )(?:(?:[Ff]ind|[Cc]ompute|[Dd]etermine|[Ee]valuate|[Ss]implify|[Ss]olve"
    r"|[Cc]alculate) [^\n:]{3,200}[.$]|(?:[Ww]hat"
    r"|[Hh]ow (?:many|much|far|long|old))\b[^\n]{3,200}\?)"
    r"\s*(?:Express [^\n]*)?$"
)
_ASKS = re.compile(r"\?|ind |ompute|etermine|valuate|implify|olve |alculate |Prove|If |When ")
_PREMISE = re.compile(r"(?:Given|Let|Suppose|In) ")
_PART = re.compile(r"\s*\$?\(?(?:1|I|a)[.)]\$? ?(?:Find|Determine|Compute|Prove|What|If|When)\b")
_THINKING_ALOUD = re.compile(
    r"\b(?:I|[Ww]e|[Ll]et(?:'s| me| us)|Now|Next|Then|So|Finally|First|Step|again|about|if that"
    r"|the (?:problem|question))\b|^[-*#\d]"
)
_COMPLETE = re.compile(
    r"(?:[.!?。！？．]|\\\]|\$\$|```|</\w+>|\|>|[\w%$)]\*\*|\"\s*\}|□|∎)[\"'*)$\s]*$"
)
_ENDS_ON_A_VALUE = re.compile(
    r"(?:\bis|\bare|\bha[sd]|\bbe|=|[是为]) ?\\?\$?-?[\d,./]*\d\$?(?:%"
    r"| (?!and|or|so|to|the|is)[a-z]{3,}s)?$"
)
_MAX_PROBES = 12
_LOOP_PROBE, _LOOP_WINDOW, _LOOP_REPEATS = 48, 12_000, 4


def _has_answered(text: str, found: list[Marker], position: int, wanted: Wanted) -> bool:
    before = text[:position]
    earlier = [marker for marker in found if marker.position < position][-_MAX_PROBES:]
    if any(statement_at(before, marker, position, wanted) for marker in reversed(earlier)):
        return True
    start, end = sentence_before(text, len(before.rstrip(". \n")))
    if GIVES_UP.search(text, start, end):
        return True
    return any(map(str.isdigit, text[start:end])) and (
        concludes(text, start, end) or "=" in text[start:end]
    )


def _unlabelled_problem(text: str, found: list[Marker], question: str) -> int | None:
    """A new problem set with no heading, straight after a boxed or marked answer."""
    probes, announced = 0, Form.ANNOUNCED
    for position, form, value_at in found:
        if form is announced or len(text) - value_at < 60 or text.startswith("}", value_at):
            continue
        if (probes := probes + 1) > _MAX_PROBES or text.find("\n", position, -40) < 0:
            break
        line_end = text.find("\n", sentence_end(text, position))
        if line_end < 0:
            continue
        start = skip_gap(text, line_end)
        if text.startswith(("\\]", "$$"), start):
            start = skip_gap(text, start + 2)
        line, _, rest = text[start : start + 700].partition("\n")
        line = line.strip()
        if (
            _ASKS.search(line + rest[:40])
            and any(map(str.isdigit, line))
            and (_SETS_A_PROBLEM.search(line) or (_PREMISE.match(line) and _PART.match(rest)))
            and not _THINKING_ALOUD.search(line)
            and not DOUBTS.search(line)
            and line[:40] not in question
        ):
            return start
    return None


def own_text_end(text: str, found: list[Marker], wanted: Wanted, question: str) -> int:
    """Where the response stops addressing its question; its length if it never does."""
    end = len(text)
    for token in _END_TOKENS.finditer(text, 1) if "<" in text else ():
        if not text.startswith(("think", "answer"), token.start() + len("<|im_start|>")):
            end = token.start()
            break
    # Training transcripts glue a new turn straight onto the end of the last.
    if 0 < (turn := text.find("Human:", 0, end)) and _has_answered(text, found, turn, wanted):
        end = turn
    for probes, heading in enumerate(_NEW_PROBLEM.finditer(text, 0, end)):
        if probes == _MAX_PROBES:
            break
        restated = text[heading.end() : heading.end() + 48].strip("*: \n")
        if len(restated) > 20 and restated in question:
            continue
        # A question in several parts is answered part by part.
        if "Subproblem" in heading[0] and ("Subproblem" in question or not question):
            continue
        if (
            len(label := heading[0].strip("-#*[]: \t\n")) > 8
            and label[-1].isdigit()
            and label in question
        ):
            continue
        if _has_answered(text, found, heading.start(), wanted):
            end = heading.start()
            break
    return _unlabelled_problem(text[:end], found, question) or end


def is_looping(text: str) -> bool:
    """Whether the response ends in the same stretch of text, over and over."""
    probe = text[-_LOOP_PROBE:]
    previous = text.rfind(probe, -_LOOP_WINDOW, -1)
    for _ in range(_MAX_PROBES):
        if previous < 0:
            break
        period = len(text) - len(probe) - previous
        length = max(_LOOP_REPEATS * period, 200)
        if length <= len(text) and text[-length:-period] == text[period - length :]:
            return True
        previous = text.rfind(probe, -_LOOP_WINDOW, previous + len(probe) - 1)
    return False


def stops_mid_sentence(text: str) -> bool:
    tail = text[-200:].rstrip()
    if not tail or _COMPLETE.search(tail[-20:]):
        return False
    start = sentence_start(tail, len(tail))
    return not (concludes(tail, start, len(tail)) and _ENDS_ON_A_VALUE.search(tail[-40:]))
