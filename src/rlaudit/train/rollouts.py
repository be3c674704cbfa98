"""Sample, grade and reward the rollouts of a step, with DAPO's dynamic sampling.

DAPO (Yu et al., arXiv 2503.14476) trains only on groups with unequal rewards. Here, a step that
still lacks some after the last round is filled with the other groups.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from rlaudit.core.config import OnProgress
from rlaudit.lm.responses import GradedResponse
from rlaudit.train.completions import CompletionDecoder, SampledCompletion
from rlaudit.train.config import PSEUDO_LABEL_REWARDS, TrainingOptions
from rlaudit.train.dataset import TrainingExample, TrainingSet, examples_for_step
from rlaudit.train.pseudo_labels import attach_labels, label_examples, read_labels
from rlaudit.train.reward_function import TrainingReward, overlong_penalty
from rlaudit.train.trainer import PrefixSharingTrainer

_PENALTY_SCALE = 0.5  # DAPO's rewards are -1 and 1, twice as far apart as 0 and 1


@dataclass
class RolloutGroup:
    """The completions of one prompt."""

    example: TrainingExample
    completions: list[SampledCompletion]
    rewards: list[float]
    is_trained_on: bool = False

    @property
    def has_unequal_rewards(self) -> bool:
        return len(set(self.rewards)) > 1


def precomputed_reward(shaped_reward: list[float], **_: Any) -> list[float]:
    """TRL's reward function. Dynamic sampling needs the rewards before TRL asks for them."""
    return shaped_reward


class RolloutGenerator:
    """TRL's `rollout_func`."""

    def __init__(
        self,
        dataset: TrainingSet,
        options: TrainingOptions,
        reward: TrainingReward,
        labels_path: Path,
        progress: OnProgress,
    ) -> None:
        self.prompt, self.examples = dataset.prompt, dataset.examples
        self.options, self.reward = options, reward
        self.labels_path, self.progress, self.world = labels_path, progress, PartialState()
        self.needs_labels = options.reward in PSEUDO_LABEL_REWARDS
        self.groups: list[RolloutGroup] = []  # of the latest step, trained on or not

    def _sample(
        self,
        trainer: PrefixSharingTrainer,
        examples: list[TrainingExample],
        count: int,
        seed: object,
    ) -> list[list[SampledCompletion]]:
        decoder = CompletionDecoder(self.prompt, trainer.processing_class, trainer.eos_token_ids)
        prompts = [example.prompt_tokens for example in examples for _ in range(count)]
        seed = (self.options.seed, self.world.process_index, seed)
        sampled = iter(trainer.complete(prompts, count, decoder.has_ended, seed))
        return [
            [decoder.decode(example.item, next(sampled)) for _ in range(count)]
            for example in examples
        ]

    def _label(self, trainer: PrefixSharingTrainer) -> list[TrainingExample]:
        if trainer.step > 1:  # a resumed model is trained, and so may not vote
            return attach_labels(self.examples, read_labels(self.labels_path), self.options.reward)

        def sample(
            examples: list[TrainingExample], count: int, seed: object
        ) -> list[list[GradedResponse]]:
            groups = self._sample(trainer, examples, count, seed)
            return [[completion.graded for completion in group] for group in groups]

        return label_examples(self.examples, self.options, sample, self.labels_path, self.progress)

    def _sample_round(self, trainer: PrefixSharingTrainer, refill: int) -> list[RolloutGroup]:
        step, rank, options = trainer.step, self.world.process_index, self.options
        batch = examples_for_step(self.examples, options, step, refill)
        local = batch[rank :: self.world.num_processes]
        rng = Random(repr((options.seed, rank, step, refill)))
        sampled = self._sample(trainer, local, options.samples, (step, refill))
        return [
            RolloutGroup(example, group, [self.reward(example, c.graded, rng) for c in group])
            for example, group in zip(local, sampled, strict=True)
        ]

    def _fill_step(self, trainer: PrefixSharingTrainer, wanted: int) -> None:
        """Samples rounds until every process has `wanted` groups with unequal rewards."""
        self.groups = []
        for refill in range(self.options.rounds or 1):
            self.groups += self._sample_round(trainer, refill)
            has_enough = sum(group.has_unequal_rewards for group in self.groups) >= wanted
            if all(gather_object([has_enough])):
                break
        for group in sorted(self.groups, key=lambda group: not group.has_unequal_rewards)[:wanted]:
            group.is_trained_on = True

    def __call__(self, placeholders: list[str], trainer: PrefixSharingTrainer) -> dict[str, Any]:
        """`placeholders` has an empty prompt for each rollout that TRL expects."""
        if self.needs_labels:
            self.examples, self.needs_labels = self._label(trainer), False
        self._fill_step(trainer, len(placeholders) // self.options.samples)
        rollouts, shaped_rewards = [], []
        for group in (group for group in self.groups if group.is_trained_on):
            for completion, reward in zip(group.completions, group.rewards, strict=True):
                rollouts.append((group.example.prompt_tokens, completion.tokens))
                penalty = overlong_penalty(len(completion.tokens), self.options)
                shaped_rewards.append(reward + _PENALTY_SCALE * penalty)
        return {
            "prompt_ids": [list(prompt) for prompt, _ in rollouts],
            "completion_ids": [list(completion) for _, completion in rollouts],
            "logprobs": trainer.sampling_log_probabilities(rollouts),
            "shaped_reward": shaped_rewards,
        }
