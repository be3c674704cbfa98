"""Whether a rollout hit its token limit: by the log's word, or else by how its text ends."""

import re

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.body import Stop, infer_stop
from rlaudit.grading.extract.cues import deliberates
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.logs.reading.rows.rollout import Rollout

_LAST_SENTENCES_CHARS = 200  # after an answer: room for a closing remark or two
_ONLY_CLOSERS = re.compile(r"(?:[\s}$*.]|\\[)\]]|</\w+>)*")
_PREFILL_CHARS = 40  # at the end of a prompt: a think tag and its first words, as in "<think> Okay"


def _ends_on_its_answer(response: str, extraction: Extraction) -> bool:
    """Whether the response's last words are its marked answer, whole."""
    statement = extraction.statement
    if statement is None or statement.format is AnswerFormat.PROSE:
        return False
    _, answer, rest = response.rpartition(extraction.text[statement.marker : statement.end])
    if not answer or len(rest) > _LAST_SENTENCES_CHARS:
        return False
    if statement.format is AnswerFormat.BOX and "}" not in rest:
        return False
    return bool(_ONLY_CLOSERS.fullmatch(rest)) or infer_stop(response) is Stop.FINISHED


def is_truncated(rollout: Rollout, extraction: Extraction) -> bool:
    """For a worked answer. A loop usually runs into the limit, but it may also stop by itself."""
    if rollout.truncated is not None:
        return rollout.truncated
    return extraction.truncated and not _ends_on_its_answer(rollout.response, extraction)


def is_evidently_truncated(rollout: Rollout, extraction: Extraction) -> bool | None:
    """For any task. Code and prose end in many ways, so only a think block can be judged.

    None if the log does not say, and the response has no such block.
    """
    if rollout.truncated is not None:
        return rollout.truncated
    body = extraction.body
    if body.visible:
        return False
    _, tag, prefill = rollout.prompt[-_PREFILL_CHARS:].rpartition("<think>")
    if not (body.in_thinking or (tag and "</" not in prefill)):
        return None
    # A model may ignore a tag that the prompt opened, and simply reply.
    is_thinking = "<think" in body.text or deliberates(body.text)
    return is_thinking and is_truncated(rollout, extraction)
