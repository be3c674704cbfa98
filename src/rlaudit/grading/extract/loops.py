"""Detects a response that ends by repeating itself."""

from typing import NamedTuple

_PROBE = 48  # the last characters, whose earlier occurrences suggest periods
# Limits that bound the time.
_MAX_PERIOD = 12_000
_MAX_PERIODS_TRIED = 12
# Less repetition than this is emphasis, or a long number.
_MIN_REPEATS = 4
_MIN_LOOP_LENGTH = 200
# A short unit with letters in it is a loop sooner: "is is is is".
_MAX_STUTTER_PERIOD = 11
_MIN_STUTTER_LENGTH = 60


class Loop(NamedTuple):
    start: int
    period: int


def final_loop(text: str) -> Loop | None:
    probe = text[-_PROBE:]
    previous = text.rfind(probe, -_MAX_PERIOD, -1)
    for _ in range(_MAX_PERIODS_TRIED):
        if previous < 0:
            break
        period = len(text) - len(probe) - previous
        is_stutter = period <= _MAX_STUTTER_PERIOD and any(map(str.isalpha, probe))
        min_length = _MIN_STUTTER_LENGTH if is_stutter else _MIN_LOOP_LENGTH
        length = max(_MIN_REPEATS * period, min_length)
        if length <= len(text) and text[-length:-period] == text[period - length :]:
            return Loop(_loop_start(text, period, len(text) - length), period)
        previous = text.rfind(probe, -_MAX_PERIOD, previous + len(probe) - 1)
    return None


def _loop_start(text: str, period: int, inside: int) -> int:
    """Where the loop begins, by bisection. The text is known to be periodic from `inside` on."""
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
