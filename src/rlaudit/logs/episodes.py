"""Logs that have a file for each rollout or group, named by an id or by the time."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from rlaudit.logs.reading.log_files import IDENTIFIER, LogFile
from rlaudit.logs.scanned import ScannedLog

_LARGEST_GROUP = 16  # a file with more rollouts of one problem may be a whole run
_MANY_FILES = 13  # fewer may be numbered for their models or settings
_COUNTED = re.compile(
    r"(?<![a-z])(episode|ep|traj|trajectory|task|problem|question|q|idx|id|example|item|game)"
    r"[_-]?\d+",
    re.I,
)
_LAST_NUMBER = re.compile(r"(?<![^\W_])(?<!\.)\d+$")


def _is_one_group(known: ScannedLog) -> bool:
    problems = {problem for strand in known.strands for problem in strand.problems}
    return len(problems) <= 1 and 0 < sum(s.rollouts for s in known.strands) <= _LARGEST_GROUP


def _masked(name: str) -> str:
    return re.sub(r"\*(?:[_.:-]*\*)+", "*", _COUNTED.sub(r"\1_*", IDENTIFIER.sub("*", name)))


def with_episodes_joined(places: list[LogFile], results: list[ScannedLog]) -> list[LogFile]:
    """The files whose names differ only in such ids are one series."""
    small = [i for i, known in enumerate(results) if _is_one_group(known)]
    crowds = Counter(places[i].source.pure_path.parent for i in small)
    families = defaultdict(list)
    for i in small:
        folder, slash, stem = places[i].series.rpartition("/")
        if crowds[places[i].source.pure_path.parent] == 1:  # a folder for each
            above, inner_slash, name = folder.rpartition("/")
            folder = above + inner_slash + _masked(name)
        series = folder + slash + _masked(stem)
        families[places[i].run, _LAST_NUMBER.sub("*", series)].append((i, series))
    joined = list(places)
    for (_, family), members in families.items():
        for i, series in members if len(members) > 1 else ():
            joined[i] = replace(places[i], series=family if len(members) >= _MANY_FILES else series)
    return joined
