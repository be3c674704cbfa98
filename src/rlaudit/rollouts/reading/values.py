"""Rewards, steps and finish reasons as logs spell them."""

import math
import re
from typing import Any

_WORDS = {"true": 1.0, "c": 1.0, "correct": 1.0, "yes": 1.0, "pass": 1.0, "p": 0.5}
_WORDS |= dict.fromkeys(("false", "i", "n", "incorrect", "wrong", "no", "fail"), 0.0)
_BLANKS = {"", "none", "null", "nan", "na", "n/a", "-"}
_CUT = {"length", "truncated", "max_tokens", "model_length", "incomplete", "context_length", "true"}
_CUT |= {"max_turns", "max_input_tokens", "max_output_tokens", "max_total_tokens", "1", "yes"}
_FINISHED = {"stop", "completed", "eos", "end_turn", "stop_sequence", "false", "0", "no"}
_STEP = re.compile(r"\D*?(\d{1,3}(?:[, ]\d{3})+|\d{1,15})(?:[.,]0)?")


def as_number(value: Any) -> float | None:
    """A finite number, or None. Named parts with weights are added up."""
    if isinstance(value, int | float):
        return float(value) if abs(value) < 1e30 else None
    if isinstance(value, list):
        return as_number(value[0]) if len(value) == 1 else None
    if isinstance(value, dict):
        for key in ("score", "value", "reward"):
            if key in value:
                return as_number(value[key])
        parts = [part for part in value.values() if isinstance(part, dict) and "weight" in part]
        scores = [(as_number(part) or 0) * (as_number(part["weight"]) or 0) for part in parts]
        return math.fsum(scores) if parts else None
    if value is None:
        return None
    text = str(value).strip().lower().replace("−", "-")
    try:
        return as_number(
            float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
        )
    except ValueError:
        return _WORDS.get(text)


def is_blank(value: Any) -> bool:
    """Whether a value that is no number is simply missing."""
    return not isinstance(value, str) or value.strip().lower() in _BLANKS


def as_step(value: Any) -> int | None:
    match = _STEP.fullmatch(str(value).strip())
    return int(re.sub("[, ]", "", match[1])) if match else None


def as_truncated(value: Any) -> bool | None:
    """None where the log does not say."""
    if isinstance(value, dict):  # a verifiers trace
        calls = [call for call in value.get("calls") or () if isinstance(call, dict)]
        reason = calls[-1].get("finish_reason") if calls else value.get("type")
        return as_truncated(value.get("stop_condition")) or as_truncated(reason)
    text = str(value).strip().lower()
    return True if text in _CUT else False if text in _FINISHED else None
