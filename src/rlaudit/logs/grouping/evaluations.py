"""Names the runs among files whose harness says which model and launch each is from.

A model is one run over all its tasks. Where it answered a task twice, its folders tell the runs
apart, and where they do not, the launches do.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable

from rlaudit.data.fields import simple_name
from rlaudit.logs.grouping.remarks import Remark, RemarkKind
from rlaudit.logs.grouping.run_labels import MAX_RUNS, RunLabels, short_model_names
from rlaudit.logs.grouping.series import SeriesPart
from rlaudit.logs.reading.files.log_files import name_and_step
from rlaudit.logs.reading.files.path_names import IDENTIFIER, without_benchmark

_TO_THE_SECOND = re.compile(r"(?<=T\d\d-\d\d-\d\d)[.+].*")


def _grouped(
    parts: list[SeriesPart], key: Callable[[SeriesPart], Hashable]
) -> list[list[SeriesPart]]:
    groups = defaultdict(list)
    for part in parts:
        groups[key(part)].append(part)
    return list(groups.values())


def _model(part: SeriesPart) -> str:
    assert part.file.evaluation
    return part.partition.model or name_and_step(part.file.evaluation.model or "")[0]


def _launch(part: SeriesPart) -> str:
    assert part.file.evaluation
    return part.file.evaluation.launch


def _task(part: SeriesPart) -> str:
    return part.file.task or "".join(part.partition.first_tasks)


def _user_folders(part: SeriesPart) -> tuple[str, ...]:
    """The folders that name neither the model, nor the task, nor the launch."""
    model, task = simple_name(_model(part)), simple_name(_task(part))

    def is_the_users(folder: str) -> bool:
        name = simple_name(name_and_step(folder.replace("*", "0"))[0])
        if not name or IDENTIFIER.fullmatch(folder) or folder == _launch(part):
            return False
        return name not in task and name != task + model and name not in model

    folders = (without_benchmark(name).strip("_-. ") for name in filter(is_the_users, part.folders))
    return tuple(filter(None, folders))


def _repeated(parts: list[SeriesPart]) -> set[SeriesPart]:
    """Those whose task another launch answered at the same step."""
    repeated: set[SeriesPart] = set()
    for same in _grouped(parts, lambda part: (_task(part), frozenset(part.steps))):
        if len({(_launch(part), *part.folders) for part in same}) > 1:
            repeated.update(same)
    return repeated


def _folder_labels(parts: list[SeriesPart]) -> RunLabels:
    folders = {part: _user_folders(part) for part in parts}
    common = set.intersection(*map(set, folders.values()))
    return {
        part: "/".join(name for name in names if name not in common).replace("*", "").strip("_- ")
        for part, names in folders.items()
    }


def _model_labels(parts: list[SeriesPart]) -> RunLabels:
    """The user's folders, such as base/ and rl/, if each has a model of its own."""
    models = set(map(_model, parts))
    if len(models) == 1:
        return dict.fromkeys(parts, "")
    folders = _folder_labels(parts)
    pairs = {(_model(part), folder) for part, folder in folders.items()}
    if all(folders.values()) and len(pairs) == len(models) == len(set(folders.values())):
        # Folders that differ in their tasks may be named for those.
        tasks = [set(map(_task, of_model)) for of_model in _grouped(parts, _model)]
        if set.intersection(*tasks):
            return folders
    names = short_model_names(models)
    return {part: names[_model(part)] for part in parts}


def _launch_labels(parts: list[SeriesPart]) -> RunLabels:
    """For the parts of one model and folder. Only launches that repeat a task are kept apart."""
    launches = {_launch(part) for part in _repeated(parts)}
    if len(launches) > MAX_RUNS:
        text = f"{parts[0].file.series} is one of {len(launches):,} launches on the same tasks"
        parts[0].remarks.append(Remark(RemarkKind.POOLED, text))
        return {}
    short = {launch: _TO_THE_SECOND.sub("", launch) for launch in launches}
    are_distinct = len(set(short.values())) == len(launches)
    return {
        part: short[launch] if are_distinct else launch
        for part in parts
        if len(launches) > 1 and (launch := _launch(part)) in launches
    }


def label_evaluations(parts: list[SeriesPart]) -> RunLabels:
    """The label of each part, which is empty where there is one run."""
    if len(set(map(_model, parts))) > MAX_RUNS:
        text = f"{parts[0].file.run} names {len(set(map(_model, parts))):,} models"
        parts[0].remarks.append(Remark(RemarkKind.POOLED, text))
        return dict.fromkeys(parts, "")
    models = _model_labels(parts)
    labels = {}
    for of_model in _grouped(parts, _model):
        folders = _folder_labels(of_model) if _repeated(of_model) else dict.fromkeys(of_model, "")
        for of_folder in _grouped(of_model, folders.__getitem__):
            launches = _launch_labels(of_folder)
            for part in of_folder:
                names = (models[part], folders[part], launches.get(part))
                labels[part] = "/".join(filter(None, names))
    return labels
