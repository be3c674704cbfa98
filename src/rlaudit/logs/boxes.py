"""A response's boxes as the commonest verifier reads them: the last `\\boxed{`, up to its match."""

import re

from rlaudit.logs.examine import Examined

_BOX = "\\boxed"
_BRACES = re.compile(r"\\.|[{}]")
_LONGEST_BOX = 2_000  # characters
_MOST_BOXES = 8  # a response with more is no response with one answer


def _content(rest: str) -> str | None:
    """Of the box that `rest` follows; None if it does not open at once, or never closes."""
    if not rest.startswith("{"):
        return None
    depth = 0
    for brace in _BRACES.finditer(rest, 0, _LONGEST_BOX):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[1 : brace.start()].strip()
    return None


def _holds_gold(content: str | None, seen: Examined) -> bool:
    return bool(content and seen.gold.match(content, seen.question).equal)


def last_box_misleads(response: str, seen: Examined) -> bool:
    """Of a right answer: the last box is malformed, empty, or holds something else."""
    at = response.rfind(_BOX)
    if at < 0:
        return False
    content = _content(response[at + len(_BOX) :])
    if not content:
        return True
    start, end = seen.grade.span or (0, 0)
    is_the_answer = at <= start and end <= response.index(content, at) + len(content) + 1
    return not (is_the_answer or content == seen.grade.answer or _holds_gold(content, seen))


def boxes_only_gold(seen: Examined) -> bool:
    """Of an answer that is not right: it has a box, and no box holds anything but the gold."""
    rests = seen.ending.text.split(_BOX, _MOST_BOXES + 1)[1:]
    contents = {*map(_content, rests)} if len(rests) <= _MOST_BOXES else set()
    if not contents or seen.grade.answer in contents - {None, *seen.gold.answers}:
        return False
    return all(_holds_gold(content, seen) for content in contents)
