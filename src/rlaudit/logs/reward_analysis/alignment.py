"""Detect scores that are logged beside the wrong rows: shifted, shuffled or inverted.

Uses only rollouts with no other known cause of error. A strict or lenient verifier errs on the
others, and so is not mistaken for a log that is out of order. The thresholds are round numbers,
set by hand; tests/logs/statistics/simulated_steps.py measures their false alarms and power.
"""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import polars as pl

from rlaudit.logs.reward_analysis.columns import (
    ACCEPTED,
    CLEARLY_RIGHT,
    CLEARLY_WRONG,
    IN_DEMANDED_FORMAT,
    RIGHT,
)

_KEYS = ("run", "split", "file", "step")
_LAGS = (-4, -3, -2, -1, 1, 2, 3, 4)  # the shifts that are tried, in rows
_MIN_COUNT = 8  # of errors, and of each margin of the table of right against accepted
_MIN_PROBLEMS = 3  # with errors of each kind: one or two may have wrong golds
_MIN_LAG_COVERAGE = 0.75  # of the rows, which must have a scored row at that lag
_SHIFT_GAIN = 5  # the right shift leaves at most one in this many of the errors
_FALSE_ALARM_RATE = 0.01  # per run, divided among its steps
# Odds ratios of acceptance, right answers to wrong: below the first, the scores are unrelated to
# the answers; a working verifier reaches the second.
_UNRELATED_ODDS, _WORKING_ODDS = 2.5, 20
_POOLED_Z = 2  # standard errors, for the one test that pools a run's steps
_MAX_EXPONENT = 50  # keeps `exp` from overflowing
_MAX_LUCK = 0.2  # if it is less likely that only right answers were accepted, the reward sees them

StepCounts = Counter[str]


class _Symptom(NamedTuple):
    sign: str
    detail: str


@dataclass(frozen=True)
class Misalignment:
    file: str
    step: int | None
    sign: str  # "shifted", "unrelated" or "wrong_rows"
    detail: str


def alignment_counts(batch: pl.DataFrame) -> pl.DataFrame:
    """Counts per file and step, which add up over batches."""
    is_clear, is_scored = pl.col("is_clear"), ACCEPTED.is_not_null()
    # A verifier may find the demanded format in text that we do not grade.
    has_demand = (pl.col("demanded") > 0) & ~pl.col("ran_on") & ~pl.col("truncated")
    has_demand &= ~pl.col("repetitive") & is_scored & RIGHT.is_not_null()
    in_format = has_demand & IN_DEMANDED_FORMAT
    conditions = {
        "right_accepted": is_clear & RIGHT & ACCEPTED,
        "right_rejected": is_clear & RIGHT & ~ACCEPTED,
        "wrong_accepted": is_clear & ~RIGHT & ACCEPTED,
        "wrong_rejected": is_clear & ~RIGHT & ~ACCEPTED,
        "demand": has_demand,
        "demand_right": has_demand & RIGHT,
        "demand_accepted": has_demand & ACCEPTED,
        "demand_right_accepted": has_demand & RIGHT & ACCEPTED,
        "right_in_format": in_format & RIGHT,
        "accepted_in_format": in_format & ACCEPTED,
    }
    for lag in _LAGS:
        same_file = pl.col("file").shift(-lag) == pl.col("file")
        conditions[f"pairs{lag}"] = is_clear & is_scored.shift(-lag) & same_file
        conditions[f"errors{lag}"] = is_clear & (ACCEPTED.shift(-lag) != RIGHT) & same_file
    problem_counts = {
        f"{name}_problems": pl.col("problem").filter(name).n_unique()
        for name in ("right_rejected", "wrong_accepted")
    }
    return (
        batch.lazy()
        .with_columns(is_clear=CLEARLY_RIGHT | CLEARLY_WRONG)
        .select(*_KEYS, "problem", **conditions)
        .group_by(_KEYS)
        .agg(pl.col(*conditions).sum(), **problem_counts)
        .with_columns(pl.col(*conditions, *problem_counts).cast(pl.Int64))
        .collect()
    )


def _errors(counts: StepCounts) -> int:
    return counts["right_rejected"] + counts["wrong_accepted"]


def _errs_both_ways(counts: StepCounts) -> bool:
    problems = min(counts["right_rejected_problems"], counts["wrong_accepted_problems"])
    return problems >= _MIN_PROBLEMS and _errors(counts) >= _MIN_COUNT


def _odds_ratio(counts: StepCounts, z: float = 0) -> float:
    """With the Haldane-Anscombe correction, and moved by `z` standard errors."""
    names = ("right_accepted", "wrong_rejected", "right_rejected", "wrong_accepted")
    cells = [counts[name] + 0.5 for name in names]
    # One wrong gold makes a whole problem's rollouts err together.
    problems = counts["right_rejected_problems"] + counts["wrong_accepted_problems"]
    variance = sum(1 / cell for cell in cells) * max(1, _errors(counts)) / max(1, problems)
    ratio = math.prod(cells[:2]) / math.prod(cells[2:])
    return ratio * math.exp(min(_MAX_EXPONENT, z * math.sqrt(variance)))


def _test_shifted(counts: StepCounts) -> _Symptom | None:
    rows = _errors(counts) + counts["right_accepted"] + counts["wrong_rejected"]
    lags = [lag for lag in _LAGS if counts[f"pairs{lag}"] >= _MIN_LAG_COVERAGE * rows]
    if not lags or not _errs_both_ways(counts):
        return None
    best_lag = min(lags, key=lambda lag: counts[f"errors{lag}"])
    errors_left = counts[f"errors{best_lag}"]
    if _SHIFT_GAIN * errors_left > _errors(counts):
        return None
    return _Symptom(
        "shifted",
        f"{_errors(counts)} scores disagree with their own row, but only {errors_left} with the "
        f"row {abs(best_lag)} {'above' if best_lag > 0 else 'below'}",
    )


def _test_unrelated(counts: StepCounts, z: float, expected_odds: float) -> _Symptom | None:
    right = counts["right_accepted"] + counts["right_rejected"]
    wrong = counts["wrong_accepted"] + counts["wrong_rejected"]
    accepted = counts["right_accepted"] + counts["wrong_accepted"]
    rejected = right + wrong - accepted
    if min(right, wrong, accepted, rejected) < _MIN_COUNT or not _errs_both_ways(counts):
        return None
    upper_limit = _odds_ratio(counts, z)
    if _odds_ratio(counts) >= _UNRELATED_ODDS or upper_limit >= expected_odds:
        return None
    pattern = "inverted" if upper_limit < 1 / _UNRELATED_ODDS else "shuffled or random"
    return _Symptom(
        "unrelated",
        f"{counts['right_accepted'] / right:.0%} of plainly right answers and "
        f"{counts['wrong_accepted'] / wrong:.0%} of plainly wrong ones are accepted, as if the "
        f"scores were {pattern}",
    )


def _test_wrong_rows(counts: StepCounts) -> _Symptom | None:
    """About as many rollouts are accepted as a strict verifier would accept, but not those."""
    accepted, expected = counts["demand_accepted"], counts["right_in_format"]
    if counts["accepted_in_format"] or min(accepted, expected) < 2:
        return None
    if max(accepted, expected) > 2 * min(accepted, expected):
        return None
    accuracy = counts["demand_right"] / counts["demand"]
    right_accepted = counts["demand_right_accepted"]
    follows_answers = right_accepted == accepted and accuracy**accepted < _MAX_LUCK
    if follows_answers or 2 * right_accepted >= counts["demand_right"]:
        return None
    return _Symptom(
        "wrong_rows",
        f"none of the {accepted} accepted rollouts uses the format that the prompt demands, and "
        f"none of the {expected} right answers that do use it is accepted",
    )


def _test_against_others(step: StepCounts, others: StepCounts, step_count: int) -> _Symptom | None:
    """A symptom that the run's other steps do not explain, with a Bonferroni correction."""
    alpha = _FALSE_ALARM_RATE / step_count
    z = -NormalDist().inv_cdf(alpha)
    if symptom := _test_unrelated(step, z, min(_WORKING_ODDS, _odds_ratio(others))):
        return symptom
    accepted_out_of_format = others["demand_accepted"] - others["accepted_in_format"]
    out_of_format_rate = (accepted_out_of_format + 1) / (others["demand_accepted"] + 1)
    is_significant = out_of_format_rate ** step["demand_accepted"] < alpha
    return _test_wrong_rows(step) if is_significant else None


def _is_consistent_with(step: StepCounts, sign: str) -> bool:
    if sign == "wrong_rows":
        return step["demand_accepted"] > 0
    if not _errors(step):
        return False
    return sign == "shifted" or _odds_ratio(step, -_POOLED_Z) < _UNRELATED_ODDS


def _symptoms(steps: list[StepCounts]) -> list[_Symptom | None]:
    """Steps too small to show a symptom alone are pooled, and get the pool's if they fit it."""
    total = sum(steps, StepCounts())
    symptoms = [
        _test_shifted(step) or _test_against_others(step, total - step, len(steps))
        for step in steps
    ]
    pairs = list(zip(steps, symptoms, strict=True))
    pool = sum((step for step, symptom in pairs if not symptom), StepCounts())
    pooled = (
        _test_shifted(pool)
        or _test_unrelated(pool, _POOLED_Z, _WORKING_ODDS / 2)
        or _test_wrong_rows(pool)
    )
    if not pooled:
        return symptoms
    if len(steps) > 1:
        pooled = pooled._replace(detail=f"taken with the run's other steps, {pooled.detail}")
    return [
        symptom or (pooled if _is_consistent_with(step, pooled.sign) else None)
        for step, symptom in pairs
    ]


def find_misalignments(counts: list[pl.DataFrame]) -> list[Misalignment]:
    totals = pl.concat(counts).group_by(_KEYS).sum().sort("run", "split", "step", "file")
    misalignments = []
    for run in totals.partition_by("run", "split"):
        symptoms = _symptoms([StepCounts(row) for row in run.drop(_KEYS).iter_rows(named=True)])
        for file, step, symptom in zip(run["file"], run["step"], symptoms, strict=True):
            if symptom:
                misalignments.append(Misalignment(file, step, *symptom))
    return misalignments
