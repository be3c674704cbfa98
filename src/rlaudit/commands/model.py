"""`rlaudit model`."""

import os
from pathlib import Path

import polars as pl

from rlaudit.commands.options import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.errors import InputError
from rlaudit.exposure.error_rates import read_calibration
from rlaudit.exposure.examination import examine
from rlaudit.exposure.questions import Sets, read_sets
from rlaudit.exposure.result import ModelAudit, assess
from rlaudit.lm.checkpoints import open_checkpoint, require_one_tokenizer
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.server import Server
from rlaudit.lm.session import Session
from rlaudit.lm.weights import Hardware
from rlaudit.output import open_output, provenance
from rlaudit.report.model_pages import model_page


def by_set(table: pl.DataFrame, sets: Sets) -> dict[str, pl.DataFrame]:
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
    out: str | os.PathLike[str] = DEFAULT_OUT,
    false_alarms: float = 0.01,
    calibration: str | os.PathLike[str] | None = None,
    prompt: str | None = None,
    max_new_tokens: int = 1_024,
    server: str | None = None,
    server_model: str | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> ModelAudit:
    """Tells whether a model has seen a benchmark, writes the results into `out`, and returns them.

    The options are those of `rlaudit model --help`. Raises `InputError` for bad input.
    """
    if not 0 < false_alarms < 0.5 or max_new_tokens < 1:
        raise InputError("--false-alarms must lie between 0 and 0.5, and --max-new-tokens above 0.")
    if checkpoint and not base:
        raise InputError("--checkpoint needs --base, from which the changes are measured.")
    read, rates = Prompt.plain(prompt), read_calibration(calibration)
    sets = read_sets(as_list(bench), as_list(control))
    series = [open_checkpoint(name) for name in (*as_list(base), *as_list(checkpoint), model)]
    require_one_tokenizer(series, [question.text for question in sets.bench])
    hardware = Hardware.choose(series, device, dtype)
    remote = Server(server, server_model or series[-1].name) if server else None
    options: dict[str, object] = {
        "model": series[-1].name,
        "base": base and series[0].name,
        "checkpoint": as_list(checkpoint),
    }
    options |= {"bench": as_list(bench), "control": as_list(control), "false_alarms": false_alarms}
    options |= {"prompt": prompt, "max_new_tokens": max_new_tokens, "server": server}
    options |= {"server_model": server_model, "device": hardware.device, "dtype": hardware.dtype}
    options |= {"calibration": calibration and os.fspath(calibration)}

    with open_output(Path(out)) as output:
        examined = []
        for one in series:
            is_model, store = one is series[-1], output.passes
            is_end = is_model or one is series[0]  # those between are only scored
            asked = Prompt.default(one.tokenizer, prompt) if is_end else None
            with Session(
                one, hardware, store, on_progress, remote if is_model else None
            ) as session:
                examined.append(
                    examine(session, sets, read, seed, asked, max_new_tokens, is_end, is_end)
                )
        result = assess(Path(out), sets, examined, false_alarms, rates)
        revisions = {one.name: one.revision for one in series}
        summary = provenance(options, seed, sets.digests, revisions) | result.summary()
        output.publish(summary, by_set(result.table, sets), model_page(result, series[-1].name))
    return result
