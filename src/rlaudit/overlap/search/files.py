"""Search one corpus file, shard by shard, from where an earlier run stopped."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from rlaudit.core.errors import InputError
from rlaudit.data.sources import Source
from rlaudit.overlap.search.hits import SearchTotals
from rlaudit.overlap.search.searcher import Searcher
from rlaudit.overlap.search.shards import CorpusShard, NotText, read_shards


@dataclass
class FileSearch:
    """One file, as far as it has been searched. This is what is stored."""

    totals: SearchTotals = field(default_factory=SearchTotals)
    shards_done: int = 0
    sha256: str = ""
    is_done: bool = False
    ignored: str | None = None  # why the file could not be searched

    def remaining_shards(self, source: Source) -> Iterator[CorpusShard]:
        """A file that is not text is ignored, unless it was named or claims a text format."""
        try:
            yield from islice(read_shards(source), self.shards_done, None)
        except NotText as error:
            if source.is_named or source.format not in (None, "torch"):
                raise
            self.ignored = str(error)

    def add_shard(self, digest: str, totals: SearchTotals) -> None:
        self.totals.add(totals)
        self.shards_done += 1
        self.sha256 = digest

    def finish(self, source: Source) -> None:
        if self.totals.rows and not self.totals.text_bytes:
            self.ignored = f"{source.path} has rows, but no text in them."
        self.is_done = True


@dataclass(frozen=True)
class SearchJob:
    """What every worker is sent once."""

    searcher: Searcher
    skip_bad_rows: bool


def search_shard(job: SearchJob, task: tuple[str, CorpusShard]) -> SearchTotals:
    totals = job.searcher.search(*task)
    if totals.bad_rows and not job.skip_bad_rows:
        raise InputError(f"{totals.errors[0]} To go on without such rows: --skip-bad-rows.")
    return totals


def search_file(job: SearchJob, task: tuple[Source, FileSearch]) -> FileSearch:
    source, search = task
    for shard in search.remaining_shards(source):
        search.add_shard(shard.digest, search_shard(job, (source.path, shard)))
    search.finish(source)
    return search
