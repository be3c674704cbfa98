"""An ordering, written as a list on one side and as a chain of inequalities on the other."""

import re

from rlaudit.grading.equivalence.structures import equal
from rlaudit.grading.equivalence.syntax import Node
from rlaudit.grading.verdicts import Reason

_DECREASING = re.compile(
    r"\b(?:decreasing|descending) order|\b(?:greatest|largest|biggest|highest) to (?:the )?"
    r"(?:least|smallest|lowest)|从大到小|由大到小"
)
_INCREASING = re.compile(
    r"\b(?:increasing|ascending) order|\b(?:least|smallest|lowest) to (?:the )?"
    r"(?:greatest|largest|biggest|highest)|从小到大|由小到大"
)
_ABOUT_ORDER = re.compile(r"\b(?:[Oo]rder|[Aa]rrange|[Rr]ank|[Ss]ort)\b|大小关系")
_MIN_MEMBERS = 3  # two may be an inequality and its end points


def _chain_sign(node: Node) -> str | None:
    """The one sign of a chain such as "b > a > c"."""
    signs = set(node.value) if node.kind == "relation" else set()
    return signs.pop() if signs in ({"<"}, {">"}) else None


def _is_a_list(node: Node) -> bool:
    return (node.kind, node.value) in (("list", "and"), ("brackets", "()"))


def compare_orderings(answer: Node, gold: Node, question: str) -> Reason | None:
    """Compares "b, a, c" with "b > a > c". The question says which way the list runs."""
    listed, chain = (answer, gold) if _is_a_list(answer) else (gold, answer)
    sign = _chain_sign(chain)
    if not (sign and _is_a_list(listed) and len(listed.parts) == len(chain.parts) >= _MIN_MEMBERS):
        return None
    decreasing = chain.parts if sign == ">" else chain.parts[::-1]
    is_decreasing = all(map(equal, listed.parts, decreasing))
    is_increasing = all(map(equal, listed.parts, decreasing[::-1]))
    asks_decreasing = _DECREASING.search(question) is not None
    asks_increasing = _INCREASING.search(question) is not None
    if asks_decreasing != asks_increasing:
        is_as_asked = is_decreasing if asks_decreasing else is_increasing
        return Reason.EQUIVALENT if is_as_asked else Reason.DIFFERENT
    may_be_asked = not question or _ABOUT_ORDER.search(question)
    return Reason.AMBIGUOUS if may_be_asked and (is_decreasing or is_increasing) else None
