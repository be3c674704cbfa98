"""The question inside a rendered prompt, and the answer format that the prompt demands."""

import re
from collections import defaultdict
from functools import lru_cache

from rlaudit.answers.gold import read_gold
from rlaudit.answers.markers import Form
from rlaudit.data.items import Item

_USER_TURN = re.compile(
    r"(?:^|\n|<\|im_start\|>|<\|start_header_id\|>)(?:user\n|user<\|end_header_id\|>|User:|Human:)"
    r"|<[|｜]User[|｜]>|\[INST\]|\. User:|\n[# ]*(?:Question|Problem|Q):"
)
_ASSISTANT_TURN = re.compile(
    r"(?:\n|<\|im_start\|>)assistant\s*(?:<think>\s*)?$|<\|im_end\|>|<\|eot_id\|>|<[|｜]Assistant[|｜]>"
    r"|\s(?:Assistant|Solution|Answer|A):\s*(?:<think>\s*)?$|\[/INST\]"
)
_DEMANDS = {
    Form.HASHES: re.compile("####"),
    Form.TAG: re.compile("<answer>"),
    Form.BOX: re.compile(r"\\boxed|\bboxed\b"),
    Form.JSON: re.compile(r'"answer"\s*:'),
    Form.LINE: re.compile(r"[\"'`*]Answer:|Answer: [$<\[]"),
}
_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_\u4e00-\u9fff]+|\S")
_ANCHOR = 4
_LABEL = re.compile(r"\b(?:Problem|Question|Exercise|Step) ?#?\d+")
_MORE_OF_THE_PROBLEM = re.compile(r"[\d?？]")


@lru_cache(maxsize=512)
def last_turn(prompt: str) -> str:
    """What the user asked last, without the chat template or any worked examples."""
    start = max((turn.end() for turn in _USER_TURN.finditer(prompt)), default=0)
    end = _ASSISTANT_TURN.search(prompt, start)
    return prompt[start : end.start() if end else None].strip() or prompt


@lru_cache(maxsize=512)
def demanded_form(prompt: str) -> Form | None:
    return next((form for form, pattern in _DEMANDS.items() if pattern.search(prompt)), None)


def _tokens(text: str) -> list[re.Match[str]]:
    return list(_TOKEN.finditer(text))


def _key(tokens: list[re.Match[str]]) -> tuple[str, ...]:
    return tuple(token[0].casefold().replace("’", "'") for token in tokens)


class QuestionIndex:
    """Finds the item whose question a prompt asks. Where that is in doubt, it finds none."""

    def __init__(self, items: list[Item]) -> None:
        self.items: dict[str, Item | None] = {}  # None: the dataset gives it different golds
        lengths = defaultdict(set)
        for item in items:
            key = _key(_tokens(item.question))
            earlier = self.items.setdefault(" ".join(key), item)
            if earlier and earlier.gold != item.gold:
                if read_gold(earlier.gold).answers != read_gold(item.gold).answers:
                    self.items[" ".join(key)] = None
            lengths[key[:_ANCHOR]].add(len(key))
        self.lengths = {anchor: sorted(sizes) for anchor, sizes in lengths.items()}
        self.anchor_sizes = sorted({len(anchor) for anchor in lengths})
        self.last: tuple[str, Item | None] = ("", None)

    def find(self, prompt: str) -> Item | None:
        if prompt != self.last[0]:  # the rollouts of a prompt are logged together
            self.last = (prompt, self._find(prompt))
        return self.last[1]

    def _find(self, prompt: str) -> Item | None:
        tokens = _tokens(prompt)
        words = _key(tokens)
        found = [
            (start + length, length)
            for size in self.anchor_sizes
            for start in range(len(words))
            for length in self.lengths.get(words[start : start + size], ())
            if start + length <= len(words)
            and " ".join(words[start : start + length]) in self.items
        ]
        if not found:
            return None
        end, length = max(found)  # worked examples come first, and the longest question wins
        start, stop = tokens[end - length].start(), tokens[end - 1].end()
        if _USER_TURN.search(prompt, stop):
            return None
        # Part of a longer problem is not that problem.
        before = _LABEL.sub("", last_turn(prompt[:start] + "\0").rpartition("\n")[2])
        after = prompt[stop:].partition("\n")[0] if prompt[stop - 1] not in "?？" else ""
        if _MORE_OF_THE_PROBLEM.search(before + after) or "?" in prompt[stop:].partition("\n\n")[0]:
            return None
        return self.items[" ".join(words[end - length : end])]
