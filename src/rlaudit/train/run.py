"""`rlaudit train`."""

import polars as pl
from attrs import evolve

from rlaudit.core.config import command, silently
from rlaudit.core.output import Output, open_output
from rlaudit.core.result import Provenance
from rlaudit.data.items import Item, read_items
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.load.weights import Hardware
from rlaudit.lm.prompts import QUESTION_SLOT
from rlaudit.train.checkpoints import CHECKPOINT_PREFIX, FINAL_MODEL
from rlaudit.train.config import RuntimeOptions, TrainConfig, TrainingOptions
from rlaudit.train.dataset import build_training_set
from rlaudit.train.identity import run_identity
from rlaudit.train.loop import TRAINING, TrainingJob, labels_path, run_training
from rlaudit.train.page import train_page
from rlaudit.train.pseudo_labels import PseudoLabel, read_labels
from rlaudit.train.result import TrainResult
from rlaudit.train.rollout_log import ROLLOUTS_FOLDER
from rlaudit.train.runtime import MemoryPlan, init_distributed

_DEFAULT_CHECKPOINTS = 5  # in a run


def _plan_job(config: TrainConfig, items: list[Item]) -> TrainingJob:
    checkpoint = open_checkpoint(config.model)
    hardware = Hardware.choose([checkpoint], config.device, config.dtype, job=None)
    processes = init_distributed(hardware).num_processes
    options = config.select(TrainingOptions).with_defaults(processes, checkpoint.context)
    dataset = build_training_set(items, checkpoint, config.prompt, options)
    runtime = config.select(RuntimeOptions)
    if runtime.save_every is None:
        runtime = evolve(runtime, save_every=max(1, config.steps // _DEFAULT_CHECKPOINTS))
    runtime = MemoryPlan.of(checkpoint, dataset, options, runtime, hardware).require_fit()
    return TrainingJob(checkpoint, dataset, options, runtime, hardware)


def _tables(result: TrainResult, output: Output) -> dict[str, pl.DataFrame]:
    tables = {"steps": result.table}
    if labels := read_labels(labels_path(output)):
        columns = PseudoLabel._fields
        tables["labels"] = pl.DataFrame(labels, columns, orient="row", infer_schema_length=None)
    return tables


@command(TrainConfig)
def train(config: TrainConfig) -> TrainResult:
    """Trains a model by GRPO or DAPO into `out`, or resumes the run that is there.

    The options are those of `rlaudit train --help`. Raises `InputError` for bad input.
    """
    data = read_items(config.data)
    job = _plan_job(config, data.items)
    checkpoint, dataset, world = job.checkpoint, job.dataset, init_distributed(job.hardware)
    template, processes = dataset.prompt.around(QUESTION_SLOT), world.num_processes
    provenance = Provenance.of(
        config,
        data.digests,
        {checkpoint.name: checkpoint.revision},
        model=checkpoint.name,
        prompt=template,
        processes=processes,
        save_every=job.runtime.save_every,
        **job.options.recorded(),
        **vars(job.hardware),
    )

    def run(output: Output) -> TrainResult:
        world.wait_for_everyone()  # until the main process has claimed the folder
        steps = run_training(job, output, config.on_progress if world.is_main_process else silently)
        counts = len(dataset.examples), dataset.too_long
        return TrainResult(config.out, job.options, steps, *counts, provenance=provenance)

    if not world.is_main_process:
        return run(Output(config.out))
    with open_output(config.out, "labels.parquet") as output:
        identity = run_identity(job.options, processes, checkpoint, data.digests.values(), template)
        output.claim(TRAINING, identity, (FINAL_MODEL, ROLLOUTS_FOLDER, f"{CHECKPOINT_PREFIX}*"))
        result = run(output)
        output.publish(result, _tables(result, output), train_page(result, checkpoint.name))
    return result
