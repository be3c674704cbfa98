"""Reads the batches that a TRL reward function prints as Python lists, with no labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from rlaudit.data.cell_values import decode_cell
from rlaudit.data.chat import role_of
from rlaudit.data.fields import is_chat
from rlaudit.data.text_formats import BadRecord, RawRecord
from rlaudit.logs.reading.files.text.lines import decoded_lines

_STRING = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_MESSAGES = rf"\[(?:\{{(?:{_STRING}|[:, ])++\}}(?:, )?)++\]"
_NUMBERS = r"\[(?:-?\d[\d.e+-]*+(?:, )?)++\]"
# A script that escapes its line breaks by mistake writes the whole log on one line.
_ITEM = re.compile(
    rf"(?:^|(?<=\\n))(?:(?P<rule>[=-]{{5,}})|\[(?:{_MESSAGES}(?:, )?)++\]|{_MESSAGES}|{_NUMBERS})"
    r"(?=\\n|$)"
)
_MIN_SHARE = 0.8  # of the text is in such lists, where there is nothing else but times and rules


def _batch(texts: list[str]) -> dict[str, Any] | BadRecord:
    """Of the lists between two rules: one prompt, its completions, and perhaps their rewards."""
    lists = list(map(decode_cell, texts))
    chats = [value if is_chat(value[0]) else [value] for value in lists if isinstance(value, list)]
    chats = [group for group in chats if is_chat(group[0])]
    replies = [group for group in chats if role_of(group[0][-1]) == "assistant"]
    prompts = [group for group in chats if role_of(group[0][-1]) != "assistant"]
    numbers = [value for value in lists if isinstance(value[0], int | float)]
    if len(replies) != 1 or len(prompts) != 1 or len(numbers) > 1:
        return BadRecord("is not one list each of prompts, completions and rewards")
    batch = {"prompt": prompts[0], "completions": replies[0], "split": "train"}
    return batch | {"reward": numbers[0]} if numbers else batch


def _blocks(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    start, texts = 1, list[str]()
    for number, line in enumerate(lines, 1):
        for item in _ITEM.finditer(line):
            if not item["rule"]:
                start = start if texts else number
                texts.append(item[0])
            elif texts:
                yield start, texts
                texts = []
    if texts:
        yield start, texts


@dataclass(frozen=True)
class PrintedBatches:
    description = (
        "the lists between separators were read as a prompt, its completions and their rewards"
    )

    def __call__(self, file: BinaryIO, path: str) -> Iterator[RawRecord]:
        for number, texts in _blocks(decoded_lines(file)):
            yield RawRecord(number, _batch(texts), sum(map(len, texts)))


def batch_reader(head: str, lines: list[str]) -> PrintedBatches | None:
    if "'role': 'assistant'" not in head:
        return None
    batches = [texts for _, texts in _blocks(iter(lines)) if isinstance(_batch(texts), dict)]
    size = sum(len(text) for texts in batches for text in texts)
    return PrintedBatches() if size >= _MIN_SHARE * len(head) else None
