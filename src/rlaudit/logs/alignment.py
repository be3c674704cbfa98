"""Do a file's scores belong to the rows that they stand beside?

Only plain rollouts testify: those that any working verifier grades as we do. A strict or lenient
verifier errs on the others, and so does not pass for a log that is out of order.
"""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

import polars as pl

from rlaudit.logs.causes import IN_FORM, PLAIN_RIGHT, PLAIN_WRONG, accepted, right

LAGS = (-4, -3, -2, -1, 1, 2, 3, 4)
_KEYS = ("run", "split", "file", "step")
_ENOUGH = 8
_FALSE_ALARM = 0.01  # shared among the steps of a run
# The odds of acceptance for a right answer over those for a wrong one.
_UNRELATED_ODDS, _WORKING_ODDS = 2.5, 20

Counts = Counter[str]
Sign = tuple[str, str]  # its name, and the evidence in words


@dataclass(frozen=True)
class Misalignment:
    file: str
    step: int | None
    sign: str  # "shifted", "unrelated" or "wrong_rows"
    detail: str


def alignment_counts(batch: pl.DataFrame) -> pl.DataFrame:
    """Counts per file and step, which add up over batches."""
    plain, known = pl.col("plain"), accepted.is_not_null()
    # A verifier may find the demanded format in text that we do not grade.
    demanding = (pl.col("demanded") > 0) & ~pl.col("ran_on") & ~pl.col("truncated")
    demanding &= known & right.is_not_null()
    in_form = demanding & IN_FORM
    tests = {
        "right_paid": plain & right & accepted,
        "right_unpaid": plain & right & ~accepted,
        "wrong_paid": plain & ~right & accepted,
        "wrong_unpaid": plain & ~right & ~accepted,
        "demanding": demanding,
        "demanding_right": demanding & right,
        "demanding_paid": demanding & accepted,
        "demanding_right_paid": demanding & right & accepted,
        "right_in_form": in_form & right,
        "paid_in_form": in_form & accepted,
    }
    for lag in LAGS:
        same_file = pl.col("file").shift(-lag) == pl.col("file")
        tests[f"pairs{lag}"] = plain & known.shift(-lag) & same_file
        tests[f"errors{lag}"] = plain & (accepted.shift(-lag) != right) & same_file
    problems = {
        f"{name}_problems": pl.col("problem").filter(name).n_unique()
        for name in ("right_unpaid", "wrong_paid")
    }
    return (
        batch.lazy()
        .with_columns(plain=PLAIN_RIGHT | PLAIN_WRONG)
        .select(*_KEYS, "problem", **tests)
        .group_by(_KEYS)
        .agg(pl.col(*tests).sum(), **problems)
        .with_columns(pl.col(*tests, *problems).cast(pl.Int64))
        .collect()
    )


def _errors(c: Counts) -> int:
    return c["right_unpaid"] + c["wrong_paid"]


def _errs_both_ways(c: Counts) -> bool:
    return min(c["right_unpaid_problems"], c["wrong_paid_problems"]) >= 3 and _errors(c) >= _ENOUGH


def _odds(c: Counts, z: float = 0) -> float:
    """The odds ratio of acceptance, moved by `z` standard errors."""
    a, b, d, e = (c[n] + 0.5 for n in ("right_paid", "wrong_unpaid", "right_unpaid", "wrong_paid"))
    # One wrong gold makes a whole problem's rollouts err together.
    problems = c["right_unpaid_problems"] + c["wrong_paid_problems"]
    variance = (1 / a + 1 / b + 1 / d + 1 / e) * max(1, _errors(c)) / max(1, problems)
    return a * b / (d * e) * math.exp(min(50, z * math.sqrt(variance)))


def _shifted(c: Counts) -> Sign | None:
    rows = _errors(c) + c["right_paid"] + c["wrong_unpaid"]
    lags = [lag for lag in LAGS if c[f"pairs{lag}"] >= 0.75 * rows]
    if not lags or not _errs_both_ways(c):
        return None
    lag = min(lags, key=lambda lag: c[f"errors{lag}"])
    if 5 * c[f"errors{lag}"] > _errors(c):
        return None
    return "shifted", (
        f"{_errors(c)} scores disagree with their own row, but only {c[f'errors{lag}']} with the "
        f"row {abs(lag)} {'above' if lag > 0 else 'below'}"
    )


def _unrelated(c: Counts, z: float, expected_odds: float) -> Sign | None:
    right, wrong = c["right_paid"] + c["right_unpaid"], c["wrong_paid"] + c["wrong_unpaid"]
    paid = c["right_paid"] + c["wrong_paid"]
    if min(right, wrong, paid, right + wrong - paid) < _ENOUGH or not _errs_both_ways(c):
        return None
    if _odds(c) >= _UNRELATED_ODDS or _odds(c, z) >= expected_odds:
        return None
    alike = "inverted" if _odds(c, z) < 1 / _UNRELATED_ODDS else "shuffled or random"
    return "unrelated", (
        f"{c['right_paid'] / right:.0%} of plainly right answers and {c['wrong_paid'] / wrong:.0%} "
        f"of plainly wrong ones are accepted, as if the scores were {alike}"
    )


def _wrong_rows(c: Counts) -> Sign | None:
    """As many scores were paid as a strict verifier would pay, but none where it would pay them."""
    paid, deserving = c["demanding_paid"], c["right_in_form"]
    if c["paid_in_form"] or min(paid, deserving) < 2 or not 0.5 <= paid / deserving <= 2:
        return None
    accuracy, right_paid = c["demanding_right"] / c["demanding"], c["demanding_right_paid"]
    follows_answers = right_paid == paid and accuracy**paid < 0.2
    if follows_answers or 2 * right_paid >= c["demanding_right"]:
        return None
    return "wrong_rows", (
        f"none of the {paid} accepted rollouts uses the format that the prompt demands, and "
        f"none of the {deserving} right answers that do use it is accepted"
    )


def _stands_out(step: Counts, others: Counts, steps: int) -> Sign | None:
    """A sign that the run's other steps, and the number of steps looked at, cannot explain."""
    chance = _FALSE_ALARM / steps
    z = -NormalDist().inv_cdf(chance)
    if sign := _unrelated(step, z, min(_WORKING_ODDS, _odds(others))):
        return sign
    off_form = (others["demanding_paid"] - others["paid_in_form"] + 1) / (
        others["demanding_paid"] + 1
    )
    return _wrong_rows(step) if off_form ** step["demanding_paid"] < chance else None


def _signs(steps: list[Counts]) -> list[Sign | None]:
    """Steps too small to show a sign alone take that of the run, unless they speak against it."""
    total = sum(steps, Counts())
    signs = [_shifted(step) or _stands_out(step, total - step, len(steps)) for step in steps]
    rest = sum((step for step, sign in zip(steps, signs, strict=True) if not sign), Counts())
    common = _shifted(rest) or _unrelated(rest, 2, _WORKING_ODDS / 2) or _wrong_rows(rest)
    if not common:
        return signs
    if len(steps) > 1:
        common = common[0], f"taken with the run's other steps, {common[1]}"
    return [
        sign or (common if _bears_out(step, common[0]) else None)
        for step, sign in zip(steps, signs, strict=True)
    ]


def _bears_out(step: Counts, sign: str) -> bool:
    if sign == "wrong_rows":
        return step["demanding_paid"] > 0
    return _errors(step) > 0 and (sign == "shifted" or _odds(step, -2) < _UNRELATED_ODDS)


def misalignments(counts: list[pl.DataFrame]) -> list[Misalignment]:
    totals = pl.concat(counts).group_by(_KEYS).sum().sort("run", "split", "step", "file")
    found = []
    for run in totals.partition_by("run", "split"):
        signs = _signs([Counts(row) for row in run.drop(_KEYS).iter_rows(named=True)])
        places = zip(run["file"], run["step"], signs, strict=True)
        found += [Misalignment(file, step, *sign) for file, step, sign in places if sign]
    return found
