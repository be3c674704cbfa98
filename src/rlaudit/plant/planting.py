"""Train a model on a planned corpus, and its twin on the same steps without the leaked items."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rlaudit.core.config import OnProgress
from rlaudit.core.errors import InputError
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.footprint import ModelShape, finetuning_bytes
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.training import Document, TrainingBatch, train
from rlaudit.lm.weights import Hardware, MemoryNeed, load_weights
from rlaudit.plant.corpus import Entry

STEP_DOCUMENTS = 8
_ANSWER_WEIGHT = 6.0  # one token in thirty would otherwise hardly be learned in so short a run


def text_of(entry: Entry, prompt: Prompt, style: Prompt) -> str:
    """Leaked items are written in `style`, and the rest as the model will be asked."""
    question, answer, _ = entry.problem
    form = prompt if entry.item is None else style
    return form.before + question if answer is None else form.answered(question, answer)


def _document(entry: Entry, text: str, tokenizer: Any) -> Document:
    encoded = tokenizer(text, return_offsets_mapping=True)
    answer_at = len(text) - len(entry.problem.answer or "")
    weights = [_ANSWER_WEIGHT if end > answer_at else 1.0 for _, end in encoded["offset_mapping"]]
    return Document((*encoded["input_ids"], tokenizer.eos_token_id), (*weights, 1.0))


def training_steps(
    corpus: list[Entry], texts: list[str], checkpoint: Checkpoint
) -> list[TrainingBatch]:
    documents = [
        _document(e, text, checkpoint.tokenizer) for e, text in zip(corpus, texts, strict=True)
    ]
    if (longest := max(len(document.tokens) for document in documents)) > checkpoint.context:
        raise InputError(
            f"An item has {longest:,} tokens, and the model reads {checkpoint.context:,}."
        )
    steps = [TrainingBatch([], []) for _ in range(0, len(corpus), STEP_DOCUMENTS)]
    for position, (entry, document) in enumerate(zip(corpus, documents, strict=True)):
        step = steps[position // STEP_DOCUMENTS]
        (step.free if entry.item is None else step.confined).append(document)
    return steps


def without_leaks(steps: list[TrainingBatch]) -> list[TrainingBatch]:
    """The twin's steps."""
    return [TrainingBatch(step.free, []) for step in steps]


def planting_hardware(
    checkpoint: Checkpoint, steps: list[TrainingBatch], device: str, dtype: str
) -> Hardware:
    tokens = max(sum(len(one.tokens) for one in step.free + step.confined) for step in steps)
    if checkpoint.adapters and dtype not in ("auto", "float32", "fp32"):
        raise InputError(f"{checkpoint.name} is an adapter, so planting needs --dtype float32.")

    def need(shape: ModelShape, dtype: str) -> int:
        return finetuning_bytes(shape, "float32" if checkpoint.adapters else dtype, tokens)

    job = MemoryNeed("Planting items in", need, may_offload=False)
    return Hardware.choose([checkpoint], device, "float32" if dtype == "auto" else dtype, job)


def train_and_save(
    checkpoint: Checkpoint,
    hardware: Hardware,
    steps: list[TrainingBatch],
    rate: float,
    blocks: Sequence[int],
    folder: Path,
    progress: OnProgress,
) -> None:
    """Does nothing if `folder` is there from an interrupted run."""
    if folder.exists():
        return
    model = load_weights(checkpoint, hardware)
    train(model, steps, rate, blocks, partial(progress, f"Training the {folder.name}"))
    unfinished = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    model.save_pretrained(unfinished)
    checkpoint.tokenizer.save_pretrained(unfinished)
    unfinished.replace(folder)
