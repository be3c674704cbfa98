"""Responses that a harness or a trainer has logged, joined to the items by their questions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.core.findings import Finding, counted, listed
from rlaudit.core.output import is_result
from rlaudit.data.item_sets import ItemSets, question_key
from rlaudit.data.items import Item
from rlaudit.data.records import read_records
from rlaudit.data.text_formats import BadRecord
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.responses import GradedResponse, grade_response
from rlaudit.logs.reading.files.log_files import LogFile, find_log_files, name_and_step
from rlaudit.logs.reading.planning import Planner
from rlaudit.logs.reading.questions.index import QuestionIndex
from rlaudit.logs.reading.questions.turns import last_turn
from rlaudit.logs.reading.rows.rollout import Rollout, rollouts_in

_QUOTED_CHARACTERS = 60  # of a question, which are enough to find it


@dataclass(frozen=True)
class LoggedResponses:
    option: str  # --responses or --base-responses
    rollouts: list[list[Rollout]]  # for each item of the benchmark and then the control
    step: int | None  # the one that was used, where the log has several
    unmatched_questions: list[str]  # logged, but no item's
    is_verbatim: bool  # prompts are logged exactly as the model received them
    digests: dict[str, str]

    def grade(self, items: list[Item]) -> list[list[GradedResponse]]:
        return [
            [_grade(item, rollout) for rollout in rollouts]
            for item, rollouts in zip(items, self.rollouts, strict=True)
        ]

    def caveats(self, sets: ItemSets) -> Iterator[Finding]:
        rows = zip(sets.first_rows, sets.bench, self.rollouts, strict=False)
        unanswered = [
            f"{row} ({_quote(item.question)})" for row, item, rollouts in rows if not rollouts
        ]
        if unanswered:
            items = counted(len(unanswered), "benchmark item")
            headline = f"{self.option} has no response to {items}"
            detail = f"The figures leave out items {listed(unanswered)}."
            yield Finding("unanswered", "warning", headline, detail)
        if unmatched := self.unmatched_questions:
            headline = f"{counted(len(unmatched), 'question')} of {self.option} matched no item"
            detail = f"These are left out: {listed([_quote(question) for question in unmatched])}."
            yield Finding("strangers", "note", headline, detail)
        if self.step is not None:
            headline = f"Of the steps in {self.option}, step {self.step:,} was used"
            yield Finding("step", "note", headline, "To choose another, give its file alone.")


class _LoggedRollout(NamedTuple):
    file: LogFile
    rollout: Rollout

    @property
    def step(self) -> int | None:
        """From the row, the file's name, or the name of the model or section, in that order."""
        names = (self.rollout.model, self.rollout.section)
        steps = [self.rollout.step, self.file.step]
        steps += [name_and_step(name)[1] for name in names if name]
        return next((step for step in steps if step is not None), None)


def _grade(item: Item, rollout: Rollout) -> GradedResponse:
    truncated = rollout.truncated
    if truncated is None and not rollout.response.strip():
        truncated = True  # the request failed, or spent its whole limit on thinking
    return grade_response(item, Prompt("", rollout.prompt), rollout.response, truncated)


def _quote(question: str) -> str:
    text = " ".join(question.split())
    if len(text) > _QUOTED_CHARACTERS:
        text = text[:_QUOTED_CHARACTERS] + "…"
    return f'"{text}"'


class _LogReader:
    """Iterates over the rollouts in some logs, and notes each file's digest."""

    def __init__(self, paths: list[str], cache: Path, option: str) -> None:
        self.files = [
            file
            for file in find_log_files(paths)
            if file.source.is_named or not is_result(Path(file.source.path))
        ]
        self.plans = Planner(cache, {}, option).plan(self.files)
        self.digests: dict[str, str] = {}

    @property
    def is_verbatim(self) -> bool:
        return all(plan.mapping.layout.name == "lm-eval" for plan in self.plans if plan.mapping)

    def __iter__(self) -> Iterator[_LoggedRollout]:
        for file, plan in zip(self.files, self.plans, strict=True):
            source = file.source
            if not plan.mapping:
                if plan.unread or source.is_named:
                    raise InputError(plan.message(source.path))
                continue
            for row, record in enumerate(read_records(source, self.digests)):
                try:
                    for rollout in rollouts_in(record, plan.mapping):
                        yield _LoggedRollout(file, rollout)
                except BadRecord as problem:
                    raise InputError(f"{source.path}, row {row} {problem}.") from None


def _choose_step(steps: set[int | None], option: str, *, is_base: bool) -> int | None:
    """A trainer validates many times: first the base, at step 0, and last the model."""
    numbered = sorted(step for step in steps if step is not None)
    if len(steps) > 1 and (None in steps or (is_base and 0 not in steps)):
        names = [str(step) for step in numbered]
        if None in steps:
            names.append("none")
        raise InputError(f"{option} holds several steps ({listed(names)}). Give the files of one.")
    if not numbered:
        return None
    return numbered[0] if is_base else numbered[-1]


def _require_one_run(samples: list[_LoggedRollout], option: str) -> None:
    """Two models' responses to an item must not be taken for samples of one model."""
    models = {" ".join(filter(None, (rollout.model, rollout.section))) for _, rollout in samples}
    folders = {
        file.source.path.rpartition("/")[0] for file, _ in samples if not file.source.is_named
    }
    for runs in (models, folders):
        if len(runs) > 1:
            raise InputError(
                f"{option} holds more than one run ({listed(sorted(runs))}). Give the files of one."
            )


def read_logged_responses(
    paths: list[str], sets: ItemSets, cache: Path, *, is_base: bool
) -> LoggedResponses:
    option = "--base-responses" if is_base else "--responses"
    items = sets.bench + sets.control
    rows_by_key = defaultdict(list)
    for row, item in enumerate(items):
        rows_by_key[question_key(item.question)].append(row)
    index = QuestionIndex([Item(item.question, "") for item in items])

    reader = _LogReader(paths, cache, option)
    by_step: dict[int | None, dict[str, list[_LoggedRollout]]] = defaultdict(dict)
    unmatched: dict[str, None] = {}  # an ordered set
    for logged in reader:
        key = question_key(logged.rollout.request)
        if key not in rows_by_key:  # the question may stand inside a longer prompt
            match = index.find(logged.rollout.request) or index.find(logged.rollout.prompt)
            key = question_key(match.question) if match else ""
        if key:
            by_step[logged.step].setdefault(key, []).append(logged)
        else:
            unmatched[last_turn(logged.rollout.request)] = None

    step = _choose_step(set(by_step), option, is_base=is_base)
    rollouts: list[list[Rollout]] = [[] for _ in items]
    for key, samples in by_step.get(step, {}).items():
        _require_one_run(samples, option)
        for row in rows_by_key[key]:
            rollouts[row] = [sample.rollout for sample in samples]
    if not any(rollouts[: len(sets.bench)]):
        first = next(filter(None, unmatched), None)
        hint = f"Its first question is {_quote(first)}" if first else "It holds no questions"
        raise InputError(f"{option} answers no item of --bench. {hint}.")
    return LoggedResponses(
        option=option,
        rollouts=rollouts,
        step=step if len(by_step) > 1 else None,
        unmatched_questions=list(unmatched),
        is_verbatim=reader.is_verbatim,
        digests=reader.digests,
    )
