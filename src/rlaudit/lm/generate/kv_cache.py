"""The KV cache of a few sequences of similar length, and attention over it.

The model sees every token as a batch row of its own, so that its other layers run on no padding,
whichever sequences share a pass. Queries, keys and values have the shape (tokens, heads, size).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from rlaudit.lm.generate.sequence import SequenceState
from rlaudit.lm.prefix_trees import pack_trees

_QUERY_CHUNK = 1_024  # where a mask is needed, whose size is queries times keys
_TAG_STRIDE = 1 << 32  # above any token id


class AttentionLayer(NamedTuple):
    module: Any
    scale: float | None
    sliding_window: int | None


class DeviceCopies:
    """A tensor, copied on demand to each of the devices that a model's layers lie on."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self.copies = {tensor.device: tensor}

    def on(self, device: torch.device) -> torch.Tensor:
        if device not in self.copies:
            self.copies[device] = self.tensor.to(device)
        return self.copies[device]


class CacheBlock:
    """A row for each sequence. Each token's key and value lie in the column of its position."""

    def __init__(self, sequences: list[SequenceState], columns: int) -> None:
        self.sequences, self.columns = sequences, columns
        self.rows = len(sequences)  # as allocated; `sequences` shrinks as they finish
        self.tensors: dict[Any, torch.Tensor] = {}  # by layer: (2, rows, heads, columns, size)

    @property
    def longest(self) -> int:
        return max(map(len, self.sequences))

    @property
    def allocated_tokens(self) -> int:
        return self.rows * self.columns

    def tensor_for(self, layer: AttentionLayer, keys: torch.Tensor) -> torch.Tensor:
        """Allocated on first use, with the shape, dtype and device of the layer's `keys`."""
        if layer.module not in self.tensors:
            _, heads, size = keys.shape
            self.tensors[layer.module] = keys.new_zeros(2, self.rows, heads, self.columns, size)
        return self.tensors[layer.module]

    def resize(self, columns: int) -> None:
        """Also frees the rows of finished sequences. Only one layer at a time is held twice."""
        used = min(columns, self.columns)
        self.rows, self.columns = len(self.sequences), columns
        for module, old in self.tensors.items():
            new = old.new_empty(2, self.rows, old.shape[2], columns, old.shape[4])
            new[:, :, :, :used] = old[:, : self.rows, :, :used]
            new[:, :, :, used:] = 0
            self.tensors[module] = new

    def drop_finished(self) -> None:
        """The last rows move into the gaps, so that the others need no copying."""
        sequences = self.sequences
        running = sum(not sequence.is_finished for sequence in sequences)
        gaps = [row for row in range(running) if sequences[row].is_finished]
        moved = [row for row in range(running, len(sequences)) if not sequences[row].is_finished]
        if gaps:
            used, moves = self.longest, DeviceCopies(torch.tensor([gaps, moved]))
            for cache in self.tensors.values():
                target, source = moves.on(cache.device)
                cache[:, target, :, :used] = cache[:, source, :, :used]
        for gap, row in zip(gaps, moved, strict=True):
            sequences[gap] = sequences[row]
        del sequences[running:]


def _causal_attention(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, layer: AttentionLayer
) -> torch.Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    length, window = q.shape[2], layer.sliding_window
    if not window or length <= window:
        return scaled_dot_product_attention(q, k, v, is_causal=True, scale=layer.scale)
    positions, outputs = torch.arange(length, device=q.device), []
    for start in range(0, length, _QUERY_CHUNK):
        chunk = slice(start, start + _QUERY_CHUNK)
        visible = slice(max(0, start - window), chunk.stop)
        distance = positions[chunk, None] - positions[visible]
        mask = (distance >= 0) & (distance < window)
        outputs.append(
            scaled_dot_product_attention(
                q[:, :, chunk], k[:, :, visible], v[:, :, visible], mask, scale=layer.scale
            )
        )
    return torch.cat(outputs, 2)


class PrefillAttention:
    """Attention over all tokens of some of a block's rows. A prefix that they share runs once."""

    def __init__(self, block: CacheBlock, rows: slice) -> None:
        self.block, self.rows = block, rows
        sequences = block.sequences[rows]
        # Sequences that are steered differently share nothing, so each token is tagged with a row
        # that is steered as its own is.
        tags = {sequence.request.neurons: row for row, sequence in enumerate(sequences)}
        texts = [
            tuple(tags[sequence.request.neurons] * _TAG_STRIDE + token for token in sequence.tokens)
            for sequence in sequences
        ]
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        (tree,) = pack_trees(list(distinct), sum(map(len, distinct)))
        tagged = torch.tensor(tree.tokens)
        self.tokens, self.steering_rows = tagged % _TAG_STRIDE, tagged // _TAG_STRIDE
        self.positions = torch.tensor(tree.positions)

        # Attention runs on the distinct texts, padded. A node's output is read from one of them.
        paths = [tree.paths[index] for index in range(len(distinct))]
        width = max(map(len, paths))
        cells = {
            node: (text, position)
            for text, path in enumerate(paths)
            for position, node in enumerate(path)
        }
        self.paths = DeviceCopies(torch.tensor([p + [0] * (width - len(p)) for p in paths]))
        self.cells = DeviceCopies(torch.tensor([cells[node] for node in range(len(cells))]).T)
        self.text_of_row = DeviceCopies(torch.tensor([distinct[text] for text in texts]))
        self.last_nodes = [paths[distinct[text]][-1] for text in texts]

    def __call__(
        self, layer: AttentionLayer, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        device = keys.device
        q, k, v = (x[self.paths.on(device)].transpose(1, 2) for x in (queries, keys, values))
        for cache, new in zip(self.block.tensor_for(layer, keys), (k, v), strict=True):
            cache[self.rows, :, : new.shape[2]] = new[self.text_of_row.on(device)]
        text, position = self.cells.on(device)
        return _causal_attention(q, k, v, layer)[text, :, position]


class _BlockMask:
    """Which columns each row of a block attends to. Layers of one kind share it."""

    def __init__(
        self, positions: torch.Tensor, columns: slice, window: int | None, keys: torch.Tensor
    ) -> None:
        self.columns = columns
        self.key_positions = torch.arange(columns.start, columns.stop, device=keys.device)
        self.rows = torch.arange(len(positions), device=keys.device)
        distance = positions[:, None] - self.key_positions
        visible = (distance >= 0) & (distance < window) if window else distance >= 0
        self.bias = keys.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)[:, None, None]
        self.value_indices: torch.Tensor | None = None

    def attend(self, q: torch.Tensor, cache: torch.Tensor, scale: float | None) -> torch.Tensor:
        """`q` is (rows, key heads, queries per key head, size), so that no key is repeated."""
        k, v = cache[:, : len(q), :, self.columns]
        if q.device.type != "cpu" or q.dtype != torch.float32:
            return scaled_dot_product_attention(q, k, v, self.bias, scale=scale)
        # For so few queries, a CPU does this in two thirds of SDPA's time.
        rows, heads, group, size = q.shape
        if self.value_indices is None:
            starts = torch.arange(rows * heads, device=q.device) * cache.shape[3]
            indices = starts.repeat_interleave(group)[:, None] + self.key_positions
            self.value_indices = indices.int()
        scores = (k @ (q * (scale or size**-0.5)).mT).mT.contiguous()
        weights = scores.add_(self.bias).softmax(-1).flatten(0, 2)
        values = cache[1].view(-1, size)
        return embedding_bag(self.value_indices, values, mode="sum", per_sample_weights=weights)


class DecodeAttention:
    """Attention for the newest token of every row of `blocks`.

    `lookahead` tokens have been decoded on the device and not yet added to the sequences.
    """

    def __init__(
        self, blocks: Sequence[CacheBlock], positions: torch.Tensor, lookahead: int
    ) -> None:
        self.blocks, self.positions, self.lookahead = blocks, DeviceCopies(positions), lookahead
        self.masks: dict[object, _BlockMask] = {}

    def _mask(
        self, block: CacheBlock, positions: torch.Tensor, window: int | None, keys: torch.Tensor
    ) -> _BlockMask:
        kind = (block, window, keys.device, keys.shape[1:])
        if kind not in self.masks:
            shortest = min(map(len, block.sequences)) + self.lookahead
            first = max(0, shortest - window) if window else 0
            columns = slice(first, block.longest + self.lookahead)
            self.masks[kind] = _BlockMask(positions, columns, window, keys)
        return self.masks[kind]

    def __call__(
        self, layer: AttentionLayer, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        positions, new = self.positions.on(keys.device), torch.stack([keys, values], 1)
        grouped_queries = queries.unflatten(1, (keys.shape[1], -1))
        outputs, start = [], 0
        for block in self.blocks:
            rows = slice(start, start + len(block.sequences))
            start = rows.stop
            cache = block.tensor_for(layer, keys)
            mask = self._mask(block, positions[rows], layer.sliding_window, keys)
            cache[:, mask.rows, :, positions[rows]] = new[rows]
            output = mask.attend(grouped_queries[rows], cache, layer.scale)
            outputs.append(output.reshape(-1, *queries.shape[1:]))
        return torch.cat(outputs)
