"""A model and its corpus: planted if need be, labelled by overlap, and examined by each command."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rlaudit.calibrate.result import (
    FEWEST,
)
from rlaudit.circuit.run import circuit
from rlaudit.contamination.detection import FEWEST_CONTROLS
from rlaudit.contamination.run import model as audit_model
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output, write_lines
from rlaudit.data.item_sets import read_sets
from rlaudit.data.items import Item
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.training import learning_rate_for
from rlaudit.lm.weights import Hardware, load_weights
from rlaudit.overlap.run import overlap
from rlaudit.plant.corpus import COPIES
from rlaudit.plant.problems import make_problem
from rlaudit.plant.result import PlantResult
from rlaudit.plant.run import plant
from rlaudit.probe.run import probe

OPTIONAL = ("circuit", "probe")
_MADE_UP_PROBLEMS = 512


@dataclass(frozen=True)
class Subject:
    """A model whose corpus is open."""

    model: str
    base: str | None
    corpus: list[str]
    bench: list[str]
    control: list[str]
    data: list[str]
    planted: PlantResult | None = None


def planted_subject(model: str, output: Output, **options: Any) -> Subject:
    checkpoint = open_checkpoint(model)
    rate = learning_rate_for(load_weights(checkpoint, Hardware.choose([checkpoint], "cpu")))
    home = output.folder / "planted"
    planted = plant(model, out=home, copies=",".join(COPIES), learning_rate=rate, **options)
    corpus, bench, control, data = (
        [str(home / f"{name}.jsonl")] for name in ("corpus", "bench", "control", "train")
    )
    return Subject(str(home / "model"), model, corpus, bench, control, data, planted)


def _written(path: Path, questions: list[Item]) -> list[str]:
    rows = [
        {"question": q.question, "answer": q.gold, "solution": q.worked_solution} for q in questions
    ]
    write_lines(path, rows)
    return [str(path)]


def label(
    subject: Subject, output: Output, **options: Any
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """The benchmark's labels, and the sets to examine. The control holds only absent items."""
    sets, store = read_sets(subject.bench, subject.control), output.cache("sets")
    questions = sets.bench + sets.control
    sought = _written(store / "all.jsonl", questions)
    found = overlap(subject.corpus, bench=sought, out=output.part("overlap"), **options)
    labels = found.items.with_columns(
        match=pl.when("too_short").then(pl.lit("unknown")).otherwise("match")
    )
    absent, in_bench = (labels["match"] == "none").to_numpy(), labels["item"] < len(sets.bench)
    is_bench = in_bench.to_numpy().copy()
    if not sets.control:
        is_bench[np.flatnonzero(absent)[::2]] = False
    seen = labels.filter(is_bench & ~absent, pl.col("match") != "unknown").height
    if (
        seen < FEWEST
        or min((absent & is_bench).sum(), (absent & ~is_bench).sum()) < FEWEST_CONTROLS
    ):
        raise InputError(
            f"The corpus holds {seen:,} benchmark items, and lacks {absent.sum():,} items. "
            f"Calibration needs {FEWEST} that it holds, and {FEWEST_CONTROLS} that it lacks in "
            f"each of the benchmark and the control. See {found.report}."
        )
    files = {
        name: _written(store / f"{name}.jsonl", [questions[n] for n in np.flatnonzero(mask)])
        for name, mask in (("bench", is_bench), ("control", absent & ~is_bench))
    }
    return labels.filter(is_bench).select("question", "match", "count", "with_answer"), files


def examine(
    subject: Subject, output: Output, skipped: dict[str, str], **shared: Any
) -> dict[str, Any]:
    """Each command's result. One that cannot run on this model is added to `skipped`."""
    made_up = [Item(p.question, p.answer) for p in map(make_problem, range(_MADE_UP_PROBLEMS))]
    data = subject.data or _written(output.cache("sets") / "data.jsonl", made_up)
    commands: dict[str, Callable[..., Any]] = {
        "model": partial(audit_model, base=subject.base),
        "circuit": partial(circuit, base=subject.base or subject.model),
        "probe": partial(probe, data=data),
    }
    results: dict[str, Any] = {}
    for name in (name for name in commands if name not in skipped):
        try:
            results[name] = commands[name](subject.model, out=output.part(name), **shared)
        except InputError as error:
            if name not in OPTIONAL:
                raise
            skipped[name] = str(error)
    return results
