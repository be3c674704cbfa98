"""Files that only repeat another file's responses, which must not be counted twice.

Scripts save the same rows as JSON and as CSV, their failures apart, and their progress so far.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import polars as pl

from rlaudit.logs.contents import DIGEST, Skips
from rlaudit.logs.reading.log_files import LogFile
from rlaudit.logs.reading.word_search import BARE_ANSWER
from rlaudit.logs.runs import Remark
from rlaudit.logs.scanned import ScannedLog

_PROBES = 32  # of each file's responses, to find the files that may hold them all
_HOLDERS = 4  # that are remembered for each probe
_FEWEST_ROLLOUTS = 5  # fewer may be alike by chance
_NEARLY_ALL = 0.9  # a file of another shape may have cut or cleaned some


@dataclass(eq=False)
class _File:
    place: LogFile
    known: ScannedLog
    store: Path

    @property
    def size(self) -> int:
        return sum(strand.rollouts for strand in self.known.strands)

    @property
    def roles(self) -> dict[str, str]:
        return self.known.mapping.describe() if self.known.mapping else {}

    @property
    def steps(self) -> set[int]:
        return {step for strand in self.known.strands for _, step, _ in strand.steps}

    @property
    def problems(self) -> set[int]:
        return {problem for strand in self.known.strands for problem in strand.problems}

    def digests(self, parts: int | None = None) -> list[int]:
        stored = ((self.store / part).read_bytes() for part in self.known.parts[:parts])
        return [n for part in stored for n in pl.read_ipc(part, columns=[DIGEST])[DIGEST].to_list()]

    @property
    def is_terse(self) -> bool:
        """Two models that give bare answers to easy problems may agree on them all."""
        part = pl.read_ipc((self.store / self.known.parts[0]).read_bytes(), columns=["length"])
        return part["length"].sum() < BARE_ANSWER * len(part)

    @property
    def worth(self) -> tuple[bool, ...]:
        """Whether it has a score, a gold and a question, in the order in which they matter."""
        kinds = ({"reward", "accuracy"}, {"gold"}, {"question", "prompt", "dialogue"})
        scored, gold, asked = (bool(kind & self.roles.keys()) for kind in kinds)
        may_be_scored = bool(self.known.mapping and self.known.mapping.verdicts)
        return scored, gold, asked, may_be_scored

    def rank(self) -> tuple[int, list[bool], bool, int, bool]:
        """The one that says most is kept."""
        lacks = [not has for has in self.worth]
        is_nameless = not self.place.source.stem[:1].isalpha()
        return -self.size, lacks, not self.steps, -len(self.roles), is_nameless

    def set_aside(self, reason: str) -> None:
        known = self.known
        known.spare_parts = known.parts
        known.parts, known.strands, known.skips = [], [], Skips()
        known.copy = f"{self.place.source.path} {reason}"


def _may_repeat(file: _File, holder: _File) -> bool:
    """A model that has not changed gives the same greedy responses at two steps, or in two runs."""
    is_twin = file.size == holder.size and file.roles == holder.roles
    if (is_twin and file.steps and holder.steps) or (file.roles == holder.roles and file.is_terse):
        return False
    mine, theirs = (one.place.source.pure_path.parent for one in (file, holder))
    if not file.steps:
        return not holder.steps or mine.is_relative_to(theirs) or not is_twin
    if file.steps <= holder.steps or not holder.steps:
        return mine.is_relative_to(theirs)
    return mine == theirs and file.size < holder.size and "step" not in file.roles


def _repeats(file: _File, holder: _File) -> bool:
    if file.known.sha256 == holder.known.sha256:
        return True
    shared = (Counter(file.digests()) & Counter(holder.digests())).total()
    return shared >= file.size * (1 if file.roles == holder.roles else _NEARLY_ALL)


def _is_merged(holder: _File, parts: list[_File]) -> bool:
    """Whether `holder` joins files whose names say what its rows do not: model, step or task."""
    if sum(part.size for part in parts if part.worth > holder.worth) >= _NEARLY_ALL * holder.size:
        return True  # or whose rows do
    if len(parts) < 2 or sum(part.size for part in parts) != holder.size:
        return False
    if len(holder.known.strands) > 1 or len(holder.steps) > 1:
        return False
    named = len({(part.place.step, part.place.task) for part in parts}) > 1
    return named or any(a.problems == b.problems for a, b in combinations(parts, 2))


def _by_responses(files: list[_File]) -> None:
    probes = {file: set(file.digests(1)[:_PROBES]) for file in files}
    wanted = set().union(*probes.values())
    holders: dict[int, list[_File]] = defaultdict(list)
    copies: dict[_File, list[_File]] = defaultdict(list)
    for file in sorted(files, key=_File.rank):
        votes = Counter(holder for probe in probes[file] for holder in holders[probe])
        likely = (one for one, count in votes.most_common() if 2 * count > len(probes[file]))
        if holder := next((h for h in likely if _may_repeat(file, h) and _repeats(file, h)), None):
            copies[holder].append(file)
            continue
        for probe in wanted.intersection(file.digests() if file.size >= _FEWEST_ROLLOUTS else ()):
            holders[probe] = [*holders[probe], file][:_HOLDERS]
    for holder, parts in copies.items():
        if _is_merged(holder, parts):
            holder.set_aside(f"joins {parts[0].place.source.path} and {len(parts) - 1:,} more")
            continue
        for part in parts:
            is_same = part.known.sha256 == holder.known.sha256
            verb = "is identical to" if is_same else "repeats responses of"
            part.set_aside(f"{verb} {holder.place.source.path}")


def _by_bytes(files: list[_File]) -> list[_File]:
    """The files that are left once a baseline that was copied beside each step counts once."""
    series = defaultdict(list)
    for file in sorted(files, key=lambda file: file.place.step or 0):
        if file.place.step is not None and not file.known.has_no_step:
            series[file.place.series].append(file)
    versions = [len({file.known.sha256 for file in own}) for own in series.values()]
    for (first, *rest), count in zip(series.values(), versions, strict=True):
        if rest and count == 1 < max(versions):
            for file in rest:
                file.set_aside(f"is identical to {first.place.source.path}")
            first.known.drop_steps()
        elif count <= len(rest):
            firsts: dict[str, _File] = {}
            for file in (first, *rest):
                if (twin := firsts.setdefault(file.known.sha256, file)) is not file:
                    text = f"{file.place.source.path} is identical to {twin.place.source.path}"
                    file.known.remarks += [Remark("identical", text)] * (not file.is_terse)
    return [file for file in files if not file.known.copy]


def set_aside_copies(store: Path, places: list[LogFile], results: list[ScannedLog]) -> None:
    firsts: dict[object, LogFile] = {}
    arguments, small = defaultdict(list), defaultdict(list)
    for place, known in zip(places, results, strict=True):
        source, held = place.source, [(s.rollouts, *s.problems) for s in known.strands]
        key = (place.run, source.pure_path.parent, source.stem, *held)
        file = _File(place, known, store)
        if held and (first := firsts.setdefault(key, place)) is not place:
            known.parts, known.strands, known.skips = [], [], Skips()
            known.ignored = f"{source.path} repeats the rows of {first.source.path}."
        elif file.size >= _FEWEST_ROLLOUTS and not known.unread:
            arguments[place.run].append(file)
        elif file.size and not known.unread and not file.steps:
            small[place.run].append(file)
    for run, own in arguments.items():
        # A summary quotes a few responses, which are too long to be alike by chance.
        files = _by_bytes(own) + [file for file in small[run] if not file.is_terse]
        is_one_training = len({(f.place.series, f.size) for f in files}) == 1 and files[0].steps
        if len(files) > 1 and not is_one_training:
            _by_responses(files)
