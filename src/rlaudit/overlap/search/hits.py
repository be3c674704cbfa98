"""What a search has found so far. Its size depends on the benchmark, and not on the corpus."""

from dataclasses import dataclass, field

from rlaudit.overlap.search.matching import MATCH_KINDS, MatchKind

MAX_HITS = 20  # for each query; the rest are only counted
MAX_ERRORS = 5  # bad rows that are described; the rest are only counted


@dataclass(frozen=True)
class Hit:
    """One row of hits.parquet."""

    match: MatchKind
    likeness: float  # the match's similarity, from 0 to 1
    with_answer: bool
    file: str
    row: int
    passage: str
    after: str


@dataclass
class QueryHits:
    counts: dict[MatchKind, int] = field(default_factory=dict)
    with_answer: dict[MatchKind, int] = field(default_factory=dict)
    best: list[Hit] = field(default_factory=list)
    inconclusive_at: str = ""  # the first place where the question occurs, but perhaps by chance

    @classmethod
    def of(cls, hit: Hit) -> "QueryHits":
        return cls({hit.match: 1}, {hit.match: int(hit.with_answer)}, [hit])

    @property
    def closest_kind(self) -> MatchKind | None:
        return next((kind for kind in MATCH_KINDS if kind in self.counts), None)

    def add(self, other: "QueryHits") -> None:
        for kind, count in other.counts.items():
            self.counts[kind] = self.counts.get(kind, 0) + count
            self.with_answer[kind] = self.with_answer.get(kind, 0) + other.with_answer[kind]
        self.inconclusive_at = self.inconclusive_at or other.inconclusive_at
        self.best += other.best
        self.best.sort(
            key=lambda hit: (MATCH_KINDS.index(hit.match), not hit.with_answer, -hit.likeness)
        )
        del self.best[MAX_HITS:]


@dataclass
class SearchTotals:
    """Of a shard, a file or the whole corpus."""

    by_query: dict[int, QueryHits] = field(default_factory=dict)
    rows: int = 0
    documents: int = 0  # rows with text, and plain-text files
    text_bytes: int = 0
    bad_rows: int = 0
    errors: list[str] = field(default_factory=list)

    def add_hits(self, query: int, hits: QueryHits) -> None:
        self.by_query.setdefault(query, QueryHits()).add(hits)

    def add(self, other: "SearchTotals") -> None:
        for query, hits in other.by_query.items():
            self.add_hits(query, hits)
        self.rows += other.rows
        self.documents += other.documents
        self.text_bytes += other.text_bytes
        self.bad_rows += other.bad_rows
        self.errors = (self.errors + other.errors)[:MAX_ERRORS]
