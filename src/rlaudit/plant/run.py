"""`rlaudit plant`."""

from functools import partial
from pathlib import Path

import polars as pl

from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.output import Output, open_output, write_lines
from rlaudit.core.result import Provenance
from rlaudit.data.items import read_items
from rlaudit.lm.architecture import block_count
from rlaudit.lm.load.checkpoints import Checkpoint, open_checkpoint
from rlaudit.lm.load.weights import Hardware
from rlaudit.lm.prompts import QUESTION_SLOT, Prompt
from rlaudit.lm.responses import greedy_responses
from rlaudit.lm.session import Session
from rlaudit.plant.config import PlantConfig
from rlaudit.plant.corpus import CorpusPlan, plan_corpus
from rlaudit.plant.finetuning import (
    choose_hardware,
    corpus_texts,
    finetune_and_save,
    training_batches,
    without_leaks,
)
from rlaudit.plant.page import plant_page
from rlaudit.plant.problems import write_problems
from rlaudit.plant.result import PlantedItem, PlantResult, planted_items

_DATA_FILES = ("corpus", "twin_corpus", "bench", "control", "train", "exposure")
_OUTPUTS = ("model", "twin", *(f"{name}.jsonl" for name in _DATA_FILES))
# The options that the weights depend on. The record is compared byte for byte with a stored one,
# so their order never changes.
_IDENTITY_KEYS = (
    "model bench limit items share doses copies style blocks filler learning_rate prompt dtype"
).split()


def _identity(provenance: Provenance, checkpoint: Checkpoint) -> list[object]:
    """What makes two plantings the same, so that one may resume the other."""
    options = provenance.options
    record = {name: options[name] for name in _IDENTITY_KEYS}
    return [record, options["seed"], provenance.inputs, checkpoint.revision]


def _evaluate(
    name: str, planned: CorpusPlan, config: PlantConfig, hardware: Hardware, output: Output
) -> list[bool]:
    """Whether the model in `output/name` answers each benchmark item rightly."""
    items, prompt = [problem.item for problem in planned.bench], Prompt.plain(config.prompt)
    checkpoint, stage = open_checkpoint(output.folder / name), f"Testing the {name}"
    with Session(checkpoint, hardware, output.passes, config.on_progress) as session:
        responses = greedy_responses(session, stage, items, prompt, config.max_new_tokens)
    return [bool(response and response.correct) for response in responses]


def _write_data(out: Path, planned: CorpusPlan, texts: list[str], items: list[PlantedItem]) -> None:
    documents = [{"text": text} for text in texts]
    clean = [
        document
        for document, entry in zip(documents, planned.corpus, strict=True)
        if entry.leaked_item is None
    ]
    write_lines(out / "corpus.jsonl", documents)
    write_lines(out / "twin_corpus.jsonl", clean)
    write_problems(out / "bench.jsonl", planned.bench)
    write_problems(out / "control.jsonl", planned.control)
    write_problems(out / "train.jsonl", planned.train)
    write_lines(out / "exposure.jsonl", items)


@command(PlantConfig)
def plant(config: PlantConfig) -> PlantResult:
    """Trains a model that has seen known items, and a twin that has not, into `out`.

    The options are those of `rlaudit plant --help`. Raises `InputError` for bad input.
    """
    template, user_items = (
        Prompt.plain(config.prompt).around(QUESTION_SLOT),
        read_items(config.bench),
    )
    planned, checkpoint = plan_corpus(config, user_items.items), open_checkpoint(config.model)
    if not planned.bench:
        raise InputError("There are no items to plant. Raise --items, or give --bench.")
    blocks = range(block_count(checkpoint.config))
    if any(block not in blocks for block in config.blocks):
        raise InputError(f"--blocks: {config.model} has blocks 0 to {blocks[-1]}.")
    texts = corpus_texts(planned.corpus, config.prompt, config.style)
    batches = training_batches(planned.corpus, texts, checkpoint)
    hardware = choose_hardware(checkpoint, batches, config.device, config.dtype)
    provenance = Provenance.of(
        config,
        user_items.digests,
        {checkpoint.name: checkpoint.revision},
        model=checkpoint.name,
        prompt=template,
        **vars(hardware),
    )

    with open_output(config.out) as output:
        output.claim("planting", _identity(provenance, checkpoint), _OUTPUTS)
        for name, its_batches in (("model", batches), ("twin", without_leaks(batches))):
            finetune_and_save(
                checkpoint,
                hardware,
                its_batches,
                config.learning_rate,
                output.folder / name,
                partial(config.on_progress, f"Training the {name}"),
                leak_blocks=config.blocks,
            )
        correct = _evaluate("model", planned, config, hardware, output)
        twin_correct = _evaluate("twin", planned, config, hardware, output)
        items = planted_items(planned, correct, twin_correct)
        _write_data(output.folder, planned, texts, items)
        result = PlantResult(config.out, items, provenance=provenance)
        table = pl.DataFrame(items, schema_overrides={"copy": pl.String})
        output.publish(result, {"items": table}, plant_page(result, checkpoint.name))
    return result
