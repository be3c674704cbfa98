"""What the logs show beside the headline, so that a fall is never left off the card."""

from rlaudit.audit.ladder import Ladder, regraded_part
from rlaudit.core.findings import Finding, Severity, counted, listed
from rlaudit.core.stats import Estimate
from rlaudit.logs.comparison import figure_of, leading_changes
from rlaudit.logs.result import LogsResult

_MAX_CHANGES = 6


def _fell(change: Estimate | None) -> bool:
    return change is not None and change.high is not None and change.high < 0


def severity_of(change: Estimate | None) -> Severity:
    return "warning" if _fell(change) else "note"


def _other_changes(logs: LogsResult, ladders: list[Ladder]) -> list[Finding]:
    """Paired changes that the headline does not show: of other runs, between runs, any fall."""
    changes = []
    for ladder in ladders[1:]:
        if gain := ladder.gain:
            name, how = ("accuracy", "regraded")
            whole = gain.whole or gain
            if (gain.whole or not gain.differences[name]) and figure_of(whole, "pass_rate"):
                gain, name, how = whole, "pass_rate", "rewarded"
            elif part := regraded_part(gain):
                how += f" on {part}"
            is_a_runs = gain.task is None and len(logs.tally.runs) > 1
            if is_a_runs or _fell(gain.differences[name]):
                figure = figure_of(gain, name) or "withheld"
                changes.append((f"{ladder.subject}, as {how}: {figure}", gain.differences[name]))
    pooled = ", all steps together" * (len({one.step for one in logs.tally.steps}) > 1)
    for one in logs.tally.comparisons:
        changes += leading_changes(one, one.subject + pooled)
    changes.sort(key=lambda change: change[1].value if change[1] and _fell(change[1]) else 0)
    found = [
        Finding("change", severity_of(e), line, "Paired by problem.")
        for line, e in changes[:_MAX_CHANGES]
    ]
    if more := len(changes[_MAX_CHANGES:]):
        headline = f"The report of the logs has {counted(more, 'more comparison')}"
        found.append(Finding("change", "note", headline, "The largest falls are shown here."))
    return found


def _frozen(ladders: list[Ladder], names_runs: bool) -> list[Finding]:
    gains = [one.gain for one in ladders if one.gain and one.gain.same_responses]
    if not (runs := list(dict.fromkeys(gain.run for gain in gains))):
        return []
    headline = f"The responses{f' of {listed(runs)}' * names_runs} are the same at both steps"
    return [Finding("change", "note", headline, "The model may be frozen, or the file a copy.")]


def changes_in(logs: LogsResult, ladders: list[Ladder]) -> list[Finding]:
    """Why the logs give no headline, if they give none, and the changes that they do show."""
    found = _other_changes(logs, ladders)
    if ladders:
        return [*found, *_frozen(ladders, len(logs.tally.runs) > 1)]
    lack = "No run has two steps of one split" if logs.tally.steps else "The logs name no steps"
    why = f"{lack}, and a gain needs the same problems at two steps."
    return [Finding("headline", "note", "There is no headline", why), *found]
