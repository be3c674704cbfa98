"""Tell a changed copy of a templated item from a sibling: another problem of its template.

The constants were tuned by hand on the data of benchmarks/overlap_siblings.py.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from rlaudit.overlap.queries.query import Query
from rlaudit.overlap.search.matching import PassageMatch
from rlaudit.overlap.text.normalize import formula_tokens
from rlaudit.overlap.text.tokens import STEM_LENGTH, is_content_word, mask_numbers, tokenize

_MIN_STEM_RECALL = 0.85  # of a rewording
_MARGIN = 40  # characters: a copy's first or last words may lie outside the match
_MAX_EXTENSION = 2  # tokens, such as a changed word and the number beyond it
_MAX_OUTER_SYMBOLS = 2  # such as a closing bracket; more are data that no match has compared


def _same_wording(query: Query, tokens: list[str]) -> slice | None:
    """The first run of tokens that equals the query's, apart from its numbers."""
    wanted, masked = mask_numbers(query.tokens), mask_numbers(tokens)
    runs = (slice(i, i + len(wanted)) for i in range(len(masked) - len(wanted) + 1))
    return next((run for run in runs if masked[run] == wanted), None)


def _with_same_formula(
    query: Query, text: str, match: PassageMatch, *, extension: int
) -> PassageMatch | None:
    """The match, extended by up to `extension` tokens to have the query's numbers and symbols."""
    spans = tokenize(query.text).spans
    formula = formula_tokens(query.text[spans[0][0] : spans[-1][1]])
    if len(formula_tokens(query.text)) - len(formula) > _MAX_OUTER_SYMBOLS:
        return None
    low = max(0, match.start - _MARGIN)
    before = tokenize(text[low : match.start]).spans[::-1]
    after = tokenize(text[match.end : match.end + _MARGIN]).spans
    starts = [match.start, *(low + start for start, _ in before[:extension])]
    ends = [match.end, *(match.end + end for _, end in after[:extension])]
    for start, end in product(starts, ends):
        if formula_tokens(text[start:end]) == formula:
            return match._replace(start=start, end=end)
    return None


class SiblingFilter:
    def __init__(self, queries: Sequence[Query]) -> None:
        templated = [query for query in queries if query.is_templated]
        self._template_vocabulary = {token for query in templated for token in query.tokens}
        self._queries_with_stems = Counter(query.stems for query in templated)

    def _has_unique_wording(self, query: Query) -> bool:
        return query.has_own_wording and self._queries_with_stems[query.stems] == 1

    def _is_reworded(self, query: Query, passage: str, context: list[str]) -> bool:
        """A sibling differs in words that the template uses, and a rewording in other words."""
        added = {*tokenize(passage).tokens} - {*query.tokens}
        from_template = added & self._template_vocabulary
        if added == from_template or any(map(is_content_word, from_template)):
            return False
        kept = query.stems & {token[:STEM_LENGTH] for token in context}
        return len(kept) >= _MIN_STEM_RECALL * len(query.stems)

    def confirm(self, query: Query, text: str, match: PassageMatch) -> PassageMatch | None:
        """Reclassifies a match, since the template alone makes any sibling look like a copy."""
        low = max(0, match.start - _MARGIN)
        context, spans = tokenize(text[low : match.end + _MARGIN])
        if run := _same_wording(query, context):
            match = match._replace(start=low + spans[run][0][0], end=low + spans[run][-1][1])
            if context[run] != query.tokens:
                return match._replace(kind="template") if self._has_unique_wording(query) else None
            exact = match._replace(kind="exact", similarity=1.0)
            return _with_same_formula(query, text, exact, extension=0)
        if not query.numbers <= Counter(context):
            return None
        near = match._replace(kind="near")
        extended = _with_same_formula(query, text, near, extension=_MAX_EXTENSION)
        if extended and self._is_reworded(query, text[extended.start : extended.end], context):
            return extended
        return None
