"""`keys.parquet`: a row for each neuron of each set. Its `key` column is the neuron's index."""

from pathlib import Path

import polars as pl
import torch

from rlaudit.core.config import PathLike
from rlaudit.core.errors import InputError
from rlaudit.lm.intervene.steering import Neurons

_SCHEMA = {"set": pl.String, "block": pl.Int64, "key": pl.Int64, "weight": pl.Float32}


def neuron_table(neuron_sets: dict[str, Neurons]) -> pl.DataFrame:
    rows = [
        (name, *row)
        for name, neurons in neuron_sets.items()
        for row in zip(
            neurons.blocks.tolist(), neurons.indices.tolist(), neurons.weights.tolist(), strict=True
        )
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def read_neurons(path: PathLike, set_name: str, scale: float) -> Neurons:
    try:
        with Path(path).open("rb") as file:
            columns = (pl.col(name).cast(dtype) for name, dtype in _SCHEMA.items())
            table = pl.read_parquet(file).select(columns)
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a keys.parquet of `rlaudit circuit`: {reason}") from error
    table = table.filter(pl.col("set") == set_name)
    if len(table.fill_nan(None).drop_nulls()) < len(table):
        raise InputError(f"{path} has empty cells.")
    blocks, indices = (torch.tensor(table[c].to_list(), dtype=torch.long) for c in ("block", "key"))
    return Neurons(blocks, indices, torch.tensor(table["weight"].to_list()), scale)
