"""Whether a passage is a whole question, or only a part of a longer one of the same template."""

import re
from collections.abc import Sequence
from itertools import dropwhile, islice, pairwise, takewhile

from rlaudit.overlap.queries.boilerplate import frequent_terms
from rlaudit.overlap.text.normalize import IGNORED, blank_markup

_NUMBER = re.compile(rb"\d+(?:\.\d+)?")
_TOKEN = re.compile(rb"""\xe2..|\xc2.|[A-Za-z\x80-\xc1\xc3-\xe1\xe3-\xff]+|\n|[^\s\x01'"`$\\]""")
_BRACKETS = bytes.maketrans(b"[{<]}>", b"((()))")
_STOPS = (b".", b"?", b"!", b":", b"\n")
_OPERATORS = (b"+", b"-", b"*", b"/", b"^")
_ANY_NUMBER, _DOCUMENT_END = b"0", b"\0"
_CONTEXT_BYTES = 200  # on either side of a boundary: ASCII art may have long gaps
_EDGE_TOKENS = 2  # by which a sentence's opening or ending is recognised
_EDGE_WINDOW = 6  # tokens: room for those after a few stops in a row


def _tokens(plain: bytes) -> list[bytes]:
    """Words, symbols and line ends. Every number becomes 0, and every bracket round."""
    return _TOKEN.findall(_NUMBER.sub(_ANY_NUMBER, plain).translate(_BRACKETS))


def _edge(tokens: list[bytes]) -> tuple[bytes, ...]:
    """How the first sentence opens. Given the tokens in reverse, how the last one ends."""
    rest = dropwhile(_STOPS.__contains__, tokens)
    sentence = takewhile(lambda token: token not in _STOPS, rest)
    return tuple(token.lower() for token in islice(sentence, _EDGE_TOKENS))


class QuestionBoundaries:
    """What follows what inside a benchmark's templated questions."""

    def __init__(self, questions: Sequence[str], limit: int) -> None:
        tokenized = [_tokens(blank_markup(text.encode()).strip(IGNORED)) for text in questions]
        # Also in one case throughout. Case is not ignored, since a capital may begin a question.
        self._bigrams = {
            (case(first), case(second))
            for first, second in frequent_terms(map(pairwise, tokenized), 2)
            for case in (bytes, bytes.lower, bytes.upper)
        }
        openings, endings = [], []
        for tokens in tokenized:
            stops = [i for i, token in enumerate(tokens) if token in _STOPS]
            openings.append([_edge(tokens[i : i + _EDGE_WINDOW]) for i in stops])
            endings.append([_edge(tokens[max(0, i - _EDGE_WINDOW) : i][::-1]) for i in stops])
        self._openings = frequent_terms(openings, limit)
        self._endings = frequent_terms(endings, limit)

    def continues_across(self, plain: bytes, offset: int, *, is_distinct: bool) -> bool:
        """Whether a question that began before this offset would continue after it."""
        # Both lists begin at the offset, and run away from it.
        before = _tokens(plain[max(0, offset - _CONTEXT_BYTES) : offset])[::-1]
        if _DOCUMENT_END in before:
            before = before[: before.index(_DOCUMENT_END)]
        after = _tokens(plain[offset : offset + _CONTEXT_BYTES].partition(_DOCUMENT_END)[0])
        if not before or not after:
            return False
        if before[0] in _STOPS or after[0] in _STOPS:
            ending, opening = _edge(before), _edge(after)
            if is_distinct or not ending or not opening:
                return False  # sentences beside a distinct question are only other instructions
            return ending in self._endings and opening in self._openings
        if after[0] in _OPERATORS and after[1:2] == [_ANY_NUMBER] and len(before[0]) == 1:
            return True
        if before[0] in _OPERATORS and before[1:2] == [_ANY_NUMBER] and after[0] == _ANY_NUMBER:
            return True
        # A comma is weak evidence, so the token beyond it must fit as well.
        if after[:2] in ([b","], [b",", b"\n"]):
            return False
        left = before[:2] if before[0] == b"," else before[:1]
        right = after[:2] if after[0] == b"," else after[:1]
        return self._bigrams.issuperset(pairwise([*reversed(left), *right]))
