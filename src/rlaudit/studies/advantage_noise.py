"""Does noise of 20% on the advantages leave training unchanged (Qwen Pilot blog, March 2026)?

The noise's distribution there is unconfirmed. Here it is uniform for each response, and keeps the
expected gradient, so no effect is the likely result. This is therefore an equivalence test, with
sign flips as a positive control.
"""

from collections.abc import Collection, Sequence

from attrs import evolve

from rlaudit.core.findings import Finding
from rlaudit.core.stats import Estimate
from rlaudit.studies.arms import arm_difference, is_above, is_below, step_chart
from rlaudit.studies.guessing_task import MEASURE_TITLES, RL_OPTIONS, guessing_model, train_arms
from rlaudit.studies.result import StudyOutcome, StudyTable
from rlaudit.studies.runner import ArmSettings, ExperimentRunner

_EQUIVALENCE_MARGIN = 0.05  # of accuracy; fixed before any run
_REFERENCE, _PUBLISHED, _POSITIVE_CONTROL = "No noise", "20% noise", "50% sign flips"
_ARMS = {
    _REFERENCE: ArmSettings(RL_OPTIONS),
    _PUBLISHED: ArmSettings(evolve(RL_OPTIONS, advantage_noise=0.2)),
    "100% noise": ArmSettings(evolve(RL_OPTIONS, advantage_noise=1.0)),
    _POSITIVE_CONTROL: ArmSettings(evolve(RL_OPTIONS, sign_flips=0.5)),
}


def _is_equivalent(differences: Collection[Estimate]) -> bool:
    margin = _EQUIVALENCE_MARGIN
    return all(is_above(gap, -margin) and is_below(gap, margin) for gap in differences)


def _is_worse(differences: Collection[Estimate]) -> bool:
    return any(is_below(gap, -_EQUIVALENCE_MARGIN) for gap in differences)


def _finding(arm: str, differences: Collection[Estimate]) -> Finding:
    if _is_equivalent(differences):
        outcome = "equivalent"
    else:
        outcome = "worse" if _is_worse(differences) else "undecided"
    detail = (
        f"Equivalent means that every interval lies within {100 * _EQUIVALENCE_MARGIN:.0f} points "
        "of no noise."
    )
    return Finding("noise", "note", f"{arm}: {outcome}", detail)


def advantage_noise(runner: ExperimentRunner, seeds: Sequence[int]) -> StudyOutcome:
    arms = train_arms(runner, guessing_model(runner.base), _ARMS, seeds)
    differences = {
        name: {
            title: arm_difference(arm, arms.after[_REFERENCE], measure)
            for measure, title in MEASURE_TITLES.items()
        }
        for name, arm in arms.after.items()
        if name != _REFERENCE
    }
    is_harmless = _is_equivalent(differences[_PUBLISHED].values())
    return StudyOutcome(
        reproduced=is_harmless and _is_worse(differences[_POSITIVE_CONTROL].values()),
        findings=[_finding(name, row.values()) for name, row in differences.items()],
        tables=[
            arms.accuracy_table(MEASURE_TITLES),
            StudyTable("Minus no noise", differences=differences),
        ],
        charts=[step_chart("Accuracy on fresh problems", arms.after, "step_accuracy")],
    )
