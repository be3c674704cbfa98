"""How the rewards were read, in one line for each rule, which says where it applies."""

from collections import defaultdict
from collections.abc import Callable

from rlaudit.core.findings import listed
from rlaudit.logs.facts import Series


def _is_part_of(series: Series, other: Series) -> bool:
    """A file in which every answer passed shows one of the two rewards of its task."""
    cuts = ([rule.accept_above for _, rule in one.rule.by_scale] for one in (series, other))
    is_alike = next(cuts) == next(cuts) and series.tasks <= other.tasks
    return is_alike and not other.is_constant


_NAMES: tuple[Callable[[Series], set[str]], ...] = (
    lambda series: {task or "no task" for _, task in series.tasks},
    lambda series: {run for run, _ in series.tasks},
    lambda series: {f"{run}, {task or 'no task'}" for run, task in series.tasks},
    lambda series: {series.name.rpartition("/")[2]},
    lambda series: {"/".join(series.name.split("/")[-2:])},
    lambda series: {series.name},
)


def described(all_series: list[Series]) -> list[str]:
    by_rule = defaultdict(list)
    varied = {(frozenset(s.tasks), s.rule.description): s for s in all_series if not s.is_constant}
    for series in all_series:
        if not (series.is_constant and any(_is_part_of(series, s) for s in varied.values())):
            by_rule[series.rule.description].append(series)
    if len(by_rule) == 1:
        return list(by_rule)
    for names_of in _NAMES:  # the first that tells the rules apart
        names = [set().union(*map(names_of, own)) for own in by_rule.values()]
        if sum(map(len, names)) == len(set().union(*names)):
            break
    return [f"{listed(sorted(own))}: {rule}" for own, rule in zip(names, by_rule, strict=True)]
