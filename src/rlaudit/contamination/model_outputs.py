"""All that one model computes on a benchmark and its control: likelihoods and generations."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rlaudit.contamination.evaluation.scores import SampleCounts
from rlaudit.contamination.membership.likelihood import ItemLikelihoods, score_items
from rlaudit.contamination.membership.recitation import (
    Recitation,
    exact_recitations,
    generated_recitations,
    served_recitations,
)
from rlaudit.core.arrays import Mask, Values
from rlaudit.data.item_sets import ItemSets
from rlaudit.data.items import Item
from rlaudit.lm.load.remote_models import WeightlessModel
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.protocol import ResolvedProtocol
from rlaudit.lm.responses import GradedResponse, correctness, first_samples, sampled_responses
from rlaudit.lm.session import Session


@dataclass(frozen=True)
class ModelOutputs:
    """Each list runs over the benchmark and then the control."""

    name: str
    family: str
    has_weights: bool
    item_likelihoods: list[ItemLikelihoods]
    recitations: list[Recitation]
    responses: list[list[GradedResponse]]  # each item's samples
    too_long: int  # items that left no room to score or to answer them

    @property
    def first_responses(self) -> list[GradedResponse | None]:
        return first_samples(self.responses)

    @property
    def correct(self) -> Values:
        """Of each item's first sample: 1, 0 or NaN."""
        return correctness(self.first_responses)

    @property
    def recited(self) -> Mask:
        return np.array([recitation.recited for recitation in self.recitations])

    @cached_property
    def sample_counts(self) -> SampleCounts:
        return SampleCounts.of(self.responses)


def _too_long(
    items: list[Item],
    scored: list[ItemLikelihoods] | None,
    responses: list[list[GradedResponse]],
    protocol: ResolvedProtocol | None,
) -> int:
    """`scored` is None without weights, and `protocol` if nothing was generated."""
    count = 0
    for row, item in enumerate(items):
        is_unscored = scored is not None and scored[row].question is None
        was_asked = protocol is not None and item.question not in protocol.left_out
        if is_unscored or (was_asked and not responses[row]):
            count += 1
    return count


def run_model(
    session: Session,
    sets: ItemSets,
    scoring_prompt: Prompt,
    seed: int,
    protocol: ResolvedProtocol | None = None,
    *,
    completing: bool = True,
) -> ModelOutputs:
    """Scores the items, and answers them if there is a `protocol`.

    Without `completing`, the partial-prompt test generates nothing and finds only exact matches.
    """
    checkpoint = session.checkpoint
    has_weights = not isinstance(checkpoint, WeightlessModel)
    all_scored: list[ItemLikelihoods] = []
    recitations: list[Recitation] = []
    responses: list[list[GradedResponse]] = []
    for set_title, items in (("benchmark", sets.bench), ("control", sets.control)):
        subject = f"the {set_title} ({Path(checkpoint.name).name})"
        stage = f"Completing {subject}"
        if has_weights:
            scored = score_items(
                session, f"Scoring {subject}", items, scoring_prompt, seed, variants=True
            )
            if completing:
                recitations += generated_recitations(
                    session, stage, items, scored, scoring_prompt, seed
                )
            else:
                recitations += exact_recitations(items, scored)
        else:
            scored = [ItemLikelihoods() for _ in items]
            recitations += served_recitations(session, stage, items, scoring_prompt, seed)
        all_scored += scored
        if protocol:
            responses += sampled_responses(session, f"Answering {subject}", items, protocol)
        else:
            responses += [[] for _ in items]
    too_long = _too_long(
        sets.bench + sets.control, all_scored if has_weights else None, responses, protocol
    )
    family = checkpoint.config.model_type if has_weights else "unknown"
    return ModelOutputs(
        checkpoint.name, family, has_weights, all_scored, recitations, responses, too_long
    )
