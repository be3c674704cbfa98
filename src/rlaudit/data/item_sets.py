"""A benchmark and its control set, as the model commands use them."""

from dataclasses import dataclass
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data.items import Item, read_items

MAX_ITEMS = 20_000  # in the benchmark and the control together


@dataclass(frozen=True)
class ItemSets:
    bench: list[Item]  # without duplicates, which add no evidence
    row_indices: list[int]  # for each row of the benchmark's files, its index in `bench`
    control: list[Item]
    dropped_from_control: int  # also in the benchmark, or in the control twice
    digests: dict[str, str]

    @property
    def first_rows(self) -> list[int]:
        """For each item of `bench`, the first row of the files that holds it."""
        rows: dict[int, int] = {}
        for row, index in enumerate(self.row_indices):
            rows.setdefault(index, row)
        return [rows[index] for index in range(len(self.bench))]

    def columns(self) -> dict[str, list[Any]]:
        """The first columns of a table with a row for each benchmark item, then each control."""
        items = self.bench + self.control
        return {
            "set": ["bench"] * len(self.bench) + ["control"] * len(self.control),
            "item": [*self.first_rows, *range(len(self.control))],
            "question": [item.question for item in items],
            "gold": [item.answer for item in items],
        }


def question_key(question: str) -> str:
    return "".join(question.casefold().split())


def read_item_sets(bench: list[str], control: list[str]) -> ItemSets:
    bench_files, control_files = read_items(bench), read_items(control)
    if not bench_files.items:
        raise InputError("--bench has no items.")
    indices: dict[tuple[str, str], int] = {}
    distinct_bench: list[Item] = []
    row_indices = []
    for item in bench_files.items:
        key = (question_key(item.question), str(item.gold))
        if key not in indices:
            indices[key] = len(distinct_bench)
            distinct_bench.append(item)
        row_indices.append(indices[key])
    if len(distinct_bench) + len(control_files.items) > MAX_ITEMS:
        raise InputError(f"The limit is {MAX_ITEMS:,} items in all. Give a sample of them.")
    bench_questions = {question for question, _ in indices}
    distinct_control = {question_key(item.question): item for item in control_files.items}
    unseen = [item for key, item in distinct_control.items() if key not in bench_questions]
    if control and not unseen:
        raise InputError("Every item of --control is in --bench. It must hold unseen items.")
    return ItemSets(
        bench=distinct_bench,
        row_indices=row_indices,
        control=unseen,
        dropped_from_control=len(control_files.items) - len(unseen),
        digests=bench_files.digests | control_files.digests,
    )
