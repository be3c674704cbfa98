"""Keys as a table: a row for each key of each set."""

import os
from pathlib import Path

import polars as pl
import torch

from rlaudit.core.errors import InputError
from rlaudit.lm.steering import Neurons

KEY_SETS = ("gates", "attribution", "paper", "random")
_SCHEMA = {"set": pl.String, "block": pl.Int64, "key": pl.Int64, "weight": pl.Float32}


def key_table(key_sets: dict[str, Neurons]) -> pl.DataFrame:
    rows = [
        (name, *row)
        for name, keys in key_sets.items()
        for row in zip(
            keys.blocks.tolist(), keys.numbers.tolist(), keys.weights.tolist(), strict=True
        )
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def read_keys(path: str | os.PathLike[str], name: str, scale: float) -> Neurons:
    if name not in KEY_SETS or not abs(scale) < float("inf"):
        raise InputError(f"--key-set is one of {', '.join(KEY_SETS)}, and --scale a number.")
    try:
        with Path(path).open("rb") as file:
            table = pl.read_parquet(file).select(
                pl.col(c).cast(kind) for c, kind in _SCHEMA.items()
            )
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path} is not a keys.parquet of `rlaudit circuit`: {reason}") from error
    table = table.filter(pl.col("set") == name)
    if len(table.fill_nan(None).drop_nulls()) < len(table):
        raise InputError(f"{path} has empty cells.")
    blocks, numbers = (torch.tensor(table[c].to_list(), dtype=torch.long) for c in ("block", "key"))
    return Neurons(blocks, numbers, torch.tensor(table["weight"].to_list()), scale)
