"""Search one shard of a corpus for every item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlaudit.corpus.hashing import rough_tokens
from rlaudit.corpus.matching import AFTER, KINDS, Kind, Match, could_match, matches
from rlaudit.corpus.shards import Shard, documents
from rlaudit.corpus.sieve import Sieve, Stretch
from rlaudit.corpus.targets import Target

KEPT_HITS = 20  # for each item
_SHOWN_AFTER = 160
_SHOWN_BAD = 5
_SHORT_ROW = 400
_SLACK = 60  # bytes read around a stretch, beyond what it lacks of the item's length


@dataclass(frozen=True)
class Hit:
    match: Kind
    likeness: float
    with_answer: bool
    file: str
    row: int
    passage: str
    after: str


@dataclass
class Copies:
    counts: dict[Kind, int] = field(default_factory=dict)
    answered: dict[Kind, int] = field(default_factory=dict)
    hits: list[Hit] = field(default_factory=list)

    def add(self, other: "Copies") -> None:
        for ours, theirs in ((self.counts, other.counts), (self.answered, other.answered)):
            for kind, count in theirs.items():
                ours[kind] = ours.get(kind, 0) + count
        self.hits += other.hits
        self.hits.sort(key=lambda hit: (KINDS.index(hit.match), not hit.with_answer, -hit.likeness))
        del self.hits[KEPT_HITS:]


@dataclass
class Found:
    """What a shard, a file or the whole corpus holds. Its size depends on the benchmark alone."""

    copies: dict[int, Copies] = field(default_factory=dict)
    documents: int = 0
    text_bytes: int = 0
    bad_rows: int = 0
    complaints: list[str] = field(default_factory=list)

    def add(self, other: "Found") -> None:
        for item, copies in other.copies.items():
            self.copies.setdefault(item, Copies()).add(copies)
        self.documents += other.documents
        self.text_bytes += other.text_bytes
        self.bad_rows += other.bad_rows
        self.complaints = (self.complaints + other.complaints)[:_SHOWN_BAD]


def _line_key(line: bytes) -> bytes:
    return b"".join(rough_tokens(line))


class Searcher:
    def __init__(self, targets: Sequence[Target], named_fields: list[str]) -> None:
        self.targets, self.named_fields = targets, named_fields
        texts = ["" if target.is_too_short else target.text for target in targets]
        self.sieve = Sieve(texts)
        self.short: dict[bytes, list[int]] = {}
        for item, target in enumerate(targets):
            if target.is_too_short:
                self.short.setdefault(_line_key(target.text.encode()), []).append(item)
        self.sizes = [len(target.text.encode()) for target in targets]

    def _short_questions(self, texts: list[bytes]) -> Iterator[Stretch]:
        """They count only as a row of a data set: a line of its own, before an answer."""
        for document, text in enumerate(texts) if self.short else ():
            start, end = 0, text.find(b"\nAnswer: ", 0, _SHORT_ROW)
            for line in text[:end].split(b"\n") if end > 0 else ():
                for item in self.short.get(_line_key(line), ()):
                    yield Stretch(item, document, start, start + len(line))
                start += len(line) + 1

    def _windows(self, texts: list[bytes]) -> list[Stretch]:
        """The bytes to read. Those of one item never overlap."""
        wide = list(self._short_questions(texts))
        for item, document, start, end in self.sieve.stretches(texts):
            reach = max(0, self.sizes[item] - (end - start)) + _SLACK
            wide.append(Stretch(item, document, max(0, start - reach), end + reach))
        windows: list[Stretch] = []
        for window in sorted(wide):
            if windows and windows[-1][:2] == window[:2] and window.start <= windows[-1].end:
                windows[-1] = windows[-1]._replace(end=max(window.end, windows[-1].end))
            else:
                windows.append(window)
        return windows

    def _read(self, item: int, data: bytes, low: int, high: int) -> dict[int, tuple[Match, str]]:
        """Each match under its first byte, with the text in which its places lie."""
        if not could_match(self.targets[item], data[low:high]):
            return {}
        # Stray bytes keep their length so, and a place in the text stays a place in the file.
        window = data[low:high].decode(errors="surrogateescape")
        text = window + data[high : high + AFTER].decode(errors="ignore")
        return {
            low + len(text[: match.start].encode(errors="surrogateescape")): (match, text)
            for match in matches(self.targets[item], text, len(window))
        }

    def _matches(self, texts: list[bytes]) -> Iterator[tuple[int, int, int, Match, str]]:
        """With the item, the document and the first byte of each."""
        seen = set()
        for item, document, low, high in self._windows(texts):
            found = self._read(item, texts[document], low, high)
            if any(match.kind != "exact" for match, _ in found.values()):
                # Markup can stretch an exact copy beyond the window.
                more = 2 * self.sizes[item] + _SLACK
                wider = self._read(item, texts[document], max(0, low - more), high + more)
                found = {at: one for at, one in wider.items() if one[0].kind == "exact"} or found
            for place, (match, text) in found.items():
                if (item, document, place) not in seen:
                    seen.add((item, document, place))
                    yield item, document, place, match, text

    def search(self, path: str, shard: Shard) -> Found:
        texts, bad = documents(shard, self.named_fields)
        found = Found({}, sum(map(bool, texts)), sum(map(len, texts)), len(bad))
        found.complaints = [f"{path}, row {row} {reason}." for row, reason in bad[:_SHOWN_BAD]]
        if shard.own:
            found.documents, found.text_bytes = int(not shard.own[0]), shard.own[1] - shard.own[0]
            line_ends = np.flatnonzero(np.frombuffer(texts[0], np.uint8) == ord("\n"))
        for item, row, place, (kind, likeness, start, end, answered), text in self._matches(texts):
            if shard.own:
                if not shard.own[0] <= place < shard.own[1]:
                    continue
                row = int(np.searchsorted(line_ends, place))
            parts = text[start:end], text[end : end + _SHOWN_AFTER]
            passage, after = (part.encode(errors="replace").decode() for part in parts)
            hit = Hit(kind, likeness, answered, path, shard.first_row + row, passage, after)
            copies = Copies({kind: 1}, {kind: int(answered)}, [hit])
            found.copies.setdefault(item, Copies()).add(copies)
        return found
