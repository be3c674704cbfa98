"""The report of `rlaudit logs`."""

from collections import defaultdict
from typing import Any

from rlaudit.core import stats
from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.html.charts import MAX_POINTS, Chart, line_chart, thinned
from rlaudit.html.page import render
from rlaudit.logs.causes import CAUSES
from rlaudit.logs.comparison import figure_of, open_bounds
from rlaudit.logs.evidence import Evidence
from rlaudit.logs.excerpts import drawn_marks, key_passages, pieces
from rlaudit.logs.measures import COMPARED, MEASURES, accuracy_bounds
from rlaudit.logs.regrading import (
    EXPLANATIONS,
    REFERENCE,
    REFERENCE_FAILED,
    WHY_UNCHECKED,
    Unchecked,
)
from rlaudit.logs.result import LogsResult
from rlaudit.logs.reward_findings import cause_counts
from rlaudit.logs.sampling import Sampler

_MAX_TASKS = 200
MAX_BYTES = 9_000_000
_FULL_TEXT_CHARS = 12_000
_KEY_PASSAGE_CHARS = 1_500
_TOTAL_CHARS = 3_000_000
_GRADED = ("correct", "wrong")
# With these reasons, what our grader made of each stated answer has no standing.
_NOT_OURS = {*Unchecked, REFERENCE, REFERENCE_FAILED} - {Unchecked.DISPUTED}
_CHARTS = {
    "Accuracy against reward": ("accuracy", "accepted"),
    "Reward errors": ("wrong_accepted", "right_rejected"),
    "Reflection": ("oops", "aha", "stalled"),
    "Groups": ("no_signal", "inverted"),
    "Broken endings": ("truncated", "repetitive", "ran_on"),
    "Answer formats": tuple(f"format_{form}" for form in AnswerFormat),
    "Mean reward": ("reward",),
    "Length in characters": ("length", "text_after_settling"),
}
_STEP_COLUMNS = (
    "accuracy",
    "accepted",
    "wrong_accepted",
    "right_rejected",
    "oops",
    "aha",
    "truncated",
    "no_signal",
)
_TASK_COLUMNS = {
    "accuracy": "Accuracy",
    "pass_rate": "Accepted",
    "wrong_accepted": "Wrong but accepted",
    "right_rejected": "Right but rejected",
    "reward": "Mean reward",
    "no_signal": "Flat groups",
    "length": "Characters",
    "repetitive": "Loops",
}
_TABLES = {
    "Reward": "regraded accuracy accuracy_least accuracy_most accepted pass_rate reward_gap "
    "reward wrong_accepted "
    "accepted_among_wrong right_rejected "
    "rejected_among_right acceptance_unknown undecided unsure no_gold",
    "Reflection": "reflects oops aha stalled oops_among_reflecting aha_among_reflecting "
    "stalled_among_reflecting oops_per_aha first_answer_accuracy reflection_effect "
    "text_after_settling share_after_settling false_step unsupported_answer",
    "Groups": "no_signal no_signal_all_right no_signal_all_wrong inverted suspect_gold",
    "Form": "length truncated repetitive ran_on no_answer demanded_format "
    + " ".join(f"format_{form}" for form in AnswerFormat),
}


def _is_share(name: str) -> bool:
    return MEASURES[name].estimate in (stats.share, stats.change) or name.startswith("share")


def _charts(result: LogsResult) -> list[Chart]:
    tracks = defaultdict(list)
    for step in result.tally.steps:
        tracks[step.run, step.split].append(step)
    several_runs = len({run for run, _ in tracks}) > 1
    plans = _CHARTS if not several_runs else {MEASURES[name].title: (name,) for name in COMPARED}
    if not result.rates["accuracy"] and not several_runs:
        plans = {"Accepted by the reward": ("pass_rate",)} | plans
    charts = []
    for title, names in plans.items():
        curves = []
        for (run, split), steps in tracks.items():
            for name in names:
                label = run if several_runs else MEASURES[name].title.removeprefix("Format: ")
                points = [(step.step, e) for step in steps if (e := step.rates[name])]
                if any(e.value for _, e in points) or len(names) < 3:
                    curves.append((label + " (eval)" * (split == "eval"), points))
        charts.append(line_chart(title, curves, _is_share(names[0])))
    return [chart for chart in charts if chart]


def _examples(
    sampler: Sampler, evidence: dict[int, Evidence], files: list[str], budget: int
) -> dict[str, list[dict[str, Any]]]:
    by_topic = defaultdict(list)
    for row in sampler.examples.sort("index").iter_rows(named=True):
        if item := evidence.get(row["index"]):
            text, marks, short = item.response, item.marks, min(budget, _KEY_PASSAGE_CHARS)
            if row["reason"] in _NOT_OURS:
                marks = [(a, b, "undecided" if kind in _GRADED else kind) for a, b, kind in marks]
            shown = {
                "item": item,
                "why": EXPLANATIONS[row["reason"]],
                "file": files[row["file_number"]],
                "marks": drawn_marks(marks),
                "passages": key_passages(text, marks, short),
                "full": pieces(text, marks, budget) if min(len(text), budget) > short else None,
            }
            by_topic[row["topic"]].append(row | shown)
    return by_topic


def logs_page(
    result: LogsResult, sampler: Sampler, evidence: dict[int, Evidence], files: list[str]
) -> bytes:
    context = {
        "result": result,
        "tally": result.tally,
        "charts": _charts(result),
        "steps": thinned(result.tally.steps, MAX_POINTS),
        "step_columns": [name for name in _STEP_COLUMNS if result.rates[name]],
        "tables": {
            title: [n for n in names.split() if result.rates[n]] for title, names in _TABLES.items()
        },
        "titles": {name: measure.title for name, measure in MEASURES.items()},
        "shares": {name: _is_share(name) for name in MEASURES},
        "tasks": result.tally.tasks[:_MAX_TASKS],
        "task_columns": {
            name: title for name, title in _TASK_COLUMNS.items() if result.rates[name]
        },
        "gains": [gain for gain in result.tally.gains if gain.paired][:_MAX_TASKS],
        "accuracy_bounds": accuracy_bounds,
        "figure_of": figure_of,
        "open_bounds": open_bounds,
        "why_unchecked": WHY_UNCHECKED,
        "causes": CAUSES,
        "cause_counts": {
            error: cause_counts(result.rates, error)
            for error in ("wrong_accepted", "right_rejected")
        },
        "topic_sizes": sampler.topic_sizes,
        "evidence": evidence,
    }
    budget = min(_FULL_TEXT_CHARS, _TOTAL_CHARS // max(1, len(sampler.examples)))
    while True:  # escaping can make text several times its length
        examples = _examples(sampler, evidence, files, budget)
        page = render("logs/page.html", examples=examples, budget=budget, **context)
        if len(page) <= MAX_BYTES or budget < 50:
            return page
        budget //= 2
