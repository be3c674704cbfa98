"""`rlaudit formats`."""

import os
import random
from itertools import compress
from pathlib import Path

import polars as pl

from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output, provenance
from rlaudit.data.item_sets import read_sets
from rlaudit.formats.asking import fitting, for_base, responses
from rlaudit.formats.conditions import conditions
from rlaudit.formats.page import formats_page
from rlaudit.formats.result import FormatsResult, assess
from rlaudit.lm.protocol import EvalProtocol
from rlaudit.lm.serving import open_model, server_for
from rlaudit.lm.session import Session
from rlaudit.lm.weights import Hardware


def formats(
    model: str | os.PathLike[str],
    *,
    bench: OneOrMore,
    base: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    prompt: str | None = None,
    system: str | None = None,
    instruction: str | None = None,
    thinking: bool | None = None,
    marker: str | None = None,
    limit: int = 500,
    samples: int = 4,
    temperature: float = 0.6,
    top_p: float = 1.0,
    top_k: int = 0,
    max_new_tokens: int | None = None,
    server: str | None = None,
    server_model: str | None = None,
    base_server: str | None = None,
    base_server_model: str | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> FormatsResult:
    """Measures what each answer format costs, writes the results into `out`, and returns them.

    The options are those of `rlaudit formats --help`. Raises `InputError` for bad input.
    """
    samples = samples if temperature else min(1, samples)
    protocol = EvalProtocol.among(locals())
    if limit < 1:
        raise InputError("--limit must be positive.")
    if marker and not (prompt or instruction):
        raise InputError("--marker needs the --prompt or --instruction that asks for it.")
    if base_server and not base:
        raise InputError("--base-server needs --base.")
    sets = read_sets(as_list(bench), [])
    chosen = random.Random(seed).sample(range(len(sets.bench)), min(limit, len(sets.bench)))
    checkpoints = [open_model(model, bool(server))]
    servers = [server_for(checkpoints[0], server, server_model)]
    if base:
        checkpoints.append(open_model(base, bool(base_server)))
        servers.append(server_for(checkpoints[1], base_server, base_server_model, "--base-server"))
    asked = conditions(protocol, checkpoints[::-1], servers)
    local = [one for one, remote in zip(checkpoints, servers, strict=True) if not remote]
    hardware = Hardware.choose(local, device, dtype) if local else Hardware("cpu", "float32")
    options: dict[str, object] = {
        "model": checkpoints[0].name,
        "base": base and checkpoints[1].name,
        "bench": as_list(bench),
    }
    options |= protocol.recorded() | {"marker": marker, "limit": limit, "server": server}
    options |= {"base_server": base_server, "base_server_model": base_server_model}
    options |= {"server_model": server_model, "device": hardware.device, "dtype": hardware.dtype}

    fits = fitting([sets.bench[item] for item in chosen], asked, checkpoints)
    questions = {sets.first_rows[item]: sets.bench[item] for item in compress(chosen, fits)}
    if not questions:
        raise InputError(f"No item fits the context of {model}.")

    with open_output(Path(out)) as output:
        tables: list[pl.DataFrame] = []
        for one, where in zip(checkpoints, servers, strict=True):
            prompts = for_base(asked, one, tables[0]) if tables else asked
            with Session(one, hardware, output.passes, on_progress, where) as session:
                rows = responses(session, questions, prompts, marker)
            tables.append(rows.with_columns(model=pl.lit(one.name)))
        named = [(one.name, table) for one, table in zip(checkpoints, tables, strict=True)]
        result = assess(Path(out), named, len(chosen) - len(questions))
        summary = provenance(
            options, seed, sets.digests, {one.name: one.revision for one in checkpoints}
        )
        summary["protocols"] = {one.title: one.asking.described() for one in asked}
        ordered = pl.concat(table.sort("item", maintain_order=True) for table in tables)
        bench_rows = [sets.bench[place] for place in sets.places]
        page = formats_page(result, tables[0], bench_rows, summary["protocols"])
        output.publish(summary | result.summary(), {"responses": ordered}, page)
    return result
