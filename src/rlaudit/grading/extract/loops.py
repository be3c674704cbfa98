"""Responses that end by repeating themselves."""

from typing import NamedTuple

_PROBE = 48  # the last characters, whose earlier occurrences suggest periods
_LONGEST_PERIOD = 12_000
_MAX_PERIODS_TRIED = 12
_REPEATS, _SHORTEST_LOOP = 4, 200  # less than this is emphasis, or a long number
_STUTTER = 60  # a short unit with letters in it is a loop sooner: "is is is is"


class Loop(NamedTuple):
    start: int
    period: int


def final_loop(text: str) -> Loop | None:
    probe = text[-_PROBE:]
    previous = text.rfind(probe, -_LONGEST_PERIOD, -1)
    for _ in range(_MAX_PERIODS_TRIED):
        if previous < 0:
            break
        period = len(text) - len(probe) - previous
        least = _STUTTER if period < 12 and any(map(str.isalpha, probe)) else _SHORTEST_LOOP
        length = max(_REPEATS * period, least)
        if length <= len(text) and text[-length:-period] == text[period - length :]:
            return Loop(_loop_start(text, period, len(text) - length), period)
        previous = text.rfind(probe, -_LONGEST_PERIOD, previous + len(probe) - 1)
    return None


def _loop_start(text: str, period: int, inside: int) -> int:
    """By bisection: the text is periodic from `inside` on."""
    low, high = 0, inside
    while low < high:
        middle = (low + high) // 2
        if text[middle:high] == text[middle + period : high + period]:
            high = middle
        else:
            low = middle + 1
    return low


def is_looping(text: str) -> bool:
    return final_loop(text) is not None
