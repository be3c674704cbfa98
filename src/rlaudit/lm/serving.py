"""A model's server, and a model whose weights are not to be had."""

import os
from dataclasses import dataclass
from pathlib import Path

from rlaudit.core.errors import InputError
from rlaudit.lm.checkpoints import Checkpoint, open_checkpoint
from rlaudit.lm.server import GenerationServer

_NO_LIMIT = 1 << 30


@dataclass(frozen=True)
class Weightless(Checkpoint):
    """Known only by its responses, from a server or a log."""

    reason: str  # why it could not be opened

    @property
    def context(self) -> int:
        return _NO_LIMIT

    @property
    def ends(self) -> tuple[int, ...]:
        return ()


def open_model(model: str | os.PathLike[str], answers_elsewhere: bool) -> Checkpoint:
    """If it `answers_elsewhere`, a name that is no path and no readable Hub id is no error."""
    name = os.fspath(model)
    try:
        return open_checkpoint(name)
    except InputError as error:
        is_path = Path(name).parts[:1] and Path(Path(name).parts[0]).exists()
        if not answers_elsewhere or is_path or name.startswith("."):
            raise
        return Weightless(name, name, (), "unknown", None, None, str(error))


def server_for(
    checkpoint: Checkpoint, url: str | None, name: str | None, option: str = "--server"
) -> GenerationServer | None:
    if name and not url:
        raise InputError(f"{option}-model needs {option}.")
    return (
        GenerationServer(url, name or checkpoint.name, checkpoint.tokenizer, option)
        if url
        else None
    )
