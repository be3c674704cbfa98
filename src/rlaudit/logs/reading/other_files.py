"""Of the files in which no responses were found, those that may hold some all the same."""

import re
from statistics import fmean
from typing import Any

from rlaudit.core.errors import InputError
from rlaudit.data import fields
from rlaudit.data.chat import role_of
from rlaudit.data.sources import FORMATS, Source, opened
from rlaudit.logs.reading import name_words
from rlaudit.logs.reading.log_files import NAMES_ROLLOUTS
from rlaudit.logs.reading.survey import Survey

_IN_A_LOG = re.compile(
    rb"response|completion|output|generat|predict|message|question|prompt|answer", re.I
)
_HEAD_BYTES = 1 << 16
_FOR_PEOPLE = (".log", ".out", ".err")
WORDS_IN_PROSE = 4  # fewer are a name, a path or a date
WORDS_IN_A_RESPONSE = 12
_FEWEST_ROWS = 3  # to tell a setting, which every row repeats, from what a model wrote


def foreign_file(source: Source) -> tuple[str, bool]:
    """Why a file of no known format is not read, and whether its name suggests rollouts."""
    name = source.path.rpartition("/")[2]
    suggests = bool(source.size and NAMES_ROLLOUTS.search(name)) and not name.endswith(_FOR_PEOPLE)
    if source.format == "torch":
        return " is not named as slime's dumps are. If it is one, give it as an argument.", suggests
    return f" is in none of the formats that rlaudit reads ({', '.join(FORMATS)}).", suggests


def mentions_rollouts(source: Source) -> bool:
    """Of a text file that does not parse: whether its start has any word that a log's would."""
    try:
        with opened(source) as file:
            head = file.read(_HEAD_BYTES)
    except InputError:
        return True
    return bool(_IN_A_LOG.search(head.replace(b"\0", b"")) or NAMES_ROLLOUTS.search(source.stem))


def mean_words(survey: Survey, path: fields.Path) -> float:
    """On average. Nought for a field that most rows lack, or that is the same in all."""
    leaves = survey.leaves(path)
    if any(role_of(m) == "assistant" for leaf in leaves if isinstance(leaf, list) for m in leaf):
        return WORDS_IN_A_RESPONSE
    texts = [leaf for leaf in leaves if isinstance(leaf, str)]
    if 2 * len(texts) <= len(survey.records) or (len(texts) >= _FEWEST_ROWS and len({*texts}) == 1):
        return 0
    # Chinese has no spaces, but three bytes to a character.
    return fmean(len(text.split()) + (len(text.encode()) - len(text)) / 4 for text in texts)


def _has_responses_by_id(record: dict[str, Any]) -> bool:
    tables = (t for name, t in record.items() if name_words.names_a_response(name))
    return any(
        sum(
            isinstance(text, str) and len(text.split()) >= WORDS_IN_PROSE for text in table.values()
        )
        >= _FEWEST_ROWS
        for table in tables
        if isinstance(table, dict)
    )


def holds_only_verdicts(records: list[dict[str, Any]]) -> bool:
    """Whether each row has an id and a verdict, as where a script grades into a second file."""
    survey = Survey(records, [])
    has_id = any(name_words.words(name) & {"id", "idx", "qid"} for name in survey.top)
    verdicts = (p for p in survey.paths if name_words.names_an_outcome(p[-1]))
    return has_id and len(records) > 1 and any(survey.levels(p) == {0, 1} for p in verdicts)


def may_hold_rollouts(records: list[dict[str, Any]]) -> bool:
    """Whether its rows have a problem or a score, and text that is not the problem's."""
    if any(_has_responses_by_id(record) for record in records):
        return True
    survey = Survey(records, [])
    paths = [p for p in survey.paths if p[-1] != fields.EACH and survey.leaves(p)]
    if len(records) == 1:  # nested objects are then settings and totals
        paths = [
            p for p in paths if fields.EACH in p or isinstance(records[0].get(p[0]), str | list)
        ]
    lengths = {p: mean_words(survey, p) for p in paths if not name_words.names_a_remark(p[-1])}
    texts = [path for path, length in lengths.items() if length >= WORDS_IN_PROSE]
    asked = [path for path in texts if name_words.names_a_prompt(path[-1])]
    if len(records) == 1:  # its keys may be anything, such as the names of theorems
        asked = [p for p in asked if fields.EACH in p or survey.has("prompt", "question")]
    unexplained = [path for path in texts if not any(map(name_words.describes_a_problem, path))]
    golds = fields.named_golds(paths) or [p for p in paths if name_words.names_a_gold(p[-1])]
    is_scored = any(name_words.names_an_outcome(p[-1]) and survey.levels(p) for p in paths)
    is_long = any(lengths[path] >= WORDS_IN_A_RESPONSE for path in unexplained)
    if asked or golds:
        # A `solution` that has been marked right or wrong may be the model's.
        worked = [path for path in texts if name_words.names_an_attempt(path[-1])]
        return is_long or bool(is_scored and (unexplained or worked))
    return is_long and len(records) > 1 and (is_scored or len(unexplained) > 1)
