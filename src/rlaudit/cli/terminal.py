"""Results on stdout; progress and errors on stderr."""

import re
import time
import traceback
from datetime import timedelta
from pathlib import Path
from types import TracebackType
from typing import Protocol, Self

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, Progress, TaskProgressColumn
from rich.table import Table
from rich.text import Text

from rlaudit.audit.inputs import Plan
from rlaudit.core.errors import AuditError
from rlaudit.core.findings import Finding, counted, interval, percent, told
from rlaudit.core.secrets import redact
from rlaudit.logs.comparison import leading_changes
from rlaudit.logs.measures import MEASURES, Rates, accuracy_bounds
from rlaudit.logs.result import LogAudit
from rlaudit.logs.tally import Tally

_STYLES = {"serious": "bold red", "warning": "yellow", "note": "dim", "clear": "green"}
_MAX_RULES = 3
_MAX_TASKS = 12
_EXPLAINED = ("wrong_accepted", "right_rejected")  # their causes say whether to worry
_TASK_COLUMNS = {
    "accuracy": "Accuracy",
    "pass_rate": "Accepted",
    "wrong_accepted": "Wrong,\naccepted",
    "right_rejected": "Right,\nrejected",
}
_QUIET_SECONDS = 1.0
_LINE_SECONDS = 10.0
_TELLING_SHARE, _TELLING_SECONDS = 0.1, 120.0  # before either, the time left is a wild guess
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Result(Protocol):
    @property
    def findings(self) -> list[Finding]: ...

    @property
    def report(self) -> Path: ...


def _inert(text: str, style: str = "") -> Text:
    """File names and cell values may hold markup or escape codes."""
    return Text(_CONTROL.sub("?", redact(text)), style)


def _cell(rates: Rates, name: str) -> str:
    if name == "accuracy" and (bounds := accuracy_bounds(rates)):
        return " to\n".join(map(percent, bounds))
    return percent(estimate.value) if (estimate := rates[name]) else "-"


class Terminal:
    """Also turns an `AuditError` or Ctrl-C inside it into a message and an exit code."""

    def __init__(self) -> None:
        self.out, self.err = Console(), Console(stderr=True, soft_wrap=True)
        columns = ("{task.description}", BarColumn(), TaskProgressColumn(), "{task.fields[left]}")
        self.bar = Progress(*columns, console=self.err, transient=True, redirect_stdout=False)
        self.task = self.bar.add_task("", left="")
        self.last_shown = self.stage_began = time.monotonic()
        self.stage = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._clear()
        if isinstance(error, AuditError):
            self.show(error)
            raise SystemExit(2)
        if isinstance(error, KeyboardInterrupt):
            self.err.print("Stopped. Finished work is kept: run the same command to go on.")
            raise SystemExit(130)
        if isinstance(error, Exception):  # a fault of ours: its text may hold a key, and 1 is taken
            self.err.print(_inert("".join(traceback.format_exception(error))))
            raise SystemExit(2)

    def _clear(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()

    def _time_left(self, now: float, done: int, total: int) -> str:
        spent = now - self.stage_began
        if not 0 < done < total or (done < _TELLING_SHARE * total and spent < _TELLING_SECONDS):
            return ""
        left = round(spent * (total - done) / done)
        return f"about {timedelta(seconds=left)} left" if left else ""

    def progress(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self.stage or not done:  # a stage reports 0 again once its weights are loaded
            self.stage, self.stage_began = stage, now
            self.bar.reset(self.task, left="")
        waited, left = now - self.last_shown, self._time_left(now, done, total)
        if self.err.is_terminal and waited > _QUIET_SECONDS:
            self.bar.update(
                self.task,
                description=escape(_inert(stage).plain),
                completed=done,
                total=total or None,
                left=left,
            )
            self.bar.start()
        elif waited > _LINE_SECONDS and 0 < done < total:
            self.err.print(_inert(f"{stage}: {done / total:.0%}{left and ', '}{left}"))
            self.last_shown = now

    def _tasks(self, tally: Tally) -> None:
        has_runs, has_tasks = len(tally.runs) > 1, any(task.task for task in tally.tasks)
        table = Table(box=None, padding=(0, 1))
        table.add_column(": ".join(["Run"] * has_runs + ["Task"] * has_tasks), overflow="fold")
        shown = [name for name in _TASK_COLUMNS if any(task.rates[name] for task in tally.tasks)]
        for title in ("Rollouts", "Regraded", *map(_TASK_COLUMNS.__getitem__, shown)):
            table.add_column(title, justify="right", no_wrap=True)
        largest = sorted(tally.tasks, key=lambda task: -task.rollouts)[:_MAX_TASKS]
        for task in (task for task in tally.tasks if task in largest):
            names = [task.run] * has_runs + [task.task or "no task"] * has_tasks
            name = ": ".join(dict.fromkeys(names))
            rates = (_cell(task.rates, column) for column in shown)
            table.add_row(_inert(name), f"{task.rollouts:,}", f"{task.regraded:,}", *rates)
        self.out.print(table)
        if any(accuracy_bounds(task.rates) for task in largest):
            text = "A range of accuracy counts the undecided answers as all wrong, then all right."
            self.out.print(Text(text, "dim"))
        if more := len(tally.tasks) - len(largest):
            self.out.print(Text(f"The report has {counted(more, 'more row')}.", "dim"))

    def _changes(self, tally: Tally) -> None:
        has_runs = len(tally.runs) > 1
        changes = [
            leading_changes(gain, f"{gain.run}, " * has_runs + gain.subject)
            for gain in tally.gains
            if gain.task is None
        ]
        changes += [leading_changes(one, one.subject) for one in tally.comparisons]
        lines = [line for change in changes for line, _ in change]
        for line in lines[:_MAX_TASKS]:
            self.out.print(_inert(line))
        if more := len(lines[_MAX_TASKS:]):
            self.out.print(Text(f"The report has {counted(more, 'more comparison')}.", "dim"))
        if apart := sum(not one.paired for one in tally.comparisons):
            text = f"Not compared: {counted(apart, 'run')} with too few problems in common."
            self.out.print(Text(text, "dim"))

    def _overview(self, result: LogAudit) -> None:
        tally = result.tally
        counts = [counted(result.rollouts, "rollout"), counted(tally.problems, "problem")]
        counts += [counted(len({s.step for s in tally.steps}), "step")] * bool(tally.steps)
        counts += [counted(len(tally.runs), "run") + " together"] * (len(tally.runs) > 1)
        self.out.print(Text(", ".join(counts), "bold"))
        bounds = accuracy_bounds(tally.rates)
        # What leaves out the undecided answers is as one-sided for the reward as for accuracy.
        for name in (
            "accuracy",
            "accepted" if tally.rates["accepted"] and not bounds else "pass_rate",
        ):
            if estimate := tally.rates[name]:
                title = "Accuracy" if name == "accuracy" else "Accepted by the reward"
                among = f", among {estimate.of:,}" * (estimate.of != result.rollouts)
                figure = told(estimate) + among
                if 2 * (estimate.of or 0) < result.rollouts:  # a minority cannot speak for all
                    figure = f"known for only {counted(estimate.of or 0, 'rollout')}"
                elif bounds and name == "accuracy":
                    figure = (
                        f"{' to '.join(map(percent, bounds))}, as the undecided answers are wrong "
                        f"or right. Without them: {figure}"
                    )
                self.out.print(Text(f"{title}: {figure}"))
        if tally.why_wide:
            self.out.print(Text(tally.why_wide, "dim"))
        if not tally.rates["accuracy"]:
            for name in ("reward", "length"):
                if estimate := tally.rates[name]:
                    self.out.print(Text(f"{MEASURES[name].title}: {estimate.value:,.4g}"))
        if len(tally.tasks) > 1:
            self._tasks(tally)
        for rule in result.reward_rules[:_MAX_RULES]:
            self.out.print(_inert(rule, "dim"))
        if more := len(result.reward_rules[_MAX_RULES:]):
            self.out.print(Text(f"The report has {counted(more, 'more reward rule')}.", "dim"))
        self._changes(tally)
        for review in result.reviews:
            if estimate := review.rates["accuracy"]:
                text = f"Accuracy corrected by {review.source}: {percent(estimate.value)}"
                self.out.print(_inert(f"{text} ({interval(estimate)})"))

    def show(self, result: Result | AuditError) -> None:
        self._clear()
        if isinstance(result, AuditError):
            self.err.print(_inert(f"rlaudit: {result}"))
            return
        if isinstance(result, LogAudit):
            self._overview(result)
        table = Table.grid(padding=(0, 2))
        table.add_column()
        table.add_column(overflow="fold")
        for finding in result.findings:
            rate = f": {told(e)}" if (e := finding.estimate) and e.count else ""
            line = _inert(finding.headline + rate)
            if finding.severity == "serious" or not e or (e.count and finding.topic in _EXPLAINED):
                line += _inert(f"\n{finding.detail}", "dim")
            table.add_row(Text(finding.severity, _STYLES[finding.severity]), line)
        self.out.print("", table, "")
        self.out.print(_inert(f"Report: {result.report}"), soft_wrap=True)

    def show_plan(self, plan: Plan) -> None:
        for title, rows in (("Will run", plan.runs), ("More inputs would add", plan.missing)):
            table = Table.grid(padding=(0, 2))
            for name, words in rows.items():
                table.add_row("", name, Text(words, "dim"))
            if rows:
                self.out.print(Text(f"{title}:", "bold"), table)

    def gate(self, conditions: dict[str, bool | None], why: str) -> None:
        if met := [text for text, is_met in conditions.items() if is_met]:
            self.err.print(_inert(f"rlaudit: --fail-on met: {', '.join(met)}"))
            raise SystemExit(1)
        if unknown := [text for text, is_met in conditions.items() if is_met is None]:
            why = why or "that rate has no value here."
            raise AuditError(f"--fail-on {unknown[0]!r} cannot be checked: {why}")
