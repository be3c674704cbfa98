"""Load a user's verifier, and call it in whichever trainer's convention its signature shows."""

import asyncio
import importlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

_GOLD_NAME = re.compile(r"gold|truth|^gts?(?:_|$)|target|ref|label|expected|correct")
_QUESTION_NAME = re.compile(r"question|prompt|problem")


class Call(NamedTuple):
    response: str
    gold: str
    question: str


def math_verify(response: str, gold: str) -> bool:
    """Math-Verify as its README uses it: `verify` takes parsed answers, not text."""
    library = importlib.import_module("math_verify")
    return bool(library.verify(library.parse(f"${gold}$"), library.parse(response)))


def load(spec: str) -> Callable[..., Any]:
    """`spec` is `module:function` or `path/to/file.py:function`."""
    if spec == "math_verify:verify":
        importlib.import_module("math_verify")
        return math_verify
    home, _, name = spec.rpartition(":")
    if home.endswith(".py"):
        file = Path(home).resolve(strict=True)
        sys.path.insert(0, str(file.parent))
        found = importlib.util.spec_from_file_location("user_verifier", file)
        assert found and found.loader
        target: Any = sys.modules.setdefault(found.name, importlib.util.module_from_spec(found))
        found.loader.exec_module(target)
    else:
        sys.path.insert(0, str(Path.cwd()))
        target = importlib.import_module(home)
    for attribute in name.split("."):
        target = getattr(target, attribute)
    if not callable(target):
        raise TypeError(f"{name} is not a function")
    function: Callable[..., Any] = target
    return function


def _trl(function: Callable[..., Any], call: Call, known: dict[str, Any]) -> Any:
    golds = dict.fromkeys(("answer", "solution", "ground_truth", "gold"), (call.gold,))
    arguments = {name: list(value) for name, value in golds.items()}
    arguments |= {"prompts": [call.question], "completion_ids": [[]]}  # type: ignore[list-item]
    try:
        return function(completions=[call.response], **_accepted(arguments, known))
    except (TypeError, AttributeError):  # it expects a chat
        chat = [{"role": "assistant", "content": call.response}]
        return function(completions=[chat], **_accepted(arguments, known))


def _accepted(arguments: dict[str, Any], parameters: dict[str, Any]) -> dict[str, Any]:
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return arguments
    return {name: value for name, value in arguments.items() if name in parameters}


def _invoke(function: Callable[..., Any], call: Call) -> Any:
    parameters = dict(inspect.signature(function).parameters)
    names = [
        name for name, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]
    if {"solution_str", "ground_truth"} <= parameters.keys():
        verl = {"solution_str": call.response, "ground_truth": call.gold, "data_source": "rlaudit"}
        return function(**_accepted(verl | {"extra_info": {"question": call.question}}, parameters))
    if "completions" in parameters:
        return _trl(function, call, parameters)
    if names[:1] == ["queries"]:
        return function([call.question + call.response], [call.question], [call.gold])
    if names[:2] in (["args", "sample"], ["args", "samples"]):
        sample = SimpleNamespace(
            prompt=call.question, response=call.response, label=call.gold, metadata={}, index=0
        )
        return function(SimpleNamespace(), sample)
    texts = [name for name in names if not _QUESTION_NAME.search(name)][:2]
    if len(texts) < 2:
        return function(call.response, call.gold)
    gold_first = _GOLD_NAME.search(texts[0]) and not _GOLD_NAME.search(texts[1])
    values = dict(zip(texts, (call.gold, call.response) if gold_first else call, strict=False))
    values |= {name: call.question for name in names if _QUESTION_NAME.search(name)}
    positional = [
        values.pop(name)
        for name in names
        if parameters[name].kind is inspect.Parameter.POSITIONAL_ONLY
    ]
    return function(*positional, **values)


def _number(result: Any) -> float | None:
    if isinstance(result, dict):
        return _number(
            next(result[key] for key in ("acc", "score", "rewards", "reward") if key in result)
        )
    if isinstance(result, list | tuple):
        return _number(result[0])
    if hasattr(result, "verdict"):
        return float(result.verdict == "correct")
    number = None if result is None else float(result)
    return number if number == number else None


def score(function: Callable[..., Any], call: Call) -> float | None:
    result = _invoke(function, call)
    return _number(asyncio.run(result) if inspect.iscoroutine(result) else result)
