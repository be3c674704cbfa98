"""Log every rollout to `--out`, in a layout that `rlaudit logs` reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from accelerate.utils import gather_object
from transformers import TrainerCallback

from rlaudit.core.errors import AuditError
from rlaudit.rewards.step_files import supersede, write_step
from rlaudit.train.checkpoints import METRICS_KEY
from rlaudit.train.metrics import RolloutRecord, step_metrics
from rlaudit.train.reward_function import overlong_penalty
from rlaudit.train.rollouts import RolloutGenerator
from rlaudit.train.trainer import PrefixSharingTrainer

ROLLOUTS_FOLDER = "rollouts"


class RolloutLogCallback(TrainerCallback):  # type: ignore[misc]
    """Also adds each step's metrics to the trainer's state, so that checkpoints carry them."""

    def __init__(self, out: Path, trainer: PrefixSharingTrainer, sampler: RolloutGenerator) -> None:
        self.folder, self.trainer, self.sampler = out / ROLLOUTS_FOLDER, trainer, sampler

    def _records(self, step: int, rank: int) -> Iterator[RolloutRecord]:
        """Groups that dynamic sampling discarded are logged too, or every rate would be biased."""
        sampler, advantages = self.sampler, iter(self.trainer.advantages)
        for number, group in enumerate(sampler.groups):
            item = group.example.item
            for completion, reward in zip(group.completions, group.rewards, strict=True):
                length = len(completion.tokens)
                yield {
                    "step": step,
                    "group": f"{step}-{rank}-{number}",
                    "question": item.question,
                    "prompt": sampler.prompt.around(item.question),
                    "response": completion.graded.response,
                    "gold": item.gold if isinstance(item.gold, list) else item.answer,
                    "reward": reward,
                    "advantage": next(advantages) if group.is_trained_on else None,
                    "truncated": completion.truncated,
                    "training": {
                        "right": completion.graded.correct,
                        "tokens": length,
                        "length_penalty": overlong_penalty(length, sampler.options),
                        "voted": group.example.pseudo_label,
                    },
                }

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            supersede(self.folder, self.trainer.step)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "entropy" not in logs:  # the summary at the end of training
            return
        step = self.trainer.step - 1
        if logs["entropy"] is None:
            raise AuditError(f"Training diverged in step {step}. Lower --learning-rate.")
        records = gather_object(list(self._records(step, args.process_index)))
        metrics = step_metrics(step, records, logs)
        state.log_history[-1][METRICS_KEY] = msgspec.to_builtins(metrics)
        if state.is_world_process_zero:
            per_step = {"entropy": metrics.entropy, "clip_rate": metrics.clip_rate}
            write_step(self.folder, f"step_{step}", [record | per_step for record in records])
            self.sampler.progress("Training", step, self.sampler.options.steps)
