"""The rollouts in one record."""

import re
from typing import Any, NamedTuple

from rlaudit.data import fields
from rlaudit.data.chat import decoded, last_request, split_dialogue, text_of
from rlaudit.data.text_formats import BadRecord
from rlaudit.rollouts.reading.mapping import Mapping
from rlaudit.rollouts.reading.values import as_number, as_step, as_truncated, is_blank

_VERL_UID = re.compile(r"_\d+_\d+$")  # <prompt>_<rollout>_<output>


class Rollout(NamedTuple):
    response: str
    prompt: str  # all that the model was given
    request: str  # the bare question if logged, else the last user turn, else the prompt
    gold: Any
    reward: float | None = None
    accuracy: float | None = None
    advantage: float | None = None
    step: int | None = None
    problem: Any = None
    group: Any = None
    truncated: bool | None = None


def _role(record: dict[str, Any], mapping: Mapping, role: str) -> Any:
    paths = mapping.paths.get(role)
    if paths is None:
        return None
    if len(paths) > 1:
        return [fields.get(record, path) for path in paths]
    return decoded(fields.get(record, paths[0]))


def _with_roles(texts: list[str]) -> list[dict[str, str]]:
    """NeMo-RL logs a conversation's texts without their roles, and then the environment's verdict."""
    spoken = [text for text in texts if not text.startswith("Environment:")]
    roles = ["user"] * max(1, len(spoken) - 1) + ["assistant"]
    return [{"role": role, "content": text} for role, text in zip(roles, spoken, strict=False)]


def _dialogues(value: Any) -> list[tuple[Any, str]]:
    if not isinstance(value, list) or not value:
        return []
    if isinstance(value[0], list):
        return [pair for inner in value for pair in _dialogues(inner)]
    return [
        split_dialogue(_with_roles(list(map(str, value))) if isinstance(value[0], str) else value)
    ]


def _responses(value: Any) -> list[str]:
    if fields.is_chat(value):
        return [split_dialogue(value)[1]]
    if (
        isinstance(value, list)
        and value
        and not (isinstance(value[0], dict) and "type" in value[0])
    ):
        return [text for item in value for text in _responses(item)]
    return [text_of(value)]


def _per_response(value: Any, count: int, role: str, shared: bool) -> list[Any]:
    """One value for each response. A single reward for several cannot be pinned on any."""
    if isinstance(value, list) and len(value) == count:
        return value
    if isinstance(value, list) and len(value) > 1 and role in ("reward", "accuracy"):
        raise BadRecord(f"has {count} response(s) but {len(value)} values of the {role}")
    return [value if shared or count == 1 else None] * count


def _scores(record: dict[str, Any], mapping: Mapping, role: str, count: int) -> list[float | None]:
    if role not in mapping.paths:
        return [None] * count
    value = _role(record, mapping, role)
    if isinstance(value, str) and value.startswith("["):
        value = value.strip("[]").split(",")
    scores = []
    for item in _per_response(value, count, role, shared=False):
        scores.append(as_number(item))
        if scores[-1] is None and not is_blank(item):
            raise BadRecord(f"has a {role} that is not a number: {item[:40]!r}")
    return scores


def _gold(record: dict[str, Any], mapping: Mapping) -> Any:
    gold, layout = _role(record, mapping, "gold"), mapping.layout
    if layout.gold_choices and isinstance(gold, int | list):
        choices = tuple(layout.gold_choices.split("."))
        positions = gold if isinstance(gold, list) else [gold]
        return [fields.get(record, (*choices, str(position))) for position in positions]
    if layout.second_gold and isinstance(second := record.get(layout.second_gold), str):
        return [gold, second] if gold else second
    return gold


def rollouts_in(record: dict[str, Any], mapping: Mapping) -> list[Rollout]:
    if mapping.keep and record.get(mapping.keep[0]) != mapping.keep[1]:
        return []
    source = "response" if "response" in mapping.paths else "dialogue"
    if (top := mapping.paths[source][0][0]) not in record:
        raise BadRecord(f"has no field {top!r}")
    prompt = _role(record, mapping, "prompt") or _role(record, mapping, "dialogue")
    if source == "response":
        pairs = [(prompt, text) for text in _responses(_role(record, mapping, source))]
    else:
        pairs = _dialogues(_role(record, mapping, source))
    count = len(pairs)
    gold, question = _gold(record, mapping), _role(record, mapping, "question")
    # A list of golds as long as the list of responses runs parallel to it.
    golds = (
        gold
        if isinstance(gold, list)
        and len(gold) == count > 1
        and not mapping.layout.second_gold
        and not mapping.layout.gold_choices
        else [gold] * count
    )
    group = _role(record, mapping, "group")
    if mapping.layout.name == "verl" and isinstance(group, str):
        group = _VERL_UID.sub("", group)
    step = _role(record, mapping, "step")
    if step is not None and as_step(step) is None and not is_blank(step):
        raise BadRecord(f"has a step that is not a whole number: {step[:40]!r}")
    rewards, accuracies, advantages = (
        _scores(record, mapping, role, count) for role in ("reward", "accuracy", "advantage")
    )
    endings = _per_response(_role(record, mapping, "truncated"), count, "truncated", shared=False)
    problem = _role(record, mapping, "problem")
    rollouts = []
    for i, (given, response) in enumerate(pairs):
        if isinstance(given, list) and len(given) == count > 1 and isinstance(given[0], str):
            given = given[i]
        rollouts.append(
            Rollout(
                response,
                text_of(given),
                last_request(question or given),
                golds[i],
                rewards[i],
                accuracies[i],
                advantages[i],
                None if step is None else as_step(step),
                problem,
                group,
                None if endings[i] is None else as_truncated(endings[i]),
            )
        )
    return rollouts
