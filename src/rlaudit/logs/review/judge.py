"""Label a sample with a judge model, a few requests at a time, and store each label at once."""

import hashlib
import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec

from rlaudit.core.api_client import public_url
from rlaudit.core.store import Store
from rlaudit.logs.config import ReviewOptions
from rlaudit.logs.evidence.highlights import Evidence
from rlaudit.logs.review.protocol import INSTRUCTIONS, ReviewLabel, judge_input, parse_label
from rlaudit.logs.review.server import JudgeServer, RequestFailure

_THREADS = 4  # few enough for a small local server, or a low rate limit
_MAX_FAILURES_IN_A_ROW = 8  # rollouts; two rounds of requests, after which the server is left alone
_WAIT_SECONDS = 0.2

# In the work folder. Earlier versions kept one file per label in the second, which is only read.
_STORE, _LABEL_FILES = "judge_labels", "judge"

_LabelOrFailure = ReviewLabel | str  # the kind of failure
_Replies = SimpleQueue[tuple[int, _LabelOrFailure | Exception]]


def _next_reply(replies: _Replies) -> tuple[int, _LabelOrFailure | Exception]:
    while True:  # once Polars is loaded, Ctrl-C does not end a wait that has no time limit
        with suppress(Empty):
            return replies.get(timeout=_WAIT_SECONDS)


def _stored_label(key: str, store: Store, work: Path) -> ReviewLabel | None:
    if label := store.load(key, ReviewLabel):
        return label
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((work / _LABEL_FILES / key).read_bytes(), type=ReviewLabel)
    return None


class Judge:
    def __init__(self, options: ReviewOptions) -> None:
        self._server = JudgeServer(options)
        self.model = self._server.model
        self._url = public_url(options.judge_url or "", "--judge-url")
        self._failures_in_a_row = 0

    def _key(self, rollout: Evidence) -> str:
        document = judge_input(rollout.question, rollout.gold, rollout.response)
        request = (self._url, self.model, INSTRUCTIONS, document)
        return hashlib.sha256(repr(request).encode()).hexdigest()

    def _request_label(self, rollout: Evidence, stopped: threading.Event) -> _LabelOrFailure:
        if stopped.is_set():
            return "not_sent"
        document = judge_input(rollout.question, rollout.gold, rollout.response)
        reply = self._server.ask(INSTRUCTIONS, document, stopped)
        server_failed = isinstance(reply, RequestFailure) and not reply.server_works
        self._failures_in_a_row = self._failures_in_a_row + 1 if server_failed else 0
        if self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
            stopped.set()
        if isinstance(reply, RequestFailure):
            return reply.kind
        return parse_label(reply, rollout.response, has_answer=rollout.answer is not None)

    def _request_labels(
        self, rollouts: dict[int, Evidence], on_reply: Callable[[int, _LabelOrFailure], None]
    ) -> None:
        """Calls `on_reply` in this thread, in the order in which the replies arrive."""
        self._failures_in_a_row = 0
        waiting, stopped = deque(rollouts), threading.Event()
        replies: _Replies = SimpleQueue()

        def work() -> None:
            with suppress(IndexError):
                while True:
                    index = waiting.popleft()
                    try:
                        replies.put((index, self._request_label(rollouts[index], stopped)))
                    except Exception as error:
                        replies.put((index, error))

        # Daemons, so that Ctrl-C does not wait for a slow server, as it would with a pool.
        for _ in range(_THREADS):
            threading.Thread(target=work, daemon=True).start()
        try:
            for _ in rollouts:
                index, outcome = _next_reply(replies)
                if isinstance(outcome, Exception):
                    raise outcome
                on_reply(index, outcome)
        finally:
            waiting.clear()
            stopped.set()
            while not replies.empty():  # after an interruption, these are already paid for
                index, outcome = replies.get()
                if isinstance(outcome, ReviewLabel):
                    on_reply(index, outcome)

    def label(
        self, rollouts: dict[int, Evidence], work: Path, progress: Callable[[int, int], None]
    ) -> tuple[dict[int, ReviewLabel], dict[str, int]]:
        """The labels by index, and a count of each kind of failure."""
        keys = {index: self._key(rollout) for index, rollout in rollouts.items()}
        copies = Counter(keys.values())  # identical rollouts share one request
        labels, failures = dict[str, ReviewLabel](), Counter[str]()
        with Store(work / _STORE, parse_label) as store:
            unlabelled = {}
            for key, index in {key: index for index, key in keys.items()}.items():
                if stored := _stored_label(key, store, work):
                    labels[key] = stored
                else:
                    unlabelled[index] = rollouts[index]

            def on_reply(index: int, outcome: _LabelOrFailure) -> None:
                key = keys[index]
                if isinstance(outcome, ReviewLabel):
                    labels[key] = outcome
                    store.save(key, outcome)  # never the reply itself, which can echo the API key
                    store.commit()
                else:
                    failures[outcome] += copies[key]
                progress(sum(copies[key] for key in labels) + failures.total(), len(rollouts))

            self._request_labels(unlabelled, on_reply)
        by_index = {index: labels[key] for index, key in keys.items() if key in labels}
        return by_index, dict(sorted(failures.items()))
