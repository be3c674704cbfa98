"""`rlaudit model`."""

import os
from dataclasses import replace
from pathlib import Path

import polars as pl

from rlaudit.contamination.error_rates import read_calibration
from rlaudit.contamination.logged import read_logged
from rlaudit.contamination.model_outputs import run_model
from rlaudit.contamination.page import model_page
from rlaudit.contamination.result import ModelResult, assess
from rlaudit.contamination.setting import Side, asking_for, setting_of
from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output, provenance
from rlaudit.data.item_sets import ItemSets, read_sets
from rlaudit.lm.checkpoints import open_checkpoint, require_one_tokenizer
from rlaudit.lm.protocol import EvalProtocol
from rlaudit.lm.serving import open_model, server_for
from rlaudit.lm.session import Session
from rlaudit.lm.weights import Hardware


def by_set(table: pl.DataFrame, sets: ItemSets) -> dict[str, pl.DataFrame]:
    """The tables to store, in which the benchmark has all of its rows again."""
    table = table.drop("set")
    items = table[sets.places].with_columns(item=pl.int_range(pl.len()))
    return {"items": items, "control_items": table[len(sets.bench) :]}


def model(
    model: str | os.PathLike[str],
    *,
    bench: OneOrMore,
    control: OneOrMore = None,
    base: str | os.PathLike[str] | None = None,
    checkpoint: OneOrMore = None,
    responses: OneOrMore = None,
    base_responses: OneOrMore = None,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    false_alarms: float = 0.01,
    calibration: str | os.PathLike[str] | None = None,
    prompt: str | None = None,
    system: str | None = None,
    instruction: str | None = None,
    thinking: bool | None = None,
    max_new_tokens: int | None = None,
    samples: int = 1,
    temperature: float | None = None,
    top_p: float = 1.0,
    top_k: int = 0,
    server: str | None = None,
    server_model: str | None = None,
    base_server: str | None = None,
    base_server_model: str | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> ModelResult:
    """Tells whether a model has seen a benchmark, writes the results into `out`, and returns them.

    The options are those of `rlaudit model --help`. Raises `InputError` for bad input.
    """
    protocol = EvalProtocol.among(locals())
    if not 0 < false_alarms < 0.5:
        raise InputError("--false-alarms must lie between 0 and 0.5.")
    if not base and (checkpoint or base_responses or base_server or base_server_model):
        raise InputError("--checkpoint, --base-responses and --base-server need --base.")
    rates, sets = read_calibration(calibration), read_sets(as_list(bench), as_list(control))
    sides = [Side(open_checkpoint(name)) for name in as_list(checkpoint)]
    tuned = open_model(model, bool(server or responses))
    sides.append(Side(tuned, server_for(tuned, server, server_model)))
    if base:
        first = open_model(base, bool(base_server or base_responses))
        sides.insert(
            0, Side(first, server_for(first, base_server, base_server_model, "--base-server"))
        )
    loadable = [side.checkpoint for side in sides if side.has_weights]
    if loadable:
        require_one_tokenizer(loadable, [question.question for question in sets.bench])
    hardware = Hardware.choose(loadable, device, dtype) if loadable else Hardware("cpu", "float32")
    options: dict[str, object] = {"model": tuned.name, "base": base and os.fspath(base)}
    options |= {"checkpoint": as_list(checkpoint), "bench": as_list(bench)}
    options |= {"control": as_list(control), "false_alarms": false_alarms} | protocol.recorded()
    options |= {"responses": as_list(responses), "base_responses": as_list(base_responses)}
    options |= {"server": server, "server_model": server_model, "base_server": base_server}
    options |= {"base_server_model": base_server_model, "device": hardware.device}
    options |= {"dtype": hardware.dtype, "calibration": calibration and os.fspath(calibration)}

    with open_output(Path(out)) as output:
        digests = dict(sets.digests)
        for place, paths in ((-1, responses), (0, base_responses)):
            if paths:
                logged = read_logged(as_list(paths), sets, output.cache("responses"), place == 0)
                sides[place] = sides[place]._replace(logged=logged)
                digests |= logged.digests
        asking = asking_for(protocol, sides, sets)
        read, examined = protocol.scoring_prompt(asking.tokenizer), []
        for side in sides:
            is_end = side is sides[0] or side is sides[-1]
            with Session(side.checkpoint, hardware, output.passes, on_progress, side.server) as run:
                seen = run_model(run, sets, read, seed, None if side.logged else asking, is_end)
            if side.logged:
                seen = replace(seen, answers=side.logged.answers(sets.bench + sets.control))
            examined.append(seen)
        setting = setting_of(asking, sides, sets)
        result = assess(Path(out), sets, examined, false_alarms, rates, setting)
        revisions = {side.checkpoint.name: side.checkpoint.revision for side in sides}
        summary = provenance(options, seed, digests, revisions) | result.summary()
        tables = by_set(result.table, sets) | {"responses": result.responses}
        output.publish(summary, tables, model_page(result, tuned.name))
    return result
