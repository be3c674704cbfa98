"""Selects among prompts without letting luck count: early stopping, and a cross-validated best.

A score that is the maximum over a dozen prompts is biased upwards. So each item is scored under the
prompt that is best on the other folds.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from rlaudit.contamination.evaluation.scores import mean_change
from rlaudit.core.arrays import Values
from rlaudit.core.stats import Estimate

ScoresByPrompt = Mapping[str, Values]  # each item's score

_FOLDS = 5
_BONFERRONI = 1.46  # widens a 95% interval for a dozen prompts, or one would often lose by luck
# Round numbers of items.
_FIRST_LOOK, _LOOK_GROWTH = 16, 3
_FEWEST_FRESH, _MOST_FRESH = 16, 64


def is_significant(loss: Estimate | None) -> bool:
    """Whether it is above zero, allowing for one comparison per prompt."""
    if loss is None or loss.low is None:
        return False
    return loss.value > _BONFERRONI * (loss.value - loss.low)


def interim_looks(items: int) -> list[int]:
    """After how many items the prompts are compared: only while dropping one would save work."""
    looks, count = [], _FIRST_LOOK
    while items - count >= 2 * _FEWEST_FRESH:
        looks.append(count)
        count *= _LOOK_GROWTH
    return looks


def fresh_item_count(remaining: int) -> int:
    """On how many further items a dropped prompt is measured: about a third of those left."""
    return min(_MOST_FRESH, max(_FEWEST_FRESH, remaining // 3))


def clearly_behind(scores: ScoresByPrompt, best_case: ScoresByPrompt) -> list[str]:
    """The prompts that trail the leader even with every truncated response counted as right."""
    leader = max(scores.values(), key=np.sum)
    return [
        prompt
        for prompt, values in best_case.items()
        if is_significant(mean_change(leader - values))
    ]


def best_on_other_folds(scores: ScoresByPrompt) -> NDArray[np.intp]:
    """For each item, the position in `scores` of the prompt that is best on the other folds."""
    table = np.column_stack(list(scores.values()))
    folds = np.arange(len(table)) % _FOLDS
    best_by_fold = np.array([table[folds != fold].sum(0).argmax() for fold in range(_FOLDS)])
    return np.asarray(best_by_fold[folds])


def under_best_prompt(scores: ScoresByPrompt) -> Values:
    """Each item's score under the prompt that is best on the other folds."""
    table = np.column_stack(list(scores.values()))
    return np.asarray(table[np.arange(len(table)), best_on_other_folds(scores)])
