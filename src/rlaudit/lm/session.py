"""One model's passes. Finished ones are stored, and the weights load only if some are missing."""

import errno
import gc
import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
import torch
import transformers

from rlaudit.core.config import OnProgress
from rlaudit.core.store import code_version, digest_of
from rlaudit.lm.batching import TokenBudget
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.decoding import Decoder
from rlaudit.lm.generation import Completion, Request, generate
from rlaudit.lm.kernels import Reordered, reordered_weights
from rlaudit.lm.scoring import Scorer, ScoringRequest, TokenScores
from rlaudit.lm.server import GenerationServer
from rlaudit.lm.weights import Hardware, load_weights

Task = TypeVar("Task", ScoringRequest, Request)
Result = TypeVar("Result")

_CPU_TOKENS = {"score": 2_048, "trace": 1_024}
_ACCELERATOR_FACTOR = 16
_COMMIT_SECONDS = 2.0


class Session:
    """As a context manager it frees the weights, so that one model is in memory at a time."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        hardware: Hardware,
        store: Path,
        progress: OnProgress,
        server: GenerationServer | None = None,
    ) -> None:
        self.checkpoint, self.hardware, self.server = checkpoint, hardware, server
        self.tokenizer, self.progress, self.store = checkpoint.tokenizer, progress, store
        factor = 1 if hardware.device == "cpu" else _ACCELERATOR_FACTOR
        self.budgets = {kind: TokenBudget(tokens * factor) for kind, tokens in _CPU_TOKENS.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        for loaded in ("scorer", "decoder", "reordered", "model"):
            self.__dict__.pop(loaded, None)
        gc.collect()
        torch.cuda.empty_cache()

    @cached_property
    def model(self) -> Any:
        return load_weights(self.checkpoint, self.hardware)

    @cached_property
    def reordered(self) -> Reordered:
        return reordered_weights(self.model)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model, self.budgets["score"], self.reordered)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.model, self.reordered)

    @cached_property
    def _vocabulary(self) -> str:
        tokenizer = self.tokenizer
        return digest_of(tokenizer.backend_tokenizer.to_str(), tokenizer.eos_token_id)

    def _stored(
        self,
        stage: str,
        source: object,
        tasks: Sequence[Task],
        compute: Callable[[list[Task]], Iterator[list[tuple[int, Result]]]],
        encode: Callable[[Result], bytes],
        reports_progress: bool = False,
    ) -> list[bytes]:
        """Progress is counted in finished tasks, unless `compute` reports its own."""
        versions = (code_version(), transformers.__version__)
        identity = repr((versions, self.checkpoint.revision, self.hardware.dtype, source)).encode()
        keys = {task: hashlib.sha256(identity + repr(task).encode()).digest() for task in tasks}
        database = sqlite3.connect(self.store / "passes.sqlite")
        try:
            database.execute("CREATE TABLE IF NOT EXISTS passes (key BLOB PRIMARY KEY, value BLOB)")
            query = "SELECT value FROM passes WHERE key = ?"
            rows = {task: database.execute(query, (key,)).fetchone() for task, key in keys.items()}
            found = {task: row[0] for task, row in rows.items() if row}
            missing = [task for task in keys if task not in found]
            committed = time.monotonic()
            self.progress(stage, 0, len(missing))
            try:
                for batch in compute(missing) if missing else ():
                    new = {missing[number]: encode(value) for number, value in batch}
                    found |= new
                    database.executemany(
                        "INSERT OR REPLACE INTO passes VALUES (?, ?)",
                        [(keys[task], value) for task, value in new.items()],
                    )
                    if time.monotonic() > committed + _COMMIT_SECONDS:
                        database.commit()
                        committed = time.monotonic()
                    if not reports_progress:
                        self.progress(stage, len(found) - len(keys) + len(missing), len(missing))
            finally:
                database.commit()
        except sqlite3.Error as error:
            code = errno.ENOSPC if "full" in str(error) else errno.EIO
            raise OSError(code, f"{self.store}: {error}") from error
        finally:
            database.close()
        return [found[task] for task in tasks]

    def score(self, stage: str, readings: Sequence[ScoringRequest]) -> list[TokenScores]:
        def compute(missing: list[ScoringRequest]) -> Iterator[list[tuple[int, TokenScores]]]:
            batches, done = self.scorer.score(missing), 0
            total = sum(len(reading.tokens) for reading in missing)  # the longest go first
            self.progress(stage, 0, total)  # the loading of weights is no guide to the pace
            for batch in batches:
                yield batch
                done += sum(len(missing[number].tokens) for number, _ in batch)
                self.progress(stage, done, total)

        values = self._stored(stage, None, readings, compute, np.ndarray.tobytes, True)
        return [np.frombuffer(value, np.float32).reshape(-1, 3) for value in values]

    def generate(self, stage: str, requests: Sequence[Request]) -> list[Completion]:
        """A request's limit is lowered to the room that its prompt leaves in the context."""
        context, server = self.checkpoint.context, self.server

        def compute(missing: list[Request]) -> Iterator[list[tuple[int, Completion]]]:
            if server:
                return server.generate(missing)
            on_work = partial(self.progress, stage)
            return generate(self.decoder, self.tokenizer, missing, on_work)

        fitted = [r._replace(limit=min(r.limit, context - len(r.tokens))) for r in requests]
        # Stored text was decoded, and ended, by the tokenizer of its day.
        source = (server.url, server.model) if server else self._vocabulary
        values = self._stored(stage, source, fitted, compute, msgspec.json.encode, not server)
        return [msgspec.json.decode(value, type=Completion) for value in values]
