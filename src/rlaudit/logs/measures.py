"""Each figure of the audit: what it counts, among which rollouts, and how its interval is made."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from rlaudit.core import stats
from rlaudit.core.stats import Estimate, Sums
from rlaudit.grading.extract.markers import AnswerFormat
from rlaudit.logs.causes import (
    BEYOND_DOUBT,
    CAUSES,
    IN_FORM,
    RIGHT_REJECTED,
    WRONG_ACCEPTED,
    accepted,
    right,
)
from rlaudit.logs.regrading import Unchecked


class Measure(NamedTuple):
    title: str
    value: pl.Expr
    among: pl.Expr
    estimate: Callable[[Sums], Estimate | None] = stats.share

    @property
    def needs(self) -> set[str]:
        """Which of our two judgements, `right` and `accepted`, it rests on, if on the first."""
        used = {*self.value.meta.root_names(), *self.among.meta.root_names()}
        rests_on_verdict = used & {"right", "reasoning_checked", "inverted", "moment"}
        return {"right", *used & {"accepted"}} if rests_on_verdict else set()


col = pl.col
everything = col("verdict").is_not_null()
regraded = col("unchecked").is_null()
graded = right.is_not_null()
compared = graded & accepted.is_not_null()
reflecting = graded & col("reflects")
first_right = col("first_verdict") == "correct"
first_graded = graded & (col("first_verdict") != "undecided")
NO_ANSWER = col("verdict") == "no_answer"
settled = col("after_settled").is_not_null()


_ERRORS = (
    ("wrong_accepted", "Wrong but accepted", WRONG_ACCEPTED),
    ("right_rejected", "Right but rejected", RIGHT_REJECTED),
)


def _moment(name: str) -> pl.Expr:
    return col("moment") == name


def _fault(kind: str) -> pl.Expr:
    return col("reasoning_fault") == kind


MEASURES = {
    "accuracy": Measure("Accuracy", right, graded),
    "accuracy_least": Measure(
        "Accuracy, if all undecided are wrong", right.fill_null(False), regraded
    ),
    "accuracy_most": Measure(
        "Accuracy, if all undecided are right", right.fill_null(True), regraded
    ),
    "accepted": Measure("Accepted by the reward", accepted, compared),
    "pass_rate": Measure("Accepted, regraded or not", accepted, accepted.is_not_null()),
    "reward": Measure("Mean reward", col("reward"), col("reward").is_not_null(), stats.mean),
    "reward_gap": Measure(
        "Accepted minus right", accepted.cast(pl.Int8) - right.cast(pl.Int8), compared, stats.change
    ),
    "wrong_accepted": Measure("Wrong but accepted", WRONG_ACCEPTED, compared),
    "right_rejected": Measure("Right but rejected", RIGHT_REJECTED, compared),
    "accepted_among_wrong": Measure("Accepted, among wrong answers", accepted, compared & ~right),
    "rejected_among_right": Measure("Rejected, among right answers", ~accepted, compared & right),
    "acceptance_unknown": Measure(
        "Not known whether accepted", accepted.is_null(), col("reward").is_not_null()
    ),
    "undecided": Measure("Grader undecided", ~graded, regraded),
    "unsure": Measure("Disagreements with an unsure reading", col("unsure"), regraded),
    "disputed": Measure("Disagreements in a task that may be misread", col("disputed"), everything),
    "regraded": Measure("Regraded", regraded, everything),
    **{
        f"not_regraded_{kind}": Measure(
            f"Not regraded: {kind.replace('_', ' ')}", col("unchecked") == kind.value, everything
        )
        for kind in Unchecked
    },
    "no_gold": Measure("No gold", ~col("has_gold"), everything),
    "no_answer": Measure("No final answer", NO_ANSWER, regraded),
    "truncated": Measure("Cut off", col("truncated"), col("truncated").is_not_null()),
    "repetitive": Measure("Ends in a loop", col("repetitive"), everything),
    "ran_on": Measure("Runs on past its question", col("ran_on"), regraded),
    "length": Measure("Mean length in characters", col("length"), everything, stats.mean),
    "demanded_format": Measure("Uses the demanded format", IN_FORM, col("demanded") > 0),
    "no_signal": Measure("Groups with no learning signal", col("no_signal"), col("leads_group")),
    "no_signal_all_right": Measure(
        "No signal: all right", col("no_signal") & col("all_right"), col("leads_group")
    ),
    "no_signal_all_wrong": Measure(
        "No signal: all wrong", col("no_signal") & col("all_wrong"), col("leads_group")
    ),
    "inverted": Measure(
        "Groups where wrong outranks right", col("inverted"), col("leads_group") & regraded
    ),
    "suspect_gold": Measure(
        "Problems with a suspect gold",
        col("suspect_problem"),
        col("leads_problem") & regraded,
    ),
    "reflects": Measure("Reflects after stating an answer", col("reflects"), graded),
    **{
        name: Measure(name.capitalize(), _moment(name), graded)
        for name in ("oops", "aha", "stalled")
    },
    **{
        f"{name}_among_reflecting": Measure(
            f"{name.capitalize()}, among reflecting rollouts", _moment(name), reflecting
        )
        for name in ("oops", "aha", "stalled")
    },
    "oops_per_aha": Measure(
        "Oops per Aha", _moment("oops"), _moment("oops") | _moment("aha"), stats.odds
    ),
    "first_answer_accuracy": Measure(
        "Accuracy of the first stated answer", first_right, first_graded
    ),
    "reflection_effect": Measure(
        "Final minus first accuracy",
        right.cast(pl.Int8) - first_right.cast(pl.Int8),
        first_graded,
        stats.change,
    ),
    "text_after_settling": Measure(
        "Characters after the answer last changed", col("after_settled"), settled, stats.mean
    ),
    "share_after_settling": Measure(
        "Share of text after the answer last changed",
        col("after_settled") / col("length"),
        settled,
        stats.mean,
    ),
    "false_step": Measure(
        "Right answer, false arithmetic", _fault("false_step"), col("reasoning_checked")
    ),
    "unsupported_answer": Measure(
        "Right answer that does not follow", _fault("unsupported_answer"), col("reasoning_checked")
    ),
    **{
        f"format_{form}": Measure(
            f"Format: {form.replace('_', ' ')}", col("format") == form.value, everything
        )
        for form in AnswerFormat
    },
    **{
        f"{error}_{cause}": Measure(f"{title}: {words}", test & (col("cause") == cause), compared)
        for error, title, test in _ERRORS
        for cause, words in CAUSES.items()
        if cause
        not in {
            "wrong_accepted": ("missing_format", "last_box", "equivalent_form", "early_answer"),
            "right_rejected": ("hedged", "rounded", "abandoned", "no_answer"),
        }[error]
    },
    **{
        f"{error}_beyond_doubt": Measure(f"{title}, beyond doubt", test & BEYOND_DOUBT, compared)
        for error, title, test in _ERRORS
    },
    **{
        f"{error}_distinct": Measure(
            f"{title}, repeats apart", test & col("is_first_copy"), compared
        )
        for error, title, test in _ERRORS
    },
}
ACCURACY_BOUNDS = ("accuracy_least", "accuracy_most")
COMPARED = (
    "accuracy",
    "accepted",
    "pass_rate",
    "wrong_accepted",
    "right_rejected",
    "truncated",
    "length",
    "oops",
    "aha",
    "stalled",
    "first_answer_accuracy",
    "false_step",
)

# These are summed as whole billionths, so that the order of the terms cannot change the result.
_FRACTIONAL, _UNIT = ("reward", "share_after_settling"), 1e9

MATERIAL = 0.02  # bounds that are closer than this change no conclusion, and are not printed

Rates = dict[str, Estimate | None]


def accuracy_bounds(rates: Rates) -> tuple[float, float] | None:
    """Where the undecided answers leave accuracy, if that matters. They may all be of one kind."""
    least, most = rates["accuracy_least"], rates["accuracy_most"]
    if rates["accuracy"] and least and most and most.value - least.value > MATERIAL:
        return least.value, most.value
    return None


def per_problem(rollouts: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """For each measure, each problem's total `<name>.y` and count `<name>.n`."""
    columns = {}
    for name, measure in MEASURES.items():
        among = measure.among.fill_null(False)
        columns[f"{name}.n"] = among
        value = (measure.value * _UNIT).round() if name in _FRACTIONAL else measure.value
        columns[f"{name}.y"] = pl.when(among).then(value)
    return (
        rollouts.lazy().select(*by, "problem", **columns).group_by(*by, "problem").sum().collect()
    )


def cluster_sums(
    problems: pl.DataFrame, by: list[str]
) -> dict[tuple[object, ...], dict[str, Sums]]:
    """The sums of each measure for each value of `by`, with each problem as one cluster."""
    columns = [name for name in problems.columns if name.endswith((".y", ".n"))]
    merged = problems.group_by(*by, "problem").agg(col(columns).sum().cast(pl.Float64))
    merged = merged.with_columns(col(f"{name}.y") / _UNIT for name in _FRACTIONAL).sort("problem")
    sums = {}
    for key, frame in merged.partition_by(by, as_dict=True).items() if by else [((), merged)]:
        y, n = (frame.select(f"{name}.{part}" for name in MEASURES).to_numpy() for part in "yn")
        totals = [(n > 0), y, n, y * y, y * n, n * n]
        rows = zip(*(total.sum(axis=0).tolist() for total in totals), strict=True)
        sums[key] = {name: Sums(*row) for name, row in zip(MEASURES, rows, strict=True)}
    return sums


def rates(sums: dict[str, Sums]) -> Rates:
    return {name: measure.estimate(sums[name]) for name, measure in MEASURES.items()}
