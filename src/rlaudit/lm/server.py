"""Generation on an OpenAI-compatible server, such as vLLM's."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from rlaudit.errors import AuditError, InputError, require
from rlaudit.lm.generation import Completion, Request
from rlaudit.rollouts.review.server import public_url

KEY_VARIABLE = "RLAUDIT_SERVER_API_KEY"
_THREADS = 32
_TIMEOUT_SECONDS = 1_800


class Server:
    def __init__(self, url: str, model: str) -> None:
        public_url(url, "--server")
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise InputError(f"--server must be a plain http(s) URL. Put a key in {KEY_VARIABLE}.")
        self.openai, self.url, self.model = require("openai", "judge", "--server"), url, model
        key = os.environ.get(KEY_VARIABLE, "none")
        self.client = self.openai.OpenAI(base_url=url, api_key=key, timeout=_TIMEOUT_SECONDS)

    def _complete(self, request: Request) -> Completion:
        try:
            # As tokens, so that the server adds no template or special token of its own.
            body = {
                "model": self.model,
                "prompt": request.tokens,
                "max_tokens": request.limit,
                "temperature": request.temperature,
                "seed": request.seed,
                "stop": request.stop,
            }
            choice = self.client.post("/completions", body=body, cast_to=object)["choices"][0]
            return Completion(choice["text"] or "", choice.get("finish_reason") == "length")
        except (self.openai.APIError, LookupError, TypeError) as error:
            # The server's own words are dropped: they can echo the key.
            status = getattr(error, "status_code", type(error).__name__)
            raise AuditError(
                f"{self.url} gave no completion for the model {self.model!r} ({status}). "
                "Finished work is kept: check --server and --server-model, and run again."
            ) from None

    def generate(self, requests: Sequence[Request]) -> Iterator[list[tuple[int, Completion]]]:
        pool = ThreadPoolExecutor(_THREADS)
        try:
            yield from ([done] for done in enumerate(pool.map(self._complete, requests)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
