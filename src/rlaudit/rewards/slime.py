"""slime: `--custom-rm-path rlaudit.rewards.slime.accuracy`, or another reward of this module."""

import asyncio
from collections.abc import Callable
from typing import Any

from rlaudit.data.chat import last_request
from rlaudit.rewards import signals

Scores = float | list[float]


def _read(args: Any, sample: Any) -> signals.Sample:
    prompt, index = last_request(getattr(sample, "prompt", "")), getattr(sample, "index", None)
    read = signals.Sample(sample.response, sample.label, prompt, getattr(args, "seed", 0), index)
    # slime numbers the rollouts of a whole run, and saves the count with its checkpoints.
    return read if index is None else read._replace(count_repeat=None)


async def _score(signal: Callable[[signals.Sample], float], args: Any, samples: Any) -> Scores:
    def score() -> Scores:
        if isinstance(samples, list):
            return [signal(_read(args, sample)) for sample in samples]
        return signal(_read(args, samples))

    return await asyncio.to_thread(score)  # off the event loop, which is also generating


async def accuracy(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.accuracy, args, sample)


async def random(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.random, args, sample)


async def format_only(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.format_only, args, sample)


async def mentions_python(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.mentions_python, args, sample)
