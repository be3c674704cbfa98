"""Number the repeats of a rollout, for trainers that pass nothing else to tell them apart."""

import os
import sys
import threading
from typing import Any

_MAX_COUNTS = 1 << 18  # distinct rollouts; a round number that bounds memory
_lock = threading.Lock()  # not in `RepeatCounter`, which must pickle


class RepeatCounter:
    def __init__(self) -> None:
        self.generation = 0
        self.counts: dict[int, int] = {}

    def count(self, rollout_hash: int) -> tuple[int, int]:
        """Never the same twice for one rollout. A full table is emptied, in a new generation."""
        with _lock:
            if len(self.counts) >= _MAX_COUNTS:
                self.generation, self.counts = self.generation + 1, {}
            self.counts[rollout_hash] = self.counts.get(rollout_hash, 0) + 1
            return self.generation, self.counts[rollout_hash]


class _CounterActor:
    """The Ray actor. Ray modifies an actor's class, so `RepeatCounter` is wrapped."""

    def __init__(self) -> None:
        self.counter = RepeatCounter()

    def count(self, rollout_hash: int) -> tuple[int, int]:
        return self.counter.count(rollout_hash)


_in_process = RepeatCounter()
_actors: dict[str, Any] = {}


def _count_on_ray(ray: Any, rollout_hash: int) -> object:
    worker = ray.get_runtime_context().get_worker_id()
    with _lock:
        if worker not in _actors:
            # The default strategy keeps it out of the caller's placement group.
            actor = ray.remote(num_cpus=0, scheduling_strategy="DEFAULT")(_CounterActor)
            _actors[worker] = actor.options(name="rlaudit_repeats", get_if_exists=True).remote()
        handle = _actors[worker]
    try:
        return ray.get(handle.count.remote(rollout_hash))
    except ray.exceptions.RayActorError:  # it ends with the worker that started it
        _actors.pop(worker, None)
        return worker, _in_process.count(rollout_hash)


def count_in_job(rollout_hash: int) -> object:
    """Counts over all the workers of a Ray job, since a group's rollouts are spread among them."""
    ray, multiprocessing = sys.modules.get("ray"), sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        # A pool's process cannot reach the count. Independence matters more than reproducibility.
        return os.getpid(), _in_process.count(rollout_hash)
    if ray and ray.is_initialized():
        return _count_on_ray(ray, rollout_hash)
    return _in_process.count(rollout_hash)
