"""What a shard or a file turned out to hold, in a size that does not grow with it."""

import heapq
from dataclasses import dataclass, field
from itertools import pairwise

DIGEST = "digest"  # a column of the stored facts: a hash of the response
SKETCH_SIZE = 128  # the smallest hashes of problems: enough to tell whether two files share theirs
FIRST_GOLDS = 24  # two benchmarks of yes-or-no questions start alike once in millions
# A restart is rare. A log that is sorted by problem, or written by racing workers, goes back often.
_MAX_RESTARTS = 20
_STEPS_PER_RESTART = 3


@dataclass
class Skips:
    """The rows that gave no rollout, and the rollouts that gave no score."""

    unfinished: list[str] = field(default_factory=list)
    bad: list[str] = field(default_factory=list)
    verifier_failures: int = 0
    nan_rewards: int = 0
    blank_rewards: int = 0  # of a log that has a field for them
    empty_responses: int = 0
    empty_rows: list[str] = field(default_factory=list)  # a problem, and no response
    other_rows: list[str] = field(default_factory=list)  # neither: settings or totals

    def add(self, more: "Skips") -> None:
        for name, value in vars(more).items():
            setattr(self, name, getattr(self, name) + value)


@dataclass
class Strand:
    """The rollouts of one model, section and split."""

    origin: str  # stands for the model and section in the stored facts
    model: str | None
    section: str | None
    split: str
    rollouts: int = 0
    problems: list[int] = field(default_factory=list)
    first_golds: list[int] = field(default_factory=list)  # hashes, one for each problem
    steps: list[tuple[int, int, str | None]] = field(default_factory=list)  # row, step, task
    tasks: list[str] = field(default_factory=list)  # the first two


@dataclass(frozen=True)
class Restart:
    row: int
    last_step: int
    first_step: int


@dataclass
class Contents:
    skips: Skips = field(default_factory=Skips)
    strands: list[Strand] = field(default_factory=list)
    # Of a log that repeats its rows for each filter: the sum of the hashes of each one's responses.
    filters: dict[str, int] = field(default_factory=dict)


def sketch(problems: list[int]) -> list[int]:
    return heapq.nsmallest(SKETCH_SIZE, set(problems))


def _restarts(steps: list[tuple[int, int, str | None]]) -> list[Restart]:
    moves = [(a[1], b[1], b[0]) for a, b in pairwise(steps) if a[1] != b[1]]
    backs = [Restart(row, last, first) for last, first, row in moves if first < last]
    visits = [b[1:] for a, b in pairwise([(0, None, None), *steps]) if a[1] != b[1]]
    repeats = len(set(visits)) < len(visits)
    rare = len(backs) <= min(_MAX_RESTARTS, max(1, len(moves) // (_STEPS_PER_RESTART + 1)))
    return backs if repeats and rare else []


def joined(shards: list[Contents]) -> tuple[Contents, list[Restart]]:
    """The contents of a whole file, and the rows at which its steps start over."""
    whole = Contents()
    strands: dict[tuple[str, str], Strand] = {}
    for shard in shards:
        whole.skips.add(shard.skips)
        for name, total in shard.filters.items():
            whole.filters[name] = whole.filters.get(name, 0) + total
        for more in shard.strands:
            if (strand := strands.setdefault((more.origin, more.split), more)) is not more:
                strand.rollouts += more.rollouts
                strand.problems = sketch(strand.problems + more.problems)
                strand.first_golds = (strand.first_golds + more.first_golds)[:FIRST_GOLDS]
                strand.steps += more.steps
                strand.tasks = list(dict.fromkeys(strand.tasks + more.tasks))[:2]
    whole.strands = list(strands.values())
    # Validation starts over along with training, and is not a second restart.
    by_strand = [(s.split != "train", _restarts(s.steps)) for s in whole.strands]
    any_in_training = any(found for is_eval, found in by_strand if not is_eval)
    restarts = [r for is_eval, found in by_strand for r in found if is_eval != any_in_training]
    for strand in whole.strands:
        strand.steps = list({entry[1]: entry for entry in strand.steps}.values())
    return whole, sorted(restarts, key=lambda restart: restart.row)
