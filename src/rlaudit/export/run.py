"""`rlaudit export`, and the same steering for a model in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from rlaudit.circuit.neuron_files import read_neurons
from rlaudit.core.config import PathLike, command
from rlaudit.core.errors import AuditError, InputError
from rlaudit.core.findings import Finding, counted
from rlaudit.core.output import to_json
from rlaudit.core.result import Provenance, Result
from rlaudit.export.config import ExportConfig, SteeringOptions
from rlaudit.lm.intervene.steering import fold_into_weights, scale_neurons
from rlaudit.lm.load.checkpoints import Checkpoint, open_checkpoint
from rlaudit.lm.load.weights import Hardware, load_weights

_RECORD = "steering.json"
_DEFAULTS = SteeringOptions()


@dataclass(frozen=True)
class ExportResult(Result):
    findings: list[Finding]

    @property
    def report(self) -> Path:
        return self.out / _RECORD


@contextmanager
def steered(
    model: Any, keys: PathLike, *, key_set: str = _DEFAULTS.key_set, scale: float = _DEFAULTS.scale
) -> Iterator[Any]:
    """Inside, a loaded Transformers model runs with the neurons of a keys.parquet scaled."""
    options = SteeringOptions(key_set=key_set, scale=scale)
    with scale_neurons(model, read_neurons(keys, options.key_set, options.scale).factors(model)):
        yield model


def _load_for_export(checkpoint: Checkpoint) -> Any:
    dtype = str(checkpoint.config.dtype or "float32").removeprefix("torch.")
    if checkpoint.adapters:
        dtype = "float32"  # merging in half precision would round the adapter's update away
    return load_weights(checkpoint, Hardware.choose([checkpoint], "cpu", dtype))


def _save(model: Any, checkpoint: Checkpoint, provenance: Provenance, folder: Path) -> None:
    """The folder appears only when it is whole."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch, "model")
            model.save_pretrained(unfinished)
            checkpoint.tokenizer.save_pretrained(unfinished)
            with suppress(OSError):  # the model may have no generation config
                generation = transformers.GenerationConfig.from_pretrained(checkpoint.weights)
                generation.to_json_file(unfinished / "generation_config.json")
            (unfinished / _RECORD).write_bytes(to_json(provenance.summary()))
            unfinished.replace(folder)
    except OSError as error:
        raise AuditError(f"Cannot write to {folder}: {error}") from error


@command(ExportConfig)
def export(config: ExportConfig) -> ExportResult:
    """Writes a copy of a model with chosen neurons scaled, as an ordinary checkpoint, into `out`.

    The options are those of `rlaudit export --help`. Raises `InputError` for bad input.
    """
    neurons = read_neurons(config.keys, config.key_set, config.scale)
    checkpoint, out = open_checkpoint(config.model), config.out
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not empty. Choose another --out.")
    model = _load_for_export(checkpoint)
    fold_into_weights(model, neurons)
    revisions = {checkpoint.name: checkpoint.revision}
    provenance = Provenance.of(config, {}, revisions, model=checkpoint.name)
    _save(model, checkpoint, provenance, out)
    headline = f"Scaled {counted(len(neurons), 'neuron')} of the set '{config.key_set}'"
    finding = Finding("exported", "note", headline, f"The model is in {out}.")
    return ExportResult(out, [finding], provenance=provenance)
