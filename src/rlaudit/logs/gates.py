"""`--fail-on` for logs: a condition passes only on a rate that was measured, over all the input."""

from rlaudit.core.findings import FailCondition, percent
from rlaudit.logs.measures import MEASURES, Rates
from rlaudit.logs.regrading import Unchecked
from rlaudit.logs.tasks import TaskRates

_LEAST_COVERAGE = 0.5  # a rate on fewer than half of its rollouts does not speak for them


def blind_spot(measure: str, tasks: list[TaskRates]) -> str | None:
    """Why the absence of something that `measure` counts is no all-clear.

    A task that is never regraded, such as code, is outside these rates, and is no blind spot.
    """
    needs = MEASURES[measure].needs
    if not needs:
        return None
    if doubted := next((task for task in tasks if task.doubt), None):
        return f"rlaudit's reading of {doubted.label} is in doubt"
    due = measured = 0
    for task in tasks:
        if task.regraded:
            due += task.regraded + task.not_regraded.get(Unchecked.NO_GOLD, 0)
            rate = task.rates["accepted" if "accepted" in needs else "accuracy"]
            measured += (rate and rate.of) or 0
    if 0 < measured < _LEAST_COVERAGE * due:
        return f"it could be measured on only {percent(measured / due)} of the rollouts"
    return None


def checked(
    conditions: list[FailCondition], rates: Rates, tasks: list[TaskRates], unread: list[str]
) -> tuple[dict[str, bool | None], str]:
    """Whether each is met, or None if that cannot be told; and the first reason that it cannot."""
    results, reasons = {}, []
    for condition in conditions:
        is_met = condition.is_met(rates)
        reason = unread[0] if unread else blind_spot(condition.measure, tasks)
        if not is_met and (reason or is_met is None):
            is_met = None
            reasons.append(f"{(reason or 'that rate has no value here').rstrip('.')}.")
        results[condition.text] = is_met
    return results, reasons[0] if reasons else ""
