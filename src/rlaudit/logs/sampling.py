"""Seeded random samples of the rollouts behind each finding, and of each stratum for review."""

from collections import Counter

import numpy as np
import polars as pl

from rlaudit.logs.causes import REWARD_ERROR, RIGHT_REJECTED, WRONG_ACCEPTED, accepted, right
from rlaudit.logs.measures import NO_ANSWER, regraded

EXAMPLES_PER_TOPIC = 40
_MIN_PER_CAUSE = 12

TOPICS = {
    "wrong_accepted": WRONG_ACCEPTED,
    "right_rejected": RIGHT_REJECTED,
    "misaligned": (pl.col("misaligned") > 0) & (accepted | (pl.col("cause") == "misaligned")),
    "inverted": pl.col("outranks"),
    "suspect_gold": pl.col("suspect_gold"),
    "oops": pl.col("moment") == "oops",
    "aha": pl.col("moment") == "aha",
    "stalled": pl.col("moment") == "stalled",
    "false_step": pl.col("reasoning_fault") == "false_step",
    "unsupported_answer": pl.col("reasoning_fault") == "unsupported_answer",
    "truncated": pl.col("truncated"),
    "repetitive": pl.col("repetitive"),
    "ran_on": pl.col("ran_on"),
    "no_answer": NO_ANSWER,
    "no_signal": pl.col("no_signal") & pl.col("leads_group"),
    "undecided": right.is_null() & regraded,
    "unsure": pl.col("unsure"),
    "disputed": pl.col("disputed"),
    "not_regraded": ~regraded & pl.col("has_gold") & (pl.col("unchecked") != "disputed"),
    "no_gold": ~pl.col("has_gold"),
    "acceptance_unknown": accepted.is_null() & pl.col("reward").is_not_null(),
}
_MINOR = {
    "truncated",
    "repetitive",
    "ran_on",
    "no_answer",
    "no_signal",
    "no_gold",
    "not_regraded",
    "acceptance_unknown",
}

STRATUM = pl.coalesce(
    pl.when(right.is_null()).then(pl.lit("undecided")),
    REWARD_ERROR,
    pl.when(pl.col("moment") != "none").then("moment"),
    pl.when(pl.col("reasoning_fault").is_not_null()).then(pl.lit("reasoning_fault")),
    pl.when(right).then(pl.lit("unflagged_right")),
    pl.lit("unflagged_wrong"),
)
_KEPT = (
    "index draw file_number row sample line offset length step reward accepted cause right moment "
    "reasoning_fault task verdict reason"
).split()


def _mixed(values: np.ndarray) -> np.ndarray:
    """SplitMix64: unlike a library's hash, it gives the same sample in every version."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ (values >> np.uint64(31)))


class Sampler:
    """Each rollout draws a number from its identity; a sample is the rollouts with the lowest."""

    def __init__(self, seed: int, per_stratum: int, wanted: pl.DataFrame | None = None) -> None:
        self.seed, self.per_stratum, self.wanted = seed, per_stratum, wanted
        self.topic_sizes: Counter[str] = Counter()
        self.stratum_sizes: Counter[str] = Counter()
        self._topics: list[pl.DataFrame] = []
        self._strata: list[pl.DataFrame] = []
        self._labelled: list[pl.DataFrame] = []

    def _with_draws(self, pile: pl.DataFrame) -> pl.DataFrame:
        draw = np.full(len(pile), self.seed % 2**64, np.uint64)
        for name in ("problem", "step", "row", "sample", "length"):
            draw = _mixed(draw + pile[name].fill_null(0).to_numpy().astype(np.uint64))
        return pile.with_columns(draw=pl.Series(draw), stratum=STRATUM).sort("draw", "index")

    def offer(self, pile: pl.DataFrame, pinned: list[int]) -> None:
        """`pinned` rollouts are kept whatever they draw."""
        pile = self._with_draws(pile)
        found = [pile.filter(pl.col("index").is_in(pinned)).select(*_KEPT, topic=pl.lit("pinned"))]
        for topic, test in TOPICS.items():
            members = pile.filter(test).select(*_KEPT, topic=pl.lit(topic))
            self.topic_sizes[topic] += len(members)
            found.append(members)
        self._topics = [self._thinned(pl.concat(self._topics + found))]
        graded = pile.filter(pl.col("has_gold") | regraded).select(*_KEPT, "stratum")
        self.stratum_sizes.update(dict(graded["stratum"].value_counts().rows()))
        strata = pl.concat([*self._strata, graded]).sort("draw", "index")
        self._strata = [strata.filter(pl.int_range(pl.len()).over("stratum") < self.per_stratum)]
        if self.wanted is not None:
            self._labelled.append(graded.join(self.wanted, on=["file_number", "row", "sample"]))

    @staticmethod
    def _thinned(rows: pl.DataFrame) -> pl.DataFrame:
        place, topic = pl.int_range(pl.len()), pl.col("topic")
        quota = pl.when(topic.is_in(_MINOR)).then(_MIN_PER_CAUSE).otherwise(EXAMPLES_PER_TOPIC)
        by_cause = topic.is_in(["wrong_accepted", "right_rejected"]) & (
            place.over("topic", "cause") < _MIN_PER_CAUSE
        )
        keep = (place.over("topic") < quota) | by_cause | (topic == "pinned")
        return rows.sort("draw", "index").filter(keep)

    @property
    def examples(self) -> pl.DataFrame:
        return self._topics[0]

    @property
    def strata(self) -> pl.DataFrame:
        return self._strata[0]

    @property
    def labelled(self) -> pl.DataFrame:
        return pl.concat(self._labelled).sort("index")
