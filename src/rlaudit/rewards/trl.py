"""TRL: pass these in `GRPOTrainer(reward_funcs=[...])`."""

import os
from collections.abc import Callable
from typing import Any

from rlaudit.data.chat import last_request, split_dialogue
from rlaudit.errors import InputError
from rlaudit.rewards import signals

GOLD_COLUMNS = ("answer", "solution", "gold", "ground_truth")


def samples(
    prompts: list[Any] | None, completions: list[Any], columns: dict[str, Any], seed: int = 0
) -> list[signals.Sample]:
    golds = next(
        (columns[name] for name in GOLD_COLUMNS if name in columns), [None] * len(completions)
    )
    when = (getattr(columns.get("trainer_state"), "global_step", 0), os.environ.get("RANK"))
    return [
        signals.Sample(
            completion if isinstance(completion, str) else split_dialogue(completion)[1],
            golds[i],
            last_request(prompts[i]) if prompts else "",
            seed,
            (when, i),
        )
        for i, completion in enumerate(completions)
    ]


def require_golds(columns: dict[str, Any]) -> None:
    if not any(name in columns for name in GOLD_COLUMNS):
        raise InputError(
            f"The dataset needs its golds in a column named one of: {', '.join(GOLD_COLUMNS)}."
        )


class Reward:
    """One of rlaudit's rewards by name. An object, not a closure, so that it can be pickled."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self.signal, self.seed = signals.named(name), seed
        self.__name__ = name  # TRL names its metrics and log columns after this

    def __call__(
        self,
        prompts: list[Any] | None = None,
        completions: list[Any] | None = None,
        *_: Any,
        **columns: Any,
    ) -> list[float]:
        if self.signal is signals.accuracy:
            require_golds(columns)
        return [
            self.signal(sample)
            for sample in samples(prompts, completions or [], columns, self.seed)
        ]


accuracy = Reward("accuracy")
random = Reward("random")
format_only = Reward("format")
mentions_python = Reward("python")


def __getattr__(name: str) -> Callable[..., Any]:
    if name != "AuditCallback":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    # Imported on first use, because it brings in Transformers.
    callback: Callable[..., Any] = import_module("rlaudit.rewards.trl_callback").AuditCallback
    return callback
