"""Tree attention: packed prefix trees as a model's inputs, with their masks and positions."""

from collections.abc import Sequence

import numpy as np
import torch

from rlaudit.lm.prefix_trees import PrefixTree

ROW_WIDTH = 256  # tokens; wider rows share more, but attention is quadratic in the width


def tree_inputs(
    rows: Sequence[PrefixTree], share_prefixes: bool, device: torch.device, dtype: torch.dtype
) -> dict[str, torch.Tensor]:
    """With `share_prefixes`, each node attends only to its ancestors. Padding is on the right."""
    width = max(len(row.tokens) for row in rows)

    def pad(lists: list[list[int]]) -> torch.Tensor:
        return torch.tensor([x + [0] * (width - len(x)) for x in lists], device=device)

    inputs = {"input_ids": pad([row.tokens for row in rows])}
    if share_prefixes:
        visible = np.tile(np.eye(width, dtype=bool), (len(rows), 1, 1))
        for mask, row in zip(visible, rows, strict=True):
            for path in row.paths.values():
                mask[np.ix_(path, path)] = np.tri(len(path), dtype=bool)
        masked = ~torch.from_numpy(visible).to(device)[:, None]
        inputs["attention_mask"] = masked.to(dtype) * torch.finfo(dtype).min
        inputs["position_ids"] = pad([row.positions for row in rows])
    return inputs
