"""All the passes that one model makes over a benchmark and its control."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rlaudit.contamination.likelihood import Likelihoods, likelihoods
from rlaudit.contamination.recitation import Recital, recitals, served_recitals
from rlaudit.contamination.scores import Marks
from rlaudit.core.arrays import Values
from rlaudit.data.item_sets import ItemSets
from rlaudit.lm.answering import GradedResponse, correctness, first_of, sampled_responses
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.protocol import ResolvedProtocol
from rlaudit.lm.serving import Weightless
from rlaudit.lm.session import Session


@dataclass(frozen=True)
class ModelOutputs:
    """Each list runs over the benchmark and then the control."""

    name: str
    family: str
    has_weights: bool
    passes: list[Likelihoods]
    recitals: list[Recital]
    answers: list[list[GradedResponse]]
    too_long: int  # items that left no room to score or to answer them

    @property
    def attempts(self) -> list[GradedResponse | None]:
        return first_of(self.answers)

    @property
    def correct(self) -> Values:
        return correctness(self.attempts)

    @cached_property
    def marks(self) -> Marks:
        return Marks.of(self.answers)


def _stage(verb: str, title: str, session: Session) -> str:
    return f"{verb} the {title} ({Path(session.checkpoint.name).name})"


def run_model(
    session: Session,
    sets: ItemSets,
    read: Prompt,
    seed: int,
    asking: ResolvedProtocol | None = None,
    completing: bool = True,
) -> ModelOutputs:
    """Items are scored under `read`, and answered if there is an `asking`."""
    checkpoint = session.checkpoint
    has_weights, too_long = not isinstance(checkpoint, Weightless), 0
    passes, recited, said = list[Likelihoods](), list[Recital](), list[list[GradedResponse]]()
    for title, questions in (("benchmark", sets.bench), ("control", sets.control)):
        stage = _stage("Completing", title, session)
        if has_weights:
            seen = likelihoods(
                session, _stage("Scoring", title, session), questions, read, seed, True
            )
            recited += recitals(session if completing else None, stage, questions, seen, read, seed)
        else:
            seen = [Likelihoods() for _ in questions]
            recited += served_recitals(session, stage, questions, read, seed)
        stage = _stage("Answering", title, session)
        own = (
            sampled_responses(session, stage, questions, asking)
            if asking
            else [[] for _ in questions]
        )
        too_long += sum(
            bool(
                (has_weights and not one.question)
                or (asking and not samples and q.question not in asking.left_out)
            )
            for q, one, samples in zip(questions, seen, own, strict=True)
        )
        passes += seen
        said += own
    family = checkpoint.config.model_type if has_weights else "unknown"
    return ModelOutputs(checkpoint.name, family, has_weights, passes, recited, said, too_long)
