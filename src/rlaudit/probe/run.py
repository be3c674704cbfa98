"""`rlaudit probe`."""

from dataclasses import asdict, replace

from rlaudit.circuit.key_files import read_keys
from rlaudit.contamination.error_rates import read_calibration
from rlaudit.contamination.run import by_set
from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output
from rlaudit.core.result import Provenance
from rlaudit.data.item_sets import question_key, read_sets
from rlaudit.data.items import read_items
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.footprint import attribution_bytes
from rlaudit.lm.session import Session
from rlaudit.lm.tracing import require_traceable
from rlaudit.lm.training import learning_rate_for
from rlaudit.lm.weights import Hardware, MemoryNeed, needs_float32
from rlaudit.probe.config import ProbeConfig
from rlaudit.probe.page import probe_page
from rlaudit.probe.probing import Probe
from rlaudit.probe.result import ProbeResult, probed
from rlaudit.train.machinery import Fit, Machinery, join_world
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import course

_SPURIOUS = ("random", "incorrect", "majority", "format", "python")
# Of the rate that suits supervised training. At much less, no token is ever clipped.
_GENTLY, _FOR_LORA = 0.02, 10


@command(ProbeConfig)
def probe(config: ProbeConfig) -> ProbeResult:
    """Trains copies of a model on a spurious reward, and writes what changed into `out`.

    The options are those of `rlaudit probe --help`. Raises `InputError` for bad input.
    """
    recipe = Recipe(
        config.reward,
        config.steps,
        config.prompts,
        config.samples,
        config.updates,
        learning_rate=config.learning_rate,
        max_new_tokens=config.max_new_tokens,
        lora=config.lora or 0,
        freeze_embeddings=True,
        seed=config.seed,
    ).settled()
    if recipe.reward not in _SPURIOUS or config.seeds < 1:
        raise InputError(f"--reward is one of {', '.join(_SPURIOUS)}, and --seeds is 1 or more.")
    sets, training = read_sets(config.bench, config.control), read_items(config.data)
    if not sets.control:
        raise InputError("--control has no items. Only a difference from the control counts.")
    measured = {question_key(question.question) for question in sets.bench + sets.control}
    others = [item for item in training.items if question_key(item.question) not in measured]
    if not others:
        raise InputError("--data needs problems that are in neither --bench nor --control.")
    watched = read_keys(config.keys, "attribution", 1) if config.keys else None
    rates, checkpoint = read_calibration(config.calibration), open_checkpoint(config.model)
    recipe = recipe.settled(context=checkpoint.context)
    require_traceable([checkpoint, checkpoint])
    hardware = Hardware.choose(
        [checkpoint], config.device, config.dtype, MemoryNeed("Probing", attribution_bytes)
    )
    if join_world(hardware).num_processes > 1:
        raise InputError("probe runs in one process. A large model gets LoRA.")
    fit = Fit.of(
        checkpoint, course(others, checkpoint, config.prompt, recipe), recipe, Machinery(hardware)
    )
    if config.lora is None and not fit.micro_batch:
        fit = fit.with_lora()
    if config.dtype == "auto" and not fit.micro_batch and not needs_float32(checkpoint):
        fit = fit.in_bfloat16()
    recipe, machinery, hardware = fit.recipe, fit.settled(), fit.machinery.hardware

    with (
        open_output(config.out) as output,
        Session(checkpoint, hardware, output.passes, config.on_progress) as session,
    ):
        if not config.learning_rate:
            rate = learning_rate_for(session.model) * _GENTLY * (_FOR_LORA if recipe.lora else 1)
            recipe = replace(recipe, learning_rate=float(f"{rate:.2g}"))
        before, after = Probe(session, sets, others, recipe, config.prompt, machinery).run(
            config.seeds, watched
        )
        result = probed(config.out, sets, before, after, len(training.items) - len(others))
        result = replace(result, lora=recipe.lora)
        result = result.under(rates, checkpoint.config.model_type) if rates else result
        models = {checkpoint.name: checkpoint.revision}
        result = replace(
            result,
            provenance=Provenance.of(
                config,
                sets.digests | training.digests,
                models,
                **asdict(recipe),
                **asdict(hardware),
                model=checkpoint.name,
            ),
        )
        page = probe_page(result, checkpoint.name)
        output.publish(result, by_set(result.table, sets), page)
    return result
