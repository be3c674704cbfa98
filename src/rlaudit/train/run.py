"""`rlaudit train`."""

from contextlib import nullcontext
from dataclasses import asdict, fields, replace
from typing import Any

import polars as pl

from rlaudit.core.config import command, silently
from rlaudit.core.output import Output, open_output
from rlaudit.core.result import Provenance
from rlaudit.data.items import read_items
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.weights import Hardware
from rlaudit.train.config import TrainConfig
from rlaudit.train.keeping import CHECKPOINT, MODEL, ROLLOUTS
from rlaudit.train.labelling import Label, read_labels
from rlaudit.train.loop import LABELS, run
from rlaudit.train.machinery import Fit, Machinery, join_world
from rlaudit.train.page import train_page
from rlaudit.train.recipe import Recipe
from rlaudit.train.result import TrainResult
from rlaudit.train.tasks import course

_CHECKPOINTS = 5


@command(TrainConfig)
def train(config: TrainConfig) -> TrainResult:
    """Trains a model by GRPO or DAPO into `out`, or resumes the run that is there.

    The options are those of `rlaudit train --help`. Raises `InputError` for bad input.
    """
    recipe = Recipe(**{field.name: getattr(config, field.name) for field in fields(Recipe)})
    recipe.settled()  # bad options fail before anything loads
    items, checkpoint = read_items(config.data), open_checkpoint(config.model)
    hardware = Hardware.choose([checkpoint], config.device, config.dtype, job=None)
    world = join_world(hardware)
    recipe = recipe.settled(world.num_processes, checkpoint.context)
    planned = course(items.items, checkpoint, config.prompt, recipe)
    every = max(1, config.steps // _CHECKPOINTS) if config.save_every is None else config.save_every
    machinery = Fit.of(
        checkpoint, planned, recipe, Machinery(hardware, every, config.micro_batch, config.vllm)
    ).settled()
    options: dict[str, Any] = {"model": checkpoint.name, "data": config.data, **asdict(recipe)}
    options |= {"prompt": planned.prompt.around("{question}"), "processes": world.num_processes}
    options |= {
        "save_every": every,
        "micro_batch": config.micro_batch,
        "vllm": config.vllm,
        **asdict(hardware),
    }

    is_main = world.is_main_process
    opened = (
        open_output(config.out, "labels.parquet") if is_main else nullcontext(Output(config.out))
    )
    with opened as output:
        if is_main:  # more steps of the same run may follow
            sources = [checkpoint.revision, [*items.digests.values()], options["prompt"]]
            identity = [replace(recipe, steps=0), world.num_processes, sources]
            output.claim("training", identity, (MODEL, ROLLOUTS, f"{CHECKPOINT}*"))
        world.wait_for_everyone()
        progress = config.on_progress if is_main else silently
        result = run(checkpoint, planned, recipe, machinery, output, progress)
        if is_main:
            result = replace(
                result,
                provenance=Provenance.of(
                    config, items.digests, {checkpoint.name: checkpoint.revision}, **options
                ),
            )
            tables = {"steps": result.table}
            if labels := read_labels(output.work / LABELS):
                tables["labels"] = pl.DataFrame(
                    labels, Label._fields, orient="row", infer_schema_length=None
                )
            output.publish(result, tables, train_page(result, checkpoint.name))
    return result
