"""Packed rows as a model's inputs."""

from collections.abc import Sequence

import numpy as np
import torch

from rlaudit.lm.packing import Row

ROW_WIDTH = 256  # attention costs the square of it


def row_inputs(
    rows: Sequence[Row], share: bool, device: torch.device, dtype: torch.dtype
) -> dict[str, torch.Tensor]:
    """With `share`, each node sees only its ancestors. Padding is on the right."""
    width = max(len(row.tokens) for row in rows)

    def padded(lists: list[list[int]]) -> torch.Tensor:
        return torch.tensor([x + [0] * (width - len(x)) for x in lists], device=device)

    inputs = {"input_ids": padded([row.tokens for row in rows])}
    if share:
        sees = np.tile(np.eye(width, dtype=bool), (len(rows), 1, 1))
        for mask, row in zip(sees, rows, strict=True):
            for path in row.paths.values():
                mask[np.ix_(path, path)] = np.tri(len(path), dtype=bool)
        hidden = ~torch.from_numpy(sees).to(device)[:, None]
        inputs["attention_mask"] = hidden.to(dtype) * torch.finfo(dtype).min
        inputs["position_ids"] = padded([row.positions for row in rows])
    return inputs
