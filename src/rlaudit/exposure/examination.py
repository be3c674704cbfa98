"""All the passes that one model makes over a benchmark and its control."""

from dataclasses import dataclass
from pathlib import Path

from rlaudit.exposure.answering import Attempt, attempts, correctness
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
    family: str
    passes: list[Likelihoods]
    recitals: list[Recital]
    attempts: list[Attempt | None]

    @property
    def correct(self) -> Values:
        return correctness(self.attempts)


def _stage(verb: str, title: str, session: Session) -> str:
    return f"{verb} the {title} ({Path(session.checkpoint.name).name})"


def examine(
    session: Session,
    sets: Sets,
    read: Prompt,
    seed: int,
    asked: Prompt | None = None,
    limit: int = 0,
    variants: bool = True,
    completing: bool = True,
) -> Examination:
    """Items are scored under `read`, and answered in up to `limit` tokens under `asked`."""
    result = Examination(session.checkpoint.name, session.checkpoint.config.model_type, [], [], [])
    for title, questions in (("benchmark", sets.bench), ("control", sets.control)):
        stage = _stage("Scoring", title, session)
        passes = likelihoods(session, stage, questions, read, seed, variants)
        result.passes.extend(passes)
        stage, writer = _stage("Completing", title, session), session if completing else None
        result.recitals.extend(recitals(writer, stage, questions, passes, read, seed))
        stage = _stage("Answering", title, session)
        result.attempts.extend(
            attempts(session, stage, questions, asked, limit) if asked else [None] * len(questions)
        )
    return result
