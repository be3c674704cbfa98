"""Of fields whose names fit a role equally, those that their values leave in the running."""

from itertools import pairwise
from statistics import fmean

from rlaudit.data import fields
from rlaudit.data.chat import text_of
from rlaudit.data.fields import Path, simple_name
from rlaudit.data.golds import distinct_golds
from rlaudit.logs.reading.own_answers import ends_with
from rlaudit.logs.reading.scores import is_verdict
from rlaudit.logs.reading.survey import Survey

_FEWEST_ROWS = 12  # for "always" or "never" to mean anything
_SELDOM, _MOSTLY, _ALWAYS = 0.1, 0.8, 0.97
_SAME_PART = 60  # characters at the start or the end that two forms of one text share


def _pairs(survey: Survey, a: Path, b: Path) -> list[tuple[str, str]]:
    rows = ((fields.get(record, a), fields.get(record, b)) for record in survey.records)
    return [(text_of(x).strip(), text_of(y).strip()) for x, y in rows if None not in (x, y)]


def _golds(survey: Survey, paths: list[Path], response: Path) -> list[Path]:
    paths = distinct_golds({path: survey.leaves(path) for path in paths})
    rows = {path: _pairs(survey, response, path) for path in paths}
    if len(paths) < 2 or min(map(len, rows.values())) < _FEWEST_ROWS:
        return paths
    ends = {path: fmean(ends_with(*row) for row in own) for path, own in rows.items()}
    # An `answer` with which every response ends is the model's own.
    own = [p for p in paths if ends[p] >= _ALWAYS and simple_name(p[-1]) == "answer"]
    if own and min(ends.values()) < _ALWAYS:
        return [path for path in paths if path not in own]
    # An option's letter beside its text: the responses give one of the two.
    return [path for path in paths if ends[path] > _SELDOM] or paths


def _responses(survey: Survey, paths: list[Path]) -> list[Path]:
    """The longest, where the others are the same text cut short or cleaned."""
    paths = sorted(paths, key=lambda path: -sum(len(text_of(v)) for v in survey.leaves(path)))

    def is_a_form(path: Path) -> bool:
        rows = _pairs(survey, paths[0], path)
        alike = [
            len(b) > _SAME_PART and b[:_SAME_PART] in a and b[-2 * _SAME_PART : -_SAME_PART] in a
            for a, b in rows
        ]
        return bool(alike) and fmean(alike) >= _MOSTLY

    return [paths[0], *(path for path in paths[1:] if not is_a_form(path))]


def _steps(survey: Survey, paths: list[Path]) -> list[Path]:
    """A global step beats an inner one; a finer counter beats an outer loop's."""
    if named := [path for path in paths if "global" in simple_name(path[-1])]:
        return named
    paths = sorted(paths, key=lambda path: -len(survey.levels(path)))
    rises = all(a <= b for a, b in pairwise(v for v in survey.leaves(paths[0]) if type(v) is int))
    is_finest = len(survey.levels(paths[0])) > len(survey.levels(paths[1]))
    return paths[:1] if rises and is_finest else paths


def narrowed(survey: Survey, role: str, paths: list[Path], response: Path) -> list[Path]:
    if role == "gold":
        return _golds(survey, paths, response)
    if role == "response":
        return _responses(survey, paths)
    if role == "accuracy":  # a fraction is the mean of several responses
        paths = [path for path in paths if is_verdict(survey.levels(path))] or paths
    if len(survey.records) >= _FEWEST_ROWS:  # a constant is a setting or a total
        paths = [path for path in paths if len(survey.levels(path)) > 1] or paths
    return _steps(survey, paths) if role == "step" and len(paths) > 1 else paths
