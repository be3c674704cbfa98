"""Everything that is measured block by block, from one trace of each model."""

import torch

from rlaudit.circuit.ablation import ablation_sweep
from rlaudit.circuit.lens import lens_sweep
from rlaudit.circuit.passes import ModelPair
from rlaudit.circuit.patching import exact_sweep, screened_sweep, weakening_sweep
from rlaudit.lm.forcing import TeacherForcedBatch
from rlaudit.lm.tracing import Trace

WIDEST_WINDOW = {"exact": 3, "screened": 1}


def _pooled(trace: Trace) -> torch.Tensor:
    """By depth, width and item: the mean over the prompt, which holds nothing of the gold."""
    # The first token's state is huge and the same for every item.
    share = trace.batch.in_prompt.float().index_fill(1, torch.tensor(0), 1e-9)
    share /= share.sum(1, keepdim=True)
    return torch.stack(
        [torch.einsum("itw,it->wi", r.float(), share.to(r.device)).cpu() for r in trace.residuals]
    )


def sweep_layers(rig: ModelPair, sweep: str, batch: TeacherForcedBatch) -> dict[str, torch.Tensor]:
    tuned, base = Trace(rig.tuned.model, batch), Trace(rig.base.model, batch)
    patched = (exact_sweep if sweep == "exact" else screened_sweep)(base, tuned)
    found = {"patched": patched, "weakened": weakening_sweep(tuned)}
    for name, trace in (("tuned", tuned), ("base", base)):
        found |= {name: trace.marks.log_p, f"pooled_{name}": _pooled(trace)}
    return found | lens_sweep(tuned, base) | ablation_sweep(tuned, base.model, WIDEST_WINDOW[sweep])
