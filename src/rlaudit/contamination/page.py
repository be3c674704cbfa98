"""The report of `rlaudit model`."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from rlaudit.contamination.membership.detectors import DETECTORS
from rlaudit.contamination.membership.paradox import SPANS
from rlaudit.contamination.result import ModelResult
from rlaudit.core.stats import Estimate
from rlaudit.html.charts import Chart, line_chart
from rlaudit.html.page import render

_SHOWN_ITEMS = 100
_BINS = 40
# The x axis, in standard deviations. It ends at the highest score, within these limits.
_X_START, _SHORTEST_X_END, _LONGEST_X_END = -4, 4, 16
_X_TICK = 2
_Y_TICK_PERCENTS = (1, 2, 5, 10, 20)
_MOST_Y_TICKS = 5


class Histogram(NamedTuple):
    """Positions and heights run from 0 to 1."""

    bars: dict[str, list[float]]  # by set
    x_ticks: list[tuple[float, int]]
    y_ticks: list[tuple[float, str]]
    threshold: float | None


def _histogram(items: pl.DataFrame, threshold: float | None) -> Histogram | None:
    items = items.drop_nulls("exposure")
    if items.is_empty():
        return None
    highest = math.ceil(items["exposure"].to_numpy().max())
    x_end = min(_LONGEST_X_END, max(_SHORTEST_X_END, highest))
    percents = {}
    for (name,), rows in items.partition_by("set", as_dict=True, maintain_order=True).items():
        scores = rows["exposure"].to_numpy().clip(_X_START, x_end)
        percents[str(name)] = 100 * np.histogram(scores, _BINS, (_X_START, x_end))[0] / len(scores)
    tallest = max(bars.max() for bars in percents.values())
    y_tick = next(tick for tick in _Y_TICK_PERCENTS if tick * _MOST_Y_TICKS >= tallest)
    y_end = y_tick * math.ceil(tallest / y_tick)

    def x(score: float) -> float:
        return min(1.0, (score - _X_START) / (x_end - _X_START))

    return Histogram(
        bars={name: (bars / y_end).tolist() for name, bars in percents.items()},
        x_ticks=[(x(tick), tick) for tick in range(_X_START, x_end + 1, _X_TICK)],
        y_ticks=[(tick / y_end, f"{tick}%") for tick in range(0, y_end + 1, y_tick)],
        threshold=None if threshold is None else x(threshold),
    )


def _loss_chart(result: ModelResult, span: str) -> Chart | None:
    changes = [change for change in result.loss_changes if change.span == span]
    by_set = {
        "Benchmark": [change.bench for change in changes if change.bench],
        "Control": [change.control for change in changes if change.control],
    }
    curves = [
        (title, list(enumerate([Estimate(0, 0, 0), *estimates])))  # checkpoint 0 is the base
        for title, estimates in by_set.items()
        if estimates
    ]
    return line_chart(f"Change in {span} loss", curves, is_share=False, x_title="checkpoint")


def model_page(result: ModelResult, name: str) -> bytes:
    # The page shows scores as measured. The table raises those of recited items, for ranking.
    items = result.table.with_columns(exposure=pl.Series(result.likelihood_scores).fill_nan(None))
    flagged = items.filter("flagged", set="bench")
    flagged = flagged.sort("exposure", descending=True, nulls_last=True)
    charts = [_loss_chart(result, span) for span in SPANS]
    return render(
        "contamination/page.html",
        result=result,
        name=name,
        flagged_items=flagged.head(_SHOWN_ITEMS).to_dicts(),
        histogram=_histogram(items, result.threshold),
        charts=[chart for chart in charts if chart],
        detectors=DETECTORS,
    )
