"""The figures of a log audit, as they stand above its findings in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rlaudit.cli.text import inert
from rlaudit.core.findings import counted, format_estimate, interval, percent
from rlaudit.logs.comparison import leading_changes
from rlaudit.logs.measures import MEASURES, Rates, accuracy_bounds
from rlaudit.logs.result import LogsResult
from rlaudit.logs.tally import Tally

_MAX_RULES = 3
_MAX_TASKS = 12
_TASK_COLUMNS = {
    "accuracy": "Accuracy",
    "pass_rate": "Accepted",
    "wrong_accepted": "Wrong,\naccepted",
    "right_rejected": "Right,\nrejected",
}


def _cell(rates: Rates, name: str) -> str:
    if name == "accuracy" and (bounds := accuracy_bounds(rates)):
        return " to\n".join(map(percent, bounds))
    return percent(estimate.value) if (estimate := rates[name]) else "-"


def _tasks(console: Console, tally: Tally) -> None:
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
        table.add_row(inert(name), f"{task.rollouts:,}", f"{task.regraded:,}", *rates)
    console.print(table)
    if any(accuracy_bounds(task.rates) for task in largest):
        text = "A range of accuracy counts the undecided answers as all wrong, then all right."
        console.print(Text(text, "dim"))
    if more := len(tally.tasks) - len(largest):
        console.print(Text(f"The report has {counted(more, 'more row')}.", "dim"))


def _changes(console: Console, tally: Tally) -> None:
    has_runs = len(tally.runs) > 1
    changes = [
        leading_changes(gain, f"{gain.run}, " * has_runs + gain.subject)
        for gain in tally.gains
        if gain.task is None
    ]
    changes += [leading_changes(one, one.subject) for one in tally.comparisons]
    lines = [line for change in changes for line, _ in change]
    for line in lines[:_MAX_TASKS]:
        console.print(inert(line))
    if more := len(lines[_MAX_TASKS:]):
        console.print(Text(f"The report has {counted(more, 'more comparison')}.", "dim"))
    if apart := sum(not one.paired for one in tally.comparisons):
        text = f"Not compared: {counted(apart, 'run')} with too few problems in common."
        console.print(Text(text, "dim"))


def show_overview(console: Console, result: LogsResult) -> None:
    tally = result.tally
    counts = [counted(result.rollouts, "rollout"), counted(tally.problems, "problem")]
    counts += [counted(len({s.step for s in tally.steps}), "step")] * bool(tally.steps)
    counts += [counted(len(tally.runs), "run") + " together"] * (len(tally.runs) > 1)
    console.print(Text(", ".join(counts), "bold"))
    bounds = accuracy_bounds(tally.rates)
    # What leaves out the undecided answers is as one-sided for the reward as for accuracy.
    for name in (
        "accuracy",
        "accepted" if tally.rates["accepted"] and not bounds else "pass_rate",
    ):
        if estimate := tally.rates[name]:
            title = "Accuracy" if name == "accuracy" else "Accepted by the reward"
            among = f", among {estimate.of:,}" * (estimate.of != result.rollouts)
            figure = format_estimate(estimate) + among
            if 2 * (estimate.of or 0) < result.rollouts:  # a minority cannot speak for all
                figure = f"known for only {counted(estimate.of or 0, 'rollout')}"
            elif bounds and name == "accuracy":
                figure = (
                    f"{' to '.join(map(percent, bounds))}, as the undecided answers are wrong "
                    f"or right. Without them: {figure}"
                )
            console.print(Text(f"{title}: {figure}"))
    if tally.why_wide:
        console.print(Text(tally.why_wide, "dim"))
    if not tally.rates["accuracy"]:
        for name in ("reward", "length"):
            if estimate := tally.rates[name]:
                console.print(Text(f"{MEASURES[name].title}: {estimate.value:,.4g}"))
    if len(tally.tasks) > 1:
        _tasks(console, tally)
    for rule in result.reward_rules[:_MAX_RULES]:
        console.print(inert(rule, "dim"))
    if more := len(result.reward_rules[_MAX_RULES:]):
        console.print(Text(f"The report has {counted(more, 'more reward rule')}.", "dim"))
    _changes(console, tally)
    for review in result.reviews:
        if estimate := review.rates["accuracy"]:
            text = f"Accuracy corrected by {review.source}: {percent(estimate.value)}"
            console.print(inert(f"{text} ({interval(estimate)})"))
