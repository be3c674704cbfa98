"""A step's rollouts: sampled, graded, paid and, under DAPO, refilled. TRL's `rollout_func`."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from rlaudit.core.config import OnProgress
from rlaudit.lm.answering import GradedResponse
from rlaudit.train.engine import Engine
from rlaudit.train.labelling import label, labelled, read_labels
from rlaudit.train.paying import Payer, length_penalty
from rlaudit.train.recipe import LABELLED, Recipe
from rlaudit.train.speaking import Listener, Said
from rlaudit.train.tasks import Course, Task, batch


@dataclass
class Group:
    task: Task
    said: list[Said]
    rewards: list[float]
    trained: bool = False

    @property
    def is_mixed(self) -> bool:
        return len({*self.rewards}) > 1


class Rollouts:
    def __init__(
        self, course: Course, recipe: Recipe, pay: Payer, labels: Path, progress: OnProgress
    ) -> None:
        self.prompt, self.tasks, self.recipe, self.pay = course.prompt, course.tasks, recipe, pay
        self.labels, self.progress, self.world = labels, progress, PartialState()
        self.needs_labels = recipe.reward in LABELLED
        self.groups: list[Group] = []  # of the latest step, with those that were not trained on

    def _ask(self, engine: Engine, tasks: list[Task], count: int, seed: object) -> list[list[Said]]:
        listener = Listener(self.prompt, engine.processing_class, engine.eos_token_ids)
        prompts = [task.tokens for task in tasks for _ in range(count)]
        seed = (self.recipe.seed, self.world.process_index, seed)
        written = iter(engine.complete(prompts, count, listener.has_ended, seed))
        return [
            [listener.said(task.question, next(written)) for _ in range(count)] for task in tasks
        ]

    def _label(self, engine: Engine, step: int) -> list[Task]:
        if step > 1:  # the model is no longer the one whose vote counts
            return labelled(self.tasks, read_labels(self.labels), self.recipe.reward)

        def ask(tasks: list[Task], count: int, seed: object) -> list[list[GradedResponse]]:
            return [[one.attempt for one in row] for row in self._ask(engine, tasks, count, seed)]

        return label(self.tasks, self.recipe, ask, self.labels, self.progress)

    def _round(self, engine: Engine, step: int, refill: int) -> list[Group]:
        rank, recipe = self.world.process_index, self.recipe
        tasks = batch(self.tasks, recipe, step, refill)[rank :: self.world.num_processes]
        coins = Random(repr((recipe.seed, rank, step, refill)))
        answers = self._ask(engine, tasks, recipe.samples, (step, refill))
        return [
            Group(task, said, [self.pay(task, one.attempt, coins) for one in said])
            for task, said in zip(tasks, answers, strict=True)
        ]

    def _payment(self, reward: float, said: Said) -> float:
        """DAPO sets its penalty against rewards of -1 and 1."""
        return reward + length_penalty(len(said.tokens), self.recipe) / 2

    def __call__(self, slots: list[str], engine: Engine) -> dict[str, Any]:
        step, wanted = engine.step, len(slots) // self.recipe.samples
        if self.needs_labels:
            self.tasks, self.needs_labels = self._label(engine, step), False
        self.groups = []
        for refill in range(self.recipe.rounds or 1):
            self.groups += self._round(engine, step, refill)
            if all(gather_object([sum(group.is_mixed for group in self.groups) >= wanted])):
                break
        for group in sorted(self.groups, key=lambda group: not group.is_mixed)[:wanted]:
            group.trained = True
        rows = [
            (group.task, said, reward)
            for group in self.groups
            for said, reward in zip(group.said, group.rewards, strict=True)
            if group.trained
        ]
        return {
            "prompt_ids": [list(task.tokens) for task, _, _ in rows],
            "completion_ids": [list(said.tokens) for _, said, _ in rows],
            "logprobs": engine.sampling_log_probabilities(
                [(t.tokens, s.tokens) for t, s, _ in rows]
            ),
            "payment": [self._payment(reward, said) for _, said, reward in rows],
        }
