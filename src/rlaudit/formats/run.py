"""`rlaudit formats`."""

import random
from dataclasses import replace
from itertools import compress

import polars as pl

from rlaudit.contamination.evaluation.setup import ModelSource
from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output, open_output
from rlaudit.core.result import Provenance
from rlaudit.data.item_sets import ItemSets, read_item_sets
from rlaudit.data.items import Item
from rlaudit.formats.conditions import Condition, build_conditions
from rlaudit.formats.config import FormatsConfig
from rlaudit.formats.evaluation import conditions_for_base, evaluate_prompts, fits_every_context
from rlaudit.formats.page import formats_page
from rlaudit.formats.result import FormatsResult, ModelResponses, assess
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.remote_models import open_model, server_for
from rlaudit.lm.load.weights import Hardware
from rlaudit.lm.protocol import EvalProtocol
from rlaudit.lm.session import Session


def _open_models(config: FormatsConfig) -> list[ModelSource]:
    """The base, if there is one, and then the model."""
    model = open_model(config.model, bool(config.server))
    sources = [ModelSource(model, server_for(model, config.server, config.server_model))]
    if config.base:
        base = open_model(config.base, bool(config.base_server))
        server = server_for(base, config.base_server, config.base_server_model, "--base-server")
        sources.insert(0, ModelSource(base, server))
    return sources


def _choose_hardware(config: FormatsConfig, sources: list[ModelSource]) -> Hardware:
    local = [source.checkpoint for source in reversed(sources) if not source.server]
    if not local:
        return Hardware("cpu", "float32")
    return Hardware.choose(local, config.device, config.dtype)


def _sample_items(
    config: FormatsConfig,
    sets: ItemSets,
    conditions: list[Condition],
    checkpoints: list[Checkpoint],
) -> tuple[dict[int, Item], int]:
    """The items by number, in a random order, and how many of the sample were too long."""
    size = min(config.limit, len(sets.bench))
    sample = random.Random(config.seed).sample(range(len(sets.bench)), size)
    fits = fits_every_context([sets.bench[place] for place in sample], conditions, checkpoints)
    numbers = sets.first_rows
    items = {numbers[place]: sets.bench[place] for place in compress(sample, fits)}
    if not items:
        raise InputError(f"No item fits the context of {config.model}.")
    return items, size - len(items)


def _evaluate(
    config: FormatsConfig,
    source: ModelSource,
    items: dict[int, Item],
    conditions: list[Condition],
    hardware: Hardware,
    output: Output,
) -> ModelResponses:
    checkpoint, server = source.checkpoint, source.server
    with Session(checkpoint, hardware, output.passes, config.on_progress, server) as session:
        responses = evaluate_prompts(session, items, conditions, config.marker)
    return ModelResponses(checkpoint.name, responses)


@command(FormatsConfig)
def formats(config: FormatsConfig) -> FormatsResult:
    """Measures what each answer format costs, writes the results into `out`, and returns them.

    The options are those of `rlaudit formats --help`. Raises `InputError` for bad input.
    """
    samples = config.samples if config.temperature else 1  # greedy samples would all be the same
    protocol = config.select(EvalProtocol, samples=samples)
    sets = read_item_sets(config.bench, [])
    sources = _open_models(config)
    checkpoints = [source.checkpoint for source in sources]
    conditions = build_conditions(protocol, checkpoints, [source.server for source in sources])
    hardware = _choose_hardware(config, sources)
    items, too_long = _sample_items(config, sets, conditions, checkpoints)
    provenance = Provenance.of(
        config,
        sets.digests,
        {checkpoint.name: checkpoint.revision for checkpoint in checkpoints},
        samples=samples,
        device=hardware.device,
        dtype=hardware.dtype,
    )

    with open_output(config.out) as output:
        model, base = _evaluate(config, sources[-1], items, conditions, hardware, output), None
        if config.base:
            base_conditions = conditions_for_base(conditions, checkpoints[0], model.responses)
            base = _evaluate(config, sources[0], items, base_conditions, hardware, output)
        result = assess(config.out, conditions, model, base, too_long)
        result = replace(result, provenance=provenance)
        responses = result.responses
        if result.base_responses is not None:
            responses = pl.concat([responses, result.base_responses])
        page = formats_page(result, model.responses, items, conditions)
        output.publish(result, {"responses": responses}, page)
    return result
