"""The template environment that every report shares."""

from functools import cache
from typing import Any

import jinja2

import rlaudit
from rlaudit.core.findings import counted, interval, percent
from rlaudit.core.stats import Estimate
from rlaudit.html.definitions import with_definitions
from rlaudit.html.maths import with_maths


def _plain_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _figure(estimate: Estimate | None, is_share: bool = True) -> str:
    return "–" if estimate is None else (percent if is_share else _plain_number)(estimate.value)


def _range(estimate: Estimate | None, is_share: bool = True) -> str:
    if estimate is None or estimate.low is None:
        return ""
    if is_share:
        return interval(estimate)
    high = "∞" if estimate.high is None else _plain_number(estimate.high)
    return f"{_plain_number(estimate.low)} to {high}"


def _clipped(text: str | None, limit: int) -> str:
    text = text or ""
    return text if len(text) <= limit else text[: limit // 2] + " … " + text[-limit // 2 :]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rlaudit", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=_figure, range=_range, counted=counted, clipped=_clipped)
    environment.filters.update(commas="{:,}".format, words=lambda name: name.replace("_", " "))
    environment.filters.update(maths=with_maths, with_definitions=with_definitions)
    environment.globals["version"] = rlaudit.__version__
    return environment


def render(template: str, **context: Any) -> bytes:
    return _environment().get_template(template).render(**context).encode(errors="replace")
