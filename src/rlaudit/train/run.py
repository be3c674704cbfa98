"""`rlaudit train`."""

import os
from contextlib import nullcontext
from dataclasses import asdict, fields, replace
from pathlib import Path

import polars as pl

from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output, open_output, provenance
from rlaudit.data.items import read_items
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.weights import Hardware
from rlaudit.train.keeping import CHECKPOINT, MODEL, ROLLOUTS
from rlaudit.train.labelling import Label, read_labels
from rlaudit.train.loop import LABELS, run
from rlaudit.train.machinery import Fit, Machinery, join_world
from rlaudit.train.page import train_page
from rlaudit.train.recipe import Recipe
from rlaudit.train.result import TrainResult
from rlaudit.train.tasks import course

_CHECKPOINTS = 5


def train(
    model: str | os.PathLike[str],
    *,
    data: OneOrMore,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    reward: str = "accuracy",
    steps: int = 100,
    prompts: int = 16,
    samples: int = 8,
    updates: int | None = None,
    algorithm: str = "grpo",
    learning_rate: float | None = None,
    clip: float = 0.2,
    clip_high: float | None = None,
    rounds: int | None = None,
    overlong_buffer: int | None = None,
    false_accept: float = 0.0,
    false_reject: float = 0.0,
    label_samples: int = 64,
    advantage_noise: float = 0.0,
    sign_flips: float = 0.0,
    answer_format: str = "free",
    temperature: float = 1.0,
    lora: int = 0,
    freeze_embeddings: bool = False,
    save_every: int | None = None,
    micro_batch: int | None = None,
    vllm: bool = False,
    prompt: str | None = None,
    max_new_tokens: int = 1_024,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> TrainResult:
    """Trains a model by GRPO or DAPO into `out`, or resumes the run that is there.

    The options are those of `rlaudit train --help`. Raises `InputError` for bad input.
    """
    given = locals()
    if (save_every or 0) < 0 or (micro_batch is not None and micro_batch < 1):
        raise InputError("--save-every cannot be negative, and --micro-batch must be 1 or more.")
    recipe = Recipe(**{field.name: given[field.name] for field in fields(Recipe)})
    recipe.settled()  # bad options fail before anything loads
    items, checkpoint = read_items(as_list(data)), open_checkpoint(model)
    hardware = Hardware.choose([checkpoint], device, dtype, job=None)
    world = join_world(hardware)
    recipe = recipe.settled(world.num_processes, checkpoint.context)
    planned = course(items.items, checkpoint, prompt, recipe)
    every = max(1, steps // _CHECKPOINTS) if save_every is None else save_every
    machinery = Fit.of(
        checkpoint, planned, recipe, Machinery(hardware, every, micro_batch, vllm)
    ).settled()
    options = {"model": checkpoint.name, "data": as_list(data), **asdict(recipe)}
    options |= {"prompt": planned.prompt.around("{question}"), "processes": world.num_processes}
    options |= {"save_every": every, "micro_batch": micro_batch, "vllm": vllm, **asdict(hardware)}

    is_main = world.is_main_process
    opened = open_output(Path(out), "labels.parquet") if is_main else nullcontext(Output(Path(out)))
    with opened as output:
        if is_main:  # more steps of the same run may follow
            sources = [checkpoint.revision, [*items.digests.values()], options["prompt"]]
            identity = [replace(recipe, steps=0), world.num_processes, sources]
            output.claim("training", identity, (MODEL, ROLLOUTS, f"{CHECKPOINT}*"))
        world.wait_for_everyone()
        progress = on_progress if is_main else silently
        result = run(checkpoint, planned, recipe, machinery, output, progress)
        if is_main:
            summary = provenance(
                options, seed, items.digests, {checkpoint.name: checkpoint.revision}
            )
            tables = {"steps": result.table}
            if labels := read_labels(output.work / LABELS):
                tables["labels"] = pl.DataFrame(
                    labels, Label._fields, orient="row", infer_schema_length=None
                )
            output.publish(summary | result.summary(), tables, train_page(result, checkpoint.name))
    return result
