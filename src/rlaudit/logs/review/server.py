"""One chat request to an OpenAI-compatible server, with its retries."""

import os
import threading
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from rlaudit.core.api_client import REFUSED, api_client, public_url
from rlaudit.core.errors import InputError, require

KEY_VARIABLE = "RLAUDIT_JUDGE_API_KEY"
_ATTEMPTS = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
CUT_OFF = "cut_off"
_MAX_TOKENS, _MAX_REASONING_TOKENS = 2_048, 8_192


class Failure(NamedTuple):
    kind: str
    answered: bool = False  # the server works, and this request alone failed
    retry_after: float | None = None  # None: asking again at once would not help


def key_for(url: str) -> str:
    """OPENAI_API_KEY is often set for other reasons, so it goes to OpenAI alone."""
    parts = urlsplit(url)
    is_openai = (parts.scheme, parts.hostname) == ("https", "api.openai.com")
    key = os.environ.get(KEY_VARIABLE) or (os.environ.get("OPENAI_API_KEY") if is_openai else "")
    return (key or "").strip()


def _retry_after(headers: Any) -> float:
    try:
        return min(_LONGEST_PAUSE, max(0.0, float(headers.get("retry-after"))))
    except (TypeError, ValueError):
        return _FIRST_PAUSE


class Server:
    def __init__(self, url: str, model: str, timeout: float, max_tokens: int | None) -> None:
        public_url(url, "--judge-url")
        parts = urlsplit(url)
        if parts.username or parts.password:
            raise InputError(f"Put the judge's key in {KEY_VARIABLE}, not in --judge-url.")
        if not timeout > 0:
            raise InputError("--judge-timeout must be more than 0.")
        if max_tokens is not None and max_tokens < 1:
            raise InputError("--judge-max-tokens must be at least 1.")
        self.openai = require("openai", "judge", "--judge-url")
        self.model, self.max_tokens = model, max_tokens
        self.settings = {"temperature": 0, "max_tokens": max_tokens or _MAX_TOKENS}
        self.key = key_for(url)
        self.client = api_client(url, "--judge-url", self.key, timeout=timeout, retries=0)

    def _attempt(self, messages: list[dict[str, str]]) -> str | Failure:
        openai, settings = self.openai, self.settings
        try:
            completion = self.client.chat.completions.create(
                model=self.model, messages=messages, **settings
            )
            choice = completion.choices[0]
            if choice.finish_reason == "length":  # any JSON in it may be a draft in its reasoning
                return Failure(CUT_OFF, answered=True)
            content = choice.message.content
            return content if isinstance(content, str) else Failure("malformed")
        except openai.APITimeoutError:
            return Failure("timed_out", retry_after=_FIRST_PAUSE)
        except openai.APIConnectionError:
            return Failure("unreachable", retry_after=_FIRST_PAUSE)
        except openai.APIStatusError as error:
            status = error.status_code
            kind = "rate_limited" if status == 429 else f"http_{status}"
            if status in (408, 429) or status >= 500:
                return Failure(kind, retry_after=_retry_after(error.response.headers))
            if "max_tokens" in settings and error.param in (*settings,):
                if str(error.code).startswith("unsupported"):
                    # OpenAI's reasoning models take no other setting.
                    limit = self.max_tokens or _MAX_REASONING_TOKENS
                    self.settings = {"max_completion_tokens": limit}
                    return Failure(kind, retry_after=0)
            return Failure(kind, answered=status in REFUSED)
        except (openai.APIError, ValueError, AttributeError, LookupError, TypeError):
            return Failure("malformed")

    def ask(self, instructions: str, document: str, stopped: threading.Event) -> str | Failure:
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": document},
        ]
        for attempt in range(1, _ATTEMPTS + 1):
            reply = self._attempt(messages)
            if isinstance(reply, str) or reply.retry_after is None or attempt == _ATTEMPTS:
                break
            if stopped.wait(min(_LONGEST_PAUSE, reply.retry_after * attempt**2)):
                break
        return reply
