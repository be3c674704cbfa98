"""Names runs by the parts of their paths that tell them apart."""

import re
from collections import Counter, defaultdict
from copy import copy
from itertools import combinations

from rlaudit.logs.grouping.problem_sets import ProblemSet
from rlaudit.logs.grouping.series import (
    DATE,
    MIN_PROBLEMS_IN_A_TASK,
    WORD,
    SeriesPart,
    are_different_runs,
)
from rlaudit.logs.reading.files.path_names import IDENTIFIER, without_benchmark

MAX_RUNS = 50  # more are the samples of one model, or more than a report can show
# What trainers and the Hub's cache put below the folder that names a model.
_EXPORT_FOLDERS = re.compile(
    r"(?:/+(?:actor|policy|huggingface|hf|hf_model|final|merged|snapshots/\w+))+$"
)

RunLabels = dict[SeriesPart, str]


def _without_common_words(names: list[str]) -> list[str]:
    """Unchanged, if that would merge two names, or leave one empty or only a number."""
    words = [WORD.findall(name) for name in names]
    common = set.intersection(*map(set, words))
    short = ["_".join(word for word in name if word not in common) for name in words]
    have_letters = all(re.search("[A-Za-z]", name) for name in short)
    return short if common and have_letters and len(set(short)) == len(set(names)) else names


def short_model_names(names: set[str]) -> dict[str, str]:
    """The fewest last names of the models' paths that tell them apart."""
    paths = {name: _EXPORT_FOLDERS.sub("", name.strip("/")).split("/") for name in names}
    if len(set(map(tuple, paths.values()))) < len(names):
        paths = {name: name.split("/") for name in names}
    depth = 1
    while any(a != b and a[-depth:] == b[-depth:] for a, b in combinations(paths.values(), 2)):
        depth += 1
    return {name: "/".join(path[-depth:]) for name, path in paths.items()}


def _tidy(label: str) -> str:
    """A file's name and its section may say the same: base_base."""
    return re.sub(r"^(\w*[^\W\d]\w*)_\1$", r"\1", label.replace("*", "").strip("/_-. "))


def shortest_labels(parts: list[SeriesPart]) -> list[str]:
    """The folders that differ; then, where those are not enough, the stems; then their dates."""
    common = set.intersection(*(set(part.folders) for part in parts))
    folders = [
        "/".join(dict.fromkeys(name for name in part.folders if name not in common))
        for part in parts
    ]
    paths = [(folder, part.stem) for folder, part in zip(folders, parts, strict=True)]
    if len(set(folders)) == len(set(paths)):
        return [_tidy(folder) for folder in folders]
    undated = [(folder, DATE.sub("", stem)) for folder, stem in paths]
    versions = Counter(dict(zip(paths, undated, strict=True)).values())
    sections = [part.partition.section or "" for part in parts]
    if all(sections) and len({part.file.series for part in parts}) == 1:
        stems = sections
    else:
        stems = _without_common_words([stem for _, stem in undated])
    labels = []
    for (folder, stem), key, short in zip(paths, undated, stems, strict=True):
        dates = DATE.findall(stem) if versions[key] > 1 else []
        labels.append(_tidy(f"{folder}/" + "_".join(filter(None, (_tidy(short), *dates)))))
    return labels


def _without_benchmarks(parts: list[SeriesPart]) -> list[SeriesPart]:
    """Copies whose paths keep only what names the model."""
    models = list(map(copy, parts))
    with_task = [model for model in models if model.file.task]
    for model in with_task:
        stem = without_benchmark(model.stem)
        if stem == model.stem and model.folders:
            model.folders = [*model.folders[:-1], without_benchmark(model.folders[-1])]
        model.folders = list(filter(None, model.folders))
        model.stem = re.sub(r"([_-])[_-]+(?!\d)", r"\1", stem).strip("_-. ")
    by_words = {frozenset(model.words): model for model in with_task}
    for model in (model for model in models if not model.file.task):  # of a rarer benchmark
        if subsets := [words for words in by_words if words < set(model.words)]:
            closest = by_words[max(subsets, key=len)]
            model.folders, model.stem = closest.folders, closest.stem
    return models


def labels_by_model(sets: list[ProblemSet]) -> RunLabels:
    """One label for a model on all its benchmarks. Empty where the names do not allow that."""
    parts = [part for same in sets for part in same]
    if len({part.file.task for part in parts} - {None}) < 2:
        return {}
    models = dict(zip(parts, _without_benchmarks(parts), strict=True))
    # A date names a run only where nothing else does: a harness dates each benchmark's file.
    need_date = [
        models[a].words
        for same in sets
        for a, b in combinations(same, 2)
        if models[a].words == models[b].words and are_different_runs([a, b])
    ]
    for model in models.values():
        if model.words not in need_date:
            model.stem = DATE.sub("", model.stem).strip("_-. ")
            model.folders = list(filter(None, (DATE.sub("", name) for name in model.folders)))
    labels = dict(zip(models, shortest_labels(list(models.values())), strict=True))
    for same in sets:
        for a, b in combinations(same, 2):
            if labels[a] == labels[b] and are_different_runs([a, b]):
                return {}
    return labels if len(set(labels.values())) <= MAX_RUNS else {}


def add_launch_ids(parts: list[SeriesPart], labels: RunLabels) -> None:
    """A harness names a folder by an id or the time at each launch, whatever problems it draws."""
    by_path = defaultdict(list)
    for part in parts:
        if not part.steps and part.partition.rollouts >= MIN_PROBLEMS_IN_A_TASK:
            folders = (IDENTIFIER.sub("", name) for name in part.folders)
            by_path[part.stem, part.partition.split, *folders].append(part)
    for launches in by_path.values():
        if 1 < len({tuple(part.folders) for part in launches}) <= MAX_RUNS:
            common = set.intersection(*(set(part.folders) for part in launches))
            for part in launches:
                label = labels[part]
                ids = [name for name in part.folders if name not in common and name not in label]
                labels[part] = "/".join(filter(None, (label, *ids)))
