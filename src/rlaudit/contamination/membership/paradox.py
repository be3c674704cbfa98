"""How losses move from the base to later checkpoints: the perplexity paradox (Yan et al., 2026).

Its signature is that answers grow likelier under RL while the rest of the text grows less likely.
The paper's code scores the trained model's own responses, on the items that it gained. Any model
favours its own output, so here the question, the gold and the solution are scored apart, on all
items, and each change is set against the control's.
"""

from dataclasses import dataclass

import numpy as np

from rlaudit.contamination.membership.likelihood import ItemLikelihoods
from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.stats import Estimate, difference, fell, mean, rose

SPANS = ("question", "answer", "solution")


@dataclass(frozen=True)
class LossChange:
    """Paired changes in mean loss per token, in nats. A perplexity ratio is its exponential."""

    checkpoint: str
    span: str
    bench: Estimate | None
    control: Estimate | None
    difference: Estimate | None


def losses(likelihoods: list[ItemLikelihoods], span: str) -> Values:
    """Each item's mean loss per token over one of `SPANS`, or NaN."""
    spans = (getattr(item, span) for item in likelihoods)
    return np.array([-scored.log_p.mean() if scored else np.nan for scored in spans], float)


def loss_changes(series: list[tuple[str, list[ItemLikelihoods]]], bench: Mask) -> list[LossChange]:
    """`series` holds each checkpoint's name and likelihoods, the base first."""
    (_, base), *later = series
    changes = []
    for name, likelihoods in later:
        for span in SPANS:
            change = losses(likelihoods, span) - losses(base, span)
            on_bench = mean(sums_without_nan(change[bench]))
            on_control = mean(sums_without_nan(change[~bench]))
            if on_bench:
                gap = difference(on_bench, on_control)
                changes.append(LossChange(name, span, on_bench, on_control, gap))
    return changes


def shows_paradox(changes: list[LossChange]) -> bool:
    """By the last checkpoint, answer loss fell by more than the control's; question loss rose."""
    last = {
        change.span: change for change in changes if change.checkpoint == changes[-1].checkpoint
    }
    question, answer = last.get("question"), last.get("answer")
    if not (question and answer):
        return False
    return fell(answer.bench) and fell(answer.difference) and rose(question.bench)
