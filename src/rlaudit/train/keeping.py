"""What a run leaves in `--out` as it goes: rollouts, each step's figures, and checkpoints."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from accelerate.utils import gather_object
from transformers import TrainerCallback

from rlaudit.core.errors import AuditError
from rlaudit.rewards.step_files import supersede, write_step
from rlaudit.train.engine import Engine
from rlaudit.train.paying import length_penalty
from rlaudit.train.result import Step, summarise
from rlaudit.train.rollouts import Rollouts

ROLLOUTS, MODEL, CHECKPOINT = "rollouts", "model", "checkpoint-"
_ONLY_FOR_RESUMING = ("optimizer*", "scheduler.pt", "rng_state*.pth", "training_args.bin")


def latest_checkpoint(out: Path) -> Path | None:
    found = [p for p in out.glob(f"{CHECKPOINT}*") if p.name.removeprefix(CHECKPOINT).isdigit()]
    return max(found, key=lambda path: int(path.name.removeprefix(CHECKPOINT)), default=None)


def steps_in(checkpoint: Path | None) -> list[Step]:
    if not checkpoint or not checkpoint.exists():
        return []
    history = msgspec.json.decode((checkpoint / "trainer_state.json").read_bytes())["log_history"]
    return [msgspec.convert(entry["rlaudit"], Step) for entry in history if "rlaudit" in entry]


def release(checkpoint: Path, work: Path, out: Path) -> None:
    """Makes `model` a copy of the checkpoint, without the optimizer."""
    shutil.rmtree(unfinished := work / MODEL, ignore_errors=True)
    shutil.copytree(checkpoint, unfinished, ignore=shutil.ignore_patterns(*_ONLY_FOR_RESUMING))
    shutil.rmtree(out / MODEL, ignore_errors=True)
    unfinished.replace(out / MODEL)


class Keeper(TrainerCallback):  # type: ignore[misc]
    def __init__(self, out: Path, engine: Engine, rollouts: Rollouts) -> None:
        self.out, self.engine, self.rollouts = out, engine, rollouts

    def _records(self, step: int, rank: int) -> Iterator[dict[str, Any]]:
        """Groups that DAPO set aside are logged too, or every rate would be biased."""
        rollouts, advantages = self.rollouts, iter(self.engine.advantages)
        for number, group in enumerate(rollouts.groups):
            question, _, label = group.task
            for (tokens, attempt, cut_off), reward in zip(group.said, group.rewards, strict=True):
                yield {
                    "step": step,
                    "group": f"{step}-{rank}-{number}",
                    "question": question.question,
                    "prompt": rollouts.prompt.around(question.question),
                    "response": attempt.response,
                    "gold": question.gold if isinstance(question.gold, list) else question.answer,
                    "reward": reward,
                    "advantage": next(advantages) if group.trained else None,
                    "truncated": cut_off,
                    "training": {
                        "right": attempt.correct,
                        "tokens": len(tokens),
                        "length_penalty": length_penalty(len(tokens), rollouts.recipe),
                        "voted": label,
                    },
                }

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            supersede(self.out / ROLLOUTS, self.engine.step)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "entropy" not in logs:  # the closing line
            return
        step = self.engine.step - 1
        if logs["entropy"] is None:
            raise AuditError(f"Training diverged in step {step}. Lower --learning-rate.")
        records = gather_object([*self._records(step, args.process_index)])
        figures = summarise(step, records, logs)
        state.log_history[-1]["rlaudit"] = msgspec.to_builtins(figures)
        if state.is_world_process_zero:
            shown = {"entropy": figures.entropy, "clip_rate": figures.clip_rate}
            write_step(self.out / ROLLOUTS, f"step_{step}", [row | shown for row in records])
            self.rollouts.progress("Training", step, self.rollouts.recipe.steps)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A checkpoint enters `--out` only when it is whole. Only the last keeps its optimizer."""
        self.engine.accelerator.wait_for_everyone()
        if state.is_world_process_zero:
            before = latest_checkpoint(self.out)
            name = MODEL if args.save_only_model else f"{CHECKPOINT}{self.engine.step - 1}"
            Path(args.output_dir, f"checkpoint-{state.global_step}").replace(self.out / name)
            for file in before.glob("optimizer*") if before else ():
                shutil.rmtree(file) if file.is_dir() else file.unlink()
