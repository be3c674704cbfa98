"""A corpus of GSM8K training text, with test questions planted in it in known ways."""

import html
import json
import random
import re
import textwrap
from collections.abc import Callable
from pathlib import Path

from rlaudit.data.items import Item

_NUMBER = re.compile(r"\d+")
_NAMES = "Zoltan Priya Mateo Ingrid Kofi Yuki Amara Lars".split()
Change = Callable[[str, random.Random, list[str]], str]


def reformat(question: str, rng: random.Random, _: list[str]) -> str:
    """Two or three of these at once."""
    ways: list[Callable[[str], str]] = [
        lambda text: re.sub(r"\d[\d,.]*\d|\d", rng.choice((r"$\g<0>$", r"\\(\g<0>\\)")), text),
        lambda text: re.sub(r"\d[\d,.]*\d|\d", rng.choice((r"**\g<0>**", r"<b>\g<0></b>")), text),
        lambda text: re.sub(r"(\d+)/(\d+)", r"\\frac{\1}{\2}", text).replace("%", r"\%"),
        lambda text: text.replace("'", "’").replace(" ", rng.choice(("  ", "\u00a0", "&nbsp;"))),
        lambda text: "".join(f"<p>{part}</p>" for part in re.split(r"(?<=\.) ", text)),
        lambda text: textwrap.fill(text, 40, break_long_words=False),
    ]
    text = rng.choice((str.upper, str.lower, str, html.escape))(question)
    for way in sorted(rng.sample(range(len(ways)), 2)):
        text = text if way < 2 and "&#" in text else ways[way](text)
    return text


def edit_words(question: str, rng: random.Random, vocabulary: list[str]) -> str:
    parts = question.split()
    for place in rng.sample(range(len(parts)), max(1, round(len(parts) / 10))):
        parts[place] = rng.choice(vocabulary)
    return " ".join(parts)


def renumber(question: str, rng: random.Random, _: list[str]) -> str:
    return _NUMBER.sub(lambda number: str(int(number[0]) + rng.randint(1, 40)), question)


def rename(question: str, rng: random.Random, vocabulary: list[str]) -> str:
    names = sorted(
        {w for w in re.findall(r"\b[A-Z][a-z]{2,}", question) if w.lower() not in vocabulary}
    )
    for name, other in zip(names, rng.sample(_NAMES, len(_NAMES)), strict=False):
        question = question.replace(name, other)
    return renumber(question, rng, vocabulary)


CHANGES: dict[str, Change | None] = {
    "exact": lambda question, *_: question,
    "reformatted": reformat,
    "a tenth of the words": edit_words,
    "numbers": renumber,
    "numbers and names": rename,
    "absent": None,
}


def write(
    folder: Path, bench: list[Item], text: list[Item], megabytes: int, seed: int
) -> list[str]:
    """Eight files, of documents with four training problems each. Returns each item's change."""
    rng, passages = random.Random(seed), [f"{item.question}\n{item.gold}" for item in text]
    vocabulary = sorted({word for passage in passages for word in re.findall(r"\b[a-z]+", passage)})
    count = megabytes * 10**6 * len(passages) // (4 * sum(map(len, passages)))
    documents = [rng.sample(passages, 4) for _ in range(count)]
    changes = rng.choices([*CHANGES], [1, 1, 1, 1, 1, 2], k=len(bench))
    for item, name in zip(bench, changes, strict=True):
        if change := CHANGES[name]:
            copy = f"{change(item.question, rng, vocabulary)}\n{item.gold}"
            rng.choice(documents).insert(rng.randrange(4), copy)
    folder.mkdir(parents=True)
    for part in range(8):
        with (folder / f"{part}.jsonl").open("w") as file:
            for document in documents[part::8]:
                print(json.dumps({"text": "\n\n".join(document)}), file=file)
    return changes
