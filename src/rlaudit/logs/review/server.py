"""One chat request to an OpenAI-compatible server, with its retries."""

import os
import threading
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from rlaudit.core.api_client import REFUSED, api_client, public_url
from rlaudit.core.errors import InputError, require
from rlaudit.logs.config import ReviewOptions

KEY_VARIABLE = "RLAUDIT_JUDGE_API_KEY"
TRUNCATED = "cut_off"  # the kind of failure, as summary.json names it
# Enough to outlast a brief overload or a per-minute rate limit, without hanging the audit.
_ATTEMPTS = 3
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # seconds
_MAX_TOKENS, _MAX_REASONING_TOKENS = 2_048, 8_192  # the second includes the model's thinking


class RequestFailure(NamedTuple):
    kind: str
    server_works: bool = False  # this request alone failed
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


class JudgeServer:
    def __init__(self, options: ReviewOptions) -> None:
        url, max_tokens = options.judge_url or "", options.judge_max_tokens
        public_url(url, "--judge-url")
        parts = urlsplit(url)
        if parts.username or parts.password:
            raise InputError(f"Put the judge's key in {KEY_VARIABLE}, not in --judge-url.")
        self.openai = require("openai", "judge", "--judge-url")
        self.model, self.max_tokens = options.judge_model or "", max_tokens
        self.settings = {"temperature": 0, "max_tokens": max_tokens or _MAX_TOKENS}
        self.client = api_client(
            url, "--judge-url", key_for(url), timeout=options.judge_timeout, retries=0
        )

    def _attempt(self, messages: list[dict[str, str]]) -> str | RequestFailure:
        openai, settings = self.openai, self.settings
        try:
            completion = self.client.chat.completions.create(
                model=self.model, messages=messages, **settings
            )
            choice = completion.choices[0]
            if choice.finish_reason == "length":  # any JSON in it may be a draft in its reasoning
                return RequestFailure(TRUNCATED, server_works=True)
            content = choice.message.content
            return content if isinstance(content, str) else RequestFailure("malformed")
        except openai.APITimeoutError:
            return RequestFailure("timed_out", retry_after=_FIRST_PAUSE)
        except openai.APIConnectionError:
            return RequestFailure("unreachable", retry_after=_FIRST_PAUSE)
        except openai.APIStatusError as error:
            status = error.status_code
            kind = "rate_limited" if status == 429 else f"http_{status}"
            if status in (408, 429) or status >= 500:
                return RequestFailure(kind, retry_after=_retry_after(error.response.headers))
            is_unsupported = error.param in (*settings,) and str(error.code).startswith(
                "unsupported"
            )
            if is_unsupported and "max_tokens" in settings:
                # OpenAI's reasoning models take no other setting.
                self.settings = {"max_completion_tokens": self.max_tokens or _MAX_REASONING_TOKENS}
                return RequestFailure(kind, retry_after=0)
            return RequestFailure(kind, server_works=status in REFUSED)
        except (openai.APIError, ValueError, AttributeError, LookupError, TypeError):
            return RequestFailure("malformed")

    def ask(
        self, instructions: str, document: str, stopped: threading.Event
    ) -> str | RequestFailure:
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
