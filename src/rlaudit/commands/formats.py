"""`rlaudit formats`."""

import os
import random
from pathlib import Path

import polars as pl

from rlaudit.commands.options import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.errors import InputError
from rlaudit.exposure.questions import read_sets
from rlaudit.format_tax.asking import responses
from rlaudit.format_tax.conditions import conditions
from rlaudit.format_tax.result import FormatAudit, assess
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.server import Server
from rlaudit.lm.session import Session
from rlaudit.lm.weights import Hardware
from rlaudit.output import open_output, provenance
from rlaudit.report.model_pages import formats_page


def formats(
    model: str | os.PathLike[str],
    *,
    bench: OneOrMore,
    base: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    prompt: str | None = None,
    marker: str | None = None,
    limit: int = 500,
    samples: int = 4,
    temperature: float = 0.6,
    max_new_tokens: int = 1_024,
    server: str | None = None,
    server_model: str | None = None,
    seed: int = 0,
    device: str = "auto",
    dtype: str = "auto",
    on_progress: OnProgress = silently,
) -> FormatAudit:
    """Measures what each answer format costs, writes the results into `out`, and returns them.

    The options are those of `rlaudit formats --help`. Raises `InputError` for bad input.
    """
    if min(limit, samples, max_new_tokens) < 1 or not 0 <= temperature < 100:
        raise InputError(
            "--limit, --samples and --max-new-tokens must be positive, and --temperature 0 or more."
        )
    if marker and not prompt:
        raise InputError("--marker needs the --prompt that asks for it.")
    samples = samples if temperature else 1
    sets = read_sets(as_list(bench), [])
    chosen = sorted(random.Random(seed).sample(range(len(sets.bench)), min(limit, len(sets.bench))))
    checkpoints = [open_checkpoint(name) for name in (model, *as_list(base))]
    asked = [conditions(one.tokenizer, prompt) for one in checkpoints]
    hardware = Hardware.choose(checkpoints, device, dtype)
    remote = Server(server, server_model or checkpoints[0].name) if server else None
    options: dict[str, object] = {
        "model": checkpoints[0].name,
        "base": base and checkpoints[1].name,
        "bench": as_list(bench),
    }
    options |= {"prompt": prompt, "marker": marker, "limit": limit, "samples": samples}
    options |= {"temperature": temperature, "max_new_tokens": max_new_tokens, "server": server}
    options |= {"server_model": server_model, "device": hardware.device, "dtype": hardware.dtype}

    with open_output(Path(out)) as output:
        tables, questions = [], [sets.bench[item] for item in chosen]
        numbers = pl.Series(sets.first_rows).gather(chosen)
        for one, prompts, where in zip(checkpoints, asked, (remote, None), strict=False):
            with Session(one, hardware, output.passes, on_progress, where) as session:
                rows = responses(
                    session, questions, prompts, marker, samples, temperature, max_new_tokens, seed
                )
            tables.append(
                rows.with_columns(item=numbers.gather(rows["item"]), model=pl.lit(one.name))
            )
        # Prompts are compared on the items that fit under all of them.
        counts = pl.concat(tables)["item"].value_counts()
        whole = counts.filter(pl.col("count") == samples * sum(map(len, asked)))["item"].to_list()
        if not whole:
            raise InputError(f"No item fits the context of {model}.")
        tables = [table.filter(pl.col("item").is_in(whole)) for table in tables]
        named = [(one.name, table) for one, table in zip(checkpoints, tables, strict=True)]
        result = assess(Path(out), named, len(chosen) - len(whole))
        summary = provenance(
            options, seed, sets.digests, {one.name: one.revision for one in checkpoints}
        )
        ordered = pl.concat(table.sort("item", maintain_order=True) for table in tables)
        page = formats_page(result, tables[0], [sets.bench[place] for place in sets.places])
        output.publish(summary | result.summary(), {"responses": ordered}, page)
    return result
