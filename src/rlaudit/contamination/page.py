"""The report of `rlaudit model`."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rlaudit.contamination.paradox import SPANS
from rlaudit.contamination.result import ModelResult
from rlaudit.contamination.signals import TITLES
from rlaudit.core.stats import Estimate
from rlaudit.html.charts import Chart, line_chart
from rlaudit.html.page import render

_SHOWN_ITEMS = 100
_BINS = 40
_LOWEST, _HIGHEST = -4.0, 16.0


class Histogram(NamedTuple):
    """Positions and heights run from 0 to 1."""

    bars: dict[str, list[float]]
    ticks: list[tuple[float, int]]
    threshold: float | None


def _histogram(result: ModelResult) -> Histogram | None:
    scores = result.table.drop_nulls("exposure")
    if scores.is_empty():
        return None
    high = min(_HIGHEST, max(4.0, float(np.ceil(scores["exposure"].to_numpy().max()))))
    shares = {}
    for (name,), part in scores.partition_by("set", as_dict=True, maintain_order=True).items():
        values = part["exposure"].to_numpy().clip(_LOWEST, high)
        shares[str(name)] = np.histogram(values, _BINS, (_LOWEST, high))[0] / len(values)
    tallest = max(bars.max() for bars in shares.values())

    def place(value: float) -> float:
        return min(1.0, (value - _LOWEST) / (high - _LOWEST))

    return Histogram(
        {name: (bars / tallest).tolist() for name, bars in shares.items()},
        [(place(tick), tick) for tick in range(int(_LOWEST), int(high) + 1, 2)],
        None if result.threshold is None else place(result.threshold),
    )


def _loss_charts(result: ModelResult) -> list[Chart]:
    charts = []
    for span in SPANS:
        changes = [change for change in result.loss_changes if change.span == span]
        curves = [
            (title, [(0, Estimate(0, 0, 0)), *enumerate(estimates, 1)])
            for title, estimates in (
                ("Benchmark", [change.bench for change in changes if change.bench]),
                ("Control", [change.control for change in changes if change.control]),
            )
            if estimates
        ]
        charts.append(line_chart(f"Change in {span} loss", curves, False, "checkpoint"))
    return [chart for chart in charts if chart]


def model_page(result: ModelResult, name: str) -> bytes:
    bench = result.table.filter(pl.col("set") == "bench")
    suspects = bench.filter("flagged").sort("exposure", descending=True, nulls_last=True)
    return render(
        "contamination/page.html",
        result=result,
        name=name,
        suspects=suspects.head(_SHOWN_ITEMS).to_dicts(),
        histogram=_histogram(result),
        charts=_loss_charts(result),
        titles=TITLES,
    )
