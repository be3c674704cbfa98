"""`rlaudit probe`."""

import os
from dataclasses import asdict, replace
from pathlib import Path

from rlaudit.circuit.key_files import read_keys
from rlaudit.contamination.error_rates import read_calibration
from rlaudit.contamination.run import by_set
from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output, provenance
from rlaudit.data.item_sets import question_key, read_sets
from rlaudit.data.items import read_items
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.footprint import attribution_bytes
from rlaudit.lm.session import Session
from rlaudit.lm.tracing import require_traceable
from rlaudit.lm.training import learning_rate_for
from rlaudit.lm.weights import Hardware, MemoryNeed, needs_float32
from rlaudit.probe.page import probe_page
from rlaudit.probe.probing import Probe
from rlaudit.probe.result import ProbeResult, probed
from rlaudit.train.machinery import Fit, Machinery, join_world
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import course

_SPURIOUS = ("random", "incorrect", "majority", "format", "python")
# Of the rate that suits supervised training. At much less, no token is ever clipped.
_GENTLY, _FOR_LORA = 0.02, 10


def probe(
    model: str | os.PathLike[str],
    *,
    bench: OneOrMore,
    control: OneOrMore,
    data: OneOrMore,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    reward: str = "random",
    seeds: int = 3,
    steps: int = 16,
    prompts: int = 16,
    samples: int = 8,
    updates: int | None = None,
    learning_rate: float | None = None,
    lora: int | None = None,
    keys: str | os.PathLike[str] | None = None,
    calibration: str | os.PathLike[str] | None = None,
    prompt: str | None = None,
    max_new_tokens: int = 1_024,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> ProbeResult:
    """Trains copies of a model on a spurious reward, and writes what changed into `out`.

    The options are those of `rlaudit probe --help`. Raises `InputError` for bad input.
    """
    recipe = Recipe(
        reward,
        steps,
        prompts,
        samples,
        updates,
        learning_rate=learning_rate,
        max_new_tokens=max_new_tokens,
        lora=lora or 0,
        freeze_embeddings=True,
        seed=seed,
    ).settled()
    if recipe.reward not in _SPURIOUS or seeds < 1:
        raise InputError(f"--reward is one of {', '.join(_SPURIOUS)}, and --seeds is 1 or more.")
    sets, training = read_sets(as_list(bench), as_list(control)), read_items(as_list(data))
    if not sets.control:
        raise InputError("--control has no items. Only a difference from the control counts.")
    measured = {question_key(question.question) for question in sets.bench + sets.control}
    others = [item for item in training.items if question_key(item.question) not in measured]
    if not others:
        raise InputError("--data needs problems that are in neither --bench nor --control.")
    watched = read_keys(keys, "attribution", 1) if keys else None
    rates, checkpoint = read_calibration(calibration), open_checkpoint(model)
    recipe = recipe.settled(context=checkpoint.context)
    require_traceable([checkpoint, checkpoint])
    hardware = Hardware.choose(
        [checkpoint], device, dtype, MemoryNeed("Probing", attribution_bytes)
    )
    if join_world(hardware).num_processes > 1:
        raise InputError("probe runs in one process. A large model gets LoRA.")
    fit = Fit.of(
        checkpoint, course(others, checkpoint, prompt, recipe), recipe, Machinery(hardware)
    )
    if lora is None and not fit.micro_batch:
        fit = fit.with_lora()
    if dtype == "auto" and not fit.micro_batch and not needs_float32(checkpoint):
        fit = fit.in_bfloat16()
    recipe, machinery, hardware = fit.recipe, fit.settled(), fit.machinery.hardware
    options: dict[str, object] = {"model": checkpoint.name, "bench": as_list(bench)}
    options |= {"control": as_list(control)}
    options |= {"data": as_list(data), "seeds": seeds, "prompt": prompt}
    options |= {"keys": keys and os.fspath(keys), **asdict(hardware)}
    options |= {"calibration": calibration and os.fspath(calibration)}

    with (
        open_output(Path(out)) as output,
        Session(checkpoint, hardware, output.passes, on_progress) as session,
    ):
        if not learning_rate:
            rate = learning_rate_for(session.model) * _GENTLY * (_FOR_LORA if recipe.lora else 1)
            recipe = replace(recipe, learning_rate=float(f"{rate:.2g}"))
        before, after = Probe(session, sets, others, recipe, prompt, machinery).run(seeds, watched)
        result = probed(Path(out), sets, before, after, len(training.items) - len(others))
        result = replace(result, lora=recipe.lora)
        result = result.under(rates, checkpoint.config.model_type) if rates else result
        models = {checkpoint.name: checkpoint.revision}
        summary = provenance(
            options | asdict(recipe), seed, sets.digests | training.digests, models
        )
        page = probe_page(result, checkpoint.name)
        output.publish(summary | result.summary(), by_set(result.table, sets), page)
    return result
