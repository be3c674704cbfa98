"""Item files: a question and its answer per row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from rlaudit.data import fields
from rlaudit.data.chat import decoded, last_request
from rlaudit.data.records import read_records
from rlaudit.data.sources import find_sources
from rlaudit.errors import InputError, require

_HUB_ID = re.compile(r"([\w-][\w.-]*/[\w.-]+)(?::([\w.-]*))?(?::([\w-]+))?")
_SAMPLE = 50


class Item(NamedTuple):
    question: str
    gold: Any


@dataclass(frozen=True, slots=True)
class Items:
    items: list[Item]
    digests: dict[str, str]  # file or Hub id -> hash of its content


def _hub_records(
    name: str, match: re.Match[str], digests: dict[str, str]
) -> Iterator[dict[str, Any]]:
    datasets = require("datasets", "hub", f"{name} is not a file. Loading it from the Hub")
    try:
        loaded = datasets.load_dataset(match[1], match[2] or None, split=match[3])
    except Exception as error:  # the Hub client has many kinds of error
        raise InputError(
            f"{name} is not a file, and not a Hub dataset that loads: {error}"
        ) from error
    for split in [loaded] if match[3] else loaded.values():
        digests[f"{name}:{split.split}"] = split._fingerprint
        yield from split


def _items(name: str, records: Iterator[dict[str, Any]]) -> Iterator[Item]:
    head = list(islice(records, _SAMPLE))
    paths = fields.paths_in(head)
    # In verl's schema `extra_info.question` is the question without its instructions.
    questions = fields.named(paths, fields.QUESTION_NAMES) or fields.named(
        paths, fields.PROMPT_NAMES
    )
    verl_gold = [path for path in paths if path == ("reward_model", "ground_truth")]
    golds = verl_gold or fields.named(paths, fields.GOLD_NAMES)
    if not questions or not golds:
        raise InputError(
            f"{name} needs a question and an answer per row, under names such as 'question' or "
            f"'problem', and 'answer'. Its fields are: {fields.listing(paths) or 'none'}."
        )
    for record in chain(head, records):
        question, gold = (
            last_request(decoded(fields.get(record, questions[0]))),
            fields.get(record, golds[0]),
        )
        if question.strip() and gold is not None:
            yield Item(question, gold)


def read_items(names: list[str]) -> Items:
    """Each name is a file, a folder, a URL, or a Hub id as `owner/name[:config[:split]]`."""
    items: list[Item] = []
    digests: dict[str, str] = {}
    for name in names:
        hub = _HUB_ID.fullmatch(name)
        if hub and not Path(name).parent.exists() and not re.search(r"\.[a-z]{2,7}$", name):
            items += _items(name, _hub_records(name, hub, digests))
            continue
        for source in find_sources(name):
            items += _items(source.path, read_records(source, digests))
    return Items(items, digests)
