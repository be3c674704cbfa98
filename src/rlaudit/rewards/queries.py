"""Find the response in an OpenRLHF query, which is a prompt and its response decoded together."""

import re
from bisect import bisect_left

_MIN_SUFFIX = 4  # characters; a shorter suffix of the prompt matches by chance


def _end_of_truncated_prompt(prompt: str, query: str) -> int | None:
    """The query opens with a suffix of the prompt, perhaps after half a character."""
    rest = query.lstrip("\ufffd")
    start = prompt.find(rest[:_MIN_SUFFIX])
    while 0 <= start <= len(prompt) - _MIN_SUFFIX:
        if rest.startswith(prompt[start:]):
            return len(query) - len(rest) + len(prompt) - start
        start = prompt.find(rest[:_MIN_SUFFIX], start + 1)
    return None


def _end_of_altered_prompt(prompt: str, query: str) -> int | None:
    """Found by the longest suffix of the prompt that decoding left intact."""
    first_intact = bisect_left(range(len(prompt)), True, key=lambda start: prompt[start:] in query)
    for start in range(first_intact, len(prompt) - _MIN_SUFFIX + 1):
        # A short suffix, such as the template's "assistant", also closes each few-shot example.
        suffix = prompt[start:]
        times_in_prompt = prompt.count(suffix)
        if query.count(suffix) >= times_in_prompt:
            ends = [match.end() for match in re.finditer(re.escape(suffix), query)]
            return ends[times_in_prompt - 1]
    return None


def response_in(query: str, prompt: str) -> str:
    """The trainer may have truncated the prompt's start, and decoding may have altered it."""
    if query.startswith(prompt):
        return query[len(prompt) :]
    # Decoding changes whitespace, so the prompt's end is counted in other characters.
    compact_prompt, compact_query = "".join(prompt.split()), "".join(query.split())
    end = (
        _end_of_truncated_prompt(compact_prompt, compact_query)
        or _end_of_altered_prompt(compact_prompt, compact_query)
        or len(compact_prompt)
    )
    offsets = [offset for offset, character in enumerate(query) if not character.isspace()]
    if end > len(offsets):
        return ""
    return query[offsets[end - 1] + 1 :] if end else query
