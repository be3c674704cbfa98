"""Majority-vote labels from the untrained model, for the majority and incorrect rewards.

As in Shao et al. (arXiv 2506.10947), they are fixed before training. Unlike there, mathematically
equal answers vote together, and only as many problems are labelled as the run needs.
"""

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
from rlaudit.data.items import Item
from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.gold import parse_gold
from rlaudit.lm.responses import GradedResponse
from rlaudit.train.config import TrainingOptions
from rlaudit.train.dataset import TrainingExample

# Takes the examples, the number of responses to each, and a seed.
SampleResponses = Callable[[list[TrainingExample], int, object], list[list[GradedResponse]]]


class PseudoLabel(NamedTuple):
    """A row of `labels.parquet`."""

    question: str
    gold: str
    label: str | None  # None if no sample gave an answer
    votes: int
    correct: bool | None


def majority_vote(item: Item, responses: Sequence[GradedResponse]) -> PseudoLabel:
    spellings = Counter(
        graded.extraction.answer for graded in responses if graded.extraction.answer
    )
    votes = Counter[str]()
    for answer, count in spellings.most_common():
        if parse_gold(answer).answers:
            equal = (other for other in votes if compare(answer, other, item.question).equal)
            votes[next(equal, answer)] += count
    if not votes:
        return PseudoLabel(item.question, item.answer, None, 0, None)
    ((label, count),) = votes.most_common(1)
    is_correct = parse_gold(item.gold).match(label, item.question).equal
    return PseudoLabel(item.question, item.answer, label, count, is_correct)


def read_labels(path: Path) -> list[PseudoLabel]:
    return msgspec.json.decode(path.read_bytes(), type=list[PseudoLabel]) if path.exists() else []


def attach_labels(
    examples: list[TrainingExample], labels: list[PseudoLabel], reward: str
) -> list[TrainingExample]:
    """The examples that have a usable label. The incorrect reward keeps only the wrong ones."""
    return [
        example._replace(pseudo_label=vote.label)
        for example, vote in zip(examples, labels, strict=False)
        if vote.label is not None and (reward == "majority" or vote.correct is False)
    ]


def label_examples(
    examples: list[TrainingExample],
    options: TrainingOptions,
    sample: SampleResponses,
    path: Path,
    progress: OnProgress,
) -> list[TrainingExample]:
    """Votes until the run has enough examples, resuming from the labels in `path`."""
    labels, world, needed = read_labels(path), PartialState(), options.steps * options.prompts
    world.wait_for_everyone()
    usable = attach_labels(examples, labels, options.reward)
    while len(usable) < needed and len(labels) < len(examples):
        progress("Labelling", len(usable), min(needed, len(examples)))
        batch = examples[len(labels) : len(labels) + options.prompts]
        # Padding makes every process generate, which sharded models need to stay in step.
        with world.split_between_processes(batch, apply_padding=True) as local:
            responses = sample(local, options.label_samples, ("labels", len(labels)))
        votes = list(map(majority_vote, (example.item for example in local), responses))
        labels += gather_object(votes)[: len(batch)]
        if world.is_main_process:
            write_whole(path, msgspec.json.encode(labels))
        usable = attach_labels(examples, labels, options.reward)
    if not usable:
        wanted = "a wrong answer" if options.reward == "incorrect" else "an answer"
        raise InputError(
            f"The model's vote gave {wanted} to none of {len(labels):,} problems, so there is "
            "nothing to train on. Try a larger --max-new-tokens, or another --prompt."
        )
    return usable
