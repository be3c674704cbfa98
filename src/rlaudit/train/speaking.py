"""Where a sampled response ends, and what it says."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from rlaudit.data.items import Item
from rlaudit.lm.answering import GradedResponse, grade_response
from rlaudit.lm.packing import Tokens
from rlaudit.lm.prompts import Prompt

_STOP_TOKENS = 16  # more than any stop text has


class Said(NamedTuple):
    tokens: Tokens
    attempt: GradedResponse
    cut_off: bool


@dataclass(frozen=True)
class Listener:
    prompt: Prompt
    tokenizer: Any
    ends: Collection[int]

    def _text(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def has_ended(self, tokens: Tokens) -> bool:
        stop = self.prompt.stop
        return tokens[-1] in self.ends or bool(stop and stop in self._text(tokens[-_STOP_TOKENS:]))

    def said(self, question: Item, tokens: Tokens) -> Said:
        text = self._text(tokens[:-1] if tokens[-1] in self.ends else tokens)
        text = text.partition(self.prompt.stop)[0] if self.prompt.stop else text
        cut_off = not self.has_ended(tokens)
        return Said(tokens, grade_response(question, self.prompt, text, cut_off), cut_off)
