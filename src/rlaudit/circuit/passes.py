"""Run a measurement over items, a batch at a time, keeping only what it reduces them to."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray

from rlaudit.circuit.cohort import Items
from rlaudit.core.output import write_whole
from rlaudit.core.store import code_version
from rlaudit.lm.forcing import TeacherForcedBatch
from rlaudit.lm.scoring import ScoringRequest
from rlaudit.lm.session import Session

Arrays = dict[str, NDArray[Any]]
Measure = Callable[
    [TeacherForcedBatch], dict[str, torch.Tensor]
]  # each with items on its last axis

_MOST_TRACED = 1 << 28  # numbers in one kind of activation, over a batch and all blocks


@dataclass(frozen=True)
class ModelPair:
    """A model, its base, and each item as a prompt with its gold."""

    tuned: Session
    base: Session
    readings: Sequence[ScoringRequest | None]

    def readings_of(self, items: Items) -> list[ScoringRequest]:
        return [reading for item in items if (reading := self.readings[item])]

    def kept(self, identity: object, compute: Callable[[], Arrays]) -> Arrays:
        """Computed once for these models and this `identity`, so that a rerun resumes."""
        models = (self.tuned.checkpoint.revision, self.base.checkpoint.revision)
        digest = hashlib.sha256(
            repr((code_version(), models, self.tuned.hardware.dtype, identity)).encode()
        )
        path = self.tuned.store / f"{digest.hexdigest()}.safetensors"
        if not path.exists():
            arrays = {name: np.ascontiguousarray(values) for name, values in compute().items()}
            write_whole(path, safetensors.numpy.save(arrays))
        return safetensors.numpy.load(path.read_bytes())

    def measure(self, stage: str, items: Items, measure: Measure, *settings: object) -> Arrays:
        readings, progress = self.readings_of(items), self.tuned.progress

        def work(chosen: list[int]) -> tuple[list[int], Arrays]:
            with torch.no_grad():
                found = measure(TeacherForcedBatch([readings[i] for i in chosen]))
            return chosen, {name: values.float().cpu().numpy() for name, values in found.items()}

        def compute() -> Arrays:
            config, budget = (
                self.tuned.checkpoint.config.get_text_config(),
                self.tuned.budgets["trace"],
            )
            size = config.hidden_size * config.num_hidden_layers
            budget.tokens = min(budget.tokens, _MOST_TRACED // size)
            order: list[int] = []
            parts = []
            progress(stage, 0, len(readings))
            for chosen, arrays in budget.run([len(r.tokens) for r in readings], work):
                order += chosen
                parts.append(arrays)
                progress(stage, len(order), len(readings))
            back = np.argsort(order)
            return {
                name: np.concatenate([p[name] for p in parts], -1)[..., back] for name in parts[0]
            }

        return self.kept((stage, readings, settings), compute)
