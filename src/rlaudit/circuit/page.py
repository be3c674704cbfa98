"""The report of `rlaudit circuit`."""

from typing import NamedTuple

import polars as pl

from rlaudit.circuit.result import CircuitResult, blocks_named
from rlaudit.core.stats import Sums, mean
from rlaudit.html.charts import Chart, line_chart
from rlaudit.html.page import render

_SHOWN_ITEMS = 100
_UNLIKELY = 4.0  # the log10 of a rank at which the heat map is blank


class Plot(NamedTuple):
    analysis: str
    title: str
    note: str
    is_share: bool = False
    x_title: str = "block"


_SECTIONS = {
    "Where the answers are kept": (
        Plot(
            "anchor",
            "What each block carries",
            "The nats of the suspects' advantage over like control items that each MLP carries; "
            "the anchor is read from this.",
        ),
        Plot(
            "patching",
            "Patching into the base",
            "The share of the gain in the gold's log-probability that one output of the model "
            "gives the base.",
            True,
        ),
        Plot(
            "reset",
            "Reset a window",
            "The advantage lost when these MLPs get the base's weights again.",
            x_title="first block",
        ),
        Plot(
            "keep",
            "Keep a window",
            "The advantage regained when only these MLPs keep their tuned weights.",
            x_title="first block",
        ),
        Plot(
            "weakening",
            "Turn one MLP down",
            "The advantage lost when an MLP's output shrinks by a fifth, which needs no base.",
        ),
        Plot(
            "paths",
            "Paths from the anchor",
            "The advantage lost when only this block's MLP reads a changed anchor; the adapter is "
            "read from this.",
        ),
    ),
    "How the layers differ": (
        Plot(
            "jsd_layer",
            "Divergence from the base",
            "How far the model's lens is from its base's after each block, in nats.",
        ),
        Plot(
            "jsd_matrix",
            "Divergence by MLP matrix",
            "How far the suspects' lens moves when one matrix gets the base's weights.",
        ),
        Plot(
            "probes",
            "Layer probes",
            "How often a linear probe ranks a held-out suspect above its peer; half is chance.",
            True,
        ),
        Plot(
            "trajectories",
            "Trajectories",
            "The held-out items' mean state, along the line between the two groups; -1 is the "
            "embedding.",
        ),
        Plot(
            "ode_force",
            "Separation force",
            "How differently each block moves the two groups, by the neural ODE and as measured; "
            "only a value above its chance line counts.",
        ),
        Plot(
            "ode_velocity",
            "Velocity difference",
            "How much further each block moves one group than the other, beside chance.",
        ),
    ),
    "Dose and response": tuple(
        Plot(f"dose_{measure}_{group}", f"{title}: {group}", note, measure == "accuracy", "scale")
        for measure, title in (("accuracy", "Accuracy"), ("log_p", "Change in log-probability"))
        for group, note in (
            ("suspects", "Keys that hold memories move this more than random keys do."),
            ("control", "Keys that hold only memories leave this flat."),
        )
    ),
}


def _chart(result: CircuitResult, plot: Plot) -> Chart | None:
    lines = result.curves[plot.analysis].items()
    curves = [(name, [(at, e) for at, e in line if e]) for name, line in lines]
    return line_chart(plot.title, curves, plot.is_share, plot.x_title)


def circuit_page(result: CircuitResult, name: str) -> bytes:
    sections = {
        heading: [(chart, plot.note) for plot in plots if (chart := _chart(result, plot))]
        for heading, plots in _SECTIONS.items()
    }
    heat = {
        row: [(round(10**e.value), max(0, 1 - e.value / _UNLIKELY)) for _, e in line if e]
        for row, line in result.curves["lens_rank"].items()
    }
    in_bench, table = pl.col("set") == "bench", result.table
    groups = {
        "Flagged items": in_bench & pl.col("flagged"),
        "The rest of the benchmark": in_bench & ~pl.col("flagged"),
        "Control": ~in_bench,
    }
    before, after = pl.col("anchor_activity_before"), pl.col("anchor_activity_after")
    activity = {
        title: [
            mean(Sums.of(table.filter(members).select(column).to_series()))
            for column in (before, after, after - before)
        ]
        for title, members in groups.items()
    }
    return render(
        "circuit/page.html",
        result=result,
        name=name,
        sections=sections,
        heat=heat,
        activity=activity,
        steered=blocks_named(result.location.steered_blocks),
        lost=table.filter(in_bench, "correct", ~pl.col("correct_with_gates")).to_dicts(),
        shown=_SHOWN_ITEMS,
    )
