"""TRL: pass these in `GRPOTrainer(reward_funcs=[...])`."""

import os
from importlib import import_module
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data.chat import last_request, split_dialogue, text_of
from rlaudit.rewards import signals
from rlaudit.rewards.repeats import RepeatCounter

GOLD_COLUMNS = ("answer", "solution", "gold", "ground_truth")


def _response_text(completion: Any) -> str:
    """What the model wrote, without the replies of any tools."""
    if isinstance(completion, list) and any("role" in message for message in completion):
        return split_dialogue(completion)[1]
    return text_of(completion)


def samples_of(
    prompts: list[Any] | None, completions: list[Any], columns: dict[str, Any]
) -> list[signals.Sample]:
    # In a mix of datasets, each row fills only the column of its own.
    golds = [columns[name] for name in GOLD_COLUMNS if name in columns]
    samples = []
    for row, completion in enumerate(completions):
        filled = (column[row] for column in golds if not signals.is_missing(column[row]))
        prompt = last_request(prompts[row]) if prompts else ""
        samples.append(signals.Sample(_response_text(completion), next(filled, None), prompt))
    return samples


def require_golds(columns: dict[str, Any]) -> None:
    if not any(name in columns for name in GOLD_COLUMNS):
        raise InputError(
            f"The dataset needs its golds in a column named one of: {', '.join(GOLD_COLUMNS)}."
        )


class Reward:
    """One of rlaudit's rewards by name. An object, not a closure, so that it can be pickled."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self.function, self.seed = signals.reward_function(name), seed
        self.__name__ = name  # TRL names its metrics and log columns after this
        self._run_and_step: tuple[int, int] | None = None
        self._repeats = RepeatCounter()

    def __call__(
        self,
        prompts: list[Any] | None = None,
        completions: list[Any] | None = None,
        *_: Any,
        **columns: Any,
    ) -> list[float]:
        if completions is None:
            raise InputError("Pass the responses by name, as TRL does: completions=[...].")
        if self.function is signals.accuracy:
            require_golds(columns)
        state = columns.get("trainer_state")
        step = getattr(state, "global_step", 0)
        if self._run_and_step != (id(state), step):
            # Counted within a step, so that a resumed run draws what an uninterrupted one does.
            self._run_and_step, self._repeats = (id(state), step), RepeatCounter()
        position, count = (step, os.environ.get("RANK", "0")), self._repeats.count
        return [
            self.function(sample._replace(seed=self.seed, position=position, count_repeat=count))
            for sample in samples_of(prompts, completions, columns)
        ]


accuracy = Reward("accuracy")
random = Reward("random")
format_only = Reward("format")
mentions_python = Reward("python")


def __getattr__(name: str) -> Any:
    """`AuditCallback` is imported on first use, because it brings in Transformers."""
    if name != "AuditCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("rlaudit.rewards.trl_callback").AuditCallback
