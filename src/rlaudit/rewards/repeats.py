"""Number the repeats of a rollout, for trainers that pass nothing else to tell them apart."""

import os
import sys
import threading
from typing import Any

_REMEMBERED = 1 << 18
_lock = threading.Lock()  # not in `Repeats`, which must pickle


class Repeats:
    def __init__(self) -> None:
        self.era = 0
        self.counts: dict[int, int] = {}

    def count(self, identity: int) -> tuple[int, int]:
        """Never the same twice for one identity. Memory is bounded by starting a new era."""
        with _lock:
            if len(self.counts) >= _REMEMBERED:
                self.era, self.counts = self.era + 1, {}
            self.counts[identity] = self.counts.get(identity, 0) + 1
            return self.era, self.counts[identity]


class _JobRepeats:
    """The Ray actor. Ray alters the class that it is given, so it is not given `Repeats`."""

    def __init__(self) -> None:
        self.repeats = Repeats()

    def count(self, identity: int) -> tuple[int, int]:
        return self.repeats.count(identity)


_in_process = Repeats()
_actors: dict[str, Any] = {}


def _count_on_ray(ray: Any, identity: int) -> object:
    worker = ray.get_runtime_context().get_worker_id()
    with _lock:
        if worker not in _actors:
            # The default strategy keeps it out of the caller's placement group.
            actor = ray.remote(num_cpus=0, scheduling_strategy="DEFAULT")(_JobRepeats)
            _actors[worker] = actor.options(name="rlaudit_repeats", get_if_exists=True).remote()
        handle = _actors[worker]
    try:
        return ray.get(handle.count.remote(identity))
    except ray.exceptions.RayActorError:  # it ends with the worker that started it
        _actors.pop(worker, None)
        return worker, _in_process.count(identity)


def count_in_job(identity: int) -> object:
    """Counts over all the workers of a Ray job, since a group's rollouts are spread among them."""
    ray, multiprocessing = sys.modules.get("ray"), sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        # A pool's process cannot reach the count. Independence matters more than reproducibility.
        return os.getpid(), _in_process.count(identity)
    if ray and ray.is_initialized():
        return _count_on_ray(ray, identity)
    return _in_process.count(identity)
