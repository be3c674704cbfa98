"""Continuous batching: sequences join while memory allows, and each leaves when it finishes.

The KV cache grows with the sequences, not with their token limit. When it outgrows the memory, the
newest sequences are preempted: they keep their tokens, and are prefilled again later.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

import torch

from rlaudit.lm.batching import is_out_of_memory, sequence_too_long, usable_memory
from rlaudit.lm.generate.attention_backend import CacheLayout
from rlaudit.lm.generate.kv_cache import CacheBlock
from rlaudit.lm.generate.model_runner import ModelRunner
from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.prefix_trees import shared_prefix_length


class BatchLimits(NamedTuple):
    rows: int  # in a decode pass; more would be no faster for each
    block_rows: int  # fewer waste less on padding, and more launch fewer kernels
    prefill_tokens: int  # in a prefill pass
    decode_steps: int  # between host synchronisations


_CPU_LIMITS = BatchLimits(rows=192, block_rows=32, prefill_tokens=4_096, decode_steps=1)
_GPU_LIMITS = BatchLimits(rows=1_024, block_rows=512, prefill_tokens=16_384, decode_steps=8)
_ADMISSION_SHARE = 0.6  # of the cache's capacity; the rest is for running sequences to grow into
# A block grows by this share, and by at least so many columns, so that it is seldom copied.
_GROWTH, _MIN_GROWTH = 0.25, 64
_ALIGNMENT = 16  # columns; CUDA's attention kernels want aligned strides
_MAX_LENGTH_RATIO = 1.5  # of a block's longest sequence to its shortest, which bounds the padding
_BYTES_PER_LOGIT = 32  # the sampler holds several float32 copies
_BYTES_PER_HIDDEN_UNIT = 96  # a token's activations in the widest layer
_CAPACITY_AFTER_OOM = 0.75  # of the cache that was allocated when memory ran out


def batch_limits(device: torch.device) -> BatchLimits:
    return _CPU_LIMITS if device.type == "cpu" else _GPU_LIMITS


def activation_bytes(model: Any) -> int:
    """For each token of a pass."""
    return int(model.get_input_embeddings().weight.shape[1] * _BYTES_PER_HIDDEN_UNIT)


def _plan_memory(runner: ModelRunner, layout: CacheLayout) -> tuple[BatchLimits, int]:
    """The limits that fit, and the cache's capacity in tokens.

    Logits and activations get up to a quarter of the memory each, and the cache gets the rest.
    """
    limits = batch_limits(runner.device)
    free = {device: usable_memory(device) for device in layout.bytes_per_token}
    quarter = min(free.values()) // 4
    row_bytes, token_bytes = layout.vocabulary * _BYTES_PER_LOGIT, activation_bytes(runner.model)
    rows = max(1, min(limits.rows, quarter // row_bytes))
    tokens = max(1, min(limits.prefill_tokens, quarter // token_bytes))
    workspace = rows * row_bytes + tokens * token_bytes
    capacity = min(
        (free[device] - workspace) // size for device, size in layout.bytes_per_token.items()
    )
    return BatchLimits(rows, min(rows, limits.block_rows), tokens, limits.decode_steps), capacity


def _admission_order(sequences: list[SequenceState]) -> list[SequenceState]:
    """The longest first, but prompts that share over half of their tokens stay together."""
    families: list[list[SequenceState]] = []
    for sequence in sorted(sequences, key=lambda sequence: sequence.request.tokens):
        previous = families[-1][-1].request.tokens if families else ()
        shared = shared_prefix_length(sequence.request.tokens, previous)
        if 2 * shared <= max(len(sequence), len(previous)):
            families.append([])
        families[-1].append(sequence)
    families.sort(key=lambda family: -max(map(len, family)))
    return [sequence for family in families for sequence in family]


def _columns_for(longest: int, max_length: int) -> int:
    """With room for the sequences to grow, though never past `max_length` tokens."""
    wanted = min(max_length, longest + max(_MIN_GROWTH, int(longest * _GROWTH)))
    return (wanted + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT


def _extend_all(sequences: list[SequenceState], tokens: list[list[int]]) -> None:
    for sequence, new_tokens in zip(sequences, tokens, strict=True):
        sequence.extend(new_tokens)


class Scheduler:
    def __init__(
        self, runner: ModelRunner, layout: CacheLayout, sequences: list[SequenceState]
    ) -> None:
        self.runner, self.waiting = runner, deque(_admission_order(sequences))
        self.blocks: list[CacheBlock] = []
        self.limits, self.capacity = _plan_memory(runner, layout)

    @property
    def allocated_tokens(self) -> int:
        return sum(block.allocated_tokens for block in self.blocks)

    @property
    def running(self) -> list[SequenceState]:
        return [sequence for block in self.blocks for sequence in block.sequences]

    def _admit(self) -> CacheBlock | None:
        """A new block of waiting sequences. If nothing is running, one is admitted regardless."""
        rows = min(self.limits.block_rows, len(self.waiting))
        free = _ADMISSION_SHARE * self.capacity - self.allocated_tokens
        # Waiting for room for a large block keeps the blocks few.
        is_crowded = len(self.running) + rows > self.limits.rows or free < self.allocated_tokens / 2
        if not rows or (self.blocks and is_crowded):
            return None
        admitted: list[SequenceState] = []
        shortest, longest, max_length, columns = len(self.waiting[0]), 0, 0, 0
        while len(admitted) < rows:
            sequence = self.waiting[0]
            shortest, longest = min(shortest, len(sequence)), max(longest, len(sequence))
            max_length = max(max_length, len(sequence) + sequence.remaining_tokens)
            fits = (len(admitted) + 1) * _columns_for(longest, max_length) <= free
            is_similar = longest <= _MAX_LENGTH_RATIO * shortest + _MIN_GROWTH
            if not (fits and is_similar) and (admitted or self.blocks):
                break
            admitted.append(self.waiting.popleft())
            columns = _columns_for(longest, max_length)
        return CacheBlock(admitted, columns) if admitted else None

    def _prefill(self, block: CacheBlock) -> None:
        self.blocks.append(block)
        prompts_per_pass = max(1, self.limits.prefill_tokens // block.longest)
        # The samples of a prompt are adjacent, and cost no more than one.
        texts = [sequence.tokens for sequence in block.sequences]
        starts = [row for row, text in enumerate(texts) if row == 0 or text != texts[row - 1]]
        for start, stop in pairwise([*starts[::prompts_per_pass], block.rows]):
            rows = slice(start, stop)
            _extend_all(block.sequences[rows], self.runner.prefill(block, rows))

    def _resize(self, block: CacheBlock) -> None:
        """Preempts the newest sequences until the resized block fits."""
        max_length = max(len(sequence) + sequence.remaining_tokens for sequence in block.sequences)
        columns = _columns_for(block.longest, max_length)
        while block.sequences and len(self.running) > 1:
            other_blocks = self.allocated_tokens - block.allocated_tokens
            if other_blocks + len(block.sequences) * columns <= self.capacity:
                break
            newest = self.blocks[-1]
            self.waiting.appendleft(newest.sequences.pop())
            if not newest.sequences:
                self.blocks.pop()
        if block.sequences:
            block.resize(columns)

    def _decode(self) -> None:
        fewest_remaining = min(sequence.remaining_tokens for sequence in self.running)
        steps = min(self.limits.decode_steps, fewest_remaining)
        for block in list(self.blocks):
            should_shrink = self.waiting and 2 * len(block.sequences) <= block.rows
            if block.sequences and (block.longest + steps > block.columns or should_shrink):
                self._resize(block)
        _extend_all(self.running, self.runner.decode(self.blocks, steps))

    def _recover_from_oom(self) -> None:
        """Preempts every sequence and halves the batch, since the memory plan was too generous."""
        running = self.running
        unfinished = [sequence for sequence in running if not sequence.is_finished]
        if len(running) == 1 and unfinished and self.limits.rows == 1:
            raise sequence_too_long(len(running[0]))
        rows = max(1, len(running) // 2)
        self.limits = self.limits._replace(
            rows=rows,
            block_rows=min(rows, self.limits.block_rows),
            prefill_tokens=self.limits.prefill_tokens // 2,
        )
        self.capacity = min(self.capacity, int(_CAPACITY_AFTER_OOM * self.allocated_tokens))
        self.waiting.extendleft(reversed(unfinished))
        for block in self.blocks:
            block.tensors.clear()
        self.blocks.clear()

    def _step(self) -> None:
        if block := self._admit():
            self._prefill(block)
        else:
            self._decode()
        for block in self.blocks:
            block.drop_finished()
        self.blocks = [block for block in self.blocks if block.sequences]

    def __iter__(self) -> Iterator[list[SequenceState]]:
        """The sequences that each step finishes, which may be none."""
        while self.waiting or self.blocks:
            candidates = [*self.running, *islice(self.waiting, self.limits.block_rows)]
            try:
                with self.runner.no_autograd():
                    self._step()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._recover_from_oom()
            yield [sequence for sequence in candidates if sequence.is_finished]
