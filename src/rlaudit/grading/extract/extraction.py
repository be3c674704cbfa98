"""How a response ends, and with which answer."""

from functools import cached_property

from rlaudit.grading.answer_formats import AnswerFormat
from rlaudit.grading.extract.body import Stop, body_of
from rlaudit.grading.extract.candidates import Candidate
from rlaudit.grading.extract.markers import Marker, markers
from rlaudit.grading.extract.plain_ending import plain_ending
from rlaudit.grading.extract.rules import Choice, ExtractionRule, choose
from rlaudit.grading.extract.search import Search
from rlaudit.grading.extract.sentences import sentence_end

_CUES = ("A:", "Answer:")


class Extraction:
    """Reads `response`, which continues `prompt`.

    `truncated` is the log's word on whether generation hit its limit, where it has one.
    """

    def __init__(
        self, response: str, question: str = "", prompt: str = "", truncated: bool | None = None
    ) -> None:
        if not isinstance(response, str):
            raise TypeError(f"response must be a string, not {type(response).__name__}")
        self.body = body = body_of(response, question, prompt, truncated)
        self.question, self._prompt, self._truncated = question, prompt, truncated
        is_settled = not (body.in_thinking and body.stop is Stop.CUT_OFF)
        plain = plain_ending(body.text, question) if is_settled else None
        self.is_plain = bool(plain and plain.start >= body.visible)
        if self.is_plain:
            self.rule, self.choice = ExtractionRule.LAST_MARKED, Choice(plain)
        else:
            self.rule, self.choice = choose(self.search)
        self.text, self.looping, self.ran_on = body.text, body.looping, body.ran_on
        # A closing sentence is an answer only to a question that is answered in words.
        self.statement: Candidate | None = (
            None if self.rule is ExtractionRule.WORDS else self.choice.answer
        )
        self.answer = self.statement.answer if self.statement else None

    @cached_property
    def search(self) -> Search:
        return Search(self.body, self.question, self._prompt[-20:].rstrip().endswith(_CUES))

    @cached_property
    def markers(self) -> list[Marker]:
        return markers(self.text)

    @property
    def cut_off(self) -> bool:
        """Whether generation seems to have stopped before the response's own text did."""
        stop, last = self.body.stop, self.statement
        if self.looping:
            return not self.ran_on
        if stop is not Stop.CUT_OFF:
            return stop is Stop.UNPUNCTUATED and self.rule is ExtractionRule.STILL_DECIDING
        if self._truncated or last is None or last.form is AnswerFormat.PROSE:
            return True
        # A marked answer needs no full stop.
        return sentence_end(self.text, last.end) < len(self.text.rstrip(". \n}`"))
