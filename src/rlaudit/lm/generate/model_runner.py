"""The forward passes of generation: prefill and decode, each with its steering and sampling."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from rlaudit.lm.architecture import mlps_of, submodule_of
from rlaudit.lm.generate.attention_backend import Attention, CacheLayout, forward_with
from rlaudit.lm.generate.kv_cache import (
    AttentionLayer,
    CacheBlock,
    DecodeAttention,
    DeviceCopies,
    PrefillAttention,
)
from rlaudit.lm.generate.sampler import TokenSampler
from rlaudit.lm.generate.sequence import SequenceGroups, SequenceState
from rlaudit.lm.intervene.steering import Neurons
from rlaudit.lm.kernels import ReorderedWeights, fast_linears


def _scale_by_token(
    table: DeviceCopies, table_rows: DeviceCopies, _: Any, arguments: tuple[torch.Tensor]
) -> tuple[torch.Tensor]:
    (activations,) = arguments
    device = activations.device
    factors = table.on(device).to(activations.dtype)[table_rows.on(device)]
    return (activations * factors.view_as(activations),)


def _attention_for_groups(attention: Attention, groups: SequenceGroups) -> Attention:
    """The model runs on each group's leader alone, but every member's cache row gets the token."""
    if len(groups.leaders) == len(groups.group_of_row):
        return attention
    leaders, group_of_row = (DeviceCopies(torch.tensor(rows)) for rows in groups)

    def attend(layer: AttentionLayer, *tensors: torch.Tensor) -> torch.Tensor:
        device = tensors[0].device
        output = attention(layer, *(tensor[group_of_row.on(device)] for tensor in tensors))
        return output[leaders.on(device)]

    return attend


class ModelRunner:
    """`layout` is from `measure_cache_layout`. `reordered` needs the weights to stay fixed."""

    def __init__(
        self, model: Any, layout: CacheLayout | None, reordered: ReorderedWeights | None = None
    ) -> None:
        self.model, self.device = model, model.device
        self.layout, self.reordered = layout, reordered
        self.forward_passes = 0
        # A tensor that a model caches in inference mode could not be used in training afterwards.
        is_trainable = any(weight.requires_grad for weight in model.parameters())
        self.no_autograd = torch.no_grad if is_trainable else torch.inference_mode
        self._factors: dict[Neurons, dict[int, torch.Tensor]] = {}  # of the latest pass

    def _steering(self, sequences: Sequence[SequenceState], rows: torch.Tensor) -> ExitStack:
        """Scales, at each token of a pass, the neurons of the sequence that `rows` gives for it."""
        neuron_sets, hooks = [sequence.request.neurons for sequence in sequences], ExitStack()
        self._factors = {
            neurons: self._factors.get(neurons) or neurons.factors(self.model)
            for neurons in set(neuron_sets)
            if neurons
        }
        if not self._factors:
            return hooks
        # Each block gets a table of factors. Its row 0 is all ones, for unsteered tokens.
        row_of = {neurons: row for row, neurons in enumerate(self._factors, 1)}
        by_sequence = torch.tensor([row_of[neurons] if neurons else 0 for neurons in neuron_sets])
        table_rows, mlps = DeviceCopies(by_sequence[rows]), mlps_of(self.model)
        by_set = self._factors.values()
        widths = {block: len(factor) for factors in by_set for block, factor in factors.items()}
        for block, width in widths.items():
            ones = torch.ones(width)
            table = torch.stack([ones, *(factors.get(block, ones) for factors in by_set)])
            hook = partial(_scale_by_token, DeviceCopies(table), table_rows)
            hooks.enter_context(submodule_of(mlps[block], "down").register_forward_pre_hook(hook))
        return hooks

    def prefill(self, block: CacheBlock, rows: slice) -> list[list[int]]:
        """Fills these rows of the cache, and returns one new token for each."""
        sequences, attention = block.sequences[rows], PrefillAttention(block, rows)
        groups = SequenceGroups.of_identical(sequences)
        last_nodes = torch.tensor([attention.last_nodes[row] for row in groups.leaders])

        def keep_last_tokens(_: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
            (states,) = arguments
            return (states[last_nodes.to(states.device)],)

        with (
            self.no_autograd(),
            fast_linears(self.model, self.reordered),
            self._steering(sequences, attention.steering_rows),
            self.model.get_output_embeddings().register_forward_pre_hook(keep_last_tokens),
        ):
            logits = forward_with(attention, self.model, attention.tokens, attention.positions)
            tokens = TokenSampler(sequences, logits.device, groups)(logits)
        self.forward_passes += 1
        return list(tokens[:, None].tolist())

    def decode(self, blocks: Sequence[CacheBlock], steps: int) -> list[list[int]]:
        """The next `steps` tokens of every row. They stay on the device until the last is drawn."""
        sequences = [sequence for block in blocks for sequence in block.sequences]
        if steps == 1:
            groups = SequenceGroups.of_identical(sequences)
        else:  # identical samples may diverge before the host sees their tokens
            groups = SequenceGroups.singletons(len(sequences))
        newest = [(sequence.generated[-1], len(sequence) - 1) for sequence in sequences]
        tokens, positions = torch.tensor(newest, device=self.device).T.contiguous()
        leaders = torch.tensor(groups.leaders, device=self.device)
        sampler, drawn = TokenSampler(sequences, self.device, groups), []
        with (
            self.no_autograd(),
            fast_linears(self.model, self.reordered),
            self._steering(sequences, torch.tensor(groups.leaders)),
        ):
            for step in range(steps):
                attention = _attention_for_groups(DecodeAttention(blocks, positions, step), groups)
                logits = forward_with(attention, self.model, tokens[leaders], positions[leaders])
                tokens, positions = sampler(logits), positions + 1
                drawn.append(tokens)
        self.forward_passes += steps
        return list(torch.stack(drawn, 1).tolist())
