"""Audit a TRL run while it trains."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import msgspec

from rlaudit.answers.grading import Verdict
from rlaudit.errors import InputError, require
from rlaudit.output import write_whole
from rlaudit.rewards import trl
from rlaudit.rollouts.examine import examine
from rlaudit.rollouts.reading.rollout import Rollout
from rlaudit.rollouts.reading.values import as_number

if TYPE_CHECKING:
    from transformers import TrainerCallback
else:
    TrainerCallback = require("transformers", "train", "AuditCallback").TrainerCallback


class AuditCallback(TrainerCallback):  # type: ignore[misc]
    """Logs `rlaudit/*` rates to the trainer's trackers, and writes each rollout with its gold.

        audit = AuditCallback()
        GRPOTrainer(..., reward_funcs=[audit.watch(my_verifier), my_format], callbacks=[audit])

    Rollouts go to `folder`, by default `<output_dir>/rollouts`. The reward's errors are logged if
    it gives only 0/1 or -1/1, or if `accept_above` says which rewards are an acceptance.
    """

    def __init__(self, folder: str | Path | None = None, accept_above: float | None = None) -> None:
        self.folder, self.accept_above = folder, accept_above
        self._lines: list[dict[str, Any]] = []
        self._levels: set[float] = set()
        self._watching = False

    def watch(self, reward: Callable[..., Any]) -> Callable[..., Any]:
        """`reward`, giving the same scores under the same name, but observed."""
        if self._watching:
            raise InputError("An AuditCallback watches one reward: the one that checks the answer.")
        self._watching = True

        def watched(**batch: Any) -> Any:
            return self._observe(reward(**batch), batch)

        async def watched_async(**batch: Any) -> Any:
            return self._observe(await reward(**batch), batch)

        wrapper = watched_async if inspect.iscoroutinefunction(reward) else watched
        return functools.wraps(reward, updated=())(wrapper)

    def _accepted(self, score: float | None) -> bool | None:
        binary = self._levels <= {0, 1} or self._levels <= {-1, 1}
        if score is None or (self.accept_above is None and not binary):
            return None
        return score > (self.accept_above or 0)

    def _observe(self, scores: list[Any], batch: dict[str, Any]) -> list[Any]:
        trl.require_golds(batch)
        numbers = [as_number(score) for score in scores]
        if len(self._levels) < 3:
            self._levels.update(number for number in numbers if number is not None)
        outcomes: dict[str, list[bool]] = {}
        samples = trl.samples(batch["prompts"], batch["completions"], batch)
        for sample, prompt, score in zip(samples, batch["prompts"], numbers, strict=True):
            self._lines.append(
                {
                    "prompt": prompt,
                    "response": sample.response,
                    "gold": sample.gold,
                    "reward": score,
                }
            )
            seen = examine(Rollout(sample.response, "", sample.question, sample.gold), None, False)
            flags = {
                "undecided": seen.grade.verdict is Verdict.UNDECIDED,
                "truncated": seen.ending.cut_off,
            }
            if not flags["undecided"]:
                right, accepted = seen.grade.verdict is Verdict.CORRECT, self._accepted(score)
                flags |= {"accuracy": right} | {
                    m: seen.timeline.moment == m for m in ("oops", "aha", "stalled")
                }
                if accepted is not None:
                    flags |= {
                        "wrong_accepted": accepted and not right,
                        "right_rejected": right and not accepted,
                    }
            for name, flag in flags.items():
                outcomes.setdefault(name, []).append(flag)
        for name, values in outcomes.items():
            batch["log_metric"](f"rlaudit/{name}", fmean(values))
        return scores

    def _write(self, args: Any, state: Any, prefix: str) -> None:
        if not self._lines:
            return
        folder = Path(self.folder or Path(args.output_dir) / "rollouts")
        folder.mkdir(parents=True, exist_ok=True)
        rank = f"_rank{args.process_index}" if args.world_size > 1 else ""
        content = b"".join(msgspec.json.encode(line, enc_hook=str) + b"\n" for line in self._lines)
        write_whole(folder / f"{prefix}step_{state.global_step}{rank}.jsonl", content)
        self._lines = []

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._watching:
            raise InputError(
                "Wrap the reward that checks the answer: reward_funcs=[audit.watch(reward)]."
            )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._write(args, state, "")

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._write(args, state, "eval_")
