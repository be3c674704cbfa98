"""Each item's score under each prompt, from the table of responses."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rlaudit.contamination.evaluation.scores import Figure, bounded_figure, mean_change
from rlaudit.core.arrays import Values
from rlaudit.formats.selection import best_on_other_folds, under_best_prompt

LENIENT, STRICT = pl.col("lenient"), pl.col("strict")
# Had the truncated responses gone on, and ended as well as they still could. The column `cut_off`
# marks those that were truncated before their answer was complete.
LENIENT_AT_MOST = LENIENT | pl.col("cut_off")
STRICT_AT_MOST = STRICT | pl.col("cut_off") | (LENIENT & pl.col("truncated"))
WRONG_FORMAT = LENIENT & ~STRICT_AT_MOST  # right and finished, but not in the demanded format
NOT_DROPPED = pl.col("dropped_after").is_null()


class ScoreRange(NamedTuple):
    """Each item's score, with its truncated responses counted as wrong and as right."""

    measured: Values
    at_most: Values

    def minus(self, other: "ScoreRange") -> Figure:
        """Paired, on the items that both have."""
        least, most = self.measured - other.at_most, self.at_most - other.measured
        return bounded_figure(mean_change, self.measured - other.measured, least, most)


def per_item(responses: pl.DataFrame, value: pl.Expr) -> dict[str, Values]:
    """For each prompt, each item's mean over its samples, or NaN where it was not measured."""
    items, scores = np.unique(responses["item"]), {}
    groups = responses.filter("measured").group_by("prompt", "item", maintain_order=True)
    for (prompt,), means in groups.agg(mean=value.mean()).group_by("prompt", maintain_order=True):
        values = np.full(len(items), np.nan)
        values[np.searchsorted(items, means["item"])] = means["mean"]
        scores[str(prompt)] = values
    return scores


def score_ranges(
    responses: pl.DataFrame, measured: pl.Expr, at_most: pl.Expr
) -> dict[str, ScoreRange]:
    best_case = per_item(responses, at_most)
    return {
        prompt: ScoreRange(values, best_case[prompt])
        for prompt, values in per_item(responses, measured).items()
    }


def best_prompt_scores(responses: pl.DataFrame) -> ScoreRange:
    """Lenient scores, each item under the prompt that is best on the other folds."""
    kept = responses.filter(NOT_DROPPED)
    measured = under_best_prompt(per_item(kept, LENIENT))
    best_case = under_best_prompt(per_item(kept, LENIENT_AT_MOST))
    # The folds can choose other prompts for the best case, and by luck worse ones.
    return ScoreRange(measured, max(measured, best_case, key=np.sum))


def best_prompts(responses: pl.DataFrame) -> set[str]:
    """Those that are best on some fold, and so supply a model's best score."""
    scores = per_item(responses.filter(NOT_DROPPED), LENIENT)
    prompts = list(scores)
    return {prompts[position] for position in best_on_other_folds(scores)}
