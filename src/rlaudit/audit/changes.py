"""The changes in the logs that the headline does not show, so that no fall is left off the card."""

from collections.abc import Sequence

from rlaudit.audit.headline import Headline
from rlaudit.audit.log_headlines import LogHeadline
from rlaudit.core.findings import Finding, Severity, counted, listed
from rlaudit.core.stats import Estimate, fell
from rlaudit.logs.aggregation.comparison import format_difference, headline_differences
from rlaudit.logs.result import LogsResult

_MAX_CHANGES = 6  # keeps the card short

DescribedChange = tuple[str, Estimate | None]


def severity_of(change: Estimate | None) -> Severity:
    return "warning" if fell(change) else "note"


def _described_gain(headline: LogHeadline) -> DescribedChange:
    """As regraded where that covers every problem, and otherwise as rewarded, if that is known."""
    gain, whole = headline.gain, headline.gain.whole or headline.gain
    is_fully_regraded = gain.differences["accuracy"] and not gain.whole
    if not is_fully_regraded and (rewarded := format_difference(whole, "pass_rate")):
        return f"{headline.subject}, as rewarded: {rewarded}", whole.differences["pass_rate"]
    subset = f" on {headline.regraded_subset}" if headline.regraded_subset else ""
    regraded = format_difference(gain, "accuracy") or "withheld"
    return f"{headline.subject}, as regraded{subset}: {regraded}", gain.differences["accuracy"]


def _largest_fall_first(change: DescribedChange) -> float:
    _, estimate = change
    return estimate.value if estimate and fell(estimate) else 0


def _other_changes(logs: LogsResult, others: list[LogHeadline]) -> list[Finding]:
    """The gains of other runs, any fall on a task, and the differences between runs."""
    changes = []
    for headline in others:
        text, estimate = _described_gain(headline)
        is_one_of_several_runs = headline.gain.task is None and len(logs.statistics.runs) > 1
        if is_one_of_several_runs or fell(estimate):
            changes.append((text, estimate))
    has_several_steps = len({step.step for step in logs.statistics.steps}) > 1
    scope = ", all steps together" if has_several_steps else ""
    for comparison in logs.statistics.comparisons:
        changes += headline_differences(comparison, comparison.subject + scope)
    changes.sort(key=_largest_fall_first)
    findings = [
        Finding("change", severity_of(estimate), text, "Paired by problem.")
        for text, estimate in changes[:_MAX_CHANGES]
    ]
    if omitted := len(changes[_MAX_CHANGES:]):
        text = f"The report of the logs has {counted(omitted, 'more comparison')}"
        findings.append(Finding("change", "note", text, "The largest falls are shown here."))
    return findings


def _frozen_runs(logs: LogsResult, headlines: Sequence[Headline]) -> list[Finding]:
    gains = [headline.gain for headline in headlines if isinstance(headline, LogHeadline)]
    runs = list(dict.fromkeys(gain.run for gain in gains if gain.same_responses))
    if not runs:
        return []
    of_runs = f" of {listed(runs)}" if len(logs.statistics.runs) > 1 else ""
    text = f"The responses{of_runs} are the same at both steps"
    return [Finding("change", "note", text, "The model may be frozen, or the file a copy.")]


def changes_in(logs: LogsResult, headlines: Sequence[Headline]) -> list[Finding]:
    """Why the logs give no headline, if they give none, and the changes that they do show."""
    others = [headline for headline in headlines[1:] if isinstance(headline, LogHeadline)]
    findings = _other_changes(logs, others)
    if headlines:
        return findings + _frozen_runs(logs, headlines)
    lack = (
        "No run has two steps of one split" if logs.statistics.steps else "The logs name no steps"
    )
    reason = f"{lack}, and a gain needs the same problems at two steps."
    return [Finding("headline", "note", "There is no headline", reason), *findings]
