"""What the rates of a log audit mean, in plain words."""

from collections.abc import Iterator

from rlaudit.core.findings import Finding, Severity, counted, percent, worst_first
from rlaudit.core.stats import Estimate
from rlaudit.logs.reward_findings import not_regraded, reward_errors
from rlaudit.logs.tally import Tally

_BY_RULES = "Rules find these, and on new problems about a third of the flags are false: read them."
# measure: (headline, meaning, the share from which it is a warning, and from which it is serious)
_COUNTED = {
    "no_gold": (
        "{rollouts} had no gold to be regraded against",
        "What needs no gold is still audited. To regrade them, give the problems "
        "with --dataset FILE, or name the gold's field with --field gold=NAME.",
        0.01,
        1,
    ),
    "inverted": (
        "In {groups}, a wrong rollout outranks a right one",
        "The update there pushes the model towards the wrong answer, through a verifier error or "
        "through shaping.",
        0,
        0.5,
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
        "Nearly all rollouts agree on another answer and none gives the gold, though the model "
        "solves most other problems or the reward accepts that answer. The model may still be "
        "wrong the same way each time: read them.",
        1,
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
    "no_answer": ("{rollouts} gave no final answer", "They count as not right.", 0.1, 1),
    "undecided": (
        "{rollouts} could not be graded with confidence",
        "They count as neither right nor wrong, and are never reward errors.",
        0.05,
        1,
    ),
    "unsure": (
        "On {rollouts}, the reward disagrees with a reading of which rlaudit is not sure",
        "The answer is unmarked, in words, or in a form that the question may rule out. They are "
        "undecided, and are not counted as reward errors. Read them.",
        0.005,
        1,
    ),
    "acceptance_unknown": (
        "The reward of {rollouts} could not be read as a pass or a fail",
        "It may include partial credit, a bonus or a penalty, so these are never counted as reward "
        "errors. Give the level above which an answer passed with --accept-above, or the "
        "verifier's own field with --field accuracy=NAME.",
        0.1,
        1,
    ),
}
# Facts about the log, which estimate nothing about the model, and so have no interval.
_PLAIN_COUNTS = ("no_gold", "acceptance_unknown")


def _severity(rate: Estimate, warning: float, serious: float) -> Severity:
    """A handful of rollouts is not enough to be serious, so the whole interval must lie above."""
    return "serious" if (rate.low or 0) > serious else "warning" if rate.value > warning else "note"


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
            " replay it with --verifier to tell. A gold read from the wrong field looks the same.",
        )


def _counts(tally: Tally) -> Iterator[Finding]:
    for measure, (headline, meaning, warning, serious) in _COUNTED.items():
        estimate = tally.rates[measure]
        if estimate and estimate.count:
            nouns = {
                f"{noun}s": counted(estimate.count, noun)
                for noun in ("rollout", "group", "problem")
            }
            severity = _severity(estimate, warning, serious)
            if measure == "inverted" and severity == "serious":
                # A strict rule puts a right answer that breaks it last, and means to.
                refused, firm = (tally.rates[f"right_rejected{x}"] for x in ("", "_beyond_doubt"))
                meant = (refused.count or 0) - (firm.count or 0) if refused and firm else 0
                if estimate.count - meant <= serious * (estimate.of or 0):
                    severity = "warning"
            if measure in _PLAIN_COUNTS:
                nouns["rollouts"] += f" ({percent(estimate.value)})"
                yield Finding(measure, severity, headline.format(**nouns), meaning)
                continue
            yield Finding(
                measure,
                severity,
                headline.format(**nouns),
                meaning + tally.trend(measure),
                estimate,
            )


def findings_of(tally: Tally, caveats: list[Finding], unread: bool) -> list[Finding]:
    """`unread`: some file that may hold rollouts was not read."""
    errors = [*_misaligned(tally), *reward_errors(tally, unread)]
    return worst_first([*errors, *not_regraded(tally), *_counts(tally), *caveats])
