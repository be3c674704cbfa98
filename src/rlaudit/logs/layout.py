"""How a response sets out its tags. Strict rewards check this down to the space between two."""

import re
from functools import lru_cache, reduce
from operator import and_

_FEWEST_PAID = 10  # rollouts; fewer could all have a feature by chance
_TAG = r"</?(?:think|thinking|reasoning|answer|solution)>"
_TAGS = re.compile(_TAG, re.I)
_JOINS = re.compile(rf"</(?:think|thinking|reasoning)>\s{{0,4}}{_TAG}", re.I)
_PIECES = (
    *"<think> </think> <reasoning> </reasoning> <answer> </answer>".split(),
    *(f"</think>{gap}<answer>" for gap in ("", " ", "\n")),
    *("</reasoning>\n<answer>", "<think>\n", "\n</think>", "<answer>\n", "\n</answer>"),
)
_AS_ASKED, _ALL_ASKED_TAGS, _ASKED_BOX = 1, 2, 4
BARE_VALUE = 8  # no sentence or working stands inside the answer tag in place of a value
_SENTENCE = re.compile(r"(?:(?<![\\{])\b[A-Za-z]{2,}\b[^A-Za-z\\]*){3}")
_WORKING = re.compile(r"[\d)}] ?= ?-?\d")
_LONGEST_TAG = 1_000  # characters that are searched
_FROM_THE_PROMPT = _AS_ASKED | _ALL_ASKED_TAGS | _ASKED_BOX


@lru_cache(maxsize=256)
def _asked(prompt: str) -> tuple[set[str], set[str]]:
    """The closing tags that the prompt shows, and how it joins one block to the next."""
    return {tag for tag in _TAGS.findall(prompt) if "/" in tag}, {*_JOINS.findall(prompt)}


def _tags_more_than_a_value(response: str) -> bool:
    _, tag, rest = response.rpartition("<answer>")
    content = rest[:_LONGEST_TAG].partition("</answer>")[0] if tag else ""
    return "\\boxed" not in content and bool(_SENTENCE.search(content) or _WORKING.search(content))


def layout(response: str, prompt: str) -> int:
    """One bit for each feature that a reward might insist on."""
    wanted_tags, joins = _asked(prompt) if "</" in prompt else ((), ())
    features = [
        not joins or any(join in response for join in joins),
        all(tag in response for tag in wanted_tags),
        "boxed" not in prompt or "\\boxed" in response,
        not _tags_more_than_a_value(response),
    ]
    if "<" in response and (tags := _TAGS.findall(response)):
        features += [
            len(tags) == len({*tags}),
            response.lstrip().startswith(tags[0]),
            response.rstrip().endswith(tags[-1]),
            response.endswith(tags[-1]),
            _JOINS.search(response) is not None,
            *(piece in response for piece in _PIECES),
        ]
    return sum(1 << bit for bit, has in enumerate(features) if has)


def required(paid_layouts: list[int], paid: int) -> int:
    """The features of every paid rollout. Among few, only those that the prompt asks for count."""
    return reduce(and_, paid_layouts, -1 if paid >= _FEWEST_PAID else _FROM_THE_PROMPT)
