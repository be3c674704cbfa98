"""Generation on an OpenAI-compatible server, such as vLLM's."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import Any

from rlaudit.core.api_client import CONCURRENT_REQUESTS, REFUSED, generation_client
from rlaudit.core.errors import AuditError, require
from rlaudit.core.findings import listed
from rlaudit.lm.generate.requests import Completion, GenerationRequest, RawPrompt
from rlaudit.lm.generate.server_client import CompletionClient
from rlaudit.lm.generate.server_dialects import JsonObject

_LISTING_TIMEOUT_SECONDS = 30
_NO_SUCH_ENDPOINT = (404, 405, 501)


class GenerationServer:
    """`tokenizer` is the served model's, if available. `option` names the URL in messages."""

    def __init__(
        self, url: str, model: str, tokenizer: Any = None, option: str = "--server"
    ) -> None:
        api = generation_client(url, option)
        self.url, self.model, self.option = url, model, option
        openai = require("openai", "judge", option)
        # A failed call, or a reply without the expected fields.
        self._errors = (openai.APIError, LookupError, TypeError, ValueError)
        self.client = CompletionClient(api, openai.APIStatusError, model, tokenizer)

    @cached_property
    def _listed_models(self) -> dict[str, JsonObject]:
        try:
            api = self.client.api.with_options(max_retries=0, timeout=_LISTING_TIMEOUT_SECONDS)
            return {entry["id"]: entry for entry in api.get("/models", cast_to=object)["data"]}
        except self._errors:
            return {}  # not every server lists its models

    @property
    def served_name(self) -> str:
        """llama.cpp answers with its one model, whatever name is asked for."""
        owners = [entry.get("owned_by") for entry in self._listed_models.values()]
        return next(iter(self._listed_models)) if owners == ["llamacpp"] else self.model

    @cached_property
    def context(self) -> int | None:
        """The server's context length, which is often less than the model's own."""
        entry = self._listed_models.get(self.served_name, {})
        entry = self._listed_models.get(entry.get("parent") or "", entry)  # an adapter's base
        length = entry.get("max_model_len") or (entry.get("meta") or {}).get("n_ctx")
        return length if isinstance(length, int) else None

    @property
    def pins_sampling(self) -> bool:
        """False once the server has shown that it takes only OpenAI's settings."""
        return all(dialect.pins_sampling for dialect in self.client.negotiated.values())

    def _failure(self, error: Exception) -> AuditError:
        # The server's own message is dropped: it can echo the API key.
        status = getattr(error, "status_code", type(error).__name__)
        message = f"{self.url} gave no completion for the model {self.model!r} ({status}). "
        if self._listed_models and self.model not in self._listed_models:
            message += f"It serves {listed(list(self._listed_models))}. "
        return AuditError(
            f"{message}Finished work is kept: check {self.option} and {self.option}-model, "
            "and run again."
        )

    @cached_property
    def continues_text(self) -> bool:
        """Whether it has a completions endpoint. Some servers offer only chat."""
        try:
            self.client.negotiate_dialect(GenerationRequest((), 1, raw_prompt=RawPrompt("")))
        except self._errors as error:
            if getattr(error, "status_code", None) not in (*REFUSED, *_NO_SUCH_ENDPOINT):
                raise self._failure(error) from None
            return False
        return True

    def generate(self, requests: Sequence[GenerationRequest]) -> Iterator[tuple[int, Completion]]:
        """Each request's index and completion, as they finish."""
        pool = ThreadPoolExecutor(CONCURRENT_REQUESTS)
        try:
            indices = {
                pool.submit(self.client.complete, request, self.context): index
                for index, request in enumerate(requests)
            }
            for future in as_completed(indices):
                yield indices[future], future.result()
        except self._errors as error:
            raise self._failure(error) from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
