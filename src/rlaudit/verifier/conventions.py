"""Call a verifier in whichever trainer's convention its signature shows, and extract its score."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import SimpleNamespace
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError


class _ParameterRole(Enum):
    """What a parameter's name says that it holds."""

    GOLD = auto()
    RESPONSE = auto()
    LIKELY_GOLD = auto()  # "answer" or "target", which can also name the response
    UNKNOWN = auto()


_ROLE_WORDS = {  # in order of precedence
    _ParameterRole.GOLD: re.compile(
        r"golds?|golden|truths?|gts?|labels?|expected|correct|true|ref(?:erence)?s?"
    ),
    _ParameterRole.RESPONSE: re.compile(
        r"(?:response|completion|output|pred(?:iction)?|generation|candidate|text)s?"
        r"|model|predicted|given|generated|reply|student"
    ),
    _ParameterRole.LIKELY_GOLD: re.compile(r"(?:answer|target)s?"),
}
_QUESTION_NAME = re.compile(r"(?:question|prompt|problem)s?(?:_(?:text|str))?|query")
_SCORE_KEYS = ("score", "rewards", "reward", "acc", "correct", "is_correct")
_TRL_GOLDS = ("answer", "solution", "ground_truth", "gold")


class VerifierCall(NamedTuple):
    response: str
    gold: Any
    question: str


class Convention(NamedTuple):
    description: str
    invoke: Callable[[VerifierCall], Any]  # the verifier's own result, which may be awaitable


def _role(name: str) -> _ParameterRole:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    for role, pattern in _ROLE_WORDS.items():
        if any(map(pattern.fullmatch, words)):
            return role
    return _ParameterRole.UNKNOWN


def _ignore(*_: object) -> None:
    """Stands in for TRL's loggers."""


class _Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # compiled code may have none
            parameters = []
        self.has_kwargs = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        self.names = [p.name for p in self.named]
        self.required = [p.name for p in self.named if p.default is p.empty]
        self.questions = [name for name in self.names if _QUESTION_NAME.fullmatch(name)]

    def by_keyword(
        self, description: str, values: Callable[[VerifierCall], dict[str, Any]]
    ) -> Convention:
        available = values(VerifierCall("", "", ""))
        if missing := [name for name in self.required if name not in available]:
            raise InputError(
                f"rlaudit has no value for its parameter {missing[0]!r}. "
                "Wrap it in a function of (response, gold)."
            )

        def invoke(call: VerifierCall) -> Any:
            arguments = {
                k: v for k, v in values(call).items() if self.has_kwargs or k in self.names
            }
            positional = [
                arguments.pop(p.name, p.default) for p in self.named if p.kind is p.POSITIONAL_ONLY
            ]
            return self.function(*positional, **arguments)

        return Convention(description, invoke)


def _verl_values(call: VerifierCall) -> dict[str, Any]:
    return {
        "data_source": "rlaudit",
        "solution_str": call.response,
        "ground_truth": call.gold,
        "extra_info": {"question": call.question, "index": 0, "split": "train"},
    }


def _verl_batch_values(call: VerifierCall) -> dict[str, Any]:
    return {f"{name}s": [value] for name, value in _verl_values(call).items()}


def _trl(signature: _Signature, *, chat: bool) -> Convention:
    gold_roles = (_ParameterRole.GOLD, _ParameterRole.LIKELY_GOLD)
    golds = [*_TRL_GOLDS]
    golds += [
        name for name in signature.required if _role(name) in gold_roles or name == "solutions"
    ]
    state = SimpleNamespace(global_step=0, max_steps=1, epoch=0.0)

    def values(call: VerifierCall) -> dict[str, Any]:
        def turn(role: str, text: str) -> Any:
            return [{"role": role, "content": text}] if chat else text

        return (
            {name: [call.gold] for name in golds}
            | {name: [call.question] for name in signature.questions}
            | {
                "prompts": [turn("user", call.question)],
                "completions": [turn("assistant", call.response)],
                "completion_ids": [list(range(len(call.response.split()) + 1))],
                "trainer_state": state,
                "log_extra": _ignore,
                "log_metric": _ignore,
            }
        )

    return signature.by_keyword(f"TRL, with {'chats' if chat else 'strings'}", values)


def _openrlhf(function: Callable[..., Any]) -> Convention:
    def invoke(call: VerifierCall) -> Any:
        prompt = call.question + "\n"
        return function([prompt + call.response], [prompt], [call.gold])

    return Convention("OpenRLHF", invoke)


def _slime(function: Callable[..., Any], *, group: bool) -> Convention:
    def invoke(call: VerifierCall) -> Any:
        sample = SimpleNamespace(prompt=call.question, response=call.response, label=call.gold)
        vars(sample).update(metadata={}, index=0, group_index=0)
        sample.response_length = len(call.response.split())
        return function(SimpleNamespace(seed=0), [sample] if group else sample)

    return Convention("slime", invoke)


def _is_gold_first(first: str, second: str) -> bool:
    """The response comes first, unless the names show otherwise."""
    if _role(first) is _role(second):
        return False
    return _role(first) is _ParameterRole.GOLD or _role(second) is _ParameterRole.RESPONSE


def _plain(signature: _Signature) -> Convention:
    texts = [name for name in signature.names if name not in signature.questions]
    if not texts:
        return Convention(
            "response, then gold", lambda call: signature.function(call.response, call.gold)
        )
    if len(texts) < 2:
        raise InputError(f"it takes only {texts[0]!r}, and must take a response and a gold.")
    first, second = texts[:2]
    response, gold = (second, first) if _is_gold_first(first, second) else (first, second)

    def values(call: VerifierCall) -> dict[str, Any]:
        questions = dict.fromkeys(signature.questions, call.question)
        return questions | {response: call.response, gold: call.gold}

    return signature.by_keyword(f"response as {response!r}, gold as {gold!r}", values)


def conventions_of(function: Callable[..., Any]) -> list[Convention]:
    """The ways to call it. There are two for TRL, where no signature tells strings from chats."""
    signature = _Signature(function)
    names = signature.names
    if {"solution_str", "ground_truth"} <= {*names}:
        return [signature.by_keyword("verl", _verl_values)]
    if {"solution_strs", "ground_truths"} <= {*names}:
        return [signature.by_keyword("verl, in batches", _verl_batch_values)]
    if "completions" in names:
        return [_trl(signature, chat=False), _trl(signature, chat=True)]
    if names[:1] == ["queries"]:
        return [_openrlhf(function)]
    if names[:1] in (["args"], ["_args"]) and len(names) > 1:
        return [_slime(function, group=names[1] == "samples")]
    return [_plain(signature)]


def score_in(result: Any) -> float | None:
    """The number that a trainer would train on, or None if the verifier gave none."""
    if hasattr(result, "tolist"):
        result = result.tolist()
    if isinstance(result, Mapping):
        if not (keys := [key for key in _SCORE_KEYS if key in result]):
            raise TypeError(f"it returned a dict with no 'score', only {list(result)}")
        return score_in(result[keys[0]])
    if hasattr(result, "verdict"):
        return float(result.verdict == "correct")
    if isinstance(result, list | tuple) and result:
        return score_in(result[0])
    if result is None:
        return None
    if not hasattr(result, "__float__"):
        raise TypeError(f"it returned {result!r:.60}, which is not a score")
    return float(result) if math.isfinite(result) else None
