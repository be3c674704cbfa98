"""One line for each acceptance rule, which says where it applies."""

from collections import defaultdict
from collections.abc import Callable

from rlaudit.core.findings import listed
from rlaudit.logs.reward_analysis.reward_profile import RewardProfile

# Ways to name where a rule applies, the shortest first.
_NAMINGS: tuple[Callable[[RewardProfile], set[str]], ...] = (
    lambda profile: {task or "no task" for _, task in profile.tasks},
    lambda profile: {run for run, _ in profile.tasks},
    lambda profile: {f"{run}, {task or 'no task'}" for run, task in profile.tasks},
    lambda profile: {profile.series.rpartition("/")[2]},
    lambda profile: {"/".join(profile.series.split("/")[-2:])},
    lambda profile: {profile.series},
)


def _thresholds(profile: RewardProfile) -> list[float]:
    return [scale.rule.accept_above for scale in profile.rule.by_scale]


def _is_covered_by(constant: RewardProfile, other: RewardProfile) -> bool:
    """A file in which every answer passed shows only one of its task's two rewards."""
    return _thresholds(constant) == _thresholds(other) and constant.tasks <= other.tasks


def describe_rules(profiles: list[RewardProfile]) -> list[str]:
    distinct_varying = {
        (frozenset(profile.tasks), profile.rule.description): profile
        for profile in profiles
        if not profile.is_constant
    }.values()
    by_rule = defaultdict(list)
    for profile in profiles:
        if profile.is_constant and any(
            _is_covered_by(profile, other) for other in distinct_varying
        ):
            continue
        by_rule[profile.rule.description].append(profile)
    if len(by_rule) == 1:
        return list(by_rule)
    for naming in _NAMINGS:
        names = [set().union(*map(naming, users)) for users in by_rule.values()]
        is_unambiguous = sum(map(len, names)) == len(set().union(*names))
        if is_unambiguous:
            break
    return [f"{listed(sorted(where))}: {rule}" for where, rule in zip(names, by_rule, strict=True)]
