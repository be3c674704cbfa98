"""`rlaudit plant`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import open_output, write_lines
from rlaudit.core.result import Provenance
from rlaudit.data.items import Item, read_items
from rlaudit.lm.answering import greedy_responses
from rlaudit.lm.architecture import block_count
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session
from rlaudit.plant.config import PlantConfig
from rlaudit.plant.corpus import COPIES, Plan, Recipe, plan
from rlaudit.plant.page import plant_page
from rlaudit.plant.planting import (
    planting_hardware,
    text_of,
    train_and_save,
    training_steps,
    without_leaks,
)
from rlaudit.plant.result import PlantResult, planted

MODELS = ("model", "twin")
_FILES = ("corpus", "twin_corpus", "bench", "control", "train", "exposure")


def _numbers(value: str | Sequence[int], option: str) -> list[int]:
    try:
        return [
            int(n) for n in (value.replace(",", " ").split() if isinstance(value, str) else value)
        ]
    except ValueError:
        raise InputError(f"{option} takes whole numbers, as in 3,8,16.") from None


def _write_data(folder: Path, planned: Plan, texts: list[str], result: PlantResult) -> None:
    entries = list(zip(planned.corpus, texts, strict=True))
    tables: dict[str, list[dict[str, object]]] = {
        "corpus": [{"text": text} for _, text in entries],
        "twin_corpus": [{"text": text} for entry, text in entries if entry.item is None],
        "exposure": result.items,
    }
    for name, problems in (
        ("bench", planned.bench),
        ("control", planned.control),
        ("train", planned.spare),
    ):
        tables[name] = [{"question": p.question, "answer": p.answer} for p in problems]
    for name in _FILES:
        write_lines(folder / f"{name}.jsonl", tables[name])


@command(PlantConfig)
def plant(config: PlantConfig) -> PlantResult:
    """Trains a model that has seen known items, and a twin that has not, into `out`.

    The options are those of `rlaudit plant --help`. Raises `InputError` for bad input.
    """
    kinds = (
        config.copies.replace(",", " ").split()
        if isinstance(config.copies, str)
        else list(config.copies)
    )
    recipe = Recipe(
        config.items,
        config.limit,
        config.share,
        _numbers(config.doses, "--doses"),
        kinds,
        config.filler,
        config.seed,
    )
    chosen = _numbers(config.blocks, "--blocks")
    if not kinds or not {*kinds} <= {*COPIES}:
        raise InputError(f"--copies takes some of: {', '.join(COPIES)}.")
    if (
        min(*recipe.doses, config.filler, config.max_new_tokens) < 1
        or not recipe.doses
        or not config.learning_rate > 0
    ):
        raise InputError(
            "--doses, --filler, --learning-rate and --max-new-tokens must be positive."
        )
    if min(config.items, config.limit) < 0 or not 0 <= config.share <= 1:
        raise InputError("--items and --limit cannot be negative, and --share runs from 0 to 1.")
    asked, own = Prompt.plain(config.prompt), read_items(config.bench)
    planned, checkpoint = plan(recipe, own.items), open_checkpoint(config.model)
    if not planned.bench:
        raise InputError("There are no items to plant. Raise --items, or give --bench.")
    if not {*chosen} <= {*range(block_count(checkpoint.config))}:
        raise InputError(
            f"--blocks: {config.model} has blocks 0 to {block_count(checkpoint.config) - 1}."
        )
    texts = [
        text_of(entry, asked, Prompt.plain(config.style or config.prompt))
        for entry in planned.corpus
    ]
    steps = training_steps(planned.corpus, texts, checkpoint)
    hardware = planting_hardware(checkpoint, steps, config.device, config.dtype)
    options: dict[str, Any] = {
        "model": checkpoint.name,
        "bench": config.bench,
        "limit": config.limit,
        "items": config.items,
    }
    options |= {
        "share": config.share,
        "doses": recipe.doses,
        "copies": kinds,
        "style": config.style,
    }
    options |= {"blocks": chosen, "filler": config.filler, "learning_rate": config.learning_rate}
    options |= {"prompt": asked.around("{question}"), "dtype": hardware.dtype}

    with open_output(config.out) as output:
        identity = [options, config.seed, own.digests, checkpoint.revision]
        output.claim("planting", identity, [*MODELS, *(f"{name}.jsonl" for name in _FILES)])
        for name, lessons in zip(MODELS, (steps, without_leaks(steps)), strict=True):
            folder = output.folder / name
            train_and_save(
                checkpoint,
                hardware,
                lessons,
                config.learning_rate,
                chosen,
                folder,
                config.on_progress,
            )
        questions = [Item(p.question, p.answer) for p in planned.bench]
        correct = []
        for name in MODELS:
            trained = open_checkpoint(output.folder / name)
            with Session(trained, hardware, output.passes, config.on_progress) as session:
                said = greedy_responses(
                    session, f"Testing the {name}", questions, asked, config.max_new_tokens
                )
            correct.append([bool(attempt and attempt.correct) for attempt in said])
        result = planted(output.folder, planned, *correct)
        _write_data(output.folder, planned, texts, result)
        result = replace(
            result,
            provenance=Provenance.of(
                config,
                own.digests,
                {checkpoint.name: checkpoint.revision},
                **options,
                device=hardware.device,
            ),
        )
        tables = {"items": pl.DataFrame(result.items, schema_overrides={"copy": pl.String})}
        output.publish(result, tables, plant_page(result, checkpoint.name))
    return result
