"""Logs that have a file for each rollout or group, named by an id or by the time."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from rlaudit.logs.reading.files.log_files import LogFile
from rlaudit.logs.reading.files.path_names import IDENTIFIER
from rlaudit.logs.scanning.scanned_log import ScannedLog

_MAX_GROUP_SIZE = 16  # a file with more rollouts of one problem may be a whole run
_MANY_FILES = 13  # fewer may be numbered for their models or settings
_NUMBERED_EPISODE = re.compile(
    r"(?<![a-z])(episode|ep|traj|trajectory|task|problem|question|q|idx|id|example|item|game|r)"
    r"[_-]?\d+",
    re.I,
)
_LAST_NUMBER = re.compile(r"(?<![^\W_])(?<!\.)\d+$")


def _is_one_group(log: ScannedLog) -> bool:
    return len(log.problems) <= 1 and 0 < log.rollouts <= _MAX_GROUP_SIZE


def _masked(name: str) -> str:
    """With "*" for ids and counters."""
    return re.sub(
        r"\*(?:[_.:-]*\*)+", "*", _NUMBERED_EPISODE.sub(r"\1_*", IDENTIFIER.sub("*", name))
    )


def with_episodes_joined(files: list[LogFile], logs: list[ScannedLog]) -> list[LogFile]:
    """Files of one group each, whose names differ only in their ids, become one series."""
    small = [i for i, log in enumerate(logs) if _is_one_group(log) and not files[i].evaluation]
    files_per_folder = Counter(files[i].source.pure_path.parent for i in small)
    families = defaultdict(list)
    for i in small:
        folder, slash, stem = files[i].series.rpartition("/")
        if files_per_folder[files[i].source.pure_path.parent] == 1:  # a folder for each
            above, inner_slash, name = folder.rpartition("/")
            folder = above + inner_slash + _masked(name)
        series = folder + slash + _masked(stem)
        families[files[i].run, _LAST_NUMBER.sub("*", series)].append((i, series))
    joined = list(files)
    for (_, family), members in families.items():
        if len(members) == 1:
            continue
        for i, series in members:
            joined[i] = replace(files[i], series=family if len(members) >= _MANY_FILES else series)
    return joined
