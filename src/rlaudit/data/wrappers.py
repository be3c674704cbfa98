"""The records inside a JSON object that holds a whole table."""

from typing import Any

from rlaudit.data.fields import GOLD_NAMES, PROMPT_NAMES, QUESTION_NAMES, is_chat, simple_name

_RECORD_LISTS = ("samples", "results", "rollouts", "data", "records", "rows", "examples", "outputs")
_OF_ONE_PROBLEM = {name for rank in QUESTION_NAMES + PROMPT_NAMES + GOLD_NAMES for name in rank}


def _under_columns(table: dict[str, Any]) -> list[Any] | None:
    """A Weights & Biases table, or pandas' orient="split"."""
    names, rows = table.get("columns"), table.get("data")
    if not (isinstance(names, list) and isinstance(rows, list)):
        return None
    return [
        dict(zip(map(str, names), row, strict=True))
        if isinstance(row, list) and len(row) == len(names)
        else row
        for row in rows
    ]


def _keyed(table: dict[str, Any]) -> list[Any] | None:
    """Records by their id; or, as pandas writes by default, columns of values by row number."""
    inner = list(table.values())
    if not inner or not all(isinstance(item, dict) and item for item in inner):
        return None
    alike = len(inner) > 1 and all(item.keys() == inner[0].keys() for item in inner)
    if alike and all(map(str.isdecimal, inner[0])):
        return [{name: column[row] for name, column in table.items()} for row in inner[0]]
    shared = set.intersection(*({simple_name(name) for name in item} for item in inner))
    own = {simple_name(name) for name in table}
    return inner if shared & _OF_ONE_PROBLEM and not own & _OF_ONE_PROBLEM else None


def _listed(table: dict[str, Any]) -> list[Any] | None:
    """A list of records beside the settings and totals of a run."""
    if any(simple_name(name) in _OF_ONE_PROBLEM for name in table):
        return None  # one problem with its responses
    lists = [
        name
        for name, inner in table.items()
        if isinstance(inner, list) and inner and isinstance(inner[0], dict) and not is_chat(inner)
    ]
    lists = [name for name in lists if name.lower() in _RECORD_LISTS] or lists
    if len(lists) != 1:
        return None
    step = {name: table[name] for name in table if simple_name(name) in ("step", "globalstep")}
    return [step | item if isinstance(item, dict) else item for item in table[lists[0]]]


def unwrapped(value: Any) -> list[Any] | None:
    """None where `value` is itself one record."""
    if not isinstance(value, dict):
        return None
    return _under_columns(value) or _keyed(value) or _listed(value)
