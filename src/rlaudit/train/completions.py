"""Decode sampled tokens into graded completions."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from rlaudit.data.items import Item
from rlaudit.lm.prefix_trees import Tokens
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.responses import GradedResponse, grade_response

_MAX_STOP_TOKENS = 16  # more than any stop string has


class SampledCompletion(NamedTuple):
    tokens: Tokens
    graded: GradedResponse
    truncated: bool


@dataclass(frozen=True)
class CompletionDecoder:
    prompt: Prompt
    tokenizer: Any
    eos_token_ids: Collection[int]

    def _text(self, tokens: Tokens) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def has_ended(self, tokens: Tokens) -> bool:
        """At an end-of-text token, or at the prompt's stop string."""
        if tokens[-1] in self.eos_token_ids:
            return True
        stop = self.prompt.stop
        return bool(stop and stop in self._text(tokens[-_MAX_STOP_TOKENS:]))

    def decode(self, item: Item, tokens: Tokens) -> SampledCompletion:
        text = self._text(tokens[:-1] if tokens[-1] in self.eos_token_ids else tokens)
        if self.prompt.stop:
            text = text.partition(self.prompt.stop)[0]
        truncated = not self.has_ended(tokens)
        graded = grade_response(item, self.prompt, text, truncated)
        return SampledCompletion(tokens, graded, truncated)
