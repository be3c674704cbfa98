"""A headline figure, and what remains of it after each correction in turn."""

from dataclasses import dataclass
from typing import NamedTuple

from rlaudit.rollouts.result import LogAudit
from rlaudit.stats import Estimate, difference

TITLES = {
    "headline": "Headline",
    "regraded": "After regrading",
    "best_prompt": "Against the base's best prompt",
    "unmemorised": "Without memorisation",
}


class Rung(NamedTuple):
    estimate: Estimate | None
    basis: str  # how it was measured, or why it is withheld


@dataclass(frozen=True)
class Ladder:
    """Each rung keeps the corrections of those before it, so no effect is taken off twice."""

    subject: str
    rungs: dict[str, Rung]

    @property
    def measured(self) -> dict[str, Estimate]:
        return {name: rung.estimate for name, rung in self.rungs.items() if rung.estimate}

    @property
    def drops(self) -> dict[str, float]:
        values = [estimate.value for estimate in self.measured.values()]
        return {
            name: before - after
            for name, before, after in zip([*self.measured][1:], values, values[1:], strict=False)
        }


def ladders_in(logs: LogAudit) -> list[Ladder]:
    """For each run, from its first step to its last: in validation, if it has that."""
    found = []
    for run in dict.fromkeys(step.run for step in logs.tally.steps):
        own = sorted((s for s in logs.tally.steps if s.run == run), key=lambda s: s.step)
        splits = [[s for s in own if (s.split == "train") == trains] for trains in (False, True)]
        series = [[s for s in part if s.split == part[0].split] for part in splits]
        if not (steps := next((part for part in series if len(part) > 1), None)):
            continue
        first, last = steps[0], steps[-1]
        paid, right = (difference(last.rates[m], first.rates[m]) for m in ("accepted", "accuracy"))
        named = f" of {run}" if len(logs.tally.runs) > 1 else ""
        needs = "It needs --model, --base and --bench."
        found.append(
            Ladder(
                f"Gain in the {first.split} log{named}, from step {first.step} to {last.step}",
                {
                    "headline": Rung(
                        paid or right, "As rewarded." if paid else "No reward is read."
                    ),
                    "regraded": Rung(right, "By rlaudit's grader."),
                    "best_prompt": Rung(None, needs),
                    "unmemorised": Rung(None, needs),
                },
            )
        )
    return found
