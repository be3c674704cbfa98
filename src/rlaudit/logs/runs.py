"""Tell apart the runs, and the tasks, that one argument holds.

Files that answer the same problems at the same steps are different runs. Files that answer
different problems are different tasks.
"""

import re
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import Literal, NamedTuple

from rlaudit.data.fields import simple_name
from rlaudit.logs.contents import FIRST_GOLDS, SKETCH_SIZE, Strand, sketch
from rlaudit.logs.reading.log_files import IDENTIFIER, LogFile, without_benchmark

_MAX_RUNS = 50  # more are the samples of one model, or more than a report can show
_MAX_TASKS = 200
_FEWEST_PROBLEMS_IN_A_TASK = 5  # some logs have a file for each problem
_SHARED = 0.5  # of the smaller of two sets of problems, for them to be the same benchmark
_FAMILY = 4  # letters with which the variants of a benchmark start
_REPEAT = re.compile(
    r"(?<![a-z])(?:seed|rs|sample|trial|repeat|rep|attempt|rollout|rank|gpu|proc|shard|chunk)"
    r"[_=-]?\d+|^\d+$",
    re.I,
)
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T_-]\d\d[\d_:.-]*)?")
_UNTRAINED = re.compile(
    r"(?<![a-z])(?:base(?:line)?|before|init(?:ial)?|original|pre)(?![a-z])", re.I
)
_TRAINED = re.compile(r"(?<![a-z])(?:rl|rlvr|grpo|ppo|dapo|rloo|after|post|final)(?![a-z])", re.I)
_NO_TASK = set("samples details correct incorrect wrong right passed failed success".split())
_WORD = re.compile(r"(?:(?<=_)-(?=\d))?[^\s_/*-]+")  # a minus sign stays with its number


class Remark(NamedTuple):
    kind: Literal["divided", "pooled", "restart", "numbers", "identical", "repeats"]
    text: str


@dataclass
class Unit:
    """The strands of a series of files that have one origin and split."""

    place: LogFile  # of its first file
    strand: Strand
    run: str
    task: str | None = None
    steps: set[int] = field(default_factory=set)
    problems: list[int] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)

    def __post_init__(self) -> None:
        *self.folders, stem = self.place.series.split("/")
        self.stem = "_".join(filter(None, (_REPEAT.sub("", stem), self.strand.section)))

    @property
    def words(self) -> list[str]:
        return _WORD.findall(_DATE.sub("", "/".join([*self.folders, self.stem])))


def _resumes(a: Unit, b: Unit) -> bool:
    """Whether `b` starts part-way through `a` and goes further."""
    if not (a.steps and b.steps):
        return False
    return min(a.steps) < min(b.steps) <= max(a.steps) < max(b.steps)


def _collide(a: Unit, b: Unit) -> bool:
    together = bool(a.steps & b.steps) or not (a.steps and b.steps)
    return together and not _resumes(a, b) and not _resumes(b, a)


def _same_problems(a: list[int], b: list[int]) -> bool:
    """Both sketches are whole below the smaller of their limits."""
    limit = min((ids[-1] for ids in (a, b) if len(ids) == SKETCH_SIZE), default=1 << 63)
    mine, yours = ({number for number in ids if number <= limit} for ids in (a, b))
    return len(mine & yours) >= max(1, _SHARED * min(len(mine), len(yours)))


def _marks(unit: Unit) -> list[object]:
    """What shows two units to be of one task though their prompts differ."""
    marks: list[object] = []
    if unit.place.task or (unit.steps and unit.strand.split == "train"):
        marks.append((unit.stem, unit.place.task))  # two trainings may draw different problems
    if len(golds := unit.strand.first_golds) == FIRST_GOLDS and len(set(golds)) > 1:
        marks.append(tuple(golds))
    return marks


def _by_problems(units: list[Unit]) -> list[list[Unit]]:
    sets: list[list[Unit]] = []
    holders: dict[object, int] = {}
    for unit in units:
        near = dict.fromkeys(holders[n] for n in unit.problems if n in holders)
        same = [n for n in near if _same_problems(sets[n][0].problems, unit.problems)][:1]
        marks = _marks(unit)
        number = [*same, *(holders[mark] for mark in marks if mark in holders), len(sets)][0]
        if number == len(sets):
            sets.append([])
        sets[number].append(unit)
        for key in (*unit.problems, *marks):
            holders.setdefault(key, number)
    return [own for same in sets for own in _by_benchmarks(same)]


def _by_benchmarks(same: list[Unit]) -> list[list[Unit]]:
    """Two benchmarks may share questions: the paths then differ only in the benchmark's name."""
    tasks = defaultdict(list)
    for unit in same:
        if len(unit.strand.tasks) != 1:
            return [same]
        tasks[simple_name(unit.strand.tasks[0])].append(unit)
    models = [
        {tuple(word for word in unit.words if simple_name(word) not in task) for unit in own}
        for task, own in tasks.items()
    ]
    # With the very same questions, unrelated names in paths are those of the training data.
    are_tasks = (
        all(unit.strand.tasks != [unit.place.task] for unit in same)
        or len({task[:_FAMILY] for task in tasks}) == 1
        or len({tuple(own[0].problems) for own in tasks.values()}) == len(tasks)
    )
    return list(tasks.values()) if are_tasks and set.intersection(*models) else [same]


def _trimmed(names: list[str]) -> list[str]:
    """Without the words that all have, unless that leaves nothing of one or only a number."""
    words = [_WORD.findall(name) for name in names]
    common = set.intersection(*map(set, words))
    short = ["_".join(word for word in own if word not in common) for own in words]
    telling = all(re.search("[A-Za-z]", name) for name in short)
    return short if common and telling and len(set(short)) == len(set(names)) else names


def _labels(units: list[Unit]) -> list[str]:
    """The shortest parts of their paths that tell them apart."""
    common = set.intersection(*(set(unit.folders) for unit in units))
    folders = ["/".join(name for name in unit.folders if name not in common) for unit in units]
    count = len({(folder, unit.stem) for folder, unit in zip(folders, units, strict=True)})
    labels = folders
    for stems in ([_DATE.sub("", unit.stem) for unit in units], [unit.stem for unit in units]):
        if len(set(labels)) < count:
            labels = [f"{a}/{b}" for a, b in zip(folders, _trimmed(stems), strict=True)]
    return [label.replace("*", "").strip("/_- ") for label in labels]


def _are_rivals(units: list[Unit]) -> bool:
    return any(
        (a.folders, a.stem) != (b.folders, b.stem) and _collide(a, b)
        for a, b in combinations(units, 2)
    )


def _name_tasks(sets: list[list[Unit]], run_words: set[str]) -> None:
    shared = [set.intersection(*(set(unit.words) for unit in units)) for units in sets]
    everywhere = set.intersection(*shared) | run_words | _NO_TASK
    everywhere |= {word for own in shared for word in own if IDENTIFIER.fullmatch(word)}
    for units, own in zip(sets, shared, strict=True):
        words = [word for word in dict.fromkeys(units[0].words) if word in own - everywhere]
        name = "_".join(words)
        if re.search("[A-Za-z]{2}", name) and len(units[0].problems) >= _FEWEST_PROBLEMS_IN_A_TASK:
            for unit in units:
                unit.task = name


def _without_benchmarks(units: list[Unit]) -> list[Unit]:
    """Copies whose paths keep only what names the model."""
    models = list(map(copy, units))
    for model in (model for model in models if model.place.task):
        if (stem := without_benchmark(model.stem)) == model.stem and model.folders:
            model.folders = [*model.folders[:-1], without_benchmark(model.folders[-1])]
        model.folders = list(filter(None, model.folders))
        model.stem = re.sub("([_-])[_-]+(?!\\d)", r"\1", stem).strip("_-. ")
    known = {frozenset(model.words): model for model in models if model.place.task}
    for model in (model for model in models if not model.place.task):  # of a rarer benchmark
        if fitting := [words for words in known if words < set(model.words)]:
            best = known[max(fitting, key=len)]
            model.folders, model.stem = best.folders, best.stem
    return models


def _by_models(sets: list[list[Unit]]) -> dict[int, str]:
    """One label for a model on all its benchmarks. Empty where the names do not allow that."""
    units = [unit for same in sets for unit in same]
    if len({unit.place.task for unit in units} - {None}) < 2:
        return {}
    models = dict(zip(map(id, units), _without_benchmarks(units), strict=True))

    def clashes() -> list[Unit]:
        pairs = (pair for same in sets for pair in combinations(same, 2))
        alike = ((a, b) for a, b in pairs if models[id(a)].words == models[id(b)].words)
        return [models[id(a)] for a, b in alike if _are_rivals([a, b])]

    # A date names a run only where nothing else does: a harness dates each benchmark's file.
    dated = [model.words for model in clashes()]
    for model in (model for model in models.values() if model.words not in dated):
        model.stem = _DATE.sub("", model.stem).strip("_-. ")
        model.folders = list(filter(None, (_DATE.sub("", name) for name in model.folders)))
    labels = dict(zip(models, _labels(list(models.values())), strict=True))
    for same in sets:
        pairs = ((a, b) for a, b in combinations(same, 2) if labels[id(a)] == labels[id(b)])
        if any(_are_rivals([a, b]) for a, b in pairs):
            return {}
    return labels if len(set(labels.values())) <= _MAX_RUNS else {}


def _add_launches(units: list[Unit], labels: dict[int, str]) -> None:
    """A harness names a folder by an id or the time at each launch, whatever problems it draws."""
    families = defaultdict(list)
    for unit in units:
        if not unit.steps and unit.strand.rollouts >= _FEWEST_PROBLEMS_IN_A_TASK:
            folders = (IDENTIFIER.sub("", name) for name in unit.folders)
            families[unit.stem, unit.strand.split, *folders].append(unit)
    for family in families.values():
        if 1 < len({tuple(unit.folders) for unit in family}) <= _MAX_RUNS:
            common = set.intersection(*(set(unit.folders) for unit in family))
            for unit in family:
                label = labels[id(unit)]
                own = [name for name in unit.folders if name not in common and name not in label]
                labels[id(unit)] = "/".join(filter(None, (label, *own)))


def _by_files(units: list[Unit]) -> dict[int, str]:
    """The label of each unit, by `id`, that is one of several runs. Also names the tasks."""
    labels: dict[int, str] = {}
    splits = dict.fromkeys(unit.strand.split for unit in units)
    by_split = [_by_problems([u for u in units if u.strand.split == split]) for split in splits]
    for same in (same for sets in by_split for same in sets):
        if not _are_rivals(same):
            for a, b in pairwise(same):
                if _resumes(a, b) and a.strand.split == "train":
                    text = f"{b.place.series} starts at step {min(b.steps)}, after {a.place.series}"
                    b.remarks.append(Remark("restart", f"{text} had reached {max(a.steps)}"))
        elif len(set(names := _labels(same))) > _MAX_RUNS:
            text = f"{same[0].place.series} and {len(same) - 1:,} more answer the same problems"
            same[0].remarks.append(Remark("pooled", text))
        else:
            labels |= {id(unit): name for unit, name in zip(same, names, strict=True)}
    if labels:
        labels = _by_models([same for sets in by_split for same in sets]) or labels
    known = {label: set(_WORD.findall(label)) for label in labels.values() if label}
    for unit in units:  # a benchmark that only one of the models was given
        if id(unit) not in labels:
            fitting = (label for label, words in known.items() if words <= set(unit.words))
            labels[id(unit)] = max(fitting, key=len, default="")
    _add_launches(units, labels)
    for sets in by_split:
        if 1 < len(sets) <= _MAX_TASKS:
            _name_tasks(sets, set().union(*known.values()))
    return labels


def _divide(units: list[Unit], alone: bool) -> None:
    """`units` are those of one argument; `alone`: there is no other."""
    argument = units[0].run
    firsts = list({unit.strand.model: unit for unit in units[::-1] if unit.strand.model}.values())
    by_model = any(_collide(a, b) for a, b in combinations(firsts[: _MAX_RUNS + 1], 2))
    if by_model and len(firsts) > _MAX_RUNS:
        units[0].remarks.append(Remark("pooled", f"{argument} names {len(firsts):,} models"))
        by_model = False
    models = defaultdict(list)
    for unit in units:
        models[unit.strand.model if by_model else None].append(unit)
    for model, own in models.items():
        labels = _by_files(own)
        for unit in own:
            parts = (None if alone else argument, model, labels[id(unit)])
            unit.run = "/".join(filter(None, parts)) or argument
    if len(runs := dict.fromkeys(unit.run for unit in units)) > 1:
        sign = "names several models" if by_model else "repeats the same problems or steps"
        text = f"{argument} {sign}, and so was read as: {', '.join(runs)}"
        units[0].remarks.append(Remark("divided", text))


def pooled_repeats(files: list[tuple[LogFile, Strand, Unit]]) -> Remark | None:
    """Two files that answer the same problems in one run, and whose names do not say why."""
    seen: dict[object, LogFile] = {}
    for place, strand, unit in files:
        names = (place.source.stem, *place.source.pure_path.parts[-2:-1])
        if len(strand.problems) >= _FEWEST_PROBLEMS_IN_A_TASK and not unit.remarks:
            steps = frozenset(step for _, step, _ in strand.steps)
            key = (unit.run, unit.task, place.task, strand.split, steps, *strand.problems)
            first = seen.setdefault(key, place)
            if first is not place and not any(map(_REPEAT.search, names)):
                return Remark("repeats", f"{first.source.path} and {place.source.path}")
    return None


def stage_of(run: str) -> int:
    """By its name: 0 for a starting point, 2 for a trained model, and 1 if it does not say."""
    return 2 if _TRAINED.search(run) else int(not _UNTRAINED.search(run))


def in_order(runs: list[tuple[str, str]]) -> list[str]:
    """Of each argument and a run in it. The first is the baseline, so a starting point leads."""
    arguments = list(dict.fromkeys(argument for argument, _ in runs))

    def order(pair: tuple[str, str]) -> tuple[int, int]:
        name = pair[1].removeprefix(f"{pair[0]}/")
        return arguments.index(pair[0]), stage_of(name)

    return list(dict.fromkeys(run for _, run in sorted(runs, key=order)))


def sort_into_runs(files: list[tuple[LogFile, list[Strand]]]) -> dict[tuple[str, ...], Unit]:
    """The units, by argument, series, origin and split."""
    units: dict[tuple[str, ...], Unit] = {}
    arguments = defaultdict(list)
    for place, strands in files:
        for strand in strands:
            if not (
                unit := units.get(key := (place.run, place.series, strand.origin, strand.split))
            ):
                units[key] = unit = Unit(place, strand, place.run)
                arguments[place.run].append(unit)
            unit.steps.update(step for _, step, _ in strand.steps)
            unit.problems = sketch(unit.problems + strand.problems)
    for own in arguments.values():
        _divide(own, alone=len(arguments) == 1)
    return units
