"""The score with memories suppressed, and whether it can be believed."""

from dataclasses import dataclass

from rlaudit.circuit.cohort import Cohort
from rlaudit.contamination.result import ModelResult
from rlaudit.core.arrays import Mask, Values, sums_without_nan
from rlaudit.core.findings import percent
from rlaudit.core.stats import Estimate, change, share

_MOST_DAMAGE = 0.05
_MOST_LEFT = 0.05  # of the benchmark
_MOST_DISAGREEMENT = 0.07


@dataclass(frozen=True)
class Suppression:
    """Damage is the fall in accuracy, on control items that no gate was fitted to spare."""

    score: Estimate | None
    control_damage: Estimate | None
    decoy_damage: Estimate | None


def suppression(cohort: Cohort, after: Values, control: Mask) -> Suppression:
    lost = cohort.correct - after
    return Suppression(
        share(sums_without_nan(after[cohort.bench])),
        change(sums_without_nan(lost[control])),
        change(sums_without_nan(lost[cohort.decoys])),
    )


def surviving_score(
    audit: ModelResult, cohort: Cohort, gated: Suppression, unmoved: Mask
) -> tuple[Estimate | None, str | None]:
    """The estimate, or why it is withheld. `unmoved` items kept an answer that was to go."""
    score, clean, damage = gated.score, audit.clean_score, gated.control_damage
    if audit.verdict == "inconclusive":
        return None, audit.reason
    if not (score and clean and damage):
        if not audit.score and audit.cut_offs:
            return None, f"Too many were cut off: {audit.cut_offs}. Raise --max-new-tokens."
        return (
            None,
            "The control has too few items like the benchmark's to say what skill alone gives.",
        )
    assert clean.low is not None and clean.high is not None
    if abs(damage.value) > _MOST_DAMAGE:
        return None, (
            f"The gates also move the control's accuracy by {percent(abs(damage.value))}, so they "
            "do not separate memory from skill."
        )
    if (left := (unmoved & cohort.bench).sum()) > _MOST_LEFT * cohort.bench.sum():
        return None, (
            f"{left:,} remembered answers outlast the gates. The model may reach them through "
            "written steps, which the gates are not fitted to."
        )
    if abs(score.value - clean.value) > _MOST_DISAGREEMENT:
        return None, (
            f"The gated model scores {percent(score.value)}, but the benchmark's unseen items "
            f"point to {percent(clean.value)}. The gates took too much or too little."
        )
    # The unseen items set how much is taken, so their uncertainty is this score's too.
    low, high = (min(1.0, max(0.0, b + score.value - clean.value)) for b in (clean.low, clean.high))
    return Estimate(score.value, low, high, score.count, score.of), None
