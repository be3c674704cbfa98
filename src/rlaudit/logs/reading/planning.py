"""Choose the fields once for all the files that have the same ones."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from rlaudit.core.errors import InputError
from rlaudit.core.output import write_whole
from rlaudit.core.store import digest_of
from rlaudit.data import fields
from rlaudit.data.records import NotATable, sample_records
from rlaudit.logs.reading.bare_texts import answer_unlike_datasets, of_bare_texts, row_count
from rlaudit.logs.reading.joining import QuestionIndex
from rlaudit.logs.reading.layouts import LAYOUTS
from rlaudit.logs.reading.log_files import NAMES_ROLLOUTS, LogFile, is_other_torch_file
from rlaudit.logs.reading.mapping import Mapping, NoRollouts, map_fields
from rlaudit.logs.reading.name_words import may_play_a_role
from rlaudit.logs.reading.other_files import (
    WORDS_IN_A_RESPONSE,
    foreign_file,
    holds_only_verdicts,
    may_hold_rollouts,
    mean_words,
    mentions_rollouts,
)
from rlaudit.logs.reading.survey import Survey
from rlaudit.logs.reading.variants import with_variants

STORED = "fields.json"
_ROWS_FOR_A_SHAPE = 16
_ROWS_FOR_A_CHOICE = 320
_FILES_FOR_A_CHOICE = 20
_SHAPE_DEPTH = 2
_FILTERS = {layout.repeated_per for layout in LAYOUTS if layout.repeated_per}


@dataclass(frozen=True)
class Plan:
    """How a file is read; or why it is not, in words that follow its path."""

    mapping: Mapping | None = None
    reason: str = ""
    unread: bool = False  # it may hold rollouts
    damaged: bool = False  # then the reason is a whole sentence
    empty: bool = False
    verdicts: bool = False  # of responses that are in another file


@dataclass
class _Known:
    shapes: dict[str, str] = field(default_factory=dict)  # by a file's stamp; "" for no rows
    names: dict[str, list[str]] = field(default_factory=dict)  # the fields of each shape
    plans: dict[str, Plan] = field(default_factory=dict)  # by the files that were surveyed


def _names(records: list[dict[str, Any]]) -> list[str]:
    names = {fields.shown(path) for path in fields.paths_in(records, _SHAPE_DEPTH)}
    return sorted(names | {f"{n}={records[0][n]}" for n in _FILTERS if n in records[0]})


def _serves(mapping: Mapping, own: list[str], other: list[str]) -> bool:
    """Whether files with the fields `other` lack nothing that is used, and add nothing of use."""
    every = [(*mapping.rows, *path) for paths in mapping.paths.values() for path in paths]
    used = {fields.shown(path[:_SHAPE_DEPTH]) for path in every}
    lacking, extra = used & set(own) - set(other), set(other) - set(own)
    return not (mapping.keep or mapping.questions or lacking or any(map(may_play_a_role, extra)))


def _names_give_the_step(
    mapping: Mapping, records: list[dict[str, Any]], places: list[LogFile]
) -> bool:
    """Whether the files' names tell steps apart that the field does not."""
    named = {place.step for place in places} - {None}
    if "step" not in mapping.paths or len(named) < 2:
        return False
    if "step" in mapping.guessed:
        return True
    path = mapping.paths["step"][0]
    logged = {str(fields.get(record, path)) for record in records}
    if "step" not in path[-1].lower():  # an outer loop's counter
        return len(logged) < len(named) or path[-1].lower() == "epoch"
    may_be_ranks = named == set(range(len(named)))
    return len(logged) == 1 and (logged <= {"0", "-1", "None"} or not may_be_ranks)


def _is_summary(mapping: Mapping, records: list[dict[str, Any]]) -> bool:
    """Of files of one row, in which a hash or a path may lie under a response's name."""
    if {"prompt", "question", "dialogue", "gold"} & mapping.paths.keys() or mapping.rows:
        return False
    path = mapping.paths["response"][0]
    values = [fields.get(record, path) for record in records]
    is_unusual = len(path) > 1 or "response" in mapping.guessed
    return is_unusual and all(isinstance(v, str) and v.isascii() and " " not in v for v in values)


class Planner:
    """Keeps what it learns in `store`, so that a rerun opens only new files."""

    def __init__(
        self,
        store: Path,
        chosen: dict[str, str],
        options: str,
        dataset: QuestionIndex | None = None,
    ) -> None:
        self.dataset = dataset
        self.file, self.chosen, self.options = store / STORED, chosen, options
        self.old, self.new = _Known(), _Known()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self.old = msgspec.json.decode(self.file.read_bytes(), type=_Known)

    def _stamp(self, *places: LogFile) -> str:
        return digest_of(self.options, [(p.source.path, p.source.stamp) for p in places])

    def _shape(self, place: LogFile) -> str:
        stamp = self._stamp(place)
        if (shape := self.old.shapes.get(stamp)) is not None:
            names = self.old.names[shape]
        else:
            records = sample_records(place.source, _ROWS_FOR_A_SHAPE)
            names = _names(records) if records else []
            if fields.TEXTS in names:  # only their number can tie bare texts to a dataset
                names.append(f"{row_count(place.source)} responses")
            shape = digest_of(names, place.task) if records else ""
        self.new.shapes[stamp], self.new.names[shape] = shape, names
        return shape

    def _bare_texts(self, place: LogFile, records: list[dict[str, Any]]) -> Plan:
        survey = Survey([record for record in records if fields.TEXTS in record], [])
        if mapping := of_bare_texts(survey, place.source, self.dataset):
            return Plan(mapping)
        is_prose = mean_words(survey, (fields.TEXTS,)) >= WORDS_IN_A_RESPONSE
        return Plan(
            reason=f" is a list of {row_count(place.source):,} bare texts. If they are responses, "
            "pass --dataset with as many items, in the same order."
            + (" The one given has another count." if self.dataset else ""),
            unread=is_prose
            and bool(
                place.step is not None
                or NAMES_ROLLOUTS.search(place.source.stem)
                or "output" in place.source.stem
            ),
        )

    def _mapping(self, path: str, records: list[dict[str, Any]]) -> Mapping:
        try:
            return map_fields(path, records, self.chosen)
        except NoRollouts:
            if not self.dataset or not (name := answer_unlike_datasets(records, self.dataset)):
                raise
        mapping = map_fields(path, records, {"response": name} | self.chosen)
        return replace(mapping, guessed=("response", *mapping.guessed))

    def _survey(self, places: list[LogFile]) -> Plan:
        count = _ROWS_FOR_A_CHOICE // len(places)
        records = [record for place in places for record in sample_records(place.source, count)]
        path = places[0].source.path
        if records and fields.TEXTS in records[0]:
            return self._bare_texts(places[0], records)
        try:
            mapping = self._mapping(path, records)
            if len(records) <= len(places) and not self.chosen and _is_summary(mapping, records):
                return Plan(reason=" is a summary: it has one row, and no question.")
            if "step" not in self.chosen and _names_give_the_step(mapping, records, places):
                mapping = map_fields(path, records, self.chosen | {"step": "none"})
            if not {"model", "section"} & self.chosen.keys():
                mapping = with_variants(mapping, records, places[0].source)
            return Plan(mapping)
        except NoRollouts as error:
            unread = not error.certain and may_hold_rollouts(records)
            reason = str(error).removeprefix(path)
            return Plan(reason=reason, unread=unread, verdicts=holds_only_verdicts(records))
        except InputError as error:  # two fields fit equally, or one that was named is missing
            return Plan(reason=str(error).removeprefix(path), unread=True)

    def _choose(self, places: list[LogFile]) -> Plan:
        """From files at the start, in the middle and at the end of the run."""
        last, count = len(places) - 1, min(len(places), _FILES_FOR_A_CHOICE)
        spread = [places[i * last // max(1, count - 1)] for i in range(count)]
        key = self._stamp(*spread)
        plan = self.new.plans[key] = self.old.plans.get(key) or self._survey(spread)
        return plan

    def _sort(self, places: list[LogFile], plans: dict[LogFile, Plan]) -> dict[str, list[LogFile]]:
        """The files of each shape. Those with none get their plan at once."""
        families = defaultdict(list)
        tables = {p.source.pure_path.with_suffix("") for p in places if p.source.format}
        for place in places:
            source = place.source
            try:
                if not source.format or is_other_torch_file(source):
                    reason, unread = foreign_file(source)
                    path = source.pure_path
                    is_preview = path.suffix == ".txt" and path.with_suffix("") in tables
                    plans[place] = Plan(reason=reason, unread=unread and not is_preview)
                elif shape := self._shape(place):
                    families[shape].append(place)
                else:
                    plans[place] = Plan(reason=" has no whole rows.", empty=True)
            except InputError as error:
                plans[place] = _failed(place, error)
        return families

    def plan(self, places: list[LogFile]) -> list[Plan]:
        plans: dict[LogFile, Plan] = {}
        families = self._sort(places, plans)
        settled: dict[str | None, list[tuple[Plan, list[str]]]] = defaultdict(list)
        for shape, members in sorted(families.items(), key=lambda item: -len(item[1])):
            names, earlier = self.new.names[shape], settled[members[0].task]
            fitting = (p for p, own in earlier if p.mapping and _serves(p.mapping, own, names))
            if not (plan := next(fitting, None)):
                earlier.append((plan := self._choose(members), names))
            plans |= dict.fromkeys(members, plan)
        if self.new != self.old:
            write_whole(self.file, msgspec.json.encode(self.new))
        whole = {p.run for p, plan in plans.items() if plan.mapping and not plan.mapping.extracted}
        for place, plan in plans.items():
            if plan.mapping and plan.mapping.extracted and place.run in whole:
                reason = " has neither whole responses nor questions."
                plans[place] = plan if place.source.named else Plan(reason=reason)
        return [plans[place] for place in places]


def _failed(place: LogFile, error: InputError) -> Plan:
    source = place.source
    may_be_other = source.format in ("csv", "json") and place.step is None and not source.named
    if isinstance(error, NotATable) or (may_be_other and not mentions_rollouts(source)):
        return Plan(reason=str(error).removeprefix(place.source.path))
    return Plan(reason=str(error), unread=True, damaged=True)
