"""Give windows of a tuned model's MLPs their base's weights again, or all but those windows."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import torch

from rlaudit.lm.architecture import mlps_of
from rlaudit.lm.tracing import Trace, weights_from


def windows(blocks: int, widest: int) -> list[range]:
    """The single blocks come first, in order."""
    return [
        range(at, at + width) for width in range(1, widest + 1) for at in range(blocks - width + 1)
    ]


def reset(tuned: Any, base: Any, blocks: Iterable[int]) -> ExitStack:
    undo, ours, theirs = ExitStack(), mlps_of(tuned), mlps_of(base)
    for block in blocks:
        undo.enter_context(weights_from(ours[block], theirs[block]))
    return undo


def ablation_sweep(trace: Trace, base: Any, widest: int) -> dict[str, torch.Tensor]:
    tuned, everything = trace.model, range(len(trace.blocks))
    with reset(tuned, base, everything):
        bare = Trace(tuned, trace.batch)
    resets, keeps = [], []
    for window in windows(len(everything), widest):
        with reset(tuned, base, window):
            resets.append(trace.resumed(window.start, trace.residuals[window.start]))
        with reset(tuned, base, everything[window.stop :]):
            keeps.append(trace.resumed(window.start, bare.residuals[window.start]))
    found = {"keep_none": bare.marks.log_p}
    for name, states in (("reset", resets), ("keep", keeps)):
        found[name], found[f"{name}_exact"] = trace.marks_of(states)
    return found
