"""The geometry of a line chart with interval bands. A template draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from rlaudit.core.findings import percent
from rlaudit.core.stats import Estimate

WIDTH, HEIGHT = 480, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 12, 10, 36
MAX_POINTS = 200  # about one for every two pixels
MAX_LINES = 6  # the colours in style.css
_TICKS = 5  # about so many fit an axis
_FINEST_TICK = 1e-4
_HEADROOM = 1.5  # the axis ends at this multiple of the highest value, however wide an interval

Member = TypeVar("Member")
Curve = tuple[str, Sequence[tuple[float, Estimate]]]


class ChartLine(NamedTuple):
    label: str
    path: str
    band: str
    points: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[ChartLine]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    thinned: bool
    x_title: str
    frame = (WIDTH, HEIGHT, _LEFT, WIDTH - _RIGHT, HEIGHT - _BOTTOM)


def thinned(items: list[Member], limit: int) -> list[Member]:
    """At most `limit` evenly spaced items, the first and last among them."""
    if len(items) <= limit:
        return items
    return [items[round(i * (len(items) - 1) / (limit - 1))] for i in range(limit)]


def _ticks(low: float, high: float, smallest: float) -> list[float]:
    rough = max((high - low) / _TICKS, smallest)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step + 1e-9)
    return [step * i for i in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]


def _axis_start(estimates: list[Estimate]) -> float:
    """Zero, unless a value is below it. Then the intervals get as much room as they do above."""
    trough = min(estimate.value for estimate in estimates)
    if trough >= 0:
        return 0
    room = (_HEADROOM - 1) * max(abs(estimate.value) for estimate in estimates)
    return max(trough - room, min(e.value if e.low is None else e.low for e in estimates))


def line_chart(
    title: str, curves: Sequence[Curve], is_share: bool = True, x_title: str = "step"
) -> Chart | None:
    """None where there is nothing to draw: no second step, or only zeros."""
    filled = [(label, [*points]) for label, points in curves if points]
    drawn = [(label, thinned(points, MAX_POINTS)) for label, points in filled[:MAX_LINES]]
    steps: list[float] = [step for _, points in drawn for step, _ in points]
    estimates = [estimate for _, points in drawn for _, estimate in points]
    if len({*steps}) < 2 or not any(estimate.value for estimate in estimates):
        return None
    # The wide interval of a rare event runs off the top, or it would flatten the lines.
    highest = max(e.value if e.high is None else e.high for e in estimates)
    peak = max(estimate.value for estimate in estimates)
    highest = min(highest, 1) if is_share and peak <= 1 else highest
    highest = min(highest, _HEADROOM * peak) if peak > 0 else highest
    y_values = _ticks(_axis_start(estimates), highest, _FINEST_TICK)
    first, last = min(steps), max(steps)

    def x(step: float) -> float:
        return round(_LEFT + (step - first) / (last - first) * (WIDTH - _LEFT - _RIGHT), 1)

    def y(value: float) -> float:
        share = min(1, max(0, (y_values[-1] - value) / (y_values[-1] - y_values[0])))
        return round(_TOP + share * (HEIGHT - _TOP - _BOTTOM), 1)

    def shown(value: float) -> str:
        return (
            percent(value) if is_share else f"{value:,.4g}" if abs(value) < 1e3 else f"{value:,.0f}"
        )

    lines = []
    for label, points in drawn:
        edge = [(step, e.high) for step, e in points] + [(step, e.low) for step, e in points[::-1]]
        if 2 * sum((e.high or 0) > y_values[-1] for _, e in points) > len(points):
            edge = []  # it would only tint the whole chart
        lines.append(
            ChartLine(
                label,
                " ".join(f"{x(step)},{y(e.value)}" for step, e in points),
                " ".join(f"{x(step)},{y(bound)}" for step, bound in edge if bound is not None),
                [
                    (x(step), y(e.value), f"{label}, {x_title} {step}: {shown(e.value)}")
                    for step, e in points
                ],
            )
        )
    return Chart(
        title,
        lines,
        [(x(step), f"{step:,.0f}") for step in _ticks(first, last, 1) if first <= step <= last],
        [(y(value), f"{value * 100:.3g}%" if is_share else shown(value)) for value in y_values],
        drawn != filled,
        x_title,
    )
