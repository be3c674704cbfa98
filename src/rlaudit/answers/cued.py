"""A value straight after a prompt's "A:" is its answer, though the response has no mark."""

import re

from rlaudit.answers.final import Ending, find_ending
from rlaudit.answers.statements import Statement
from rlaudit.answers.values import Wanted

_CUE = "Answer: "
_LONGEST = 20
_FIRST_STEP = re.compile(r"\W*(?:step ?\d|\d[.)] +\w)", re.IGNORECASE)


def ending_after(
    prompt: str, response: str, wanted: Wanted, question: str, truncated: bool | None
) -> Ending:
    """As `find_ending`, for a response that continues `prompt`."""
    body = response.lstrip()
    is_direct = len(body.partition("\n")[0].rstrip()) < _LONGEST and not _FIRST_STEP.match(body)
    if not (is_direct and prompt[-_LONGEST:].rstrip().endswith(("A:", "Answer:"))):
        return find_ending(response, wanted, question, truncated)
    cued = find_ending(_CUE + body.rstrip(), wanted, question, truncated)
    shift, last = len(response) - len(body) - len(_CUE), cued.statement
    return cued._replace(
        text=response[: max(0, len(cued.text) + shift)],
        markers=[
            marker._replace(position=marker.position + shift, value_at=marker.value_at + shift)
            for marker in cued.markers
            if marker.position >= len(_CUE)
        ],
        statement=last
        and Statement(
            max(0, last.start + shift),
            max(0, last.end + shift),
            last.form,
            max(0, last.marker + shift),
            tuple((start + shift, end + shift) for start, end in last.rivals),
        ),
    )
