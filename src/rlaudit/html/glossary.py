"""The terms that are ours or a paper's. A report defines each where it first uses it.

`docs/manual/glossary.md` is generated from this table.
"""

from typing import NamedTuple


class Term(NamedTuple):
    name: str
    pattern: str  # finds it in a report's own words, in lower case
    definition: str


TERMS = (Term("Gold", r"\bgolds?\b", "A problem's reference answer."),)
