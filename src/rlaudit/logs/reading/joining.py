"""Find a dataset's item by the question inside a rendered prompt."""

import re
import unicodedata
from bisect import bisect_right
from functools import cached_property, lru_cache
from typing import Any

from ahocorasick_rs import BytesAhoCorasick, Implementation

from rlaudit.data.items import Item
from rlaudit.grading.gold import read_gold
from rlaudit.logs.reading.turns import last_turn_span

_ANCHOR = 12  # bytes of each question that are searched for; the rest is looked up
_SPACES = b" \t\n\r\x0b\x0c"
_LOWER = bytes(range(256)).lower()
_QUOTES = {"’": "'", "‘": "'", "“": '"', "”": '"'}
_TYPOGRAPHY = re.compile(r"[’‘“”\u00a0\u2000-\u200b\u202f\u3000]")

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+|(?<=[。？])|\n")
_DIGIT = re.compile(r"\d")
_HARMLESS_DIGITS = re.compile(
    r"""example|e\.g\.|such as|like [`"\\#<]|"answer"|you are"""
    r"""|\dk? (?:token|word|sentence|decimal)""",
    re.I,
)
_ASKS = re.compile(r"[?？]|\$[^$]+\$")
_INSTRUCTION = re.compile(r"final answer|answer:|step.by.step|boxed|reasoning|think|help", re.I)
_NUMBERING = re.compile(r"\b(?:Problem|Question|Exercise|Step) ?#?\d+|^ *\(?\d{1,3}[.)](?=\s)")
_CHOICE = re.compile(r"^ *\(?[A-Ja-j][.)] .*", re.M)
_SHOWN_ANSWER = re.compile(r"(?:^|\n)[ #*]*(?:A|Answer|Solution|Output):[^\n]*\d|answer is:? \$?\d")
_OPEN_START = re.compile(r"[A-Za-z0-9,+*/^=(\\$-] *$")
_OPEN_END = re.compile(r" *[a-z0-9+*/^=!,(%\\$_-]|[A-Za-z]|\.\d")


def _plain(text: str) -> bytes:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        text = _TYPOGRAPHY.sub(lambda match: _QUOTES.get(match[0], " "), text)
    return text.encode(errors="replace")


def _squeezed(text: bytes) -> bytes:
    """Templates and tokenizers move spaces about."""
    return text.translate(_LOWER, _SPACES)


def _position(text: bytes, count: int) -> int:
    """Where the first `count` bytes that are not spaces end."""
    at = 0
    while count:
        piece = text[at : at + count]
        at, count = at + count, count - len(piece.translate(None, _SPACES))
    return at


def _adds_to_problem(text: str) -> bool:
    return any(
        (_DIGIT.search(sentence) and not _HARMLESS_DIGITS.search(sentence))
        or (_ASKS.search(sentence) and not _INSTRUCTION.search(sentence))
        for sentence in _SENTENCE_END.split(_NUMBERING.sub("", text))
    )


@lru_cache(maxsize=256)
def _stands_alone(before: str, after: str, ends_sentence: bool) -> bool:
    """Whether a question between these is what is asked: no worked example, no part of more."""
    start, end = last_turn_span(f"{before}\0{after}")
    if not start <= len(before) < end:
        return False
    before, after = before[start:], after[: end - len(before) - 1]
    lead = before.rpartition("\n")[2]
    labelled = lead.rstrip(" *").endswith((":", "："))
    if _OPEN_START.search(lead.replace("**", "")[-80:]) or (
        not ends_sentence and _OPEN_END.match(after)
    ):
        return False
    return not (
        _adds_to_problem(lead if labelled else before.rpartition("\n\n")[2])
        or _adds_to_problem(_CHOICE.sub("", after))
        or _SHOWN_ANSWER.search(after)
    )


class QuestionIndex:
    """Finds the item whose question a prompt asks. Where that is in doubt, it finds none."""

    def __init__(self, items: list[Item]) -> None:
        self.questions = [item.question for item in items]
        self.items: dict[bytes, Item | None] = {}  # None: the dataset gives it different golds
        for item in items:
            key = _squeezed(_plain(item.question))
            earlier = self.items.setdefault(key, item)
            if earlier and earlier.gold != item.gold:
                if read_gold(earlier.gold).answers != read_gold(item.gold).answers:
                    self.items[key] = None
        self.keys = sorted(filter(None, self.items))
        self.last: tuple[str, Item | None] = ("", None)

    @cached_property
    def _anchors(self) -> BytesAhoCorasick:
        anchors = {key[:_ANCHOR] for key in self.keys}
        return BytesAhoCorasick(anchors, implementation=Implementation.NoncontiguousNFA)

    def __getstate__(self) -> dict[str, Any]:
        """The automaton cannot be pickled; each worker builds its own."""
        return {name: value for name, value in vars(self).items() if name != "_anchors"}

    def find(self, prompt: str) -> Item | None:
        last = self.last
        if prompt != last[0]:  # the rollouts of a prompt are logged together
            self.last = last = (prompt, self._find(prompt))
        return last[1]

    def _longest_prefix(self, text: bytes) -> bytes:
        """The longest question with which `text` starts."""
        while index := bisect_right(self.keys, text):
            key = self.keys[index - 1]
            if text.startswith(key):
                return key
            # Any shorter one is also a prefix of this neighbour.
            size = min(len(key), len(text))
            differences = int.from_bytes(key[:size]) ^ int.from_bytes(text[:size])
            text = text[: size - (differences.bit_length() + 7) // 8]
        return b""

    def _find(self, prompt: str) -> Item | None:
        text = _plain(prompt)
        squeezed = _squeezed(text)
        end, key = 0, b""
        starts = {start for _, start, _ in self._anchors.find_matches_as_indexes(squeezed, True)}
        for start in sorted(starts):  # worked examples come first, and the longest question wins
            found = self._longest_prefix(squeezed[start:])
            if found and start + len(found) > end:
                end, key = start + len(found), found
        if not key:
            return None
        before, after = (
            text[: _position(text, end - len(key) + 1) - 1],
            text[_position(text, end) :],
        )
        alone = _stands_alone(before.decode(), after.decode(), key.endswith((b".", b"?")))
        item = self.items[key] if alone else None
        # A question that is followed by its own answer is a worked example.
        shown = item and _plain(str(item.gold).strip()) in map(bytes.strip, after.splitlines())
        return None if shown else item
