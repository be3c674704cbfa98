"""Search one shard of a corpus for every item."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlaudit.overlap.matching import AFTER, KINDS, Kind, Match, could_match, is_answered, matches
from rlaudit.overlap.shards import Shard, documents
from rlaudit.overlap.siblings import Siblings
from rlaudit.overlap.sieve import Sieve, Stretch
from rlaudit.overlap.targets import Target
from rlaudit.overlap.verbatim import Occurrence, Verbatim

KEPT_HITS = 20  # for each item
_SHOWN_AFTER = 160
_SHOWN_BAD = 5
_LEAST_SIEVED = 4  # own words: with fewer, markup inside a formula hides a copy from the sieve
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
    doubtful: str = ""  # the first place where the item stands, but may do so by chance

    def add(self, other: "Copies") -> None:
        for ours, theirs in ((self.counts, other.counts), (self.answered, other.answered)):
            for kind, count in theirs.items():
                ours[kind] = ours.get(kind, 0) + count
        self.doubtful = self.doubtful or other.doubtful
        self.hits += other.hits
        self.hits.sort(key=lambda hit: (KINDS.index(hit.match), not hit.with_answer, -hit.likeness))
        del self.hits[KEPT_HITS:]


@dataclass
class Found:
    """What a shard, a file or the whole corpus holds. Its size depends on the benchmark alone."""

    copies: dict[int, Copies] = field(default_factory=dict)
    rows: int = 0
    documents: int = 0
    text_bytes: int = 0
    bad_rows: int = 0
    complaints: list[str] = field(default_factory=list)

    def add(self, other: "Found") -> None:
        for item, copies in other.copies.items():
            self.copies.setdefault(item, Copies()).add(copies)
        self.rows += other.rows
        self.documents += other.documents
        self.text_bytes += other.text_bytes
        self.bad_rows += other.bad_rows
        self.complaints = (self.complaints + other.complaints)[:_SHOWN_BAD]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _has_changed_copies(target: Target) -> bool:
    return not target.is_too_short and not target.is_generic


def _suits_the_sieve(target: Target) -> bool:
    is_wordy = len(target.stems) >= _LEAST_SIEVED and _has_changed_copies(target)
    return is_wordy and not target.is_templated and could_match(target, target.text.encode())


class Searcher:
    """The sieve finds copies that keep an item's rarer words. `Verbatim` needs no rare word."""

    def __init__(self, targets: Sequence[Target], named_fields: list[str]) -> None:
        self.targets, self.named_fields = targets, named_fields
        texts = [target.text if _has_changed_copies(target) else "" for target in targets]
        self.sieve = Sieve(texts, [one.is_templated and not one.has_own_wording for one in targets])
        self.sizes = [len(target.text.encode()) for target in targets]
        # An item is left to the sieve only if that does find the item's own text.
        own = [target.text.encode() if _suits_the_sieve(target) else b"" for target in targets]
        sieved = {one.item for one in self.sieve.stretches(own) if one.item == one.document}
        self.verbatim = Verbatim(targets, [n for n in range(len(targets)) if n not in sieved])
        self.siblings = Siblings(targets)

    def _windows(self, texts: list[bytes]) -> list[Stretch]:
        """The bytes to read. Those of one item never overlap."""
        wide = []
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

    def _confirmed(self, item: int, text: str, match: Match) -> Match | None:
        """Of a templated item."""
        confirmed = self.siblings.confirmed(self.targets[item], text, match)
        if not confirmed or confirmed.kind == "near":  # a rewording has no exact ends
            return confirmed
        start, end = (len(_encoded(text[:place])) for place in (confirmed.start, confirmed.end))
        is_whole = self.verbatim.is_whole(item, _encoded(text), start, end)
        return confirmed if is_whole else None

    def _read(self, item: int, data: bytes, low: int, high: int) -> dict[int, tuple[Match, str]]:
        """Each match under its first byte, with the text in which its places lie."""
        if not could_match(self.targets[item], data[low:high]):
            return {}
        # Stray bytes keep their length so, and a place in the text stays a place in the file.
        window = data[low:high].decode(errors="surrogateescape")
        text = window + data[high : high + AFTER].decode(errors="ignore")
        found = matches(self.targets[item], text, len(window))
        if self.targets[item].is_templated:
            found = [match for one in found if (match := self._confirmed(item, text, one))]
        elif self.targets[item].has_variants:
            found = [match for match in found if match.kind != "template"]
        return {low + len(_encoded(text[: match.start])): (match, text) for match in found}

    def _occurring(self, one: Occurrence, data: bytes) -> tuple[Match | None, str]:
        """A short question is a copy if it and its answer together are too much for chance."""
        target = self.targets[one.item]
        passage = data[one.start : one.end].decode(errors="surrogateescape")
        after = data[one.end : one.end + AFTER].decode(errors="ignore")
        answered = is_answered(target, after)
        if not one.is_telling and not (answered and target.is_telling_with_answer):
            return None, ""
        return Match("exact", 1.0, 0, len(passage), answered), passage + after

    def _matches(self, texts: list[bytes]) -> Iterator[tuple[int, int, int, Match | None, str]]:
        """With the item, the document and the first byte of each. None: it may be chance."""
        seen, taken = set(), dict[tuple[int, int], list[int]]()
        for copy in self.verbatim.occurrences(texts):
            taken.setdefault(copy[:2], []).append(copy.end)
            yield *copy[:3], *self._occurring(copy, texts[copy.document])
        for item, document, low, high in self._windows(texts):
            ends = taken.get((item, document), [])
            if bisect(ends, low) < bisect(ends, high + self.sizes[item]):
                continue  # an exact copy lies there
            found = self._read(item, texts[document], low, high)
            if not ends and any(match.kind != "exact" for match, _ in found.values()):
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
        found = Found({}, len(texts), sum(map(bool, texts)), sum(map(len, texts)), len(bad))
        found.complaints = [f"{path}, row {row} {reason}." for row, reason in bad[:_SHOWN_BAD]]
        if shard.own:
            found.documents, found.text_bytes = int(not shard.own[0]), shard.own[1] - shard.own[0]
            line_ends = np.flatnonzero(np.frombuffer(texts[0], np.uint8) == ord("\n"))
        for item, row, place, match, text in self._matches(texts):
            if shard.own:
                if not shard.own[0] <= place < shard.own[1]:
                    continue
                row = int(np.searchsorted(line_ends, place))
            copies = found.copies.setdefault(item, Copies())
            if not match:
                copies.add(Copies(doubtful=f"{path}, row {shard.first_row + row}"))
                continue
            kind, likeness, start, end, answered = match
            parts = text[start:end], text[end : end + _SHOWN_AFTER]
            passage, after = (part.encode(errors="replace").decode() for part in parts)
            hit = Hit(kind, likeness, answered, path, shard.first_row + row, passage, after)
            copies.add(Copies({kind: 1}, {kind: int(answered)}, [hit]))
        return found
