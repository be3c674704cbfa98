"""Text from chat messages, content parts and API replies."""

from typing import Any

import msgspec

from rlaudit.data.fields import is_chat

_TEXT_KEYS = ("content", "text", "message", "output", "choices", "completion", "response")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


def decoded(value: Any) -> Any:
    """A CSV cell can hold a chat or a list of responses only as JSON."""
    if isinstance(value, str) and value.startswith(('[{"', '["')) and value.endswith("]"):
        try:
            return msgspec.json.decode(value)
        except (msgspec.DecodeError, RecursionError):
            pass
    return value


def text_of(value: Any) -> str:
    """All the text in a message or a list of them, with separate reasoning put back in front."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_of, value)))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    text = next(filter(None, (text_of(value.get(key)) for key in _TEXT_KEYS)), "")
    thought = next((value[key] for key in _REASONING_KEYS if isinstance(value.get(key), str)), "")
    return f"<think>{thought}</think>\n{text}" if thought else text


def _role(message: Any) -> Any:
    return message.get("role") if isinstance(message, dict) else None


def split_dialogue(messages: list[Any]) -> tuple[list[Any], str]:
    """The prompt, with any worked examples, and the assistant's text after the last user turn."""
    roles = [_role(message) for message in messages]
    end = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else len(roles)
    start = end
    while start and roles[start - 1] not in ("user", "system"):
        start -= 1
    replies = [messages[i] for i in range(start, end) if roles[i] == "assistant"]
    return messages[:start], text_of(replies)


def last_request(prompt: Any) -> str:
    """The last user turn of a chat; any other prompt, whole."""
    if is_chat(prompt):
        return text_of(next((m for m in reversed(prompt) if _role(m) == "user"), prompt))
    return text_of(prompt)
