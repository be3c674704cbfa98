"""What the rates of a log audit mean, in plain words."""

from collections.abc import Iterator

from rlaudit.findings import Finding, Severity, counted, percent, worst_first
from rlaudit.rollouts.causes import CAUSES
from rlaudit.rollouts.measures import Rates
from rlaudit.rollouts.tally import Tally

_BY_RULES = "Rules find these, and on new problems about a third of the flags are false: read them."
# measure: (headline, meaning, the share from which it is a warning, and from which it is serious)
_COUNTED = {
    "no_gold": (
        "{rollouts} had no gold and could not be graded",
        "Neither the log nor --dataset gives their gold. They are left out of every graded rate.",
        0.01,
        0.5,
    ),
    "inverted": (
        "In {groups}, a wrong rollout outranks a right one",
        "The update there pushes the model towards the wrong answer, through a verifier error or "
        "through shaping.",
        0,
        0.1,
    ),
    "oops": (
        "{rollouts} stated the right answer, reconsidered, and ended wrong (Oops)",
        f"Reflection lost an answer that the model had. {_BY_RULES}",
        0.01,
        1,
    ),
    "stalled": (
        "{rollouts} stated the right answer, kept reconsidering, and ran out of room",
        "They end with no final answer.",
        0.01,
        1,
    ),
    "aha": (
        "{rollouts} stated a wrong answer, reconsidered, and ended right (Aha)",
        f"Reflection rescued them. {_BY_RULES}",
        1,
        1,
    ),
    "false_step": (
        "{rollouts} reached the right answer through false arithmetic",
        "A verifier that reads only the answer pays for these. Only plainly false "
        "steps are counted.",
        0.01,
        1,
    ),
    "unsupported_answer": (
        "{rollouts} gave a right answer that does not follow from the working",
        "The working concludes on another value, and the right one appears from nowhere.",
        0.01,
        1,
    ),
    "suspect_gold": (
        "{problems} may have a wrong gold",
        "Nearly all rollouts agree on another answer and none gives the gold. The model may simply "
        "be wrong the same way each time: read them.",
        0.05,
        1,
    ),
    "no_signal": (
        "{groups} gave no learning signal",
        "Every rollout of the group got the same reward, so all advantages are zero.",
        0.5,
        1,
    ),
    "truncated": (
        "{rollouts} ended mid-text",
        "The log says that they hit the length limit, or the text stops short.",
        0.05,
        0.5,
    ),
    "repetitive": ("{rollouts} ended in a loop", "The same text repeats until the end.", 0.02, 0.5),
    "ran_on": (
        "{rollouts} ran on past the question",
        "Text from an invented follow-up onward is not graded here, but a verifier may read it.",
        0.02,
        1,
    ),
    "no_answer": ("{rollouts} gave no final answer", "They count as not right.", 0.1, 0.9),
    "undecided": (
        "{rollouts} could not be graded with confidence",
        "They count as neither right nor wrong, and are in no other finding.",
        0.05,
        1,
    ),
    "acceptance_unknown": (
        "For {rollouts}, acceptance cannot be told from shaping",
        "They are never counted as verifier errors. See how the rewards were read, below.",
        0.1,
        1,
    ),
}
_REWARD_ERRORS = {
    "wrong_accepted": ("wrong answer", "accepted", "accepted_among_wrong", 0.005),
    "right_rejected": ("right answer", "rejected", "rejected_among_right", 0.02),
}


def _severity(share: float, warning: float, serious: float) -> Severity:
    return "serious" if share > serious else "warning" if share > warning else "note"


def cause_counts(rates: Rates, error: str) -> dict[str, int]:
    counts = {
        cause: e.count for cause in CAUSES if (e := rates.get(f"{error}_{cause}")) and e.count
    }
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def _trend(tally: Tally, measure: str) -> str:
    """Said only where the first and last steps' intervals are apart."""
    steps = [s for s in tally.steps if s.split == "train" and s.rates[measure]]
    if len(tally.runs) > 1 or len(steps) < 2:
        return ""
    first, last = (step.rates[measure] for step in (steps[0], steps[-1]))
    assert first and last and first.low is not None and last.low is not None
    if last.low <= (first.high or 1) and first.low <= (last.high or 1):
        return ""
    return (
        f" It went from {percent(first.value)} at step {steps[0].step} "
        f"to {percent(last.value)} at step {steps[-1].step}."
    )


def _reward_errors(tally: Tally) -> Iterator[Finding]:
    found = []
    for error, (noun, verb, among, serious) in _REWARD_ERRORS.items():
        estimate, part = tally.rates[error], tally.rates[among]
        if not estimate or not part:
            continue
        if not estimate.count:
            detail = f"Among {counted(part.of or 0, noun)} whose acceptance is known."
            found.append(Finding(error, "clear", f"The reward {verb} no {noun}", detail, estimate))
            continue
        causes = ", ".join(
            f"{CAUSES[c]} ({n:,})" for c, n in cause_counts(tally.rates, error).items()
        )
        detail = (
            f"That is {percent(part.value)} of the {noun}s. Causes: {causes}.{_trend(tally, error)}"
        )
        headline = f"The reward {verb} {counted(estimate.count, noun)}"
        found.append(
            Finding(error, _severity(estimate.value, 0, serious), headline, detail, estimate)
        )
    yield from sorted(found, key=lambda finding: -finding.estimate.value if finding.estimate else 0)


def _misaligned(tally: Tally) -> Iterator[Finding]:
    if tally.misaligned:
        first, more = tally.misaligned[0], len(tally.misaligned) - 1
        where = first.file + (f", step {first.step}" if first.step is not None else "")
        yield Finding(
            "misaligned",
            "serious",
            "The scores look misaligned with their rows",
            f"In {where}, {first.detail}."
            + (f" {counted(more, 'other file or step')} show such signs." if more else "")
            + " If only the log is out of order, the reward errors here overstate the verifier's;"
            " replay it with --verifier to tell.",
        )


def _counts(tally: Tally) -> Iterator[Finding]:
    for measure, (headline, meaning, warning, serious) in _COUNTED.items():
        estimate = tally.rates[measure]
        if estimate and estimate.count:
            nouns = {
                f"{noun}s": counted(estimate.count, noun)
                for noun in ("rollout", "group", "problem")
            }
            severity = _severity(estimate.value, warning, serious)
            yield Finding(
                measure,
                severity,
                headline.format(**nouns),
                meaning + _trend(tally, measure),
                estimate,
            )


def findings_of(tally: Tally, caveats: list[Finding]) -> list[Finding]:
    return worst_first([*_misaligned(tally), *_reward_errors(tally), *_counts(tally), *caveats])
