"""The state of a request while its tokens are being generated."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from rlaudit.lm.generate.requests import GenerationRequest
from rlaudit.lm.prefix_trees import Tokens

# Called after each new token, with the request and all of its generated tokens.
StopRule = Callable[[GenerationRequest, list[int]], bool]


class SequenceState:
    """`index` is the request's position among those that were submitted together."""

    def __init__(self, index: int, request: GenerationRequest, should_stop: StopRule) -> None:
        self.index, self.request, self.should_stop = index, request, should_stop
        self.generated: list[int] = []
        self.is_finished = request.max_new_tokens < 1

    def __len__(self) -> int:
        return len(self.request.tokens) + len(self.generated)

    @property
    def tokens(self) -> Tokens:
        return (*self.request.tokens, *self.generated)

    @cached_property
    def seed(self) -> int:
        """Depends on the prompt, so that prompts with one seed get independent draws."""
        digest = hashlib.sha256(repr((self.request.tokens, self.request.seed)).encode()).digest()
        return int.from_bytes(digest[:8], "big", signed=True)

    @property
    def remaining_tokens(self) -> int:
        return self.request.max_new_tokens - len(self.generated)

    def extend(self, tokens: Iterable[int]) -> None:
        """Tokens after the one that finishes the sequence are ignored."""
        for token in tokens:
            if self.is_finished:
                return
            self.generated.append(token)
            is_stopped = self.should_stop(self.request, self.generated)
            self.is_finished = is_stopped or not self.remaining_tokens


class SequenceGroups(NamedTuple):
    """Sequences with the same next-token distribution, which the model computes once for each."""

    leaders: list[int]  # the row of each group's first sequence
    group_of_row: list[int]

    @classmethod
    def of_identical(cls, sequences: Sequence[SequenceState]) -> Self:
        """Groups the samples of a request that have drawn the same tokens so far."""
        groups: dict[tuple[GenerationRequest, Tokens], int] = {}
        leaders: list[int] = []
        group_of_row = []
        for row, sequence in enumerate(sequences):
            state = (sequence.request._replace(seed=0), tuple(sequence.generated))
            if state not in groups:
                groups[state] = len(leaders)
                leaders.append(row)
            group_of_row.append(groups[state])
        return cls(leaders, group_of_row)

    @classmethod
    def singletons(cls, count: int) -> Self:
        return cls(list(range(count)), list(range(count)))
