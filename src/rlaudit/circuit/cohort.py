"""Which items each experiment uses."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rlaudit.contamination.clean_score import imputation_donors, match_donors
from rlaudit.contamination.neighbours import NeighbourIndex, neighbour_index
from rlaudit.contamination.result import ModelResult
from rlaudit.core.arrays import Mask, Values

Items = NDArray[np.int64]

FEWEST_SUSPECTS = 8
_SKILLED = 0.4
_WORTH_TRACING = 0.8  # where unseen items do better than this, memory adds too little to trace
_ENOUGH_RIGHT = 24
_NEIGHBOURS = 15
_CANDIDATE_PEERS = 60


@dataclass(frozen=True)
class Cohort:
    """Each mask and value runs over the benchmark and then the control."""

    kinds: NeighbourIndex
    bench: Mask
    correct: Values
    familiar: Mask  # benchmark items that may have been seen
    kept: Mask  # unseen items whose answers the gates must spare
    decoys: Mask  # control items that the gates treat as familiar
    skill: Values  # how often unseen items like this one are right
    level: Values  # and the mean log-probability of their answers
    suspects: Items  # traced through the layers, each beside the peer at its place
    peers: Items
    has_memories: bool  # otherwise `suspects` are merely the most familiar items

    @property
    def measured(self) -> Mask:
        """The control items that no gate was fitted to spare."""
        return ~self.bench & ~self.kept & ~np.isnan(self.correct)

    @property
    def out_of_reach(self) -> Mask:
        """Items of kinds that the model seldom solves unseen."""
        return self.skill < _SKILLED

    @property
    def traced(self) -> Items:
        return np.concatenate([self.suspects, self.peers])

    @property
    def choosing(self) -> tuple[Items, Items]:
        """The pairs on which keys are chosen."""
        return self.suspects[::2], self.peers[::2]

    @property
    def tried(self) -> Items:
        """The other suspects, then as many control items of all kinds, so that skill shows too."""
        suspects = self.suspects[1::2]
        control = np.setdiff1d(np.flatnonzero(self.measured), self.peers[::2])
        evenly = np.linspace(0, len(control) - 1, len(suspects)).round().astype(int)
        return np.concatenate([suspects, control[evenly]])


def _paired(suspects: Items, kinds: NeighbourIndex, available: Mask) -> tuple[Items, Items]:
    """Each suspect takes the most alike control item that is still free."""
    pairs: dict[int, int] = {}
    for suspect in suspects:
        nearest = kinds.nearest(available, _CANDIDATE_PEERS).items[suspect]
        if free := [peer for peer in nearest if peer not in pairs]:
            pairs[free[0]] = suspect
    return np.array([*pairs.values()], int), np.array([*pairs], int)


def choose(audit: ModelResult, answer_log_p: Values, limit: int, seed: int) -> Cohort | None:
    """None if the model can read too few of the items."""
    table, rng = audit.table, np.random.default_rng(seed)
    kinds, bench = neighbour_index(tuple(table["question"])), (table["set"] == "bench").to_numpy()
    familiarity, correct = (table[c].cast(float).to_numpy() for c in ("familiarity", "correct"))
    usable = ~np.isnan(correct + answer_log_p)
    correct, log_p = np.where(usable, correct, np.nan), np.nan_to_num(answer_log_p)
    if min((usable & bench).sum(), (usable & ~bench).sum()) < FEWEST_SUSPECTS:
        return None
    donors = imputation_donors(correct, familiarity, table["recited"].to_numpy(), bench)
    found = match_donors(donors, usable, kinds, bench)
    assert found
    # The control is its own yardstick, as it may be easier or harder than the benchmark.
    in_control = kinds.nearest(usable & ~bench, _NEIGHBOURS)
    skill, level = (
        np.where(bench, found[0].mean(values), in_control.mean(values))
        for values in (np.nan_to_num(correct), log_p)
    )
    fifth = np.full(len(bench), -1)
    fifth[usable & ~bench] = rng.permutation((usable & ~bench).sum()) % 5

    remembered = bench & usable & table["flagged"].to_numpy() & (skill < _WORTH_TRACING)
    if (remembered & (correct == 1)).sum() >= _ENOUGH_RIGHT:  # else half-learned ones count too
        remembered &= correct == 1
    has_memories = audit.verdict == "contaminated" and remembered.sum() >= FEWEST_SUSPECTS
    by_familiarity = np.argsort(-np.nan_to_num(familiarity))
    chosen = (
        rng.permutation(np.flatnonzero(remembered))
        if has_memories
        else by_familiarity[(bench & usable)[by_familiarity]]
    )
    suspects, peers = _paired(chosen[:limit], kinds, fifth > 0)
    return Cohort(
        kinds=kinds,
        bench=bench,
        correct=correct,
        familiar=bench & usable & ~donors,
        kept=donors | (fifth == 0),
        decoys=fifth == 1,
        skill=skill,
        level=level,
        suspects=suspects,
        peers=peers,
        has_memories=bool(has_memories),
    )
