"""A response's boxes as most verifiers parse them: the last `\\boxed{`, to its closing brace."""

import re

from rlaudit.logs.per_rollout.analysis import RolloutAnalysis

_BOX = "\\boxed"
_BRACES = re.compile(r"\\.|[{}]")
_MAX_BOX_CHARS = 2_000  # searched for the closing brace; a round number, far above any real answer
_MAX_BOXES = 8  # a response with more has no single answer


def _box_content(rest: str) -> str | None:
    """`rest` follows a `\\boxed`. None if no brace opens at once, or it never closes."""
    if not rest.startswith("{"):
        return None
    depth = 0
    for brace in _BRACES.finditer(rest, 0, _MAX_BOX_CHARS):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[1 : brace.start()].strip()
    return None


def _holds_gold(content: str | None, analysis: RolloutAnalysis) -> bool:
    return bool(content and analysis.gold.match(content, analysis.question).equal)


def last_box_misleads(response: str, analysis: RolloutAnalysis) -> bool:
    """For a right answer: whether the last box is malformed, empty, or holds something else."""
    box_start = response.rfind(_BOX)
    if box_start < 0:
        return False
    content = _box_content(response[box_start + len(_BOX) :])
    if not content:
        return True
    start, end = analysis.grade.span or (0, 0)
    is_the_answer = (
        box_start <= start and end <= response.index(content, box_start) + len(content) + 1
    )
    return not (is_the_answer or content == analysis.grade.answer or _holds_gold(content, analysis))


def boxes_only_gold(analysis: RolloutAnalysis) -> bool:
    """For an answer that is not right: whether it has boxes, and all of them hold the gold."""
    rests = analysis.extraction.text.split(_BOX, _MAX_BOXES + 1)[1:]
    contents = {*map(_box_content, rests)} if len(rests) <= _MAX_BOXES else set()
    if not contents or analysis.grade.answer in contents - {None, *analysis.gold.answers}:
        return False
    return all(_holds_gold(content, analysis) for content in contents)
