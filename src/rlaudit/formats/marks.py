"""What a table of responses says of each item under each prompt."""

import numpy as np
import polars as pl

from rlaudit.core.arrays import Values
from rlaudit.formats.selecting import best_on_other_items

LENIENT, STRICT = pl.col("lenient"), pl.col("strict")
# Had the responses that were cut off gone on, and ended as well as they still could.
LENIENT_AT_MOST = LENIENT | pl.col("cut_off")
STRICT_AT_MOST = STRICT | pl.col("cut_off") | (LENIENT & pl.col("truncated"))
KEPT = pl.col("dropped_after").is_null()


def per_item(rows: pl.DataFrame, value: pl.Expr) -> dict[str, Values]:
    """For each prompt, each item's mean over its samples, or NaN where it was not measured."""
    items, found = np.unique(rows["item"]), {}
    means = rows.filter("measured").group_by("prompt", "item", maintain_order=True)
    for (prompt,), part in means.agg(y=value.mean()).group_by("prompt", maintain_order=True):
        found[str(prompt)] = values = np.full(len(items), np.nan)
        values[np.searchsorted(items, part["item"])] = part["y"]
    return found


def favourite_prompts(rows: pl.DataFrame) -> set[str]:
    """Those from which a model's best score is taken."""
    lenient = per_item(rows.filter(KEPT), LENIENT)
    return {[*lenient][place] for place in best_on_other_items(lenient)}
