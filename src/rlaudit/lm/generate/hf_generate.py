"""The fallback to Transformers' own `generate`, for models that cannot use our KV cache.

It has the same sampler and stop rules. It runs in rounds of growing length, between which finished
sequences leave the batch.
"""

from collections.abc import Iterator

import torch

from rlaudit.lm.batching import TokenBudget, usable_memory
from rlaudit.lm.generate.attention_backend import longrope_threshold
from rlaudit.lm.generate.model_runner import ModelRunner
from rlaudit.lm.generate.sampler import TokenSampler
from rlaudit.lm.generate.scheduler import activation_bytes
from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.intervene.steering import scale_neurons_by_row
from rlaudit.lm.kernels import fast_linears
from rlaudit.lm.load.memory_estimates import ModelShape

_FIRST_ROUND = 32  # tokens; each later round doubles the response, which bounds repeated prefill


def _round_length(sequence: SequenceState) -> int:
    return min(sequence.remaining_tokens, max(_FIRST_ROUND, len(sequence.generated)))


def _run_round(runner: ModelRunner, sequences: list[SequenceState], length: int) -> None:
    model, width = runner.model, max(map(len, sequences))
    pad = model.generation_config.pad_token_id or 0
    tokens = [[pad] * (width - len(sequence)) + list(sequence.tokens) for sequence in sequences]
    mask = [[0] * (width - len(sequence)) + [1] * len(sequence) for sequence in sequences]
    sampler = TokenSampler(sequences, runner.device)

    def force_sampled_token(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        runner.forward_passes += 1
        return torch.zeros_like(logits).scatter_(1, sampler(logits)[:, None], 1)

    neurons = [sequence.request.neurons for sequence in sequences]
    with runner.no_autograd(), fast_linears(model), scale_neurons_by_row(model, neurons):
        output = model.generate(
            input_ids=torch.tensor(tokens, device=runner.device),
            attention_mask=torch.tensor(mask, device=runner.device),
            max_new_tokens=length,
            do_sample=False,
            logits_processor=[force_sampled_token],
        )
    for sequence, new_tokens in zip(sequences, output[:, width:].tolist(), strict=True):
        sequence.extend(_up_to_eos(new_tokens, model.generation_config.eos_token_id))


def _up_to_eos(tokens: list[int], eos: list[int] | int | None) -> list[int]:
    """`generate` pads a row after an EOS token, even if the stop rule would go on."""
    eos_tokens = eos if isinstance(eos, list) else [eos]
    end = next((index for index, token in enumerate(tokens) if token in eos_tokens), len(tokens))
    return tokens[: end + 1]


def generate_in_rounds(
    runner: ModelRunner, sequences: list[SequenceState]
) -> Iterator[list[SequenceState]]:
    """The sequences that each batch finishes."""
    model = runner.model
    threshold = longrope_threshold(model.config.get_text_config())
    cache_bytes = ModelShape.of(model.config).cached_per_token * model.dtype.itemsize
    budget = TokenBudget(usable_memory(runner.device) // (cache_bytes + activation_bytes(model)))

    def run_batch(indices: list[int]) -> list[SequenceState]:
        batch = [active[index] for index in indices]
        length, longest = min(map(_round_length, batch)), max(map(len, batch))
        if threshold and longest <= threshold:
            length = min(length, threshold + 1 - longest)
        _run_round(runner, batch, length)
        return [sequence for sequence in batch if sequence.is_finished]

    while sequences := [sequence for sequence in sequences if not sequence.is_finished]:
        # Sequences on the two sides of LongRoPE's threshold cannot share a pass.
        active = [s for s in sequences if threshold and len(s) <= threshold] or sequences
        yield from budget.run([len(s) + _round_length(s) for s in active], run_batch)
