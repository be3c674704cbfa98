"""Rows that are in a list inside each record, as the questions on an article do."""

from typing import Any

from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path, simple_name
from rlaudit.data.usual_names import USUAL_NAMES

_INHERITED = {
    name
    for role in ("step", "task", "model", "split", "section")
    for rank in USUAL_NAMES[role]
    for name in rank
}


def inner_rows(record: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """The items of the list at `path`, each with the step, task and model of its parents."""
    if not path:
        return [record]
    depth = path.index(EACH)
    shared = {name: value for name, value in record.items() if simple_name(name) in _INHERITED}
    items = fields.get(record, path[:depth])
    return [
        shared | row
        for item in (items if isinstance(items, list) else ())
        if isinstance(item, dict)
        for row in inner_rows(item, path[depth + 1 :])
    ]
