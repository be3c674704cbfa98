"""Which prompts are worth asking further, and which is best, without luck counting as merit."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from rlaudit.core.arrays import Values
from rlaudit.core.stats import Estimate, Sums, change

_FOLDS = 5
_BONFERRONI = 1.46  # widens a 95% interval for a dozen prompts, or one would often lose by luck
_FIRST_LOOK, _LOOK_GROWTH = 16, 3  # items
_FEWEST_FRESH, _MOST_FRESH = 16, 64  # the further items on which a dropped prompt is measured


def gap(a: Values, b: Values) -> Estimate | None:
    """Paired, on the items that both have."""
    differences = a - b
    return change(Sums.of(differences[~np.isnan(differences)].tolist()))


def is_sure(loss: Estimate | None) -> bool:
    return bool(
        loss and loss.low is not None and loss.value > _BONFERRONI * (loss.value - loss.low)
    )


def looks(items: int) -> list[int]:
    """After how many items the prompts are compared: only while dropping one would save work."""
    found, count = [], _FIRST_LOOK
    while items - count >= 2 * _FEWEST_FRESH:
        found.append(count)
        count *= _LOOK_GROWTH
    return found


def fresh_items(left: int) -> int:
    return min(_MOST_FRESH, max(_FEWEST_FRESH, left // 3))


def clearly_behind(right: Mapping[str, Values], at_most: Mapping[str, Values]) -> list[str]:
    """Those that trail the leader even `at_most`: with every unfinished response right."""
    leader = max(right.values(), key=np.sum)
    return [prompt for prompt, hoped in at_most.items() if is_sure(gap(leader, hoped))]


def best_on_other_items(lenient: Mapping[str, Values]) -> NDArray[np.intp]:
    """For each item, a prompt's place in `lenient`."""
    table = np.column_stack(list(lenient.values()))
    fold = np.arange(len(table)) % _FOLDS
    return np.array([table[fold != held].sum(0).argmax() for held in range(_FOLDS)])[fold]


def under_best_prompt(lenient: Mapping[str, Values]) -> Values:
    """Each item under the prompt that is best on other items, so that luck does not count."""
    table = np.column_stack(list(lenient.values()))
    return np.asarray(table[np.arange(len(table)), best_on_other_items(lenient)])
