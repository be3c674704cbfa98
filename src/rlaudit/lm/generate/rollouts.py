"""Rollouts for training: token ids from the generation engine, on a model whose weights change."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import torch

from rlaudit.lm.generate.attention_backend import CacheLayout, measure_cache_layout
from rlaudit.lm.generate.engine import run_sequences
from rlaudit.lm.generate.model_runner import ModelRunner
from rlaudit.lm.generate.requests import GenerationRequest
from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.prefix_trees import Tokens

# Measuring takes three forward passes, and training changes no model's architecture.
_layouts: WeakKeyDictionary[Any, CacheLayout | None] = WeakKeyDictionary()


def sample_rollouts(
    model: Any,
    prompts: Sequence[Tokens],
    max_new_tokens: int,
    temperature: float,
    should_stop: Callable[[Tokens], bool],
    generator: torch.Generator,
) -> list[Tokens]:
    """One completion for each of `prompts`, including the token at which `should_stop` held."""
    if model not in _layouts:
        _layouts[model] = measure_cache_layout(model)
    seeds = torch.randint(torch.iinfo(torch.int64).max, (len(prompts),), generator=generator)
    sequences = [
        SequenceState(
            index,
            GenerationRequest(prompt, max_new_tokens, temperature=temperature, seed=seed),
            lambda _, generated: should_stop(tuple(generated)),
        )
        for index, (prompt, seed) in enumerate(zip(prompts, seeds.tolist(), strict=True))
    ]
    completions = {
        sequence.index: tuple(sequence.generated)
        for finished in run_sequences(ModelRunner(model, _layouts[model]), sequences)
        for sequence in finished
    }
    return [completions[index] for index in range(len(prompts))]
