"""Rows that lie in a list inside each record, as the questions on an article do."""

from typing import Any

from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path, simple_name
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.layouts import USUAL_NAMES

_INHERITED = {
    name
    for role in ("step", "task", "model", "split", "section")
    for rank in USUAL_NAMES[role]
    for name in rank
}


def inner_rows(record: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """Each with the step, task and model of the records around it."""
    if not path:
        return [record]
    at = path.index(EACH)
    shared = {name: value for name, value in record.items() if simple_name(name) in _INHERITED}
    items = fields.get(record, path[:at])
    return [
        shared | row
        for item in (items if isinstance(items, list) else ())
        if isinstance(item, dict)
        for row in inner_rows(item, path[at + 1 :])
    ]


def lists_of_problems(records: list[dict[str, Any]]) -> list[Path]:
    """The lists whose items each have a question, and a gold or a verdict."""
    names: dict[Path, list[Path]] = {}
    for path in fields.paths_in(records, 7):
        if path[-2:-1] == (EACH,) and not any(map(name_words.is_not_the_models, path[:-3])):
            names.setdefault(path[:-1], []).append(path[-1:])
    return [
        path
        for path, own in names.items()
        if not name_words.names_examples(path[-2])
        if any(name_words.names_a_prompt(name) for (name,) in own)
        if fields.named_golds(own) or any(name_words.names_an_outcome(name) for (name,) in own)
    ]
