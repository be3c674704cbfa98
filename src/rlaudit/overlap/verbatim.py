"""Find exact copies in one pass, however many items share their wording."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import BytesAhoCorasick, Implementation
from rapidfuzz.distance import Prefix

from rlaudit.overlap.boilerplate import sibling_limit
from rlaudit.overlap.junctions import Junctions
from rlaudit.overlap.questions import Cut
from rlaudit.overlap.spelling import IGNORED, places_of_squeezed, spellings, squeezed, unmarked
from rlaudit.overlap.targets import Target, is_bare
from rlaudit.overlap.words import plain_numbers, words

_LEAST_BYTES, _LEAST_DIFFERENT = 6, 2  # less is on every page
_BEYOND_SHARED = 24  # bytes by which the start of a question goes beyond what any other has
_DFA_BYTES = 50_000  # of patterns: a DFA is four times as fast, but takes up to 1 KB for each
_ROW = 400  # bytes of a data set's row, before its answer
_BESIDE = 24  # bytes of the neighbouring sentences that are compared
_ANSWER_LABEL = b"\nAnswer: "
_LINE = re.compile(rb"[^\n\0]{0,200}")
_INSIDE_A_TOKEN = re.compile(
    rb"(?<=\d)(?:\.?\d|,\d{3}(?!\d))|(?<=\d\.)\d|(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z]"
)


class Occurrence(NamedTuple):
    item: int
    document: int
    start: int  # in bytes
    end: int
    is_telling: bool  # it is not there by chance


class _Form(NamedTuple):
    item: int
    is_telling: bool
    lead: bytes  # the item's own text beside it, squeezed
    trail: bytes
    is_partial: bool = False  # it lacks sentences that vary among its siblings


def _plain(text: str) -> bytes:
    return unmarked(text.encode(errors="replace"))


def _beside(lead: str, trail: str) -> tuple[bytes, bytes]:
    return squeezed(_plain(lead))[-_BESIDE:], squeezed(_plain(trail))[:_BESIDE]


def _forms(item: int, target: Target) -> Iterator[tuple[bytes, _Form]]:
    """A short question is telling together with its instructions."""
    cuts = {target.core: False} | {target.cut: not target.is_too_short}
    if target.is_too_short and target.whole != target.text:
        cuts[Cut(target.whole)] = not is_bare(words(target.whole).tokens)
    for (text, lead, trail), is_telling in cuts.items():
        is_partial = len(text) < len(target.text)
        form = _Form(item, is_telling, *_beside(lead, trail), is_partial)
        for cased in [text] if text.isascii() else {text, text.lower(), text.upper()}:
            yield _plain(cased), form


class Verbatim:
    """An Aho-Corasick automaton finds the start of each question in the squeezed text."""

    def __init__(self, targets: Sequence[Target], items: Sequence[int]) -> None:
        self.targets = targets
        self.forms: dict[bytes, dict[bytes, set[_Form]]] = {}  # by squeezed text, then spelling
        self.rows: dict[bytes, set[int]] = {}  # short questions, by spelling
        for item in items:
            for plain, form in _forms(item, targets[item]):
                key = squeezed(plain)
                for spelling in spellings(plain):
                    if len(key) >= _LEAST_BYTES and len(set(key)) >= _LEAST_DIFFERENT:
                        self.forms.setdefault(key, {}).setdefault(spelling, set()).add(form)
                    if spelling and not form.is_telling and not form.is_partial:
                        self.rows.setdefault(spelling, set()).add(item)
        sought = {
            form.item for one in self.forms.values() for same in one.values() for form in same
        }
        self.only_in_rows = set(items) - sought
        self.keys = sorted(self.forms)
        templated = [target.whole for target in targets if target.is_templated]
        self.junctions = Junctions(templated, sibling_limit(len(targets)))

    @cached_property
    def _automaton(self) -> BytesAhoCorasick:
        """Each process builds its own. With only their starts, long questions take no more room."""
        keys = self.keys
        alike = [0, *(Prefix.similarity(*pair) for pair in pairwise(keys)), 0]
        starts = [key[: max(alike[at : at + 2]) + _BEYOND_SHARED] for at, key in enumerate(keys)]
        is_small = sum(map(len, starts)) <= _DFA_BYTES
        kind = Implementation.DFA if is_small else Implementation.ContiguousNFA
        return BytesAhoCorasick(starts, implementation=kind)

    def _is_whole(self, form: _Form, plain: bytes, start: int, end: int) -> bool:
        """Whether the question begins and ends there, and is no part of a longer one."""
        target = self.targets[form.item]

        def runs_across(place: int) -> bool:
            is_inside = bool(_INSIDE_A_TOKEN.match(plain, place))
            return is_inside or self.junctions.runs_across(plain, place, target.is_distinct)

        before, after = plain[max(0, start - _ROW) : start], plain[end : end + _ROW]
        is_led = form.lead and squeezed(before).endswith(form.lead)
        is_trailed = form.trail and squeezed(after).startswith(form.trail)
        if form.is_partial and (is_led or is_trailed):
            return False  # a sibling: a copy would have been found in its longer form
        if not is_led and runs_across(start):
            return False
        if is_trailed or not runs_across(end):
            return True
        if target.is_templated and plain[end : end + 1].isalnum():
            return False  # a longer number or string is likelier than an answer with no gap
        rest = _LINE.match(after.lstrip(IGNORED))
        said = plain_numbers(words(rest[0].decode(errors="ignore")).tokens) if rest else []
        return bool(said) and any(
            said == answer or (plain[end] == ord("\n") and said == answer[: len(said)])
            for answer in target.answers
        )

    def is_whole(self, item: int, data: bytes, start: int, end: int) -> bool:
        """The same, of a copy that the sieve found."""
        lead, trail = _beside(*self.targets[item].cut[1:])
        return self._is_whole(_Form(item, True, lead, trail), unmarked(data), start, end)

    def _in_rows(self, texts: list[bytes]) -> Iterator[Occurrence]:
        """A short question is telling as a row of a data set: alone, or a line before an answer."""
        for document, text in enumerate(texts):
            start, end = 0, text.find(_ANSWER_LABEL, 0, _ROW)
            is_alone = end < 0 and len(text) < _ROW
            for line in [text] if is_alone else text[:end].split(b"\n") if end > 0 else ():
                found = (self.rows.get(spelling, ()) for spelling in spellings(unmarked(line)))
                for item in set[int]().union(*found):
                    if start == 0 or not self.targets[item].is_templated:
                        yield Occurrence(item, document, start, start + len(line), True)
                start += len(line) + 1

    def _in_text(self, texts: list[bytes]) -> Iterator[Occurrence]:
        plain = unmarked(b"\0".join(texts))
        stream = squeezed(plain)
        found = self._automaton.find_matches_as_indexes(stream, overlapping=True)
        if not (found := [one for one in found if stream.startswith(self.keys[one[0]], one[1])]):
            return
        places = places_of_squeezed(plain)
        firsts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        for number, at, _ in found:
            key = self.keys[number]
            start, end = int(places[at]), int(places[at + len(key) - 1]) + 1
            if _INSIDE_A_TOKEN.match(plain, start):
                continue
            spelt = (self.forms[key].get(one, ()) for one in spellings(plain[start:end]))
            for form in set[_Form]().union(*spelt):
                if self._is_whole(form, plain, start, end):
                    document = int(firsts.searchsorted(start, "right")) - 1
                    first = int(firsts[document])
                    yield Occurrence(
                        form.item, document, start - first, end - first, form.is_telling
                    )

    def occurrences(self, texts: list[bytes]) -> list[Occurrence]:
        """In order. Of those of one item that overlap, only one is kept, telling if any is."""
        found = [*self._in_rows(texts)] if self.rows else []
        found += self._in_text(texts) if self.keys else ()
        kept: list[Occurrence] = []
        for one in sorted(found):
            if not (kept and kept[-1][:2] == one[:2] and one.start < kept[-1].end):
                kept.append(one)
            elif one.is_telling > kept[-1].is_telling:
                kept[-1] = one
        return kept
