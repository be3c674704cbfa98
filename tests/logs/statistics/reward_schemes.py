"""Simulated runs in which the verdict behind each reward is known. Run this file for the table."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rlaudit.verifier.acceptance import infer_rule


class Run(NamedTuple):
    passed: np.ndarray  # the verifier's verdict
    formatted: np.ndarray
    used: np.ndarray  # the share of the length limit
    rng: np.random.Generator

    @property
    def sign(self):
        return 2.0 * self.passed - 1

    @property
    def overlong(self):
        return np.clip((self.used - 0.8) / 0.2, 0, 1)

    @property
    def cosine(self):
        return (1 + np.cos(np.pi * self.used)) / 2


SCHEMES = {
    "0/1": lambda r: 1.0 * r.passed,
    "-1/1": lambda r: r.sign,
    "0/5": lambda r: 5.0 * r.passed,
    "0/100": lambda r: 100.0 * r.passed,
    "dapo": lambda r: r.sign - r.overlong,
    "dapo, all or nothing": lambda r: r.sign - (r.used > 0.9),
    "0/1 less overlong": lambda r: r.passed - r.overlong,
    "0/1 less 0.2 x length": lambda r: r.passed - 0.2 * r.used,
    "0/1 less length": lambda r: r.passed - r.used,
    "0, 0.1, 1": lambda r: np.where(r.passed, 1, 0.1 * r.formatted),
    "bonus 0.1": lambda r: r.passed + 0.1 * r.formatted,
    "bonus 0.5": lambda r: r.passed + 0.5 * r.formatted,
    "bonus 1": lambda r: r.passed + 1.0 * r.formatted,
    "bonus 0.5 less overlong": lambda r: r.passed + 0.5 * r.formatted - r.overlong,
    "-1, -0.5, 1": lambda r: np.where(r.passed, 1, np.where(r.formatted, -0.5, -1)),
    "0/1 less 1 for format": lambda r: r.passed - 1.0 * ~r.formatted,
    "logic-rl": lambda r: np.where(
        r.passed, 3, np.where(r.formatted, r.rng.choice([-0.5, -0.5, -1], len(r.used)), -3)
    ),
    "cosine": lambda r: np.where(r.passed, 0.5 + 0.5 * r.cosine, -0.5 - 0.5 * r.cosine),
    "cosine, wide": lambda r: np.where(r.passed, 1 + r.cosine, -10 * r.cosine),
}
# These hold no verdict, so any error read from them is false.
NO_VERIFIER = {
    "reward model": lambda r: r.sign + r.rng.normal(size=len(r.used)),
    "reward model, 0 to 1": lambda r: 1 / (1 + np.exp(-r.sign - r.rng.normal(size=len(r.used)))),
    "rating, 1 to 10": lambda r: r.rng.normal(5.5 + 1.5 * r.sign, 2).round().clip(1, 10),
    "uniform noise": lambda r: r.rng.random(len(r.used)),
    "constant": lambda r: np.full(len(r.used), 0.5),
    "format alone": lambda r: 0.5 * r.formatted,
}


def simulate(scheme, rows, seed, error_rate=0.0, visible=True, accuracy=None):
    """`visible`: whether the text's length and marks show what shaping responded to."""
    rng = np.random.default_rng([seed, rows])
    right = rng.random(rows) < (rng.uniform(0.2, 0.8) if accuracy is None else accuracy)
    passed = right ^ (rng.random(rows) < error_rate)
    formatted = rng.random(rows) < rng.uniform(0.3, 0.95) - 0.1 * ~right
    used = np.minimum(1, rng.lognormal(np.log(rng.uniform(0.25, 0.5)) + 0.2 * ~right, 0.6))
    reward = (SCHEMES | NO_VERIFIER)[scheme](Run(passed, formatted, used, rng))
    length = 4_000 * (used if visible else rng.permutation(used)) * rng.uniform(0.9, 1.1, rows)
    return pl.DataFrame(
        {
            "signal": reward.astype(float).round(6),
            "right": right,
            "passed": right if scheme in NO_VERIFIER else passed,
            "length": length.astype(np.int32),
            "marks": np.where(formatted | (not visible), 1, 64).astype(np.int32),
        }
    )


class Outcome(NamedTuple):
    false: int  # errors reported that the verifier did not make
    found: int
    planted: int
    decided: int
    looks_binary: bool


def audit(run):
    levels = set(run["signal"].unique())
    rule = infer_rule(run)
    accepted = run.select(rule.accepted()).to_series()
    known, right, passed = (
        c.to_numpy() for c in (accepted.is_not_null(), run["right"], run["passed"])
    )
    flagged, planted = known & (accepted.fill_null(False).to_numpy() != right), passed != right
    counts = (flagged & ~planted, flagged & planted, planted, known)
    return Outcome(*(int(c.sum()) for c in counts), len(levels) <= 2)


if __name__ == "__main__":
    for name in SCHEMES | NO_VERIFIER:
        cells = [name]
        for sizes in ([6 + seed % 35 for seed in range(500)], [2_000] * 50):
            outcomes = [
                audit(simulate(name, rows, seed, (0.08 if rows < 50 else 0.02) * (seed % 2), shown))
                for seed, rows in enumerate(sizes, 1_000)
                for shown in (True, False)
            ]
            misread = [o.looks_binary for o in outcomes if o.false]
            cells.append(f"{misread.count(False)} + {misread.count(True)}")
            for shown in (outcomes[::2], outcomes[1::2]):
                found, planted = (sum(o[i] for o in shown) for i in (1, 2))
                cells.append(f"{found / planted:.0%}" if planted else "")
        print("|", " | ".join(cells), "|")
