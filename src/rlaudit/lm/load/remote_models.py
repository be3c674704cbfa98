"""Open a model that may be available only through a server or a log of its responses."""

import os
from dataclasses import dataclass
from pathlib import Path

from rlaudit.core.errors import InputError
from rlaudit.lm.generate.server import GenerationServer
from rlaudit.lm.load.checkpoints import UNLIMITED_CONTEXT, Checkpoint, open_checkpoint


@dataclass(frozen=True)
class WeightlessModel(Checkpoint):
    """A model without weights, configuration or tokenizer: only its responses can be had."""

    reason: str  # why it could not be opened

    @property
    def context(self) -> int:
        return UNLIMITED_CONTEXT

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        return ()


def _looks_like_path(name: str) -> bool:
    parts = Path(name).parts
    return name.startswith(".") or (bool(parts) and Path(parts[0]).exists())


def open_model(model: str | os.PathLike[str], answers_elsewhere: bool) -> Checkpoint:
    """With `answers_elsewhere` (a server or a log), a name that is no path needs no weights."""
    name = os.fspath(model)
    try:
        return open_checkpoint(name)
    except InputError as error:
        if not answers_elsewhere or _looks_like_path(name):
            raise
        return WeightlessModel(
            name, name, (), "unknown", tokenizer=None, config=None, reason=str(error)
        )


def server_for(
    checkpoint: Checkpoint, url: str | None, name: str | None, option: str = "--server"
) -> GenerationServer | None:
    if name and not url:
        raise InputError(f"{option}-model needs {option}.")
    if not url:
        return None
    return GenerationServer(url, name or checkpoint.name, checkpoint.tokenizer, option)
