"""The rates of `rlaudit logs`, for rollouts that arrive a batch at a time."""

from collections import defaultdict
from typing import Any

import polars as pl

from rlaudit.logs.disputes import DisputeCounts, TaskKey, evidence_in
from rlaudit.logs.fact_row import FACTS, ScanSettings, fact_row
from rlaudit.logs.judging import SAMPLED, Disputes, with_acceptance, with_correctness
from rlaudit.logs.measures import MEASURES
from rlaudit.logs.reading.rollout import Rollout
from rlaudit.logs.scales import AcceptanceRules

_RATES = (
    "accuracy accepted wrong_accepted right_rejected undecided no_answer truncated repetitive "
    "ran_on oops aha stalled"
).split()
_SCHEMA = {name: FACTS[name] for name in (*SAMPLED, "truncated", "repetitive", "ran_on")}
_WINDOW = 8_192  # rollouts: enough to infer a shaped reward's rule, and few enough for every step


class LiveRates:
    """Applies to each batch the acceptance rule that is inferred from the latest rollouts."""

    def __init__(self, accept_above: float | None) -> None:
        self.accept_above = accept_above
        self._evidence: dict[TaskKey, DisputeCounts] = defaultdict(DisputeCounts)
        self._recent = with_correctness(pl.DataFrame(schema=_SCHEMA), [])

    def update(self, rollouts: list[Rollout]) -> dict[str, list[float]]:
        """For each rate, a 1 or a 0 for each of these rollouts that is in its denominator."""
        rows: list[dict[str, Any]] = []
        for rollout in rollouts:
            facts, question, _ = fact_row(rollout, ScanSettings(), sampled=False)
            rows.append(facts | {"run": "", "task": rollout.task, "problem": hash(question)})
        batch = with_correctness(pl.DataFrame(rows, _SCHEMA), [])
        self._recent = pl.concat([self._recent.tail(_WINDOW), batch], rechunk=True)
        batch = with_acceptance(batch, AcceptanceRules.of(self._recent, self.accept_above))
        for key, counts in evidence_in(batch).items():
            self._evidence[key] += counts
        batch = Disputes.of(self._evidence).applied(batch)
        return {
            name: batch.filter(MEASURES[name].among)
            .select(MEASURES[name].value.cast(float))
            .to_series()
            .to_list()
            for name in _RATES
        }
