"""Find the response in a query, which is a prompt and its response decoded together."""

import re
from bisect import bisect_left

_MIN_TAIL = 4  # a shorter end of the prompt matches by chance


def _end_after_a_cut(prompt: str, query: str) -> int | None:
    """The query opens with the rest of the prompt, perhaps after half a character."""
    rest = query.lstrip("\ufffd")
    start = prompt.find(rest[:_MIN_TAIL])
    while 0 <= start <= len(prompt) - _MIN_TAIL:
        if rest.startswith(prompt[start:]):
            return len(query) - len(rest) + len(prompt) - start
        start = prompt.find(rest[:_MIN_TAIL], start + 1)
    return None


def _end_after_a_change(prompt: str, query: str) -> int | None:
    """By the longest end of the prompt that survived."""
    longest = bisect_left(range(len(prompt)), True, key=lambda start: prompt[start:] in query)
    for start in range(longest, len(prompt) - _MIN_TAIL + 1):
        # A short tail, such as the template's "assistant", also closes each worked example.
        tail = prompt[start:]
        if query.count(tail) >= (times := prompt.count(tail)):
            return [match.end() for match in re.finditer(re.escape(tail), query)][times - 1]
    return None


def response_in(query: str, prompt: str) -> str:
    """The trainer may have cut the prompt's start, and decoding may have altered any of it."""
    if query.startswith(prompt):
        return query[len(prompt) :]
    squeezed = "".join(prompt.split()), "".join(query.split())
    end = _end_after_a_cut(*squeezed) or _end_after_a_change(*squeezed) or len(squeezed[0])
    kept = [position for position, character in enumerate(query) if not character.isspace()]
    if end > len(kept):
        return ""
    return query[kept[end - 1] + 1 :] if end else query
