"""The forward passes behind the block-by-block analyses. Their results are stored."""

from collections.abc import Sequence

import torch

from rlaudit.circuit.config import WIDEST_WINDOW
from rlaudit.circuit.layers.ablation import ablation_sweep
from rlaudit.circuit.layers.lens import lens_sweep
from rlaudit.circuit.layers.patching import exact_sweep, path_sweep, screened_sweep, weakening_sweep
from rlaudit.circuit.model_pair import Arrays, Indices, ModelPair, Tensors
from rlaudit.lm.intervene.patching import Trace
from rlaudit.lm.score.teacher_forcing import TeacherForcedBatch


def _mean_pool(trace: Trace) -> torch.Tensor:
    """By depth, width and item: the mean hidden state over the prompt, which excludes the gold."""
    # The first token's state is huge and the same for every item, so it gets next to no weight.
    weights = trace.batch.in_prompt.float().index_fill(1, torch.tensor(0), 1e-9)
    weights /= weights.sum(1, keepdim=True)
    pooled = [
        torch.einsum("itw,it->wi", states.float(), weights.to(states.device)).cpu()
        for states in trace.residuals
    ]
    return torch.stack(pooled)


def sweep_layers(pair: ModelPair, items: Indices, sweep: str) -> Arrays:
    """Patching, ablations, the lens and pooled states, all from one trace of each model."""
    patching_sweep = exact_sweep if sweep == "exact" else screened_sweep
    widest = WIDEST_WINDOW[sweep]

    def measure(batch: TeacherForcedBatch) -> Tensors:
        tuned, base = Trace(pair.tuned.model, batch), Trace(pair.base.model, batch)
        measured = {"patched": patching_sweep(base, tuned), "weakened": weakening_sweep(tuned)}
        for name, trace in (("tuned", tuned), ("base", base)):
            measured |= {name: trace.answer_scores.log_p, f"pooled_{name}": _mean_pool(trace)}
        return measured | lens_sweep(tuned, base) | ablation_sweep(tuned, base.model, widest)

    return pair.measure("Sweeping the layers", items, measure, sweep)


def sweep_paths(pair: ModelPair, items: Indices, senders: Sequence[int], use_base: bool) -> Arrays:
    def measure(batch: TeacherForcedBatch) -> Tensors:
        return path_sweep(pair.tuned.model, pair.base.model if use_base else None, senders, batch)

    return pair.measure("Patching paths", items, measure, senders, use_base)
