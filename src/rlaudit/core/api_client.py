"""The one client for OpenAI-compatible servers: judges, and servers that generate."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from rlaudit.core.errors import InputError, require

REFUSED = (400, 413, 422)  # statuses that blame the request, and not the server
SERVER_KEY_VARIABLE = "RLAUDIT_SERVER_API_KEY"
CONCURRENT_REQUESTS = 32  # so that a server can batch them
_GENERATION_TIMEOUT = 7_200  # seconds: a response may fill the context, behind others that do
_GENERATION_RETRIES = 2
_NEEDED_HEADERS = {"host", "accept", "content-type", "content-length"}


def public_url(url: str, option: str) -> str:
    """The address alone, without a user name, password or query."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError(f"{option} must be a URL such as http://localhost:8000/v1.") from None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def api_client(url: str, option: str, key: str, *, timeout: float, retries: int) -> Any:
    """An `openai.OpenAI` that tells the server nothing but the request and `key`.

    `option` names the URL in messages.
    """
    base_url, openai = public_url(url, option), require("openai", "judge", option)
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"The API key for {option} holds characters that no HTTP header can carry."
        )

    def set_headers(request: Any) -> None:
        # The library adds headers from OPENAI_* variables, which are not meant for this server.
        for name in {*request.headers} - _NEEDED_HEADERS:
            del request.headers[name]
        request.headers["user-agent"] = "rlaudit"
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    # A redirect would take the user's text to a server that they did not name.
    transport = openai.DefaultHttpxClient(
        follow_redirects=False, event_hooks={"request": [set_headers]}
    )
    return openai.OpenAI(
        base_url=base_url,
        api_key="unused",
        default_query=dict(parse_qsl(urlsplit(url).query)),
        timeout=timeout,
        max_retries=retries,
        http_client=transport,
    )


def generation_client(url: str, option: str) -> Any:
    """For `--server` and its like. The URL is recorded and shown, so it may hold no key."""
    public_url(url, option)
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query:
        raise InputError(
            f"{option} must be a plain http(s) URL. Put a key in {SERVER_KEY_VARIABLE}."
        )
    key = os.environ.get(SERVER_KEY_VARIABLE, "").strip()
    return api_client(url, option, key, timeout=_GENERATION_TIMEOUT, retries=_GENERATION_RETRIES)
