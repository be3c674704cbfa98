"""Lists inside a log's records whose items may be the rows, as an article's questions are."""

from typing import Any

from rlaudit.data import fields
from rlaudit.data.fields import EACH, Path
from rlaudit.logs.reading.detection.names import problem_names, role_names, verdict_names

_MAX_INNER_DEPTH = 7  # three nested lists, and a field of the innermost


def lists_of_problems(records: list[dict[str, Any]]) -> list[Path]:
    """The lists whose items each have a question, and a gold or a verdict."""
    item_fields: dict[Path, list[Path]] = {}
    for path in fields.paths_in(records, _MAX_INNER_DEPTH):
        if path[-2:-1] == (EACH,) and not any(map(role_names.names_other_source, path[:-3])):
            item_fields.setdefault(path[:-1], []).append(path[-1:])
    return [
        path
        for path, names in item_fields.items()
        if not problem_names.names_examples(path[-2])
        if any(problem_names.names_a_prompt(name) for (name,) in names)
        if fields.best_named_golds(names)
        or any(verdict_names.names_an_outcome(name) for (name,) in names)
    ]
