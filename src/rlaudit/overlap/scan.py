"""Search a corpus over the cores or a Ray cluster, doing only what is not stored already."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec

from rlaudit.core.errors import InputError
from rlaudit.core.output import write_whole
from rlaudit.core.parallel import fan_out
from rlaudit.core.store import code_version, digest_of
from rlaudit.data.sources import Source, expected_size
from rlaudit.overlap.searching import Found, Searcher
from rlaudit.overlap.shards import NotText, Shard, shards

_INLINE_BYTES = 48 << 20  # less than this is done before worker processes could start
_SAVE_SECONDS = 5.0
_FILES_PER_WORKER = 2


@dataclass
class Scanned:
    """One file, as far as it has been searched."""

    found: Found = field(default_factory=Found)
    shards: int = 0
    sha256: str = ""
    is_done: bool = False
    ignored: str | None = None

    def add(self, digest: str, found: Found) -> None:
        self.found.add(found)
        self.shards, self.sha256 = self.shards + 1, digest


@dataclass(frozen=True)
class _Job:
    searcher: Searcher
    skip_bad_rows: bool


def _search_shard(job: _Job, task: tuple[str, Shard]) -> Found:
    found = job.searcher.search(*task)
    if found.bad_rows and not job.skip_bad_rows:
        raise InputError(f"{found.complaints[0]} To go on without such rows: --skip-bad-rows.")
    return found


def _unsearched(source: Source, known: Scanned) -> Iterator[Shard]:
    try:
        yield from islice(shards(source), known.shards, None)
    except NotText as error:
        if source.named or source.format not in (None, "torch"):
            raise
        known.ignored = str(error)


def _search_file(job: _Job, task: tuple[Source, Scanned]) -> Scanned:
    source, known = task
    for shard in _unsearched(source, known):
        known.add(shard.digest, _search_shard(job, (source.path, shard)))
    return known


@dataclass(frozen=True)
class Scanner:
    store: Path
    job: _Job
    progress: Callable[[int, int], None]  # bytes done, bytes in all
    options: str

    @classmethod
    def of(
        cls, store: Path, searcher: Searcher, skip: bool, progress: Callable[[int, int], None]
    ) -> "Scanner":
        sought = [(target.whole, target.answers) for target in searcher.targets]
        options = digest_of(code_version(), sought, searcher.named_fields, skip)
        return cls(store, _Job(searcher, skip), progress, options)

    def _path(self, source: Source) -> Path:
        return self.store / f"{digest_of(self.options, source.path, source.stamp)}.json"

    def stored(self, source: Source) -> Scanned:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._path(source).read_bytes(), type=Scanned)
        return Scanned()

    def _save(self, source: Source, known: Scanned, is_done: bool) -> None:
        if is_done and known.found.rows and not known.found.text_bytes:
            known.ignored = f"{source.path} has rows, but no text in them."
        known.is_done = is_done
        write_whole(self._path(source), msgspec.json.encode(known))

    def _by_file(self, sources: list[Source], workers: int, ray: str | None) -> Iterator[int]:
        tasks = ((source, (source, self.stored(source))) for source in sources)
        for source, known in fan_out(_search_file, self.job, tasks, workers, ray):
            self._save(source, known, True)
            yield expected_size(source)

    def _by_shard(self, sources: list[Source], workers: int, ray: str | None) -> Iterator[int]:
        def tasks() -> Iterator[tuple[tuple[Source, Scanned, str | None], tuple[str, Shard]]]:
            for source in sources:
                for shard in _unsearched(source, known := self.stored(source)):
                    yield (source, known, shard.digest), (source.path, shard)
                yield (source, known, None), (source.path, Shard([], 0, ""))  # marks its end

        saved = time.monotonic()
        for (source, known, digest), found in fan_out(
            _search_shard, self.job, tasks(), workers, ray
        ):
            if digest:
                known.add(digest, found)
            if not digest or time.monotonic() > saved + _SAVE_SECONDS:
                self._save(source, known, not digest)
                saved = time.monotonic()
            yield found.text_bytes

    def scan(self, sources: list[Source], workers: int, ray: str | None) -> None:
        """With many files each worker reads its own, since one reader could not feed them all.

        Ray's nodes may not see this machine's disk, so local files are always sent to them.
        """
        fresh = [source for source in sources if not self.stored(source).is_done]
        total, done = sum(map(expected_size, fresh)), 0
        workers = workers if total > _INLINE_BYTES else 1
        is_reachable = all("://" in source.path for source in fresh) if ray else workers > 1
        largest = max(map(expected_size, fresh), default=0)
        is_even = total >= _FILES_PER_WORKER * workers * largest
        search = self._by_file if is_reachable and is_even else self._by_shard
        for size in search(fresh, workers, ray) if fresh else ():
            self.progress(done := min(total, done + size), total)
        wanted = set(map(self._path, sources))
        for file in self.store.iterdir():
            if file not in wanted:
                file.unlink()
