"""Steps and splits that a path suggested, and that the files' contents then speak against."""

import re
from collections import defaultdict

from rlaudit.logs.reading.layouts import TRAINERS
from rlaudit.logs.reading.log_files import LogFile
from rlaudit.logs.runs import Remark
from rlaudit.logs.scanned import ScannedLog

_MAX_SHARDS = 16  # one for each GPU
_OF_TRAINING = re.compile("train|rollout", re.I)
_FEWEST_IN_A_TEST_SET = 20  # problems; a training on fewer may well see all of them at each step

_Files = list[tuple[LogFile, ScannedLog]]


def _problems(files: _Files) -> list[set[int]]:
    return [{n for strand in known.strands for n in strand.problems} for _, known in files]


def _is_rewarded(known: ScannedLog) -> bool:
    """An evaluation has scores and verdicts. Only a training speaks of rewards and advantages."""
    assert known.mapping
    roles = known.mapping.describe()
    has_reward = any("reward" in roles.get(role, "").lower() for role in ("reward", "accuracy"))
    return has_reward or _is_a_trainers(known)


def _is_a_trainers(known: ScannedLog) -> bool:
    assert known.mapping
    return known.mapping.layout.name in TRAINERS or "advantage" in known.mapping.paths


def _check_numbers(files: _Files) -> None:
    """17.json is problem 17 or shard 17, and not step 17, where no problem is in two files."""
    place, first = files[0]
    if len(files) < 2 or place.step is None or not first.mapping or "step" in first.mapping.paths:
        return
    held = _problems(files)
    apart = all(held) and len(set().union(*held)) == sum(map(len, held))
    is_bare = place.source.stem.isdecimal()
    by_problem = is_bare and place.source.format == "json" and all(len(own) == 1 for own in held)
    from_nought = {place.step for place, _ in files} == set(range(len(files)))
    by_shard = (is_bare and from_nought and len(files) <= _MAX_SHARDS) or place.step_is_guessed
    by_shard &= not _OF_TRAINING.search("/".join(place.series.split("/")[-2:]))
    if apart and (by_problem or (by_shard and not _is_rewarded(first))):
        for _, known in files:
            known.drop_steps()
        if not by_problem:
            text = f"{place.series} was read as shards, since no problem is in two of the files"
            first.remarks.append(Remark("numbers", text))
    elif place.step_is_guessed:
        steps = [place.step or 0 for place, _ in files]
        text = f"{place.series} was read as steps {min(steps)} to {max(steps)}"
        first.remarks.append(Remark("numbers", text))


def _is_evaluation(files: _Files, test_sets: list[set[int]]) -> bool:
    """Of files whose path and rows name no split. `test_sets` are those of other files."""
    place, first = files[0]
    if place.split_is_named or _is_a_trainers(first):
        return False
    if any(strand.split != "train" for _, known in files for strand in known.strands):
        return False
    if not first.mapping or "split" in first.mapping.paths:
        return False
    if not any(strand.steps for _, known in files for strand in known.strands):
        return not (_is_rewarded(first) and "rollout" in place.series.rpartition("/")[2].lower())
    held = _problems(files)
    if place.step is not None and held[0] in test_sets and all(own == held[0] for own in held):
        return True
    is_fixed = len(held[0]) >= _FEWEST_IN_A_TEST_SET and all(own == held[0] for own in held)
    return is_fixed and place.step is not None and not _is_rewarded(first)


def correct_places(places: list[LogFile], results: list[ScannedLog]) -> None:
    series: dict[tuple[str, str], _Files] = defaultdict(list)
    for place, known in zip(places, results, strict=True):
        if known.strands:
            series[place.run, place.series].append((place, known))
    test_sets: dict[str, list[set[int]]] = defaultdict(list)
    for files in series.values():
        _check_numbers(files)
    for files in sorted(series.values(), key=lambda files: bool(files[0][1].strands[0].steps)):
        known_sets = test_sets[files[0][0].run]
        if _is_evaluation(files, known_sets):
            known_sets += [own for own in _problems(files[:1]) if len(own) > 1]
            for _, known in files:
                known.is_evaluation = True
                for strand in known.strands:
                    strand.split = "eval"
