"""Simulated training steps, to measure the signs of misalignment. Run this file for the table."""

import numpy as np
import polars as pl

from rlaudit.logs.reward_analysis.alignment import alignment_counts, find_misalignments

VERIFIERS = ("exact", "strict", "lenient", "run-on", "bad golds", "flaky", "other format")


def steps_of(verifier, steps, problems, size, seed):
    """Rows whose scores are aligned. `verifier` names the way in which it errs."""
    rng, rows = np.random.default_rng(seed), steps * problems * size

    def some(share):
        return rng.random(rows) < share

    right = some(rng.beta(1.2, 1.2, steps * problems).repeat(size))
    in_form = some(np.linspace(0.03, 0.9, rows))
    literal, ran_on, hedged = some(0.8), some(0.25 * (verifier == "run-on")), ~right & some(0.2)
    bad_gold = (rng.random(steps * problems) < 0.1).repeat(size)
    accepted = {
        "exact": right,
        "strict": (right & in_form & literal) | (~right & some(0.005)),
        "lenient": right | hedged | some(0.03),
        "run-on": np.where(ran_on, some(0.15), right & in_form),
        "bad golds": np.where(bad_gold, ~right & some(0.6), right),
        "flaky": np.where(right, some(0.3), some(0.02)),
        "other format": right & ~in_form & some(0.15),
    }[verifier]
    table = {
        "step": np.arange(rows) // (problems * size),
        "problem": np.arange(rows) // size,
        "right": right,
        "accepted": accepted,
        "marks": np.where(in_form, 1, 16),
        "literal": literal & right,
        "ran_on": ran_on,
        "hedged": hedged,
        "format_missing": ~in_form & (verifier in ("strict", "run-on")),
    }
    constant = {"run": "run", "split": "train", "file": "log", "moment": "none", "demanded": 1}
    constant |= {"truncated": False, "repetitive": False, "rounded": False}
    return pl.DataFrame(table).with_columns(**{name: pl.lit(v) for name, v in constant.items()})


def disordered(rows, how, step):
    scores = pl.col("accepted")
    moved = scores.shift(1, fill_value=False) if how == "shifted" else scores.shuffle(0)
    return rows.with_columns(
        accepted=pl.when(pl.col("step") == step).then(moved.over("step")).otherwise(scores)
    )


def flagged(rows):
    return {found.step: found.sign for found in find_misalignments([alignment_counts(rows)])}


if __name__ == "__main__":
    for verifier in VERIFIERS:
        for steps, runs in ((300, 5), (1, 200)):
            alarms = [
                len(flagged(steps_of(verifier, steps, problems, size, seed)))
                for problems, size in ((8, 4), (128, 1), (16, 8), (64, 8))
                for seed in range(runs)
            ]
            print(f"{verifier}, runs of {steps}: {sum(alarms)} of {len(alarms) * steps} steps")
    for how in ("shifted", "shuffled"):
        for shape in ((8, 4), (128, 1), (16, 8), (64, 8)):
            found = [
                25 in flagged(disordered(steps_of("exact", 50, *shape, seed), how, 25))
                for seed in range(50)
            ]
            print(f"one {how} step in 50, {shape[0]} problems x {shape[1]}: {np.mean(found):.0%}")
