"""One completion from an OpenAI-compatible server, in a dialect and at a length that it accepts."""

import threading
from typing import Any

from rlaudit.core.api_client import REFUSED
from rlaudit.data.chat import text_of
from rlaudit.lm.generate.requests import Completion, GenerationRequest
from rlaudit.lm.generate.server_dialects import DIALECTS, ServerDialect

_TRIAL_TOKENS, _TRIAL_TEXT = 4, "1 + 1 ="  # a prompt too short to be refused for its length
# Bisection stops this close to the longest limit accepted, as each try generates the response anew.
_BISECTION_TOLERANCE = 0.05


class CompletionClient:
    """`api` is from `api_client`, and raises `status_error`. Threads may share this client."""

    def __init__(self, api: Any, status_error: type[Any], model: str, tokenizer: Any) -> None:
        self.api, self.status_error = api, status_error
        self.model, self.tokenizer = model, tokenizer
        self.negotiated: dict[bool, ServerDialect] = {}  # by whether the request is a chat
        self._negotiation_lock = threading.Lock()

    def _prompt_text(self, request: GenerationRequest) -> str:
        """Without the tokens that the tokenizer puts before every text: the server adds them."""
        tokens, prefix = request.tokens, tuple(self.tokenizer("")["input_ids"])
        if tokens[: len(prefix)] == prefix:
            tokens = tokens[len(prefix) :]
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def _post(self, dialect: ServerDialect, request: GenerationRequest) -> Completion:
        body, raw = dialect.settings(request) | {"model": self.model}, request.raw_prompt
        path, reply_field = "/completions", "text"
        if raw and raw.is_chat:
            path, reply_field = "/chat/completions", "message"
            turns = {"system": raw.system, "user": raw.text}
            body["messages"] = [
                {"role": role, "content": text} for role, text in turns.items() if text is not None
            ]
        elif raw:
            body["prompt"] = raw.text
        elif dialect.takes_token_ids:
            body["prompt"] = request.tokens
        else:
            body["prompt"] = self._prompt_text(request)
        choice = self.api.post(path, body=body, cast_to=object)["choices"][0]
        text = text_of(choice[reply_field])
        if request.stop and request.stop in text:  # some servers leave it in
            return Completion(text.partition(request.stop)[0], truncated=False)
        return Completion(text, truncated=choice.get("finish_reason") == "length")

    def _try_post(self, dialect: ServerDialect, request: GenerationRequest) -> Completion | None:
        """None if the server refuses the request."""
        try:
            return self._post(dialect, request)
        except self.status_error as error:
            if error.status_code not in REFUSED:
                raise
            return None

    def _dialects_for(self, request: GenerationRequest) -> list[ServerDialect]:
        if request.raw_prompt:
            return [dialect for dialect in DIALECTS if not dialect.takes_token_ids]
        return [dialect for dialect in DIALECTS if dialect.takes_token_ids or self.tokenizer]

    def negotiate_dialect(self, request: GenerationRequest) -> ServerDialect:
        """The first that the server accepts for a very short version of `request`."""
        raw = request.raw_prompt and request.raw_prompt._replace(text=_TRIAL_TEXT, system=None)
        tokens = request.tokens[:_TRIAL_TOKENS]
        trial = request._replace(tokens=tokens, max_new_tokens=1, raw_prompt=raw)
        *preferred, plainest = self._dialects_for(request)
        for dialect in preferred:
            if self._try_post(dialect, trial):
                return dialect
        self._post(plainest, trial)  # raises the server's refusal
        return plainest

    def _bisect_token_limit(self, dialect: ServerDialect, request: GenerationRequest) -> Completion:
        """For a request that the server refused for its length."""
        best, accepted, refused = Completion("", truncated=True), 0, request.max_new_tokens
        while best.truncated and refused - accepted > max(1, accepted * _BISECTION_TOLERANCE):
            limit = (accepted + refused) // 2
            if completion := self._try_post(dialect, request._replace(max_new_tokens=limit)):
                best, accepted = completion, limit
            else:
                refused = limit
        return best

    def complete(self, request: GenerationRequest, context: int | None) -> Completion:
        """A refusal is either of the dialect, which negotiation shows, or of the length."""
        if context:
            limit = min(request.max_new_tokens, max(1, context - len(request.tokens)))
            request = request._replace(max_new_tokens=limit)
        is_chat = bool(request.raw_prompt and request.raw_prompt.is_chat)
        first_tried = self.negotiated.get(is_chat) or self._dialects_for(request)[0]
        if completion := self._try_post(first_tried, request):
            return completion
        with self._negotiation_lock:
            if is_chat not in self.negotiated:
                self.negotiated[is_chat] = self.negotiate_dialect(request)
        dialect = self.negotiated[is_chat]
        if dialect is not first_tried:
            completion = self._try_post(dialect, request)
        return completion or self._bisect_token_limit(dialect, request)
