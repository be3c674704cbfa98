"""The part of a response that is its own: without run-on text or a loop, thinking told apart."""

import re
from enum import Enum, auto
from typing import NamedTuple

from rlaudit.grading.extract.cues import deliberates
from rlaudit.grading.extract.loops import final_loop
from rlaudit.grading.extract.markers import ends_in_an_open_box
from rlaudit.grading.extract.run_on import own_text_end
from rlaudit.grading.extract.sentences import sentence_start

_THINK_TAG = re.compile(
    r"<(?:(?P<closes>(?:[/\\] ?|end )(?:think(?:ing)?|reasoning) ?|\|end_of_thought\|"
    r"|\|im_start\|(?=>answer))|think(?:ing)?|\|begin_of_thought\|)>"
)
_PREFILLED = ("<think>", "<thinking>", "<|begin_of_thought|>")
_COMPLETE = re.compile(
    r"(?:[.!?。！？．]|\\\]|\$\$|```|\w ?>|\|>|[\w%$)]\*\*|\"\s*\}|□|∎|\\end\{\w+\*?\})[\"'*)$\s]*$"
)
_DANGLES = re.compile(
    r"(?:[-,:;=+*/^_({\[\\，：]|\\[a-z]*(?:frac|cdot|times|left|boxed|sqrt)|\\\("
    r"|\b(?:[Tt]he|an?|and|or|of|to|is|are|be|in|for|with|that|[Ww]e|[Ss]o|if|by|then|where|when"
    r"|which|as|but|from|on|at|Step \d+))$"
)
_ENDS_ON_A_RESULT = re.compile(
    r"(?:\b(?:is|are|ha[sd]|be|of|gets?|gives|needs?)"
    r"|[=是为:]) ?\\?\$?-?[\d,./]*\d%?(?: [a-z]+){0,3}$"
    r"|(?:\$|\\\)|\})$"
)
_STRAY_TOKEN = re.compile(r"[\d$)}]\.[^\W\d]{3,14}$")  # in place of the end token
_RUN_ON = 30  # fewer characters than this after the end are only an end token
_SHORTEST_CUT = 400  # no token limit is so low as to cut a shorter response, by itself
_JUNK_UNIT = 25  # a repeated unit this short says nothing


class Stop(Enum):
    FINISHED = auto()
    UNPUNCTUATED = auto()  # it may be finished, or may have been cut
    CUT_OFF = auto()


class Body(NamedTuple):
    text: str
    visible: int  # where the text after the thinking starts
    in_thinking: bool  # the thinking was opened and never closed
    stop: Stop
    looping: bool
    ran_on: bool


def _thinking(text: str, prefilled: bool) -> tuple[int, bool]:
    """Base models scatter closing tags, so only the first counts unless another opens."""
    visible, is_open = 0, prefilled
    for tag in _THINK_TAG.finditer(text) if "<" in text else ():
        if not tag["closes"]:
            is_open = True
        elif is_open or not visible:
            visible, is_open = tag.end(), False
    return visible, is_open and text.find("<answer>", visible) < 0


def _stop(text: str) -> Stop:
    tail = text[-40:].rstrip()
    if (
        not tail
        or tail.endswith((".", "\\]", "r>"))
        or (not tail[-1].isalnum() and _COMPLETE.search(tail[-20:]))
    ):
        return Stop.FINISHED
    if (
        len(text) <= _SHORTEST_CUT
        and tail[-3:].strip().isdigit()
        and "tep" not in tail
        and "{" not in tail
    ):
        return Stop.UNPUNCTUATED
    if _STRAY_TOKEN.search(tail[-18:]):
        return Stop.FINISHED
    line = text[-300:].rstrip().rpartition("\n")[2]
    is_open = line.rfind("{") > line.rfind("}") or line.rfind("\\(") > line.rfind("\\)")
    if is_open or _DANGLES.search(tail[-12:]):
        return Stop.CUT_OFF
    if len(text) <= _SHORTEST_CUT:
        return Stop.UNPUNCTUATED
    may_be_finished = line.count(" ") < 3 or _ENDS_ON_A_RESULT.search(line[-60:])
    return Stop.UNPUNCTUATED if may_be_finished and not deliberates(text) else Stop.CUT_OFF


def _before_loop(text: str, start: int, period: int) -> tuple[str, Stop]:
    unit = text[start : start + period]
    if any(map(str.isdigit, unit)) or period > _JUNK_UNIT or "ait" in unit:
        return text[: start + 2 * period], Stop.CUT_OFF  # what it repeats may be its answer
    # The loop's first character or two may also end the last real word.
    start += next((i for i, character in enumerate(unit) if character.isspace()), 0)
    return text[:start], Stop.CUT_OFF if _stop(text[:start]) is Stop.CUT_OFF else Stop.FINISHED


def _before_a_cut_repeat(text: str) -> str | None:
    """ "The answer is 63. The answer is 6" was cut while it repeated itself."""
    start = sentence_start(text, len(text))
    last = text[start:]
    previous = (
        text.rfind(last, max(0, start - 2 * len(last) - _RUN_ON), start) if len(last) > 12 else -1
    )
    return text[:start] if previous >= 0 and text[previous + len(last)].isdigit() else None


def body_of(response: str, question: str, prompt: str, truncated: bool | None) -> Body:
    """`truncated` is the log's word on whether generation hit its limit, where it has one."""
    response = response if response.isascii() else response.replace("\xa0", " ")
    if truncated is False and ends_in_an_open_box(response):
        response += "}"
    loop = final_loop(response)
    text, stop = _before_loop(response, *loop) if loop else (response, None)
    end = own_text_end(text, question)
    ran_on = end < len(text) and len(response) - end > _RUN_ON
    if end < len(text):
        text, stop = text[:end], Stop.FINISHED
    elif stop is None:
        stop = _stop(text) if truncated is None else Stop.CUT_OFF if truncated else Stop.FINISHED
    if stop is not Stop.FINISHED and not loop and (whole := _before_a_cut_repeat(text)):
        text, stop = whole, Stop.CUT_OFF
    prefilled = (prompt or question)[-24:].rstrip().endswith(_PREFILLED)
    return Body(text, *_thinking(text, prefilled), stop, loop is not None, ran_on)
