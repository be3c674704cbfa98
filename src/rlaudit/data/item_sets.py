"""A benchmark and its control set, as the model commands use them."""

from dataclasses import dataclass
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data.items import Item, read_items

MAX_ITEMS = 20_000


@dataclass(frozen=True)
class ItemSets:
    bench: list[Item]  # each once: a repeat is no further evidence
    places: list[int]  # for each row of the benchmark's files, its place in `bench`
    control: list[Item]
    dropped_from_control: int  # also in the benchmark, or in the control twice
    digests: dict[str, str]

    @property
    def first_rows(self) -> list[int]:
        rows = {place: row for row, place in reversed(list(enumerate(self.places)))}
        return [rows[place] for place in range(len(self.bench))]

    def columns(self) -> dict[str, list[Any]]:
        """What a table of the benchmark and then the control opens with."""
        questions = self.bench + self.control
        return {
            "set": ["bench"] * len(self.bench) + ["control"] * len(self.control),
            "item": [*self.first_rows, *range(len(self.control))],
            "question": [question.question for question in questions],
            "gold": [question.answer for question in questions],
        }


def question_key(question: str) -> str:
    return "".join(question.casefold().split())


def read_sets(bench: list[str], control: list[str]) -> ItemSets:
    ours, theirs = read_items(bench), read_items(control)
    if not ours.items:
        raise InputError("--bench has no items.")
    numbered: dict[tuple[str, str], tuple[int, Item]] = {}
    places = [
        numbered.setdefault((question_key(item.question), str(item.gold)), (len(numbered), item))[0]
        for item in ours.items
    ]
    if len(numbered) + len(theirs.items) > MAX_ITEMS:
        raise InputError(f"The limit is {MAX_ITEMS:,} items in all. Give a sample of them.")
    taken = {question for question, _ in numbered}
    distinct = {question_key(item.question): item for item in theirs.items}
    kept = [item for key, item in distinct.items() if key not in taken]
    if control and not kept:
        raise InputError("Every item of --control is in --bench. It must hold unseen items.")
    return ItemSets(
        [item for _, item in numbered.values()],
        places,
        kept,
        len(theirs.items) - len(kept),
        ours.digests | theirs.digests,
    )
