"""Chat requests to an OpenAI-compatible server, whose replies are kept in a store."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from rlaudit.core.api_client import CONCURRENT_REQUESTS, REFUSED, generation_client
from rlaudit.core.errors import AuditError, require
from rlaudit.core.store import Store, digest_of


class ChatRequest(NamedTuple):
    prompt: str
    seed: int  # it also tells apart the samples of one prompt


class ChatServer:
    """It samples at temperature 1, the API's default, up to the server's own limit on length."""

    def __init__(self, url: str, model: str) -> None:
        self.url, self.model, self.client = url, model, generation_client(url, "--server")
        self.openai = require("openai", "judge", "--server")

    def _complete(self, request: ChatRequest) -> str | None:
        """Empty if the reply was truncated, and None if the server refused this request."""
        messages = [{"role": "user", "content": request.prompt}]
        try:
            choice = self.client.chat.completions.create(
                model=self.model, messages=messages, temperature=1, seed=request.seed
            ).choices[0]
            text = choice.message.content
            return text if isinstance(text, str) and choice.finish_reason != "length" else ""
        except (self.openai.APIError, AttributeError, LookupError, TypeError, ValueError) as error:
            # The server's own message is dropped: it can echo the API key.
            status = getattr(error, "status_code", type(error).__name__)
            if status in REFUSED:
                return None
            raise self._failure(status) from None

    def _failure(self, cause: object) -> AuditError:
        return AuditError(
            f"{self.url} gave no reply for the model {self.model!r} ({cause}). Finished work is "
            "kept: check --server and --server-model, and run again."
        )

    def ask(
        self, requests: Sequence[ChatRequest], store: Store, progress: Callable[[int, int], None]
    ) -> list[str]:
        """A reply for each request, which is empty if it was refused or truncated."""
        keys = {request: digest_of(self.url, self.model, *request) for request in requests}
        replies = {request: store.load(key, str) for request, key in keys.items()}
        pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
        try:
            missing = [request for request, reply in replies.items() if reply is None]
            futures = {pool.submit(self._complete, request): request for request in missing}
            for done, future in enumerate(as_completed(futures), 1):
                if (reply := future.result()) is not None:
                    store.save(keys[futures[future]], reply)
                    replies[futures[future]] = store.load(keys[futures[future]], str)
                progress(done, len(futures))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if len(replies) > 1 and all(reply is None for reply in replies.values()):
            raise self._failure("it refused every request")
        return [replies[request] or "" for request in requests]
