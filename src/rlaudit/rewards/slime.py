"""slime: `--custom-rm-path rlaudit.rewards.slime.accuracy`, or another reward of this module."""

import asyncio
from typing import Any

from rlaudit.data.chat import last_request
from rlaudit.rewards import signals


async def _score(name: str, args: Any, samples: Any) -> Any:
    def one(sample: Any) -> float:
        question, seed = last_request(getattr(sample, "prompt", "")), getattr(args, "seed", 0)
        index = getattr(sample, "index", None)
        return signals.named(name)(
            signals.Sample(sample.response, sample.label, question, seed, index)
        )

    # Off the event loop, which is also generating.
    return await asyncio.to_thread(
        lambda: list(map(one, samples)) if isinstance(samples, list) else one(samples)
    )


async def accuracy(args: Any, sample: Any, **_: Any) -> Any:
    return await _score("accuracy", args, sample)


async def random(args: Any, sample: Any, **_: Any) -> Any:
    return await _score("random", args, sample)


async def format_only(args: Any, sample: Any, **_: Any) -> Any:
    return await _score("format", args, sample)


async def mentions_python(args: Any, sample: Any, **_: Any) -> Any:
    return await _score("python", args, sample)
