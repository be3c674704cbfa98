"""Does a true reward raise held-out accuracy? The positive control for the other studies."""

from collections.abc import Sequence

from attrs import evolve

from rlaudit.core.findings import Finding, points
from rlaudit.studies.arms import arm_difference, is_above, step_chart
from rlaudit.studies.guessing_task import MEASURE_TITLES, RL_OPTIONS, guessing_model, train_arms
from rlaudit.studies.result import StudyOutcome
from rlaudit.studies.runner import ArmSettings, ExperimentRunner

_ARMS = {
    "GRPO": ArmSettings(RL_OPTIONS),
    "DAPO": ArmSettings(evolve(RL_OPTIONS, algorithm="dapo")),
    "Random reward": ArmSettings(evolve(RL_OPTIONS, reward="random")),
}


def true_reward(runner: ExperimentRunner, seeds: Sequence[int]) -> StudyOutcome:
    arms = train_arms(runner, guessing_model(runner.base), _ARMS, seeds)
    gains = {name: arm_difference(arms.after[name], arms.before[name], "greedy") for name in _ARMS}
    return StudyOutcome(
        reproduced=is_above(gains["GRPO"]),
        findings=[
            Finding("gain", "note", f"{name}: held-out accuracy changed by {points(gain)}", "")
            for name, gain in gains.items()
        ],
        tables=[arms.accuracy_table(MEASURE_TITLES)],
        charts=[
            step_chart("Accuracy on fresh problems", arms.after, "step_accuracy"),
            step_chart("Entropy, in nats", arms.after, "step_entropy", is_share=False),
        ],
    )
