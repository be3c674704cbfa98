"""Do a file's scores belong to the rows that they stand beside?"""

from dataclasses import dataclass

import polars as pl

from rlaudit.stats import wilson

LAGS = (-4, -3, -2, -1, 1, 2, 3, 4)
_ENOUGH = 10


@dataclass(frozen=True)
class Misalignment:
    file: str
    step: int | None
    sign: str  # "shifted", "unrelated" or "wrong_rows"
    detail: str


def alignment_counts(batch: pl.DataFrame) -> pl.DataFrame:
    """Counts per file and step, which add up over batches."""
    accepted, right = pl.col("accepted"), pl.col("right")
    known = accepted.is_not_null() & right.is_not_null()
    in_form = (pl.col("marks") & pl.col("demanded")) > 0
    answered = pl.col("answer_start").is_not_null() & (pl.col("format") != "prose")
    counts = {
        "n": known,
        "right": known & right,
        "paid": known & accepted,
        "right_paid": right & accepted,
        "right_in_form": known & right & in_form,
        "paid_in_form": known & accepted & in_form,
        "demanding": known & (pl.col("demanded") > 0),
        "follows_form": known & (accepted == answered),
    }
    for lag in LAGS:
        counts[f"pairs{lag}"] = accepted.shift(-lag).is_not_null() & right.is_not_null()
        counts[f"agree{lag}"] = accepted.shift(-lag) == right
    return batch.group_by("file", "step").agg(
        **{name: e.sum().cast(pl.Int64) for name, e in counts.items()}
    )


def _sign(c: dict[str, int]) -> tuple[str, str] | None:
    n, right, paid, right_paid = c["n"], c["right"], c["paid"], c["right_paid"]
    wrong, wrong_paid = n - right, paid - right_paid
    errors = wrong_paid + right - right_paid
    lag = min(LAGS, key=lambda lag: c[f"pairs{lag}"] - c[f"agree{lag}"])
    errors_at_lag = c[f"pairs{lag}"] - c[f"agree{lag}"]
    both_ways = min(wrong_paid, right - right_paid) >= 3
    if both_ways and errors >= _ENOUGH and 4 * errors_at_lag <= errors:
        return "shifted", (
            f"{errors} scores disagree with their own row, but only {errors_at_lag} with the row "
            f"{abs(lag)} {'above' if lag > 0 else 'below'}"
        )
    if min(right, wrong, paid, n - paid) >= _ENOUGH and both_ways:
        (_, most_right), (least_wrong, _) = (
            wilson(right_paid / right, right),
            wilson(wrong_paid / wrong, wrong),
        )
        gap = right_paid / right - wrong_paid / wrong
        if gap < 0.25 and most_right - least_wrong < 0.55 and c["follows_form"] < 0.9 * n:
            alike = "shuffled or random" if gap > -0.25 else "inverted"
            return "unrelated", (
                f"{right_paid / right:.0%} of right answers and {wrong_paid / wrong:.0%} of wrong ones "
                f"are accepted, as if the scores were {alike}"
            )
    if c["demanding"] == n and paid and not c["paid_in_form"] and c["right_in_form"]:
        if 2 * right_paid < right and paid <= 3 * c["right_in_form"]:
            return "wrong_rows", (
                f"none of the {paid} accepted rollouts uses the format that the prompt demands, and "
                f"none of the {c['right_in_form']} right answers that do use it is accepted"
            )
    return None


def misalignments(counts: list[pl.DataFrame]) -> list[Misalignment]:
    totals = pl.concat(counts).group_by("file", "step", maintain_order=True).sum()
    rows = totals.filter(pl.col("n") > 0).sort("file", "step").iter_rows(named=True)
    return [Misalignment(row["file"], row["step"], *sign) for row in rows if (sign := _sign(row))]
