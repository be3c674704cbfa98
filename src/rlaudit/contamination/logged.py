"""Responses that a harness or a trainer has logged, joined to the items by their questions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rlaudit.core.errors import InputError
from rlaudit.core.findings import Finding, counted, listed
from rlaudit.core.output import is_result
from rlaudit.data.item_sets import ItemSets, question_key
from rlaudit.data.items import Item
from rlaudit.data.records import read_records
from rlaudit.data.text_formats import BadRecord
from rlaudit.lm.answering import GradedResponse, grade_response
from rlaudit.lm.prompts import Prompt
from rlaudit.logs.reading.joining import QuestionIndex
from rlaudit.logs.reading.log_files import LogFile, find_log_files, name_and_step
from rlaudit.logs.reading.planning import Planner
from rlaudit.logs.reading.rollout import Rollout, rollouts_in
from rlaudit.logs.reading.turns import last_turn

_QUOTED = 60  # characters of a question, which are enough to find it


@dataclass(frozen=True)
class Logged:
    """Each list runs over the benchmark and then the control."""

    option: str
    rollouts: list[list[Rollout]]
    step: int | None  # the one that was read, where the log has several
    strangers: list[str]  # logged questions that are no item's
    is_verbatim: bool  # prompts are logged as the model read them
    digests: dict[str, str]

    def answers(self, questions: list[Item]) -> list[list[GradedResponse]]:
        return [
            [
                grade_response(question, Prompt("", one.prompt), one.response, _is_cut(one))
                for one in rollouts
            ]
            for question, rollouts in zip(questions, self.rollouts, strict=True)
        ]

    def caveats(self, sets: ItemSets) -> Iterator[Finding]:
        rows = zip(sets.first_rows, sets.bench, self.rollouts, strict=False)
        if lacking := [f"{row} ({_quoted(q.question)})" for row, q, found in rows if not found]:
            headline = f"{self.option} has no response to {counted(len(lacking), 'benchmark item')}"
            detail = f"The figures leave out items {listed(lacking)}."
            yield Finding("unanswered", "warning", headline, detail)
        if self.strangers:
            headline = (
                f"{counted(len(self.strangers), 'question')} of {self.option} matched no item"
            )
            detail = f"These are left out: {listed(list(map(_quoted, self.strangers)))}."
            yield Finding("strangers", "note", headline, detail)
        if self.step is not None:
            headline = f"Of the steps in {self.option}, step {self.step:,} was read"
            yield Finding("step", "note", headline, "To choose another, give its file alone.")


def _is_cut(rollout: Rollout) -> bool | None:
    """An empty response is from a request that failed, or that spent its limit on thinking."""
    return True if rollout.truncated is None and not rollout.response.strip() else rollout.truncated


def _quoted(question: str) -> str:
    text = " ".join(question.split())
    return f'"{text[:_QUOTED]}{"…" * (len(text) > _QUOTED)}"'


class _Reader:
    def __init__(self, paths: list[str], store: Path, option: str) -> None:
        found = find_log_files(paths)
        self.places = [p for p in found if p.source.named or not is_result(Path(p.source.path))]
        self.plans = Planner(store, {}, option).plan(self.places)
        self.digests: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[LogFile, Rollout]]:
        for place, plan in zip(self.places, self.plans, strict=True):
            source = place.source
            if not plan.mapping:
                if plan.unread or source.named:
                    raise InputError(plan.reason if plan.damaged else source.path + plan.reason)
                continue
            for row, record in enumerate(read_records(source, self.digests)):
                try:
                    yield from ((place, one) for one in rollouts_in(record, plan.mapping))
                except BadRecord as problem:
                    raise InputError(f"{source.path}, row {row} {problem}.") from None


def _step_of(place: LogFile, rollout: Rollout) -> int | None:
    named = (name_and_step(name)[1] for name in (rollout.model, rollout.section) if name)
    return next((step for step in (rollout.step, place.step, *named) if step is not None), None)


def _chosen_step(steps: set[int | None], is_base: bool, option: str) -> int | None:
    """A trainer validates many times: first the base, at step 0, and last the model."""
    known = {step for step in steps if step is not None}
    if len(steps) > 1 and (None in steps or (is_base and 0 not in known)):
        names = listed([str(step) for step in sorted(known)] + ["none"] * (None in steps))
        raise InputError(f"{option} holds several steps ({names}). Give the files of one.")
    return (min if is_base else max)(known, default=None)


def _require_one_writer(found: list[tuple[LogFile, Rollout]], option: str) -> None:
    """Two models' responses to an item are not samples of one."""
    names = {" ".join(filter(None, (one.model, one.section))) for _, one in found}
    folders = {place.source.path.rpartition("/")[0] for place, _ in found if not place.source.named}
    if len(names) > 1 or len(folders) > 1:
        several = listed(sorted(names if len(names) > 1 else folders))
        raise InputError(f"{option} holds more than one run ({several}). Give the files of one.")


def read_logged(paths: list[str], sets: ItemSets, store: Path, is_base: bool) -> Logged:
    option, questions = "--base-responses" if is_base else "--responses", sets.bench + sets.control
    places = defaultdict(list)
    for number, question in enumerate(questions):
        places[question_key(question.question)].append(number)
    index = QuestionIndex([Item(question.question, "") for question in questions])
    reader, strangers = _Reader(paths, store, option), dict[str, None]()
    by_step: dict[int | None, dict[str, list[tuple[LogFile, Rollout]]]] = defaultdict(dict)
    for place, rollout in reader:
        if (key := question_key(rollout.request)) not in places:
            item = index.find(rollout.request) or index.find(rollout.prompt)
            key = question_key(item.question) if item else ""
        if key:
            by_step[_step_of(place, rollout)].setdefault(key, []).append((place, rollout))
        else:
            strangers[last_turn(rollout.request)] = None
    step = _chosen_step({*by_step}, is_base, option)
    rollouts: list[list[Rollout]] = [[] for _ in questions]
    for key, found in by_step.get(step, {}).items():
        _require_one_writer(found, option)
        for number in places[key]:
            rollouts[number] = [rollout for _, rollout in found]
    if not any(rollouts[: len(sets.bench)]):
        first = next(filter(None, strangers), None)
        held = f"Its first question is {_quoted(first)}" if first else "It holds no questions"
        raise InputError(f"{option} answers no item of --bench. {held}.")
    is_verbatim = all(p.mapping.layout.name == "lm-eval" for p in reader.plans if p.mapping)
    shown = step if len(by_step) > 1 else None
    return Logged(option, rollouts, shown, [*strangers], is_verbatim, reader.digests)
