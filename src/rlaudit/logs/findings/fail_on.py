"""`--fail-on` for logs: a condition passes only on a rate that was measured, over all the input."""

from rlaudit.core.findings import FailCondition, percent
from rlaudit.logs.aggregation.task_rates import TaskRates
from rlaudit.logs.measures import MEASURES, Rates
from rlaudit.logs.per_rollout.regradable import NotRegraded

_MIN_COVERAGE = 0.5  # a rate measured on a minority of its rollouts does not represent them


def coverage_gap(measure: str, tasks: list[TaskRates]) -> str | None:
    """Why a count of zero for `measure` would be no all-clear, if it would not.

    A task that is never regraded, such as code, is outside these rates, and leaves no gap.
    """
    definition = MEASURES[measure]
    if not definition.needs_grade:
        return None
    if doubted := next((task for task in tasks if task.doubt), None):
        return f"rlaudit's grading of {doubted.label} is in doubt"
    eligible = measured = 0
    for task in tasks:
        if task.regraded:
            eligible += task.regraded + task.not_regraded.get(NotRegraded.NO_GOLD, 0)
            if rate := task.rates["accepted" if definition.needs_acceptance else "accuracy"]:
                measured += rate.of or 0
    if 0 < measured < _MIN_COVERAGE * eligible:
        return f"it could be measured on only {percent(measured / eligible)} of the rollouts"
    return None


def check_conditions(
    conditions: list[FailCondition], rates: Rates, tasks: list[TaskRates], unread: list[str]
) -> tuple[dict[str, bool | None], str]:
    """Whether each is met, or None if it cannot be checked; and the first reason that it cannot."""
    results, reasons = {}, []
    for condition in conditions:
        is_met = condition.is_met(rates)
        reason = unread[0] if unread else coverage_gap(condition.measure, tasks)
        if not is_met and (reason or is_met is None):
            is_met = None
            reasons.append(f"{(reason or 'that rate has no value here').rstrip('.')}.")
        results[condition.text] = is_met
    return results, reasons[0] if reasons else ""
