"""What a file's path says: its run, its step and its split."""

import os.path
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath

from rlaudit.core.errors import InputError
from rlaudit.data.sources import Source, list_files, nothing_to_read
from rlaudit.logs.reading.step_numbers import guessed_steps

_NAMED_STEP = re.compile(
    r"(?<![a-z])(?<!max[_-])(?<!\d(?=steps))"
    r"(?:(?:global[_-]?)?steps?|iter(?:ation)?|checkpoint|ckpt)[_=\s-]?(\d{1,15})(?![\dk])",
    re.I,
)
_BARE_STEP = re.compile(
    r"(?:(?:completions|rollouts?|generations|train|eval|val)[_-])*(\d{1,7})(?:[_-]rank[_-]?\d+)?",
    re.I,
)
_DIGITS = re.compile(r"(\d+)")
_HELD_OUT = r"val|valid|validation|evals?|evaluations?|held[_-]?out|holdout"
_SPLIT = re.compile(rf"(?<![a-z])(train|training|{_HELD_OUT}|test|dev)(?![a-z])", re.I)
_HELD_OUT_FOLDER = re.compile(rf"(?:{_HELD_OUT})(?:[_-].*)?|.*[_-](?:{_HELD_OUT})|test")
_BENCHMARK = re.compile(
    r"(?<![a-z])(?:gsm[_-]?(?:8k(?:[_-](?:main|socratic|platinum))?|hard|plus|symbolic)|math[_-]?500|(?:aime|amc|hmmt)(?:[_-]?(?:20)?2\d(?!\d))?"
    r"|minerva(?:[_-]?math)?|olympiad(?:[_-]?bench)?|omni[_-]?math|college[_-]?math|svamp|asdiv|mawps"
    r"|gpqa(?:[_-]?(?:diamond|main|extended))?|mmlu(?:[_-]?(?:pro|stem|redux))?"
    r"|(?:humaneval|mbpp)(?:[_-]?plus)?|livecodebench|ifeval"
    r"|truthfulqa|hotpotqa|triviaqa|countdown|pubmedqa|medqa|medmcqa|simpleqa|hellaswag|winogrande"
    r"|commonsenseqa|strategyqa|openbookqa|theoremqa|bigcodebench|musique|bamboogle|popqa)(?![a-z])",
    re.I,
)
_JOINER = re.compile("[_-](?!main|socratic|platinum|extended)")
_HARNESS_OUTPUT = re.compile(r"(?:samples|details)_(.+)_(\d{4}-\d\d-\d\dT.*)")
_QWEN_OUTPUT = re.compile(r".+_seed\d+_t[\d.]+_s\d+_e-?\d+")
_OF_ONE_WRITER = re.compile(r"[_.-]?(?:(?:rank|shard|part|worker)[_-]?\d+|\d{5}-of-\d{5})", re.I)
_TIMESTAMP = re.compile(r"\d{8,}(?:[_-]\d{4,6})?")
# A UUID, a date or a time, a long number, a hash.
IDENTIFIER = re.compile(
    r"(?<![^\W_])(?<!\d\.)(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|\d{4}-?\d\d-?\d\d(?:[T_ -]\d\d(?:[_:.-]?\d+){0,3})?|(?:\d+T)?\d\d(?::\d\d)+"
    r"|\d{6,}(?:\.\d+)?|(?=[a-f]*\d)[0-9a-f]{8,})(?![^\W_])"
)
_SLIME_DUMP = re.compile(r"(?:rollout_)?(?:eval_)?\d+")
# What checkpoints and harnesses leave beside their logs. A vocabulary has every field name in it.
_NEVER_A_LOG = re.compile(
    r"vocab|tokenizer|added_tokens|special_tokens_map|trainer_state|args"
    r"|(?:(?:generation|tokenizer|adapter|preprocessor)_)?config"
    r"|.*\.index"
)
# Code, documents, pictures, weights and trackers' records.
_NEVER_DATA = re.compile(
    r".*\.(?:py|pyc|ipynb|sh|slurm|sbatch|md|rst|html|pdf|tex|ya?ml|toml|ini|cfg|jinja|lock|png"
    r"|jpe?g|gif|svg|safetensors|bin|pth|ckpt|distcp|gguf|model|tiktoken|wandb|partial)"
    r"|events\.out\..*|merges\.txt|latest.*\.txt|LICENSE|README",
    re.I,
)
NAMES_ROLLOUTS = re.compile(
    r"rollout|completion|generation|response|prediction|trajector|sample|episode"
    r"|\.(?:jsonl|parquet)\.\w+$",
    re.I,
)
_RUN_NAME = re.compile(r"([\w.+-]+)=(.+)")
_PARENTS_WITH_A_STEP = 3


@dataclass(frozen=True, slots=True)
class LogFile:
    source: Source
    run: str
    step: int | None
    split: str  # "train" or "eval"
    series: str  # shared by the files that differ only in their step
    task: str | None = None  # where the run has one file or folder for each benchmark
    split_is_named: bool = True  # else "train" stands until the file has been read
    step_is_guessed: bool = False


def split_in(name: str) -> str | None:
    words = {word.lower() for word in _SPLIT.findall(name)}
    return None if not words else "train" if words <= {"train", "training"} else "eval"


@lru_cache(maxsize=1_024)
def name_and_step(name: str) -> tuple[str, int | None]:
    """The checkpoints of one model differ only in the step that their names give."""
    if match := _NAMED_STEP.search(name):
        return (name[: match.start()] + name[match.end() :]).strip("/_- "), int(match[1])
    return name, None


class _Names:
    """The folders and the stem of a file's path, and which of them gives its step."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.names = [*source.pure_path.parent.parts, source.stem]
        # How many of the last names are the one that the user pointed at, or lie inside it.
        self.inside = min(
            len(self.names) - len(replace(source, path=source.root).pure_path.parts) + 1,
            len(self.names),
        )
        self.depth, self.match = self._step()

    def _step(self) -> tuple[int, re.Match[str] | None]:
        names = self.names
        for depth in range(1, min(len(names), max(self.inside, _PARENTS_WITH_A_STEP + 1)) + 1):
            if match := _NAMED_STEP.search(names[-depth]):
                return depth, match
            # In step_5/0.jsonl the bare number is a rank.
            in_step = depth < len(names) and _NAMED_STEP.fullmatch(names[-depth - 1])
            if depth <= self.inside and not in_step:
                if match := _BARE_STEP.fullmatch(names[-depth]):
                    return depth, match
        return 0, None

    def split(self) -> str:
        return self._named_split() or "train"

    def _named_split(self) -> str | None:
        if self.source.format == "inspect" or _HARNESS_OUTPUT.fullmatch(self.names[-1]):
            return "eval"
        own = max(1, self.inside - 1, self.depth)
        for name in reversed(self.names[-own:]):
            if split := split_in(name):
                return split
        # Further up are the names of projects and machines, in which these words mean little.
        above = self.names[-own - 1 : -own]
        return "eval" if above and _HELD_OUT_FOLDER.fullmatch(above[0].lower()) else None

    def task(self) -> str | None:
        if match := _HARNESS_OUTPUT.fullmatch(self.names[-1]):
            return match[1]
        if _QWEN_OUTPUT.fullmatch(self.names[-1]) and len(self.names) > 1:
            return self.names[-2]
        found = _BENCHMARK.findall(self.names[-1])
        # A folder that only mentions a benchmark is more often named for the training data.
        if not found and self.inside > 2 and _BENCHMARK.fullmatch(self.names[-2]):
            found = [self.names[-2]]
        return _JOINER.sub("", found[0].lower()) if len(found) == 1 else None

    def without_step(self, mark: str) -> list[str]:
        names = list(self.names)
        if match := self.match:
            name = names[-self.depth]
            start = match.start(1) if mark or match.re is _BARE_STEP else match.start()
            names[-self.depth] = name[:start] + mark + _TIMESTAMP.sub(mark, name[match.end(1) :])
        names[-1] = _OF_ONE_WRITER.sub("", names[-1])
        return names

    def home(self) -> tuple[str, ...]:
        """The argument, less what differs between the steps and the writers of one run."""
        names = self.without_step("")[: len(self.names) - self.inside + 1]
        if "://" not in self.source.path:
            names = list(Path(os.path.normpath(Path(*names).absolute())).parts)
        return tuple(filter(None, (name.strip("_-. ") for name in names)))

    def place(self, run: str) -> LogFile:
        step = int(self.match[1]) if self.match else None
        series = PurePosixPath(*self.without_step("*")).as_posix().replace(":/", "://", 1)
        split, is_guessed = self._named_split(), bool(self.match and self.match.re is _DIGITS)
        return LogFile(
            self.source, run, step, split or "train", series, self.task(), bool(split), is_guessed
        )


def _with_guessed_steps(sources: list[Source]) -> list[_Names]:
    files = list(map(_Names, sources))
    stepless = [names for names in files if not names.match and names.source.format]
    for i, (depth, start, end) in guessed_steps([names.names for names in stepless]).items():
        names = stepless[i]
        if not _QWEN_OUTPUT.fullmatch(names.names[-1]):
            names.depth, names.match = depth, _DIGITS.match(names.names[-depth], start, end)
    return files


def without_benchmark(name: str) -> str:
    return _BENCHMARK.sub("", name) if len(_BENCHMARK.findall(name)) == 1 else name


def is_other_torch_file(source: Source) -> bool:
    """Only slime's dumps are loaded from a folder: any other `.pt` file may be many gigabytes."""
    return source.format == "torch" and not (source.named or _SLIME_DUMP.fullmatch(source.stem))


def _is_noise(source: Source, paths: set[str], harness_totals: set[str]) -> bool:
    """In a folder: checkpoints, settings, and second copies of rollouts."""
    if source.named:
        return False
    path = source.pure_path
    if _NEVER_DATA.fullmatch(path.name):
        return True
    if source.format == "torch":
        is_state = is_other_torch_file(source) and not NAMES_ROLLOUTS.search(source.stem)
        return is_state or path.parent.name == "train_data"
    if source.format == "json" and (
        _NEVER_A_LOG.fullmatch(source.stem) or source.stem in harness_totals
    ):
        return True
    if "wandb" in path.parts[len(PurePosixPath(source.root).parts) :]:
        return True
    unpacked = source.path[: -len(source.compression)] if source.compression else None
    whole = "all/".join(source.path.rsplit("effective/", 1))  # prime-rl's `effective` is in `all`
    scored = "reviews/".join(source.path.rsplit("predictions/", 1))  # evalscope writes both
    return bool({unpacked, whole, scored} - {source.path} & paths)


def _without_split(home: tuple[str, ...]) -> tuple[str, ...]:
    tail = (_SPLIT.sub("", name).strip("_-. ") for name in home[-3:])
    return (*home[:-3], *filter(None, tail))


def _run_names(first_files: list[_Names]) -> list[str]:
    """Each argument is a run, but the steps and splits of one run may be given one by one."""
    homes = [names.home() for names in first_files]
    splits = {
        (_without_split(home), names.split())
        for home, names in zip(homes, first_files, strict=True)
    }
    paired = {run for run, split in splits if split == "train" and (run, "eval") in splits}
    runs = [run if (run := _without_split(home)) in paired else home for home in homes]
    depth = 1
    while len({run[-depth:] for run in runs}) < len({*runs}):
        depth += 1
    return ["/".join(run[-depth:]) for run in runs]


def _run_and_path(argument: str) -> tuple[str | None, str]:
    match = _RUN_NAME.fullmatch(argument)
    is_path = os.path.lexists(argument.partition("/")[0])  # as in lr=1e-6/*.jsonl
    return (match[1], match[2]) if match and not is_path else (None, argument)


def find_log_files(arguments: list[str]) -> list[LogFile]:
    """An argument is a path, or NAME=PATH to name its run."""
    if not arguments:
        raise InputError("Give at least one log file or folder.")
    named = list(map(_run_and_path, arguments))
    found = [(run, list_files(path)) for run, path in named]
    for (_, path), (_, sources) in zip(named, found, strict=True):
        if not any(source.format for source in sources):
            raise nothing_to_read(path)
    paths = {source.path for _, sources in found for source in sources}
    stems = (_HARNESS_OUTPUT.fullmatch(source.stem) for _, sources in found for source in sources)
    totals = {f"results_{match[2]}" for match in stems if match}
    defaults = _run_names([_Names(next(s for s in sources if s.format)) for _, sources in found])
    places: dict[str, LogFile] = {}
    for (run, sources), default in zip(found, defaults, strict=True):
        for names in _with_guessed_steps([s for s in sources if not _is_noise(s, paths, totals)]):
            path = names.source.path
            identity = path if "://" in path else str(Path(path).resolve())
            places.setdefault(identity, names.place(run or default))
    return list(places.values())
