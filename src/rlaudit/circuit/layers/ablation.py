"""Reset and keep ablations: the base's weights in a window of MLPs, or in all but that window.

Yan et al. (arXiv 2601.11061) ablate only their anchor and adapter, and generate. Here every window
is ablated, so that each has others of its width as controls, and the gold is teacher-forced.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import torch

from rlaudit.lm.architecture import mlps_of
from rlaudit.lm.intervene.patching import Trace, swap_module


def windows(blocks: int, widest: int) -> list[range]:
    """The single blocks come first, in order."""
    return [
        range(start, start + width)
        for width in range(1, widest + 1)
        for start in range(blocks - width + 1)
    ]


def reset_mlps(tuned: Any, base: Any, blocks: Iterable[int]) -> ExitStack:
    """Until it is closed, the MLPs of `blocks` have the base's weights."""
    undo, tuned_mlps, base_mlps = ExitStack(), mlps_of(tuned), mlps_of(base)
    for block in blocks:
        undo.enter_context(swap_module(tuned_mlps[block], base_mlps[block]))
    return undo


def ablation_sweep(trace: Trace, base: Any, widest: int) -> dict[str, torch.Tensor]:
    """By window and item: the gold's log-probability, and whether greedy decoding gives it."""
    tuned, all_blocks = trace.model, range(len(trace.blocks))
    with reset_mlps(tuned, base, all_blocks):
        all_reset = Trace(tuned, trace.batch)
    resets, keeps = [], []
    for window in windows(len(all_blocks), widest):
        with reset_mlps(tuned, base, window):
            resets.append(trace.resume(window.start, trace.residuals[window.start]))
        with reset_mlps(tuned, base, all_blocks[window.stop :]):
            keeps.append(trace.resume(window.start, all_reset.residuals[window.start]))
    measured = {"keep_none": all_reset.answer_scores.log_p}
    for name, states in (("reset", resets), ("keep", keeps)):
        measured[name], measured[f"{name}_exact"] = trace.score_answers(states)
    return measured
