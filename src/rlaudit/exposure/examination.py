"""All the passes that one model makes over a benchmark and its control."""

from dataclasses import dataclass

import numpy as np

from rlaudit.exposure.answering import Attempt, attempts
from rlaudit.exposure.likelihood import Likelihoods, likelihoods
from rlaudit.exposure.neighbours import Values
from rlaudit.exposure.questions import Sets
from rlaudit.exposure.recitation import Recital, recitals
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.session import Session


@dataclass(frozen=True)
class Examination:
    """Each list runs over the benchmark and then the control."""

    name: str
    passes: list[Likelihoods]
    recitals: list[Recital]
    attempts: list[Attempt | None]

    @property
    def correct(self) -> Values:
        """1 or 0; NaN where the item is too long or the grader is undecided."""
        return np.array([attempt and attempt.correct for attempt in self.attempts], float)


def examine(
    session: Session, sets: Sets, asked: Prompt | None, read: Prompt, limit: int, seed: int
) -> Examination:
    """Questions are scored under `read`. With no `asked`, only their plain losses are measured."""
    result = Examination(session.checkpoint.name, [], [], [])
    for title, questions in (("benchmark", sets.bench), ("control", sets.control)):
        passes = likelihoods(session, f"Scoring the {title}", questions, read, seed, bool(asked))
        result.passes.extend(passes)
        if asked:
            stage = f"Completing the {title}'s questions"
            result.recitals.extend(recitals(session, stage, questions, passes, read, seed))
            result.attempts.extend(
                attempts(session, f"Answering the {title}", questions, asked, limit)
            )
    return result
