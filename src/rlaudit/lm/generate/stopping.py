"""Where a response ends: at an EOS token, at a stop string, or in a greedy repetition loop."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from rlaudit.grading.extract.loops import is_looping
from rlaudit.lm.generate.requests import Completion, GenerationRequest

# Greedy text is searched for a loop at fixed lengths, so that batching cannot move its end. They
# grow geometrically, because each search decodes the whole response.
_FIRST_LOOP_CHECK, _LOOP_CHECK_GROWTH = 256, 1.25


def _is_loop_check_due(length: int) -> bool:
    due = _FIRST_LOOP_CHECK
    while due < length:
        due = int(due * _LOOP_CHECK_GROWTH)
    return due == length


@dataclass(frozen=True)
class TextStopRule:
    tokenizer: Any
    eos_token_ids: Collection[int]

    def _decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _ends_in_eos(self, request: GenerationRequest, generated: list[int]) -> bool:
        return generated[-1] in self.eos_token_ids or generated[-1] in request.stop_token_ids

    def _ends_in_stop_string(self, request: GenerationRequest, generated: list[int]) -> bool:
        if not request.stop:
            return False
        # A token has a byte or more. One extra, as decoding may drop a leading space.
        tail = generated[-len(request.stop.encode()) - 1 :]
        return request.stop in self._decode(tail) and request.stop in self._decode(generated)

    def __call__(self, request: GenerationRequest, generated: list[int]) -> bool:
        if self._ends_in_eos(request, generated) or self._ends_in_stop_string(request, generated):
            return True
        if request.temperature or not _is_loop_check_due(len(generated)):
            return False
        return is_looping(self._decode(generated))

    def completion(self, request: GenerationRequest, generated: list[int]) -> Completion:
        """The text of a finished sequence, without the EOS token or stop string that ended it."""
        if generated and self._ends_in_eos(request, generated):
            return Completion(self._decode(generated[:-1]), truncated=False)
        text = self._decode(generated)
        if request.stop and self._ends_in_stop_string(request, generated):
            return Completion(text.partition(request.stop)[0], truncated=False)
        return Completion(text, truncated=True)
