"""`rlaudit probe`."""

from dataclasses import replace
from typing import Any

from attrs import evolve

from rlaudit.circuit.neuron_files import read_neurons
from rlaudit.contamination.membership.calibration import read_calibration
from rlaudit.contamination.run import tables_by_set
from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output
from rlaudit.core.result import Provenance
from rlaudit.data.item_sets import ItemSets, question_key, read_item_sets
from rlaudit.data.items import Item, read_items
from rlaudit.lm.intervene.finetuning import learning_rate_for
from rlaudit.lm.intervene.patching import require_traceable
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.load.memory_estimates import attribution_bytes
from rlaudit.lm.load.weights import Hardware, MemoryNeed, needs_float32
from rlaudit.lm.session import Session
from rlaudit.probe.config import ProbeConfig
from rlaudit.probe.measurement import SpuriousRewardProbe
from rlaudit.probe.page import probe_page
from rlaudit.probe.result import ProbeResult, probe_result
from rlaudit.train.config import RuntimeOptions, TrainingOptions
from rlaudit.train.dataset import build_training_set
from rlaudit.train.loop import TrainingJob
from rlaudit.train.runtime import MemoryPlan, init_distributed

_RATE_SHARE = 0.02  # of the rate for supervised training; at much less, no token is ever clipped
_LORA_RATE_FACTOR = 10  # as between the defaults of `rlaudit train`


def _disjoint_items(data: list[Item], sets: ItemSets) -> list[Item]:
    evaluated = {question_key(item.question) for item in sets.bench + sets.control}
    disjoint = [item for item in data if question_key(item.question) not in evaluated]
    if not disjoint:
        raise InputError("--data needs problems that are in neither --bench nor --control.")
    return disjoint


def _plan_job(config: ProbeConfig, options: TrainingOptions, items: list[Item]) -> TrainingJob:
    """Falls back on LoRA and then on bfloat16, where memory is short and the user left it open."""
    checkpoint = open_checkpoint(config.model)
    options = options.with_defaults(context=checkpoint.context)
    require_traceable([checkpoint, checkpoint])
    memory = MemoryNeed("Probing", attribution_bytes)
    hardware = Hardware.choose([checkpoint], config.device, config.dtype, memory)
    if init_distributed(hardware).num_processes > 1:
        raise InputError("probe runs in one process. A large model gets LoRA.")
    dataset = build_training_set(items, checkpoint, config.prompt, options)
    plan = MemoryPlan.of(checkpoint, dataset, options, RuntimeOptions(), hardware)
    if config.lora is None and not plan.micro_batch:
        plan = plan.with_lora()
    if config.dtype == "auto" and not plan.micro_batch and not needs_float32(checkpoint):
        plan = plan.in_bfloat16()
    return TrainingJob(checkpoint, dataset, plan.options, plan.require_fit(), plan.hardware)


def _with_scaled_rate(job: TrainingJob, model: Any) -> TrainingJob:
    rate = learning_rate_for(model) * _RATE_SHARE * (_LORA_RATE_FACTOR if job.options.lora else 1)
    return replace(job, options=evolve(job.options, learning_rate=float(f"{rate:.2g}")))


@command(ProbeConfig)
def probe(config: ProbeConfig) -> ProbeResult:
    """Trains copies of a model on a spurious reward, and writes what changed into `out`.

    The options are those of `rlaudit probe --help`. Raises `InputError` for bad input.
    """
    options = config.select(TrainingOptions, lora=config.lora or 0, freeze_embeddings=True)
    sets, data = read_item_sets(config.bench, config.control), read_items(config.data)
    if not sets.control:
        raise InputError("--control has no items. Only a difference from the control counts.")
    training_items = _disjoint_items(data.items, sets)
    neurons = read_neurons(config.keys, "attribution", scale=1) if config.keys else None
    calibration = read_calibration(config.calibration)
    job = _plan_job(config, options, training_items)
    checkpoint = job.checkpoint

    with (
        open_output(config.out) as output,
        Session(checkpoint, job.hardware, output.passes, config.on_progress) as session,
    ):
        if not config.learning_rate:
            job = _with_scaled_rate(job, session.model)
        before, after = SpuriousRewardProbe(
            session, sets, training_items, job, config.prompt, output.cache("probe")
        ).run(config.seeds, neurons)
        dropped = len(data.items) - len(training_items)
        result = probe_result(config.out, sets, before, after, dropped, job.options.lora)
        if calibration:
            result = result.with_calibration(calibration, checkpoint.config.model_type)
        provenance = Provenance.of(
            config,
            sets.digests | data.digests,
            {checkpoint.name: checkpoint.revision},
            model=checkpoint.name,
            **job.options.recorded(),
            **vars(job.hardware),
        )
        result = replace(result, provenance=provenance)
        output.publish(
            result, tables_by_set(result.table, sets), probe_page(result, checkpoint.name)
        )
    return result
