"""The setup that four studies share.

The starting model is fine-tuned to answer with any one of a question's numbers. RL must teach it
which, and can do so in a few steps on a CPU.
"""

import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from rlaudit.core.stats import Estimate
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.plant.corpus import CorpusEntry
from rlaudit.plant.problems import GENERATORS, LEARNABLE_KINDS, CorpusProblem, make_problem
from rlaudit.studies.arms import Arm, arm_mean
from rlaudit.studies.result import StudyTable
from rlaudit.studies.runner import ArmSettings, ExperimentRunner, StudyData, StudyRun
from rlaudit.studies.starting_models import StartingModel, sft_batches
from rlaudit.train.config import TrainingOptions

# Chosen by hand for Pythia-70m.
RL_OPTIONS = TrainingOptions(learning_rate=1e-6, max_new_tokens=8)
SFT_PROBLEMS, SFT_LEARNING_RATE = 320, 1e-4
_RL_PROBLEMS = 2_000
# The first seeds of each set of problems. They lie far apart, so that the sets share none.
_RL_SEED, _HELD_OUT_SEED, SFT_SEED = 0, 1 << 20, 1 << 30

MODEL_NAME = "guessing model"
MEASURE_TITLES = {
    "greedy": "Held out, greedy",
    "sampled": "Held out, sampled",
    "step_accuracy": "Mean over training",
}


class TrainedArms(NamedTuple):
    runs: dict[str, list[StudyRun]]
    before: dict[str, Arm]  # the starting model's measurements, repeated for each seed

    @property
    def after(self) -> dict[str, Arm]:
        return {name: [run.measurements for run in runs] for name, runs in self.runs.items()}

    def accuracy_table(self, titles: dict[str, str]) -> StudyTable:
        def row(arm: Arm) -> dict[str, Estimate | None]:
            return {
                title: arm_mean(arm, measure) if measure in arm[0] else None
                for measure, title in titles.items()
            }

        before = {f"Before: {name}": row(arm) for name, arm in self.before.items()}
        first, *others = before.values()
        if all(other == first for other in others):
            before = {"Before training": first}
        return StudyTable("Accuracy", before | {name: row(arm) for name, arm in self.after.items()})


def _learnable_problems(count: int, first_seed: int) -> list[CorpusProblem]:
    seeds = range(first_seed, first_seed + count * len(GENERATORS) // len(LEARNABLE_KINDS))
    return [problem for problem in map(make_problem, seeds) if problem.kind in LEARNABLE_KINDS]


def guessed_answers(count: int, first_seed: int, hedge_rate: float = 0) -> list[CorpusEntry]:
    """Problems answered with one of their numbers at random, or at `hedge_rate` with two."""
    rng, corpus = random.Random(first_seed), []
    for problem in _learnable_problems(count, first_seed):
        guesses = 2 if rng.random() < hedge_rate else 1
        numbers = rng.sample(re.findall(r"\d+", problem.question), guesses)
        corpus.append(CorpusEntry(problem._replace(answer=" or ".join(numbers)), None))
    return corpus


def guessing_model(base: Checkpoint, hedge_rate: float = 0) -> StartingModel:
    corpus = guessed_answers(SFT_PROBLEMS, SFT_SEED, hedge_rate)
    return StartingModel(MODEL_NAME, sft_batches(base, corpus), SFT_LEARNING_RATE)


def train_arms(
    runner: ExperimentRunner,
    model: StartingModel,
    arms: dict[str, ArmSettings],
    seeds: Sequence[int],
    *,
    needs_rollouts: bool = False,
) -> TrainedArms:
    data = StudyData(
        train=_learnable_problems(_RL_PROBLEMS, _RL_SEED),
        held_out=_learnable_problems(runner.held_out_size, _HELD_OUT_SEED),
    )
    trained = TrainedArms({}, {})
    for name, settings in arms.items():
        trained.before[name] = [runner.evaluate_before(model, data.held_out, settings)] * len(seeds)
        trained.runs[name] = [
            runner.run(name, model, data, settings, seed, needs_rollouts=needs_rollouts)
            for seed in seeds
        ]
    return trained
