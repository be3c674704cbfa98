"""Item files: a question and its answer per row."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError, require
from rlaudit.data import fields
from rlaudit.data.benchmarks import BENCHMARKS, HubDataset, named_benchmark
from rlaudit.data.cells import decoded, is_missing
from rlaudit.data.chat import last_request
from rlaudit.data.choices import indexed_options
from rlaudit.data.golds import distinct_golds
from rlaudit.data.records import read_records
from rlaudit.data.sources import Source, find_sources
from rlaudit.grading.gold import read_gold

_HUB_ID = re.compile(r"([\w-][\w.-]*/[\w.-]+)(?::([\w.-]*))?(?::([\w-]+))?")
_BARE_NAME = re.compile(r"[\w-]+")
_NO_QUESTION = re.compile(r"\d*|(?:grand |sub)?total:?", re.IGNORECASE)  # an id, or a sheet's sum
_VERL_GOLD = ("reward_model", "ground_truth")
_SAMPLE = 200
_STRUCTURED = ("prompt", "reward_model", "extra_info")  # of verl's schema, which CSV holds as text
_LONGEST_FRAME = 20  # characters of "The answer is" and the like; a gold with more has steps


class Item(NamedTuple):
    question: str
    gold: Any
    solution: str | None = None  # a worked solution, where it has a field beside the gold's

    @property
    def answer(self) -> str:
        """The final answer in the gold, which may be a whole solution or a list of alternatives."""
        answers = read_gold(self.gold).answers
        return answers[0] if answers else str(self.gold)

    @property
    def worked_solution(self) -> str | None:
        if isinstance(self.gold, str) and len(self.gold) > len(self.answer) + _LONGEST_FRAME:
            return self.gold
        return self.solution


@dataclass(frozen=True, slots=True)
class Items:
    items: list[Item]
    digests: dict[str, str]  # file or Hub id -> hash of its content
    left_out: list[str] = field(default_factory=list)  # files and rows that gave no item, and why


def _on_the_hub(name: str) -> HubDataset | None:
    """A local file or folder of that name wins."""
    if Path(name).exists():
        return None
    match = _HUB_ID.fullmatch(name)
    if match and not Path(name).parent.exists() and not Source(name, name, 0, "").format:
        return HubDataset(match[1], match[2] or None, match[3])
    return named_benchmark(name)


def _hub_records(name: str, hub: HubDataset, digests: dict[str, str]) -> Iterator[dict[str, Any]]:
    datasets = require("datasets", "hub", f"{name} is not a file. Loading it from the Hub")
    pin = {"revision": hub.revision} if hub.revision else {}
    try:
        loaded = datasets.load_dataset(hub.repository, hub.config, split=hub.split, **pin)
    except Exception as error:  # the Hub client has many kinds of error
        raise InputError(
            f"{name} is not a file, and the Hub dataset {hub.repository} does not load: {error}"
        ) from error
    source = f"{hub.repository}@{hub.revision}" if hub.revision else name
    for split in [loaded] if hub.split else loaded.values():
        digests[f"{source}:{split.split}"] = split._fingerprint
        yield from split


class _NoItems(InputError):
    """The file holds something other than items. Beside item files in a folder that is no error."""


def _structured(record: dict[str, Any]) -> dict[str, Any]:
    return record | {name: decoded(record[name]) for name in _STRUCTURED if name in record}


def _question(record: dict[str, Any], path: fields.Path) -> str:
    value = fields.get(record, path)
    text = last_request(value) if isinstance(value, str) or fields.is_chat(value) else ""
    return "" if _NO_QUESTION.fullmatch(text.strip()) else text


def _gold(record: dict[str, Any], path: fields.Path) -> Any:
    value = fields.get(record, path)
    return None if isinstance(value, dict) or is_missing(value) else value


def _columns(
    name: str, head: list[dict[str, Any]], need_gold: bool
) -> tuple[list[fields.Path], fields.Path | None]:
    """The fields that may hold a row's question, best first, and the field of its gold."""
    paths = [path for path in fields.paths_in(head) if fields.EACH not in path]
    texts = [path for path in paths if any(_question(record, path) for record in head)]
    # In verl's schema `extra_info.question` is the question without its instructions.
    questions = fields.named(texts, fields.QUESTION_NAMES) + fields.named(
        texts, fields.PROMPT_NAMES
    )
    filled = [path for path in paths if any(_gold(record, path) is not None for record in head)]
    golds = fields.named_golds(filled)
    if not questions or (need_gold and not golds):
        raise _NoItems(
            f"{name} needs a question and an answer per row, under names such as 'question' or "
            f"'problem', and 'answer'. Its fields are: {fields.listing(paths) or 'none'}."
        )
    if _VERL_GOLD in filled:
        return questions, _VERL_GOLD
    if len(golds) > 1:
        golds = distinct_golds({path: [_gold(record, path) for record in head] for path in golds})
        for rival in golds[1:]:
            raise InputError(
                f"{name}: {fields.shown(golds[0])} and {fields.shown(rival)} could each be the "
                "answer. Remove or rename one."
            )
    return questions, golds[0] if golds else None


class _ItemReader:
    def __init__(self, need_gold: bool) -> None:
        self.need_gold, self.found = need_gold, Items([], {})

    def add_records(self, name: str, records: Iterator[dict[str, Any]]) -> None:
        rows = map(_structured, records)
        head, lacking = list(islice(rows, _SAMPLE)), Counter[str]()
        try:
            questions, gold_path = _columns(name, head, self.need_gold)
            asked = [_question(record, questions[0]) for record in head]
            options = indexed_options(head, gold_path, asked) if gold_path else None
            for record in chain(head, rows):
                question = next(filter(None, (_question(record, path) for path in questions)), "")
                gold = _gold(record, gold_path) if gold_path else None
                if not question or (gold is None and self.need_gold):
                    lacking["answer" if question else "question"] += 1
                    continue
                gold = options.gold(record, gold) if options else gold
                worked = record.get("solution")
                is_solution = isinstance(worked, str) and worked.strip() and worked != gold
                self.found.items.append(Item(question, gold, worked if is_solution else None))
        except RecursionError:
            raise InputError(f"{name} is nested too deeply.") from None
        self.found.left_out.extend(
            f"{name} has no {part} in {count:,} of its rows." for part, count in lacking.items()
        )

    def add_files(self, sources: list[Source]) -> None:
        found, complaints = self.found, []
        before = len(found.items)
        for source in sources:
            try:
                self.add_records(source.path, read_records(source, found.digests))
            except _NoItems as complaint:
                complaints.append(complaint)
                found.digests.pop(source.path, None)
        if complaints and len(found.items) == before:
            raise complaints[0]
        found.left_out.extend(map(str, complaints))


def read_items(names: list[str], need_gold: bool = True) -> Items:
    """Each name is a file, a folder, a URL, a benchmark's name, or `owner/name[:config[:split]]`.

    Unless `need_gold`, a row without an answer is an item too, and its gold is None.
    """
    reader = _ItemReader(need_gold)
    for name in names:
        if hub := _on_the_hub(name):
            reader.add_records(name, _hub_records(name, hub, reader.found.digests))
        elif _BARE_NAME.fullmatch(name) and not Path(name).exists():
            known = ", ".join(BENCHMARKS)
            raise InputError(f"{name} does not exist, and is none of the benchmarks: {known}.")
        else:
            reader.add_files(find_sources(name))
    return reader.found
