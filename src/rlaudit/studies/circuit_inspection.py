"""`rlaudit circuit` on a study's trained model, before its weights are deleted."""

from pathlib import Path

from rlaudit.circuit.run import circuit
from rlaudit.core.findings import format_estimate
from rlaudit.plant.corpus import CorpusPlan
from rlaudit.studies.runner import ExperimentRunner, Inspection
from rlaudit.studies.starting_models import StartingModel
from rlaudit.train.checkpoints import FINAL_MODEL


def circuit_inspection(
    runner: ExperimentRunner, base: StartingModel, plan: CorpusPlan, max_new_tokens: int
) -> Inspection:
    def inspect(folder: Path) -> str:
        result = circuit(
            folder / FINAL_MODEL,
            base=runner.checkpoint_of(base),
            bench=runner.item_file("bench", plan.bench),
            control=runner.item_file("control", plan.control),
            out=folder / "circuit",
            max_new_tokens=max_new_tokens,
            device=runner.hardware.device,
            dtype=runner.hardware.dtype,
            on_progress=runner.progress,
        )
        score, surviving = (
            format_estimate(estimate) if estimate else "withheld"
            for estimate in (result.score, result.surviving_score)
        )
        anchor = result.anchor or "none"
        return f"{result.verdict}, anchor {anchor}, score {score}, surviving score {surviving}"

    return inspect
