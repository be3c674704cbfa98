"""slime: `--custom-rm-path rlaudit.rewards.slime.accuracy`, or another reward of this module."""

import asyncio
from typing import Any

from rlaudit.data.chat import last_request
from rlaudit.rewards import signals

Scores = float | list[float]


def _convert(args: Any, sample: Any) -> signals.Sample:
    prompt, index = last_request(getattr(sample, "prompt", "")), getattr(sample, "index", None)
    seed = getattr(args, "seed", 0)
    if index is None:
        return signals.Sample(sample.response, sample.label, prompt, seed)
    # The index is unique: slime numbers the rollouts of a whole run, also across a resume.
    return signals.Sample(sample.response, sample.label, prompt, seed, index, count_repeat=None)


async def _score(reward: signals.RewardFunction, args: Any, samples: Any) -> Scores:
    def score() -> Scores:
        if isinstance(samples, list):
            return [reward(_convert(args, sample)) for sample in samples]
        return reward(_convert(args, samples))

    return await asyncio.to_thread(score)  # off the event loop, which is also generating


async def accuracy(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.accuracy, args, sample)


async def random(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.random, args, sample)


async def format_only(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.format_only, args, sample)


async def mentions_python(args: Any, sample: Any, **_: Any) -> Scores:
    return await _score(signals.mentions_python, args, sample)
