"""What a file's path says: its run, its step and its split."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rlaudit.data.sources import Source, find_sources
from rlaudit.errors import InputError

_NAMED_STEP = re.compile(
    r"(?<![a-z])(?:(?:global[_-]?)?steps?|iter(?:ation)?|checkpoint|ckpt)[_=\s-]?(\d{1,15})(?!\d)",
    re.I,
)
_BARE_STEP = re.compile(
    r"(?:(?:completions|rollouts?|generations|train|eval|val)[_-])?(\d{1,7})(?:[_-]rank[_-]?\d+)?",
    re.I,
)
_EVALUATION = re.compile(r"(?<![a-z])(?:val|valid|validation|eval|test)(?![a-z])", re.I)
_SLIME_DUMP = re.compile(r"(?:eval_)?\d+")
_RUN_NAME = re.compile(r"([\w.+-]+)=(.+)")


@dataclass(frozen=True, slots=True)
class Place:
    source: Source
    run: str
    step: int | None
    split: str  # "train" or "eval"
    series: str  # shared by the files that differ only in their step


def _step_in(name: str, bare: bool) -> re.Match[str] | None:
    return _NAMED_STEP.search(name) or (_BARE_STEP.fullmatch(name) if bare else None)


def _place(source: Source, run: str) -> Place:
    names = [*PurePosixPath(source.path).parent.parts, source.stem]
    inside = len(names) - len(PurePosixPath(source.root).parts) + 1  # the names the user pointed at
    step = None
    for depth in range(1, min(len(names), max(inside, 4)) + 1):
        if match := _step_in(names[-depth], bare=depth <= inside):
            step = int(match[1])
            names[-depth] = names[-depth][: match.start(1)] + "*"
            break
    evaluation = any(_EVALUATION.search(name) for name in names[-max(1, inside - 1) :])
    evaluation |= inside == 2 and bool(re.match(r"(?:val|validation|eval)(?:_data)?$", names[-2]))
    return Place(source, run, step, "eval" if evaluation else "train", "/".join(names))


def _is_noise(source: Source, paths: set[str]) -> bool:
    """In a folder: checkpoints, and prime-rl's `effective`, which repeats part of `all`."""
    if source.named:
        return False
    if source.format == "torch":
        return not _SLIME_DUMP.fullmatch(source.stem) or "/train_data/" in source.path
    return "/effective/" in source.path and source.path.replace("/effective/", "/all/") in paths


def _run_names(arguments: list[str]) -> list[str]:
    """Each argument is a run, but steps of one run may be given one by one."""
    homes = []
    for argument in arguments:
        path = PurePosixPath(argument if "://" in argument else Path(argument).absolute())
        is_step = _step_in(path.name.split(".")[0], bare=True) or "*" in path.name
        homes.append((path.parent if is_step else path).parts)
    for depth in range(1, max(map(len, homes)) + 1):
        if len({home[-depth:] for home in homes}) == len({*homes}):
            break
    return ["/".join(home[-depth:]) for home in homes]


def find_places(arguments: list[str]) -> list[Place]:
    """An argument is a path, or NAME=PATH to name its run."""
    if not arguments:
        raise InputError("Give at least one log file or folder.")
    named = [None if Path(a).exists() else _RUN_NAME.fullmatch(a) for a in arguments]
    paths = [
        match[2] if match else argument for match, argument in zip(named, arguments, strict=True)
    ]
    places: dict[str, Place] = {}
    for path, match, default in zip(paths, named, _run_names(paths), strict=True):
        sources = find_sources(path)
        found = {source.path for source in sources}
        for source in sources:
            identity = source.path if "://" in path else str(Path(source.path).resolve())
            if not _is_noise(source, found):
                places.setdefault(identity, _place(source, match[1] if match else default))
    return list(places.values())
