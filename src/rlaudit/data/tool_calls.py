"""A model's calls of tools, as the text that it wrote to make them."""

import json
from typing import Any

from rlaudit.data.cell_values import decode_cell

PART_TYPES = ("tool_call", "tool_use", "function_call", "tool-call")
_WRAPPER_KEYS = ("tool_call", "function", "function_call", "functionCall")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")


def _call_text(call: Any) -> str:
    """Without the call's id, which the server adds."""
    call = decode_cell(call)
    if not isinstance(call, dict):
        return f"<tool_call>{call}</tool_call>"
    if inner := next((call[key] for key in _WRAPPER_KEYS if isinstance(call.get(key), dict)), None):
        return _call_text(inner)
    arguments = next((call[key] for key in _ARGUMENT_KEYS if call.get(key)), "")
    text = (
        arguments
        if isinstance(arguments, str)
        else json.dumps(arguments, ensure_ascii=False, default=str)
    )
    return f"<tool_call>{call.get('name') or call.get('function') or ''}({text})</tool_call>"


def calls_in(message: dict[str, Any]) -> list[str]:
    """The tool calls of a message, or of one part of its content."""
    if message.get("type") in PART_TYPES:
        return [_call_text(message)]
    calls = message.get("tool_calls") or message.get("function_call") or message.get("functionCall")
    if not calls:
        return []
    calls = decode_cell(calls)
    return [_call_text(call) for call in (calls if isinstance(calls, list) else [calls]) if call]


def nested_calls_text(value: Any) -> str:
    """Texts and {function: arguments} objects, in lists of any depth."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(nested_calls_text, value)))
    if isinstance(value, dict):
        calls = ({"name": name, "arguments": arguments} for name, arguments in value.items())
        return "\n".join(map(_call_text, calls))
    return "" if value is None else str(value)
