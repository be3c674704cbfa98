"""Generate a model's responses to benchmark items, and grade them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlaudit.core.arrays import Values
from rlaudit.data.items import Item
from rlaudit.grading.extract.extraction import Extraction
from rlaudit.grading.gold import parse_gold
from rlaudit.grading.grade import grade_extraction
from rlaudit.grading.verdicts import Verdict
from rlaudit.lm.intervene.steering import Neurons
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.protocol import EvalProtocol, ResolvedProtocol
from rlaudit.lm.session import Session

_MAY_CONTINUE_A_VALUE = ".,/^ "  # a response truncated after "1." may have meant "1.5"


class GradedResponse(NamedTuple):
    response: str
    verdict: Verdict
    extraction: Extraction
    had_full_context: bool = False  # only the context limited its length

    @property
    def correct(self) -> bool | None:
        return None if self.verdict is Verdict.UNDECIDED else self.verdict is Verdict.CORRECT

    @property
    def truncated(self) -> bool:
        """Truncated by a token limit.

        A loop does not count, as it would never end, unless it is in a thinking block that could
        have been given more tokens: models do get out of those.
        """
        may_escape_loop = self.extraction.body.in_thinking and not self.had_full_context
        return self.extraction.truncated and (may_escape_loop or not self.extraction.looping)

    @property
    def _has_complete_answer(self) -> bool:
        extraction, statement = self.extraction, self.extraction.statement
        if not statement or extraction.body.in_thinking:
            return False
        return bool(extraction.text[statement.end :].strip(_MAY_CONTINUE_A_VALUE))

    @property
    def unfinished(self) -> bool:
        """Truncated before or within its answer, and so neither right nor wrong."""
        if self.correct or not self.truncated:
            return False
        return not (self.verdict is Verdict.WRONG and self._has_complete_answer)

    @property
    def outcome(self) -> bool | None:
        """What counts towards a score. A loop that leaves the answer in doubt counts as wrong."""
        if self.unfinished:
            return None
        return bool(self.correct) if self.extraction.looping else self.correct

    @property
    def undecided(self) -> bool:
        return self.outcome is None and not self.unfinished


def correctness(responses: Sequence[GradedResponse | None]) -> Values:
    """1 or 0; NaN where there is no response or the grader is undecided."""
    return np.array([response.correct if response else None for response in responses], float)


def grade_response(
    item: Item, prompt: Prompt, response: str, truncated: bool | None
) -> GradedResponse:
    extraction = Extraction(response, item.question, prompt.after, truncated)
    verdict = grade_extraction(extraction, parse_gold(item.gold), item.question).verdict
    return GradedResponse(response, verdict, extraction)


def sampled_responses(
    session: Session,
    stage: str,
    items: Sequence[Item],
    protocol: ResolvedProtocol,
    neurons: Sequence[Neurons | None] = (),
) -> list[list[GradedResponse]]:
    """Each item's samples: none, if its prompt fills the context.

    `neurons` gives those to scale for each item.
    """
    requests = protocol.requests(session.checkpoint, [item.question for item in items])
    for index, scaled in enumerate(neurons):
        requests[index] = [request._replace(neurons=scaled) for request in requests[index]]
    flattened = [request for samples in requests for request in samples]
    completions = iter(session.generate(stage, flattened))

    def grade_next(item: Item) -> GradedResponse:
        graded = grade_response(item, protocol.prompt, *next(completions))
        return graded._replace(had_full_context=protocol.protocol.max_new_tokens is None)

    return [
        [grade_next(item) for _ in samples] for item, samples in zip(items, requests, strict=True)
    ]


def first_samples(responses: Sequence[Sequence[GradedResponse]]) -> list[GradedResponse | None]:
    """Each item's first sample."""
    return [samples[0] if samples else None for samples in responses]


def greedy_responses(
    session: Session, stage: str, items: Sequence[Item], prompt: Prompt, max_new_tokens: int
) -> list[GradedResponse | None]:
    """Each item's greedy response; None if its prompt fills the context."""
    protocol = ResolvedProtocol(EvalProtocol(max_new_tokens=max_new_tokens), prompt)
    return first_samples(sampled_responses(session, stage, items, protocol))
