"""A run's checkpoints in `--out`."""

import shutil
from pathlib import Path
from typing import Any

import msgspec
from transformers import TrainerCallback

from rlaudit.train.metrics import StepMetrics
from rlaudit.train.trainer import PrefixSharingTrainer

FINAL_MODEL, CHECKPOINT_PREFIX = "model", "checkpoint-"
METRICS_KEY = "rlaudit"  # in the trainer's log history
_RESUME_ONLY_FILES = ("optimizer*", "scheduler.pt", "rng_state*.pth", "training_args.bin")


def latest_checkpoint(out: Path) -> Path | None:
    steps = {
        path: path.name.removeprefix(CHECKPOINT_PREFIX)
        for path in out.glob(f"{CHECKPOINT_PREFIX}*")
    }
    numbered = [path for path, step in steps.items() if step.isdigit()]
    return max(numbered, key=lambda path: int(steps[path]), default=None)


def read_metrics(checkpoint: Path) -> list[StepMetrics]:
    """Those of every step behind a checkpoint; none if it does not exist."""
    if not checkpoint.exists():
        return []
    history = msgspec.json.decode((checkpoint / "trainer_state.json").read_bytes())["log_history"]
    return [msgspec.convert(log[METRICS_KEY], StepMetrics) for log in history if METRICS_KEY in log]


def save_final_model(checkpoint: Path, scratch: Path, out: Path) -> None:
    """Copies a checkpoint to `out/model`, without the optimizer."""
    unfinished = scratch / FINAL_MODEL
    shutil.rmtree(unfinished, ignore_errors=True)
    shutil.copytree(checkpoint, unfinished, ignore=shutil.ignore_patterns(*_RESUME_ONLY_FILES))
    shutil.rmtree(out / FINAL_MODEL, ignore_errors=True)
    unfinished.replace(out / FINAL_MODEL)


class CheckpointCallback(TrainerCallback):  # type: ignore[misc]
    """Moves each checkpoint into `--out` once it is whole. Only the latest keeps its optimizer."""

    def __init__(self, out: Path, trainer: PrefixSharingTrainer) -> None:
        self.out, self.trainer = out, trainer

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.trainer.accelerator.wait_for_everyone()
        if not state.is_world_process_zero:
            return
        previous, step = latest_checkpoint(self.out), self.trainer.step - 1
        name = FINAL_MODEL if args.save_only_model else f"{CHECKPOINT_PREFIX}{step}"
        Path(args.output_dir, f"checkpoint-{state.global_step}").replace(self.out / name)
        for path in previous.glob("optimizer*") if previous else ():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
