"""Corrects the steps and splits that paths suggested, where the files' contents contradict them."""

import re
from collections import defaultdict

from rlaudit.logs.grouping.remarks import Remark, RemarkKind
from rlaudit.logs.reading.files.log_files import LogFile
from rlaudit.logs.reading.mapping import SCORE_ROLES, FieldMapping
from rlaudit.logs.scanning.scanned_log import ScannedLog

_MAX_SHARDS = 16  # one for each GPU
_EVALUATION_WORD = re.compile("result|predict|benchmark", re.I)
_TRAINING_WORD = re.compile("train|rollout", re.I)
_MIN_TEST_SET_SIZE = 20  # problems; a training on fewer may well see all of them at each step

_SeriesFiles = list[tuple[LogFile, ScannedLog]]


def _is_from_a_trainer(mapping: FieldMapping) -> bool:
    return mapping.layout.is_trainer or "advantage" in mapping.paths


def _has_training_rewards(mapping: FieldMapping) -> bool:
    """An evaluation has scores and verdicts. Only training logs rewards and advantages."""
    names = mapping.describe()
    has_reward = any("reward" in names.get(role, "").lower() for role in SCORE_ROLES)
    return has_reward or _is_from_a_trainer(mapping)


def _correct_steps(series: _SeriesFiles) -> None:
    """17.json is problem 17 or shard 17, and not step 17, where no problem is in two files."""
    file, log = series[0]
    if len(series) < 2 or file.step is None or not log.mapping or "step" in log.mapping.paths:
        return
    problems = [other.problems for _, other in series]
    steps = {other.step or 0 for other, _ in series}
    are_disjoint = all(problems) and len(set().union(*problems)) == sum(map(len, problems))
    is_bare_number = file.source.stem.isdecimal()
    has_one_problem_each = all(len(of_file) == 1 for of_file in problems)
    are_problems = is_bare_number and file.source.format == "json" and has_one_problem_each
    may_be_ranks = (
        is_bare_number and steps == set(range(len(series))) and len(series) <= _MAX_SHARDS
    )
    is_named_for_training = _TRAINING_WORD.search("/".join(file.series.split("/")[-2:]))
    is_training = is_named_for_training or _has_training_rewards(log.mapping)
    are_shards = (may_be_ranks or file.step_is_guessed) and not is_training
    if are_disjoint and (are_problems or are_shards):
        for _, other in series:
            other.drop_steps()
        if not are_problems:
            text = f"{file.series} was read as shards, since no problem is in two of the files"
            log.remarks.append(Remark(RemarkKind.NUMBERED_FILES, text))
    elif file.step_is_guessed:
        text = f"{file.series} was read as steps {min(steps)} to {max(steps)}"
        log.remarks.append(Remark(RemarkKind.NUMBERED_FILES, text))


def _is_evaluation(series: _SeriesFiles, test_sets: list[set[int]]) -> bool:
    """For files whose path and rows name no split. `test_sets` are the run's known ones."""
    file, log = series[0]
    mapping = log.mapping
    if (
        not mapping
        or file.split_is_named
        or "split" in mapping.paths
        or _is_from_a_trainer(mapping)
    ):
        return False
    if any(partition.split != "train" for _, other in series for partition in other.partitions):
        return False
    has_rewards = _has_training_rewards(mapping)
    if not any(other.steps for _, other in series):
        return not (has_rewards and "rollout" in file.series.rpartition("/")[2].lower())
    problems = log.problems
    if len(series) == len(log.steps) == 1 and not has_rewards:  # one checkpoint's answers
        if _EVALUATION_WORD.search(file.source.stem):
            return True
    if file.step is None or any(other.problems != problems for _, other in series):
        return False
    return problems in test_sets or (len(problems) >= _MIN_TEST_SET_SIZE and not has_rewards)


def _has_steps(series: _SeriesFiles) -> bool:
    _, log = series[0]
    return bool(log.partitions[0].steps)


def correct_steps_and_splits(files: list[LogFile], logs: list[ScannedLog]) -> None:
    by_series: dict[tuple[str, str], _SeriesFiles] = defaultdict(list)
    for file, log in zip(files, logs, strict=True):
        if log.partitions:
            by_series[file.run, file.series].append((file, log))
    for series in by_series.values():
        _correct_steps(series)
    test_sets: dict[str, list[set[int]]] = defaultdict(list)
    for series in sorted(by_series.values(), key=_has_steps):  # those without show the test sets
        file, first = series[0]
        if _is_evaluation(series, test_sets[file.run]):
            if len(first.problems) > 1:
                test_sets[file.run].append(first.problems)
            for _, log in series:
                log.is_evaluation = True
                for partition in log.partitions:
                    partition.split = "eval"
