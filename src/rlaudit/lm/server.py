"""Generation on an OpenAI-compatible server, such as vLLM's."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from rlaudit.core.api_client import REFUSED, api_client, public_url
from rlaudit.core.errors import AuditError, InputError, require
from rlaudit.core.findings import listed
from rlaudit.data.chat import text_of
from rlaudit.lm.dialects import DIALECTS, Body, Dialect
from rlaudit.lm.generation import Completion, Request
from rlaudit.lm.prompts import RawPrompt

KEY_VARIABLE = "RLAUDIT_SERVER_API_KEY"
_THREADS = 32
_TIMEOUT_SECONDS = 7_200  # a response may fill the context, and wait behind others that do
_LISTING_SECONDS = 30
_RETRIES = 2
_NO_SUCH_PATH = (404, 405, 501)
_TRIAL_TOKENS = 4
_ROOM_GIVEN_UP = 0.05  # each closer try writes the whole response again


class GenerationServer:
    """`tokenizer` is the served model's, where it has one. `option` names the URL in messages."""

    def __init__(
        self, url: str, model: str, tokenizer: Any = None, option: str = "--server"
    ) -> None:
        public_url(url, option)
        parts = urlsplit(url)
        if "@" in parts.netloc or parts.query:
            raise InputError(f"{option} must be a plain http(s) URL. Put a key in {KEY_VARIABLE}.")
        self.openai, self.url, self.model = require("openai", "judge", option), url, model
        self.tokenizer, self.option = tokenizer, option
        self._tried: dict[bool, Dialect] = {}  # for chats, and for plain text
        self._trying = threading.Lock()
        key = os.environ.get(KEY_VARIABLE, "").strip()
        self.client = api_client(url, option, key, timeout=_TIMEOUT_SECONDS, retries=_RETRIES)

    @cached_property
    def _listing(self) -> dict[str, Body]:
        try:
            client = self.client.with_options(max_retries=0, timeout=_LISTING_SECONDS)
            return {one["id"]: one for one in client.get("/models", cast_to=object)["data"]}
        except (self.openai.APIError, LookupError, TypeError, ValueError):
            return {}  # not every server lists its models

    @property
    def served_name(self) -> str:
        """llama.cpp answers with its one model, whatever name is asked for."""
        owners = [entry.get("owned_by") for entry in self._listing.values()]
        return next(iter(self._listing)) if owners == ["llamacpp"] else self.model

    @cached_property
    def context(self) -> int | None:
        """Servers are often started with less than the model's own."""
        entry = self._listing.get(self.served_name, {})
        entry = self._listing.get(entry.get("parent") or "", entry)  # an adapter's base
        length = entry.get("max_model_len") or (entry.get("meta") or {}).get("n_ctx")
        return length if isinstance(length, int) else None

    @property
    def pins_sampling(self) -> bool:
        """False once the server has shown that it takes only OpenAI's settings."""
        return all(dialect.pins_sampling for dialect in self._tried.values())

    def _text(self, request: Request) -> str:
        """The server will add again what its tokenizer puts in front of every text."""
        added = tuple(self.tokenizer("")["input_ids"])
        tokens = request.tokens[len(added) * (request.tokens[: len(added)] == added) :]
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _post(self, dialect: Dialect, request: Request) -> Completion:
        body, given = dialect.settings(request) | {"model": self.model}, request.unrendered
        if given and given.is_chat:
            turns = [("system", given.system), ("user", given.text)]
            body["messages"] = [{"role": r, "content": c} for r, c in turns if c is not None]
        elif given:
            body["prompt"] = given.text
        else:
            body["prompt"] = request.tokens if dialect.takes_tokens else self._text(request)
        path = "/chat/completions" if "messages" in body else "/completions"
        choice = self.client.post(path, body=body, cast_to=object)["choices"][0]
        text = text_of(choice["message" if "messages" in body else "text"])
        if request.stop and request.stop in text:  # some servers leave it in
            return Completion(text.partition(request.stop)[0], False)
        return Completion(text, choice.get("finish_reason") == "length")

    def _dialects(self, request: Request) -> list[Dialect]:
        if request.unrendered:
            return [dialect for dialect in DIALECTS if not dialect.takes_tokens]
        return [dialect for dialect in DIALECTS if dialect.takes_tokens or self.tokenizer]

    def _unless_refused(self, dialect: Dialect, request: Request) -> Completion | None:
        try:
            return self._post(dialect, request)
        except self.openai.APIStatusError as error:
            if error.status_code not in REFUSED:
                raise
            return None

    def _try_dialects(self, request: Request) -> Dialect:
        """The first that the server accepts for a prompt and a response too short to refuse."""
        given = request.unrendered and request.unrendered._replace(text="1 + 1 =", system=None)
        trial = request._replace(tokens=request.tokens[:_TRIAL_TOKENS], limit=1, unrendered=given)
        *others, last = self._dialects(request)
        if accepted := next((one for one in others if self._unless_refused(one, trial)), None):
            return accepted
        self._post(last, trial)
        return last

    def _fitted(self, dialect: Dialect, request: Request) -> Completion:
        """For a request that is refused for its length: bisects for a limit that will do."""
        completion, accepted, refused = Completion("", True), 0, request.limit
        while completion.cut_off and refused - accepted > max(1, accepted * _ROOM_GIVEN_UP):
            limit = (accepted + refused) // 2
            if found := self._unless_refused(dialect, request._replace(limit=limit)):
                completion, accepted = found, limit
            else:
                refused = limit
        return completion

    def _complete(self, request: Request) -> Completion:
        """A refusal is of the dialect, which a trial shows, or else of the length."""
        if self.context:
            room = max(1, self.context - len(request.tokens))
            request = request._replace(limit=min(request.limit, room))
        is_chat = bool(request.unrendered and request.unrendered.is_chat)
        first = self._tried.get(is_chat) or self._dialects(request)[0]
        if completion := self._unless_refused(first, request):
            return completion
        with self._trying:
            if is_chat not in self._tried:
                self._tried[is_chat] = self._try_dialects(request)
        dialect = self._tried[is_chat]
        completion = self._unless_refused(dialect, request) if dialect is not first else None
        return completion or self._fitted(dialect, request)

    def _failure(self, error: Exception) -> AuditError:
        # The server's own words are dropped: they can echo the key.
        status = getattr(error, "status_code", type(error).__name__)
        others = [*self._listing] if self.model not in self._listing else []
        return AuditError(
            f"{self.url} gave no completion for the model {self.model!r} ({status}). "
            + f"It serves {listed(others)}. " * bool(others)
            + f"Finished work is kept: check {self.option} and {self.option}-model, and run again."
        )

    @cached_property
    def continues_text(self) -> bool:
        """Some servers offer only chats."""
        try:
            self._try_dialects(Request((), 1, unrendered=RawPrompt("")))
        except (self.openai.APIError, LookupError, TypeError, ValueError) as error:
            if getattr(error, "status_code", None) not in (*REFUSED, *_NO_SUCH_PATH):
                raise self._failure(error) from None
            return False
        return True

    def generate(self, requests: Sequence[Request]) -> Iterator[list[tuple[int, Completion]]]:
        pool = ThreadPoolExecutor(_THREADS)
        try:
            places = {pool.submit(self._complete, r): n for n, r in enumerate(requests)}
            yield from ([(places[done], done.result())] for done in as_completed(places))
        except (self.openai.APIError, LookupError, TypeError, ValueError) as error:
            raise self._failure(error) from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
