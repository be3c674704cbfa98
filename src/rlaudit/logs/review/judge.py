"""Label a sample with a judge: a few requests at a time, each label kept for the next run."""

import hashlib
import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec

from rlaudit.core.api_client import public_url
from rlaudit.core.output import write_whole
from rlaudit.logs.evidence import Evidence
from rlaudit.logs.review.estimates import Label
from rlaudit.logs.review.protocol import INSTRUCTIONS, document_for, label_from
from rlaudit.logs.review.server import Failure, Server

_THREADS = 4
_GIVE_UP_AFTER = 8  # rollouts in a row for which the server failed

Outcome = Label | str  # a label, or the kind of failure
Finished = SimpleQueue[tuple[int, Outcome | Exception]]


def _next_of(finished: Finished) -> tuple[int, Outcome | Exception]:
    while True:  # once Polars is loaded, Ctrl-C does not end a wait that has no time limit
        with suppress(Empty):
            return finished.get(timeout=0.2)


class Judge:
    def __init__(self, url: str, model: str, timeout: float, max_tokens: int | None = None) -> None:
        self.server, self.model = Server(url, model, timeout, max_tokens), model
        self.identity = (public_url(url, "--judge-url"), model, INSTRUCTIONS)
        self.failures_in_a_row = 0

    def _outcome(self, item: Evidence, store: Path, stopped: threading.Event) -> Outcome:
        document = document_for(item)
        file = store / hashlib.sha256(repr((*self.identity, document)).encode()).hexdigest()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(file.read_bytes(), type=Label)
        if stopped.is_set():
            return "not_sent"
        reply = self.server.ask(INSTRUCTIONS, document, stopped)
        failed = isinstance(reply, Failure) and not reply.answered
        self.failures_in_a_row = self.failures_in_a_row + 1 if failed else 0
        if self.failures_in_a_row >= _GIVE_UP_AFTER:
            stopped.set()
        if isinstance(reply, Failure):
            return reply.kind
        if isinstance(outcome := label_from(reply, item), Label):
            write_whole(file, msgspec.json.encode(outcome))
        return outcome

    def label(
        self, items: dict[int, Evidence], store: Path, progress: Callable[[int, int], None]
    ) -> tuple[dict[int, Label], dict[str, int]]:
        """The labels by index, and a count of each kind of failure."""
        self.failures_in_a_row = 0
        waiting, stopped = deque(items), threading.Event()
        finished: Finished = SimpleQueue()

        def work() -> None:
            with suppress(IndexError):
                while True:
                    index = waiting.popleft()
                    try:
                        finished.put((index, self._outcome(items[index], store, stopped)))
                    except Exception as error:
                        finished.put((index, error))

        labels, failures = {}, Counter[str]()
        try:
            # Daemons, so that Ctrl-C does not wait for a slow server, as it would with a pool.
            for _ in range(_THREADS):
                threading.Thread(target=work, daemon=True).start()
            for done in range(1, len(items) + 1):
                index, outcome = _next_of(finished)
                if isinstance(outcome, Exception):
                    raise outcome
                if isinstance(outcome, str):
                    failures[outcome] += 1
                else:
                    labels[index] = outcome
                progress(done, len(items))
        finally:
            waiting.clear()
            stopped.set()
        return labels, dict(sorted(failures.items()))
