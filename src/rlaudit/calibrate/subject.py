"""The model to calibrate on and its corpus, with the benchmark labelled by a search of that."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from rlaudit.calibrate.config import CalibrateConfig
from rlaudit.calibrate.ground_truth import MIN_GROUP_SIZE
from rlaudit.contamination.membership.detection import FEWEST_CONTROL_ITEMS
from rlaudit.core.arrays import Mask
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output, write_lines
from rlaudit.data.item_sets import read_item_sets
from rlaudit.data.items import Item
from rlaudit.lm.intervene.finetuning import learning_rate_for
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.weights import Hardware, load_weights
from rlaudit.overlap.run import overlap
from rlaudit.plant.config import COPY_KINDS
from rlaudit.plant.result import PlantedItem
from rlaudit.plant.run import plant


@dataclass(frozen=True)
class CalibrationSubject:
    """A model whose training corpus is known, and the item files to examine it with."""

    model: str
    base: str | None
    corpus: list[str]
    bench: list[str]
    control: list[str]
    data: list[str]
    planted: dict[str, PlantedItem] = field(default_factory=dict)  # by question


class LabelledSets(NamedTuple):
    bench: Path
    control: Path  # only items that the corpus lacks
    labels: pl.DataFrame  # of the benchmark
    digests: dict[str, str]  # of the subject's item files and corpus


def plant_subject(
    config: CalibrateConfig, checkpoint: Checkpoint, output: Output
) -> CalibrationSubject:
    folder = output.folder / "planted"
    rate = learning_rate_for(load_weights(checkpoint, Hardware.choose([checkpoint], "cpu")))
    planting = plant(
        checkpoint.name,
        out=folder,
        bench=config.bench,
        items=config.items,
        copies=COPY_KINDS,
        learning_rate=rate,
        prompt=config.prompt,
        seed=config.seed,
        device=config.device,
        on_progress=config.on_progress,
    )
    return CalibrationSubject(
        model=str(folder / "model"),
        base=checkpoint.name,
        corpus=[str(folder / "corpus.jsonl")],
        bench=[str(folder / "bench.jsonl")],
        control=[str(folder / "control.jsonl")],
        data=[str(folder / "train.jsonl")],
        planted={item["question"]: item for item in planting.items},
    )


def write_items(output: Output, name: str, items: list[Item]) -> Path:
    """An item file in the work folder, for another command to read."""
    path = output.cache("sets") / f"{name}.jsonl"
    rows = (
        {"question": item.question, "answer": item.gold, "solution": item.worked_solution}
        for item in items
    )
    write_lines(path, rows)
    return path


def label_items(
    config: CalibrateConfig, subject: CalibrationSubject, output: Output
) -> LabelledSets:
    """Without a control, every other item that the corpus lacks serves as one."""
    sets = read_item_sets(subject.bench, subject.control)
    items = sets.bench + sets.control
    all_items = write_items(output, "all", items)
    search = overlap(
        subject.corpus,
        bench=all_items,
        out=output.part("overlap"),
        workers=config.workers,
        ray=config.ray,
        on_progress=config.on_progress,
    )
    labels = search.items.with_columns(
        match=pl.when("too_short").then(pl.lit("unknown")).otherwise("match")
    )
    is_absent = (labels["match"] == "none").to_numpy()
    is_bench = np.arange(len(items)) < len(sets.bench)
    if not sets.control:
        is_bench[np.flatnonzero(is_absent)[::2]] = False
    is_control = is_absent & ~is_bench
    seen = labels.filter(is_bench & ~is_absent, pl.col("match") != "unknown").height
    fewest_absent = min((is_absent & is_bench).sum(), is_control.sum())
    if seen < MIN_GROUP_SIZE or fewest_absent < FEWEST_CONTROL_ITEMS:
        raise InputError(
            f"The corpus holds {seen:,} benchmark items, and lacks {is_absent.sum():,} items. "
            f"Calibration needs {MIN_GROUP_SIZE} that it holds, and {FEWEST_CONTROL_ITEMS} that it "
            f"lacks in each of the benchmark and the control. See {search.report}."
        )

    def write(name: str, members: Mask) -> Path:
        return write_items(output, name, [items[index] for index in np.flatnonzero(members)])

    searched = search.provenance.inputs.items()
    return LabelledSets(
        write("bench", is_bench),
        write("control", is_control),
        labels.filter(is_bench).select("question", "match", "count", "with_answer"),
        sets.digests | {path: digest for path, digest in searched if Path(path) != all_items},
    )
