"""The findings about the reward: its errors, and what kept us from looking for them."""

from collections import Counter
from collections.abc import Iterator

from rlaudit.core.findings import Finding, Severity, counted, listed, percent
from rlaudit.logs.causes import CAUSES
from rlaudit.logs.gates import blind_spot
from rlaudit.logs.measures import Rates
from rlaudit.logs.regrading import WHY_UNCHECKED, Unchecked
from rlaudit.logs.tally import Tally
from rlaudit.logs.tasks import TaskRates

# error: (its noun and verb, its rate among such answers, the share from which it is serious)
_REWARD_ERRORS = {
    "wrong_accepted": ("wrong answer", "accepted", "accepted_among_wrong", 0.005),
    "right_rejected": ("right answer", "rejected", "rejected_among_right", 0.02),
}
_FEWEST_SERIOUS = 3  # errors; fewer may be slips of our own
# Of the right answers with no other cause for refusal. A verifier that failed this often for no
# reason would not have been kept; but one that pays almost none is broken.
_UNEXPLAINED_REFUSALS, _PAYS_ALMOST_NONE = 0.15, 0.95


def _count(rates: Rates, name: str) -> int:
    return ((rate := rates.get(name)) and rate.count) or 0


def _rightly_paid(task: TaskRates) -> int:
    return _count(task.rates, "accepted") - _count(task.rates, "wrong_accepted")


def _has_own_rules(task: TaskRates) -> bool:
    """The reward pays right answers, but refuses many that look the same to us."""
    unexplained = _count(task.rates, "right_rejected_unexplained")
    share = unexplained / max(1, unexplained + _rightly_paid(task))
    return _UNEXPLAINED_REFUSALS <= share < _PAYS_ALMOST_NONE


def _is_serious(tasks: list[TaskRates], error: str, threshold: float) -> bool:
    """Only errors that no other reading could remove count, in the whole or in any one task."""
    firm = [
        (rate, min(rate.count or 0, _count(task.rates, f"{error}_distinct")))
        for task in tasks
        if (rate := task.rates[f"{error}_beyond_doubt"])
    ]
    count, of = sum(rate.count or 0 for rate, _ in firm), sum(rate.of or 0 for rate, _ in firm)
    if sum(distinct for _, distinct in firm) >= _FEWEST_SERIOUS and count > threshold * of:
        return True
    # One error is enough only in a short log of one task, whose gold the reward has confirmed.
    fewest = 1 if len(firm) == 1 and any(map(_rightly_paid, tasks)) else _FEWEST_SERIOUS
    return any((rate.low or 0) > threshold and distinct >= fewest for rate, distinct in firm)


def _by_task(tally: Tally, error: str) -> str:
    counts = Counter[str]()
    for task in tally.tasks:
        counts[task.task or "no task"] += _count(task.rates, error)
    names = [f"{task} ({count:,})" for task, count in counts.most_common() if count]
    return f" Tasks: {listed(names)}." if len(counts) > 1 else ""


def cause_counts(rates: Rates, error: str) -> dict[str, int]:
    counts = {cause: n for cause in CAUSES if (n := _count(rates, f"{error}_{cause}"))}
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def _about_refusals(tally: Tally, blamed: list[TaskRates], severity: Severity) -> str:
    """Which refusals a sound reward may intend, and which it cannot."""
    text = ""
    if _count(tally.rates, "right_rejected_missing_format"):
        text += (
            " A strict reward means to refuse a missing format: if the prompt asks for it, that is "
            "no fault of the verifier."
        )
    if any(_count(tally.rates, f"right_rejected_{cause}") for cause in ("run_on", "last_box")):
        text += " A reward that reads the last box or answer misses a right one that comes earlier."
    if excused := [task for task in tally.tasks if task not in blamed]:
        refused = sum(_count(task.rates, "right_rejected_unexplained") for task in excused)
        alike = refused + sum(map(_rightly_paid, excused))
        names = [task.run if len(tally.runs) > 1 else task.task or "no task" for task in excused]
        where = f"In {listed(list(dict.fromkeys(names)))}, it" if blamed else "It"
        text += (
            f" {where} refused {refused:,} of {alike:,} right answers that look alike to rlaudit, "
            "so it may have a rule that rlaudit does not see. If it has none, it is broken."
        )
    firm = sum(_count(task.rates, "right_rejected_beyond_doubt") for task in blamed)
    if severity == "serious" and firm < _count(tally.rates, "right_rejected"):
        text += f" Serious for the {firm:,} that no ordinary rule of a reward explains."
    return text


def _error(tally: Tally, error: str, unread: bool) -> Finding | None:
    noun, verb, among, serious = _REWARD_ERRORS[error]
    estimate, part = tally.rates[error], tally.rates[among]
    if not estimate or not part:
        return None
    if not estimate.count:
        headline = f"The reward {verb} no {noun}"
        detail = f"Among {counted(part.of or 0, noun)} whose acceptance is known."
        gap = "part of the input was not read" if unread else blind_spot(error, tally.tasks)
        if (unsure := tally.rates["unsure"]) and unsure.value > serious:
            gap = gap or f"{counted(unsure.count or 0, 'disagreement')} could not be settled"
        if gap:
            headline += " among those checked"
            detail += f" That is no all-clear: {gap}."
        return Finding(error, "note" if gap else "clear", headline, detail, estimate)
    causes = ", ".join(f"{CAUSES[c]} ({n:,})" for c, n in cause_counts(tally.rates, error).items())
    detail = f"That is {percent(part.value)} of the {noun}s. Causes: {causes}."
    detail += _by_task(tally, error) + tally.trend(error)
    tasks = [task for task in tally.tasks if error != "right_rejected" or not _has_own_rules(task)]
    severity: Severity = "serious" if _is_serious(tasks, error, serious) else "warning"
    if error == "right_rejected":
        detail += _about_refusals(tally, tasks, severity)
    distinct = _count(tally.rates, f"{error}_distinct")
    headline = f"The reward {verb} {counted(distinct, noun)}"
    if distinct < estimate.count:
        headline += f" ({estimate.count:,} rollouts with repeats)"
    return Finding(error, severity, headline, detail, estimate)


def reward_errors(tally: Tally, unread: bool) -> list[Finding]:
    """`unread`: some file that may hold rollouts was not read."""
    found = filter(None, (_error(tally, error, unread) for error in _REWARD_ERRORS))
    return sorted(found, key=lambda finding: -finding.estimate.value if finding.estimate else 0)


def not_regraded(tally: Tally) -> Iterator[Finding]:
    if doubted := [task for task in tally.tasks if task.doubt]:
        names = list(dict.fromkeys(task.task for task in doubted if task.task))
        yield Finding(
            "disputed",
            "warning",
            f"rlaudit may be misreading {listed(names) or 'these rollouts'}, and reports no "
            "accuracy or reward error there",
            f"{f'{doubted[0].task}: ' * (len(names) > 1)}{doubted[0].doubt}. Read the rollouts. "
            "Then mend the reading with --field, plug in a grader with --reference, or leave the "
            "task out with --no-regrade. If the reading is right, the reward is at fault.",
        )
    parts, total = [], 0
    for kind, why in WHY_UNCHECKED.items():
        tasks = [task for task in tally.tasks if kind in task.not_regraded]
        if tasks and kind not in (Unchecked.NO_GOLD, Unchecked.DISPUTED):
            count = sum(task.not_regraded[kind] for task in tasks)
            names = list(dict.fromkeys(task.task for task in tasks if task.task))
            parts.append(f"For {count:,}{f' ({listed(names)})' * bool(names)}, {why}.")
            total += count
    if parts:
        yield Finding(
            "not_regraded",
            "note" if tally.rates["accuracy"] else "warning",
            f"{counted(total, 'rollout')} not regraded"
            + ", so their reward was not checked" * bool(tally.rates["reward"]),
            f"{' '.join(parts)} What needs no gold is still audited. To regrade "
            "them, plug in your own grader with --reference.",
        )
    if errors := tally.reference_errors:
        yield Finding(
            "reference_failures",
            "warning",
            f"Your reference grader failed on {counted(sum(errors.values()), 'rollout')}",
            f"They are undecided. The commonest error: {next(iter(errors))}",
        )
