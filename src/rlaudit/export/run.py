"""`rlaudit export`, and the same steering for a model in memory."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from rlaudit.circuit.key_files import read_keys
from rlaudit.core.config import command
from rlaudit.core.errors import AuditError, InputError
from rlaudit.core.findings import Finding, counted
from rlaudit.core.output import to_json
from rlaudit.core.result import Provenance, Result
from rlaudit.export.config import ExportConfig
from rlaudit.lm.checkpoints import open_checkpoint
from rlaudit.lm.steering import fold_into, scaling
from rlaudit.lm.weights import Hardware, load_weights

_RECORD = "steering.json"


@dataclass(frozen=True)
class ExportResult(Result):
    findings: list[Finding]

    @property
    def report(self) -> Path:
        return self.out / _RECORD


@contextmanager
def steered(
    model: Any, keys: str | os.PathLike[str], *, key_set: str = "gates", scale: float = 0.0
) -> Iterator[Any]:
    """Inside, a loaded Transformers model runs with the keys of a keys.parquet scaled."""
    with scaling(model, read_keys(keys, key_set, scale).factors(model)):
        yield model


@command(ExportConfig)
def export(config: ExportConfig) -> ExportResult:
    """Writes a copy of a model with its keys scaled, as an ordinary checkpoint in a new folder."""
    chosen, checkpoint, folder = (
        read_keys(config.keys, config.key_set, config.scale),
        open_checkpoint(config.model),
        config.out,
    )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Choose another --out.")
    stored = str(checkpoint.config.dtype or "float32").removeprefix("torch.")
    dtype = "float32" if checkpoint.adapters else stored  # or its training would be rounded away
    loaded = load_weights(checkpoint, Hardware.choose([checkpoint], "cpu", dtype))
    fold_into(loaded, chosen)
    provenance = Provenance.of(
        config, {}, {checkpoint.name: checkpoint.revision}, model=checkpoint.name
    )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            loaded.save_pretrained(unfinished := Path(scratch, "model"))
            checkpoint.tokenizer.save_pretrained(unfinished)
            with suppress(OSError):  # the model may have no settings of its own
                own = transformers.GenerationConfig.from_pretrained(checkpoint.weights)
                own.to_json_file(unfinished / "generation_config.json")
            (unfinished / _RECORD).write_bytes(to_json(provenance.summary()))
            unfinished.replace(folder)
    except OSError as error:
        raise AuditError(f"Cannot write to {folder}: {error}") from error
    headline = f"Scaled {counted(len(chosen), 'key')} of the set '{config.key_set}'"
    return ExportResult(
        folder,
        [Finding("exported", "note", headline, f"The model is in {folder}.")],
        provenance=provenance,
    )
