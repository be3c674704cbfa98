"""One of Inspect's samples, with its response and its scores where they usually are."""

from itertools import takewhile
from typing import Any

from rlaudit.data.chat import role_of, text_of
from rlaudit.data.fields import get

_ATTACHMENT = "attachment://"


def _with_attachments(value: Any, attachments: dict[str, str]) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_with_attachments(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _with_attachments(item, attachments) for key, item in value.items()}
    return value


def _is_before_scoring(event: Any) -> bool:
    return get(event, ("type",)) not in ("scorer", "scorers") and get(event, ("event",)) != "score"


def _solver_choices(sample: dict[str, Any]) -> list[dict[str, Any]]:
    """What the solver's calls of the model returned. A judge's calls come after them."""
    events, messages = sample.get("events"), sample.get("messages")
    solving = takewhile(_is_before_scoring, events if isinstance(events, list) else [])
    choices = [get(event, ("output", "choices", "0")) for event in solving]
    if calls := [choice for choice in choices if isinstance(choice, dict)]:
        return calls
    turns = messages if isinstance(messages, list) else []
    return [{"message": message} for message in turns[-1:] if role_of(message) == "assistant"]


def _flat_scores(scores: dict[str, Any]) -> dict[str, Any]:
    """A scorer may give several named values."""
    flat: dict[str, Any] = {}
    for scorer, score in scores.items():
        value = get(score, ("value",))
        for name, part in value.items() if isinstance(value, dict) else [(scorer, score)]:
            flat.setdefault(name, part)
    return flat


def whole_sample(sample: dict[str, Any]) -> dict[str, Any]:
    """A solver that calls the model itself leaves `output` empty: its calls are then joined."""
    attachments = sample.get("attachments")
    attachments = attachments if isinstance(attachments, dict) else {}
    whole = {name: value for name, value in sample.items() if name not in ("events", "attachments")}
    has_output = get(whole, ("output", "choices")) or get(whole, ("output", "completion"))
    if not has_output and (choices := _with_attachments(_solver_choices(sample), attachments)):
        text = text_of([choice.get("message") for choice in choices])
        message = {"role": "assistant", "content": text}
        if text or not whole.get("error"):  # a call that failed is logged with an empty message
            whole["output"] = {"choices": [choices[-1] | {"message": message}]}
    if isinstance(whole.get("scores"), dict):
        whole["scores"] = _flat_scores(whole["scores"])
    return dict(_with_attachments(whole, attachments)) if attachments else whole
