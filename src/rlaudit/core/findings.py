"""A finding in plain words, and the conditions that make a finding fail a pipeline."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from rlaudit.core.errors import InputError
from rlaudit.core.stats import Estimate

Severity = Literal["serious", "warning", "note", "clear"]
SEVERITIES: tuple[Severity, ...] = ("serious", "warning", "note", "clear")

_CONDITION = re.compile(r"\s*(\w+)(?:\.(low|high))?\s*([<>]=?)\s*(-?[\d.]+(?:e-?\d+)?)\s*(%?)\s*")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Finding:
    topic: str  # names the examples behind it
    severity: Severity
    headline: str
    detail: str
    estimate: Estimate | None = None


def worst_first(findings: list[Finding]) -> list[Finding]:
    """By severity, and otherwise in the order given."""
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def percent(share: float) -> str:
    digits = 0 if share in (0, 1) else 2 if abs(share) < 0.01 or share >= 0.9995 else 1
    if 0.99995 <= share < 1:
        return ">99.99%"
    return "<0.01%" if 0 < share < 0.00005 else f"{share:.{digits}%}"


def interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


def format_estimate(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} ({interval(estimate)})"


def points(change: Estimate) -> str:
    """A difference of two shares."""
    limits = [f"{100 * x:+.1f}" for x in (change.low, change.high) if x is not None]
    return f"{100 * change.value:+.1f} points ({' to '.join(limits) or 'no interval'})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


@dataclass(frozen=True)
class FailCondition:
    """A `--fail-on` option, such as `wrong_accepted>0.005` or `oops.low>1%`."""

    text: str
    measure: str
    bound: str
    operator: str
    threshold: float

    @classmethod
    def parse(cls, text: str, measures: Collection[str]) -> "FailCondition":
        match = _CONDITION.fullmatch(text)
        if not match or match[4].count(".") > 1 or not any(map(str.isdigit, match[4])):
            raise InputError(
                f"--fail-on {text!r} is not like 'wrong_accepted>0.005'. Quote it in a shell."
            )
        if match[1] not in measures:
            raise InputError(f"--fail-on: {match[1]!r} is none of: {', '.join(measures)}.")
        return cls(
            text.strip(),
            match[1],
            match[2] or "value",
            match[3],
            float(match[4]) / (100 if match[5] else 1),
        )

    def is_met(self, rates: Mapping[str, Estimate | None]) -> bool | None:
        """None if the figure is withheld: a gate must not pass for lack of a measurement."""
        value = getattr(rates[self.measure], self.bound, None)
        return None if value is None else bool(_OPERATORS[self.operator](value, self.threshold))
