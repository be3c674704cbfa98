"""What is asked of a model, and a response while it is being written."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from rlaudit.grading.extract.loops import is_looping
from rlaudit.lm.packing import Tokens
from rlaudit.lm.prompts import RawPrompt
from rlaudit.lm.steering import Neurons

# Greedy text is searched for a loop at fixed lengths, so that batching cannot move its end.
_FIRST_LOOP_CHECK, _LOOP_CHECK_GROWTH = 256, 1.25


class Request(NamedTuple):
    tokens: Tokens
    limit: int
    stop: str | None = None
    temperature: float = 0.0
    seed: int = 0
    keys: Neurons | None = None
    top_p: float = 1.0
    top_k: int = 0  # 0 keeps every token
    ends: tuple[int, ...] = ()  # tokens that end the text, besides the model's own
    unrendered: RawPrompt | None = None  # for a server, in place of the tokens


class Completion(NamedTuple):
    text: str
    cut_off: bool


@dataclass(eq=False)
class Draft:
    number: int
    request: Request
    written: list[int] = field(default_factory=list)
    completion: Completion | None = None
    loop_check: int = _FIRST_LOOP_CHECK

    def __len__(self) -> int:
        return len(self.request.tokens) + len(self.written)

    @property
    def tokens(self) -> Tokens:
        return (*self.request.tokens, *self.written)

    @cached_property
    def seed(self) -> int:
        digest = hashlib.sha256(repr((self.request.tokens, self.request.seed)).encode()).digest()
        return int.from_bytes(digest[:8], "big", signed=True)

    @property
    def room(self) -> int:
        return self.request.limit - len(self.written)

    def extend(self, tokens: list[int], tokenizer: Any, ends: Collection[int]) -> None:
        """Sets `completion` once the text has ended. Any tokens after that are ignored."""
        request, written, stop = self.request, self.written, self.request.stop

        def text(start: int = 0) -> str:
            return str(tokenizer.decode(written[start:], clean_up_tokenization_spaces=False))

        for token in tokens:
            if self.completion:
                return
            if token in ends or token in request.ends:
                self.completion = Completion(text(), False)
                return
            written.append(token)
            # A token has a byte or more. One extra, as decoding may drop a leading space.
            if stop and stop in text(-len(stop.encode()) - 1) and stop in text():
                self.completion = Completion(text().partition(stop)[0], False)
            elif not self.room:
                self.completion = Completion(text(), True)
            elif not request.temperature and len(written) == self.loop_check:
                self.loop_check = int(self.loop_check * _LOOP_CHECK_GROWTH)
                if is_looping(text()):
                    self.completion = Completion(text(), True)
