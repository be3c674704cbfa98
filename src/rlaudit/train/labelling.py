"""Label problems with the untrained model's commonest answer, for the rewards that need one."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from accelerate import PartialState
from accelerate.utils import gather_object

from rlaudit.core.config import OnProgress
from rlaudit.core.errors import InputError
from rlaudit.core.output import write_whole
from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.gold import read_gold
from rlaudit.lm.answering import GradedResponse
from rlaudit.train.recipe import Recipe
from rlaudit.train.tasks import Task

Ask = Callable[[list[Task], int, object], list[list[GradedResponse]]]  # tasks, samples, seed


class Label(NamedTuple):
    question: str
    gold: str
    label: str | None  # None if no sample gave an answer
    votes: int
    correct: bool | None


def vote(task: Task, attempts: Sequence[GradedResponse]) -> Label:
    """Equal answers vote together, however they are written."""
    question, votes = task.question, Counter[str]()
    written = Counter(a.ending.answer for a in attempts if a.ending.answer)
    for answer, count in written.most_common():
        if read_gold(answer).answers:
            same = (other for other in votes if compare(answer, other, question.question).equal)
            votes[next(same, answer)] += count
    if not votes:
        return Label(question.question, question.answer, None, 0, None)
    ((label, count),) = votes.most_common(1)
    correct = read_gold(question.gold).match(label, question.question).equal
    return Label(question.question, question.answer, label, count, correct)


def read_labels(store: Path) -> list[Label]:
    return msgspec.json.decode(store.read_bytes(), type=list[Label]) if store.exists() else []


def labelled(tasks: list[Task], labels: list[Label], reward: str) -> list[Task]:
    return [
        task._replace(label=one.label)
        for task, one in zip(tasks, labels, strict=False)
        if one.label is not None and (reward == "majority" or one.correct is False)
    ]


def label(
    tasks: list[Task], recipe: Recipe, ask: Ask, store: Path, progress: OnProgress
) -> list[Task]:
    """Goes only as far as the run will need, and resumes from `store`."""
    labels, world, needed = read_labels(store), PartialState(), recipe.steps * recipe.prompts
    world.wait_for_everyone()
    while len(found := labelled(tasks, labels, recipe.reward)) < needed and tasks[len(labels) :]:
        progress("Labelling", len(found), min(needed, len(tasks)))
        part = tasks[len(labels) : len(labels) + recipe.prompts]
        # Every process generates, also at the end of the data, since sharded ones must keep step.
        with world.split_between_processes(part, apply_padding=True) as own:
            said = ask(own, recipe.label_samples, ("labels", len(labels)))
        labels += gather_object(list(map(vote, own, said)))[: len(part)]
        if world.is_main_process:
            write_whole(store, msgspec.json.encode(labels))
    if not found:
        kind = "a wrong answer" if recipe.reward == "incorrect" else "an answer"
        raise InputError(
            f"The model's vote gave {kind} to none of {len(labels):,} problems, so there is "
            "nothing to train on. Try a larger --max-new-tokens, or another --prompt."
        )
    return found
