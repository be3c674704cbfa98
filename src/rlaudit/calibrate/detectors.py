"""Every detector's score for each item, from the tables of the commands. Higher is more suspect."""

import numpy as np
import polars as pl

from rlaudit.contamination import signals
from rlaudit.contamination.neighbours import neighbour_index
from rlaudit.contamination.standardising import standard_scores
from rlaudit.core.arrays import Values

TITLES = {
    "text": "The text alone",
    "combined": "The combined score",
    **signals.TITLES,
    "partial_prompt": "The partial prompt",
    "paradox": "The perplexity paradox",
    "probe": "The RL probe",
    "anchor": "Anchor activity",
    "suppression": "Suppression by gates",
    "paper_suppression": "Suppression by the paper's recipe",
}


def _values(table: pl.DataFrame, column: pl.Expr) -> Values:
    return table.select(column.cast(pl.Float64)).to_series().to_numpy()


def scores_of(
    model: pl.DataFrame, circuit: pl.DataFrame | None, probe: pl.DataFrame | None, is_tuned: bool
) -> dict[str, Values]:
    """The paradox is read from the base to the model if RL lies between, else across the probe."""
    column = pl.col
    columns = {"combined": (model, column("exposure"))}
    columns |= {name: (model, column(f"{name}_z")) for name in signals.TITLES}
    columns["partial_prompt"] = model, column("rouge_l") + column("recited")
    if probe is not None:
        columns["paradox"] = probe, column("prompt_loss_change") - column("answer_loss_change")
        columns["probe"] = probe, -column("answer_loss_change")
    if is_tuned:
        columns["paradox"] = model, column("question_loss_change") - column("answer_loss_change")
    if circuit is not None:
        columns["anchor"] = circuit, column("anchor_activity_after")
        for name, after in (
            ("suppression", "with_gates"),
            ("paper_suppression", "by_paper_recipe"),
        ):
            columns[name] = circuit, column("correct").cast(int) - column(f"correct_{after}")
    found = {name: _values(*source) for name, source in columns.items()}
    # Like the likelihoods, these are set against control items of their kind.
    kinds, control = (
        neighbour_index(tuple(model["question"])),
        (model["set"] == "control").to_numpy(),
    )
    for name in found.keys() & {"paradox", "probe", "anchor"}:
        found[name] = standard_scores(found[name], np.zeros((len(control), 1)), kinds, control)
    # An item that a detector cannot read is one that it does not flag.
    return {
        name: np.nan_to_num(values, nan=np.nanmin(values))[~control]
        for name, values in found.items()
        if np.isfinite(values).any()
    }
