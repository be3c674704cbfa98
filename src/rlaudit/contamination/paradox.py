"""How losses move from the base to later checkpoints, on the benchmark against the control."""

from dataclasses import dataclass

import numpy as np

from rlaudit.contamination.likelihood import Likelihoods
from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.stats import Estimate, Sums, difference, mean, share

SPANS = ("question", "answer", "solution")
CELLS = {
    "both_right": (1, 1),
    "gained": (0, 1),
    "lost": (1, 0),
    "both_wrong": (0, 0),
}


@dataclass(frozen=True)
class LossChange:
    """Paired changes in mean loss per token, in nats. A perplexity ratio is its exponential."""

    checkpoint: str
    span: str
    bench: Estimate | None
    control: Estimate | None
    difference: Estimate | None


def losses(passes: list[Likelihoods], span: str) -> Values:
    parts = (getattr(seen, span) for seen in passes)
    return np.array([-part.log_p.mean() if part else np.nan for part in parts], float)


def loss_changes(series: list[tuple[str, list[Likelihoods]]], bench: Mask) -> list[LossChange]:
    (_, base), *later = series
    changes = []
    for name, passes in later:
        for span in SPANS:
            change = losses(passes, span) - losses(base, span)
            ours, theirs = (
                mean(sums_without_nan(change[bench])),
                mean(sums_without_nan(change[~bench])),
            )
            if ours:
                changes.append(LossChange(name, span, ours, theirs, difference(ours, theirs)))
    return changes


def shows_paradox(changes: list[LossChange]) -> bool:
    """At the last checkpoint, answers gained more than the control's while questions lost."""
    last = {
        change.span: change for change in changes if change.checkpoint == changes[-1].checkpoint
    }
    if not {"question", "answer"} <= last.keys():
        return False
    question, answer, gap = last["question"].bench, last["answer"].bench, last["answer"].difference
    falls = all(e and e.high is not None and e.high < 0 for e in (answer, gap))
    return bool(falls and question and question.low is not None and question.low > 0)


def cells(before: Values, after: Values) -> dict[str, Estimate | None]:
    graded = ~np.isnan(before + after)
    return {
        name: share(Sums.of(((before == was) & (after == now))[graded].tolist()))
        for name, (was, now) in CELLS.items()
    }
