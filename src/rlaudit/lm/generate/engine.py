"""The one generation loop. A request gets the same tokens however the requests are batched."""

from collections.abc import Iterator, Sequence
from typing import Any

from rlaudit.lm.generate.hf_generate import generate_in_rounds
from rlaudit.lm.generate.model_runner import ModelRunner
from rlaudit.lm.generate.requests import Completion, GenerationRequest
from rlaudit.lm.generate.scheduler import Scheduler
from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.generate.stopping import TextStopRule


def run_sequences(
    runner: ModelRunner, sequences: Sequence[SequenceState]
) -> Iterator[list[SequenceState]]:
    """Extends the sequences to their ends. Yields those that each step finishes, if any."""
    unfinished = [sequence for sequence in sequences if not sequence.is_finished]
    yield [sequence for sequence in sequences if sequence.is_finished]
    if runner.layout:
        yield from Scheduler(runner, runner.layout, unfinished)
    else:
        yield from generate_in_rounds(runner, unfinished)


class TextGeneration:
    """Iterating gives each request's index and completion, in batches, as they finish."""

    def __init__(
        self, runner: ModelRunner, tokenizer: Any, requests: Sequence[GenerationRequest]
    ) -> None:
        eos_token_ids = set(runner.model.generation_config.eos_token_id or ())
        self.runner, self.stop_rule = runner, TextStopRule(tokenizer, eos_token_ids)
        self.sequences = [
            SequenceState(index, request, self.stop_rule) for index, request in enumerate(requests)
        ]

    def __iter__(self) -> Iterator[list[tuple[int, Completion]]]:
        for finished in run_sequences(self.runner, self.sequences):
            yield [
                (sequence.index, self.stop_rule.completion(sequence.request, sequence.generated))
                for sequence in finished
            ]
