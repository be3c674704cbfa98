"""The usual names of benchmarks, and the Hub datasets that they stand for."""

import re
from typing import NamedTuple


class HubDataset(NamedTuple):
    repository: str
    config: str | None
    split: str | None
    revision: str | None = None


_MINERVA = HubDataset(
    "math-ai/minervamath", None, "test", "ee46ddc498933b1977577953250ca5c66be64f96"
)
_OLYMPIAD = HubDataset(
    "math-ai/OlympiadBench", None, "test", "4faaf1e6ec17d11a4218a9bf4c049ecaf954dd84"
)
BENCHMARKS = {
    "gsm8k": HubDataset("openai/gsm8k", "main", "test", "740312add88f781978c0658806c59bc2815b9866"),
    "math500": HubDataset(
        "HuggingFaceH4/MATH-500", None, "test", "6e4ed1a2a79af7d8630a6b768ec859cb5af4d3be"
    ),
    "aime24": HubDataset(
        "HuggingFaceH4/aime_2024", None, "train", "2fe88a2f1091d5048c0f36abc874fb997b3dd99a"
    ),
    "aime25": HubDataset(
        "math-ai/aime25", None, "test", "563bb8404243c5f09de6ec262f2db674fe5bce9b"
    ),
    "aime26": HubDataset(
        "math-ai/aime26", None, "test", "79037aebdb6580008fb960d17cb21fd3099083e3"
    ),
    "amc23": HubDataset("math-ai/amc23", None, "test", "80815d37005feb82cd7f8fbc6901d5d3eff43057"),
    "minerva": _MINERVA,
    "minervamath": _MINERVA,
    "olympiad": _OLYMPIAD,
    "olympiadbench": _OLYMPIAD,
}


def named_benchmark(name: str) -> HubDataset | None:
    """MATH-500, math_500 and math500 are one name, and so are AIME2024 and aime24."""
    plain = re.sub(r"[-_ ']", "", name.lower())
    return BENCHMARKS.get(re.sub(r"20(\d\d)$", r"\1", plain))
