"""Tell a changed copy of a templated item from a sibling: another problem of its template."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from rlaudit.overlap.matching import Match
from rlaudit.overlap.spelling import formula
from rlaudit.overlap.targets import Target
from rlaudit.overlap.words import STEM, Words, bare, is_content, words

_KEPT_WORDS = 0.85
_REACH = 40  # characters: a copy's first or last words may lie outside the match
_SLACK = 2  # tokens, such as a changed word and the number beyond it
_OUTER_SYMBOLS = 2  # such as a closing bracket; more are data that no match has compared


def _same_wording(target: Target, around: Words) -> slice | None:
    """The tokens that are the item's but for their numbers."""
    ours, theirs = bare(target.tokens), bare(around.tokens)
    runs = (slice(at, at + len(ours)) for at in range(len(theirs) - len(ours) + 1))
    return next((run for run in runs if theirs[run] == ours), None)


def _with_same_formula(target: Target, text: str, match: Match, slack: int) -> Match | None:
    """The match, if it has the item's numbers and symbols once it takes in `slack` more tokens."""
    spans = words(target.text).spans
    ours = formula(target.text[spans[0][0] : spans[-1][1]])
    if len(formula(target.text)) - len(ours) > _OUTER_SYMBOLS:
        return None
    low = max(0, match.start - _REACH)
    before, after = words(text[low : match.start]), words(text[match.end : match.end + _REACH])
    starts = [match.start, *(low + start for start, _ in before.spans[::-1][:slack])]
    ends = [match.end, *(match.end + end for _, end in after.spans[:slack])]
    same = (span for span in product(starts, ends) if formula(text[slice(*span)]) == ours)
    return next((match._replace(start=start, end=end) for start, end in same), None)


class Siblings:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.vocabulary = {token for one in targets if one.is_templated for token in one.tokens}
        self.wordings = Counter(target.stems for target in targets if target.is_templated)

    def _has_own_wording(self, target: Target) -> bool:
        return target.has_own_wording and self.wordings[target.stems] == 1

    def _is_reworded(self, target: Target, passage: str, around: Words) -> bool:
        """A sibling differs in the template's own words, and a rewording in others."""
        added = {*words(passage).tokens} - {*target.tokens}
        kept = target.stems & {token[:STEM] for token in around.tokens}
        is_foreign = added - self.vocabulary and not any(map(is_content, added & self.vocabulary))
        return bool(is_foreign) and len(kept) >= _KEPT_WORDS * len(target.stems)

    def confirmed(self, target: Target, text: str, match: Match) -> Match | None:
        """What `match` is, given that the template alone makes any sibling look like a copy."""
        low = max(0, match.start - _REACH)
        around = words(text[low : match.end + _REACH])
        if run := _same_wording(target, around):
            spans = around.spans[run]
            match = match._replace(start=low + spans[0][0], end=low + spans[-1][1])
            if around.tokens[run] != target.tokens:
                return match._replace(kind="template") if self._has_own_wording(target) else None
            return _with_same_formula(target, text, match._replace(kind="exact", likeness=1.0), 0)
        if not target.numbers <= Counter(around.tokens):
            return None
        same = _with_same_formula(target, text, match._replace(kind="near"), _SLACK)
        return (
            same
            if same and self._is_reworded(target, text[same.start : same.end], around)
            else None
        )
