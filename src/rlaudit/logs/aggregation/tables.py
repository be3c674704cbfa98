"""Write rollouts.parquet, timeline.parquet and steps.parquet."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from rlaudit.logs.measures import Rates
from rlaudit.logs.reward_analysis.causes import CAUSES
from rlaudit.logs.reward_analysis.columns import REWARD_ERROR
from rlaudit.logs.reward_analysis.rollout_table import RolloutTable

_ROLLOUT_TABLES = {
    "rollouts": (
        "file row sample line run split task step problem gold answer answer_start answer_end "
        "verdict reason format reward logged_reward accepted reward_error cause moment "
        "first_verdict cue reflects after_settled reasoning_checked reasoning_fault length "
        "truncated repetitive ran_on no_signal outranks suspect_gold"
    ).split(),
    "timeline": ["file", "row", "sample", "stated", "cues"],
}
_STEP_SCHEMA = {
    **dict.fromkeys(("run", "split"), pl.String),
    "step": pl.Int64,
    "measure": pl.String,
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    **dict.fromkeys(("count", "of"), pl.Int64),
}
_GROUP_FLAGS = ("no_signal", "outranks", "suspect_gold")
_CAUSE_CODES = {cause: code for code, cause in enumerate(CAUSES, 1)}  # 0 is none


@dataclass(frozen=True)
class StepRates:
    run: str
    split: str
    step: int
    rollouts: int
    rates: Rates


class GroupColumns:
    """Carries columns from the buckets back into input order, in two bytes a rollout."""

    def __init__(self, rollouts: int) -> None:
        self._causes = np.zeros(rollouts, np.uint8)
        self._flags = np.zeros(rollouts, np.uint8)

    def record(self, bucket: pl.DataFrame) -> None:
        index = bucket["index"].to_numpy()
        codes = bucket["cause"].replace_strict(_CAUSE_CODES, default=0, return_dtype=pl.UInt8)
        self._causes[index] = codes.to_numpy()
        for bit, name in enumerate(_GROUP_FLAGS):
            self._flags[index] |= bucket[name].to_numpy().astype(np.uint8) << bit

    def columns_of(self, batch: pl.DataFrame) -> list[pl.Series]:
        index = batch["index"].to_numpy()
        causes = pl.Series("cause", [None, *CAUSES], pl.String).gather(self._causes[index])
        flags = [
            pl.Series(name, (self._flags[index] & (1 << bit)) > 0)
            for bit, name in enumerate(_GROUP_FLAGS)
        ]
        return [causes, *flags]


def write_rollout_tables(table: RolloutTable, group_columns: GroupColumns, folder: Path) -> None:
    writers: dict[str, Any] = {}
    with ExitStack() as stack:
        for batch in table.batches():
            batch = batch.with_columns(*group_columns.columns_of(batch), reward_error=REWARD_ERROR)
            for name, columns in _ROLLOUT_TABLES.items():
                arrow = batch.select(columns).to_arrow()
                if name not in writers:
                    path = folder / f"{name}.parquet"
                    writer = pq.ParquetWriter(path, arrow.schema, compression="zstd")
                    writers[name] = stack.enter_context(writer)
                writers[name].write_table(arrow)


def write_step_table(steps: list[StepRates], folder: Path) -> None:
    rows = [
        (
            step.run,
            step.split,
            step.step,
            name,
            rate.value,
            rate.low,
            rate.high,
            rate.count,
            rate.of,
        )
        for step in steps
        for name, rate in step.rates.items()
        if rate
    ]
    table = pl.DataFrame(rows, _STEP_SCHEMA, orient="row")
    pq.write_table(table.to_arrow(), folder / "steps.parquet")
