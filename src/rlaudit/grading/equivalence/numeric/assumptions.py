"""What the question says of the variables: that t is an integer, n is odd, x > 0, or k <= n."""

import re
from functools import lru_cache

from rlaudit.grading.equivalence.numeric.sample_points import is_integer
from rlaudit.grading.equivalence.syntax import (
    MAX_ANSWER_CHARS,
    Node,
    number,
    substitute,
    symbol,
    times,
)

_NAMES = r"((?<![\w\\])[A-Za-z](?:(?:, ?|,? and )[A-Za-z]){0,5})(?![\w(^'])"
_KIND = (
    r"((?:(?:positive|non-?negative|odd|even|distinct|fixed|given) )*"
    r"(?:integers?|(?:natural|whole|prime|real) numbers?|primes?|reals?|odd|even|positive)\b)"
)
_BOUND = r"(?: ?(?:>|\\geq?(?:slant)?|≥) ?\d+)?"
# "positive integers m and n", "let x, y be reals", and "n \in \mathbb{Z}".
_KIND_THEN_NAMES = re.compile(rf"\b{_KIND} {_NAMES}")
_NAMES_THEN_KIND = re.compile(rf"{_NAMES}{_BOUND} (?:be|is|are) (?:an? |two |three )?{_KIND}")
_MEMBERSHIP = re.compile(rf"{_NAMES} ?(?:\\in|∈) ?(?:\\mathbb ?\{{?)?([ZNRℤℕℝ])")
_SETS = (
    dict.fromkeys("Zℤ", "integer") | dict.fromkeys("Nℕ", "natural") | dict.fromkeys("Rℝ", "real")
)
_TERM = r"([A-Za-z]|\d{1,4})"
# Each link of an inequality between single letters or numbers: "0 < k" and "k <= n".
_ORDER = re.compile(
    rf"(?<![\w\\^_+*/|)-])(?<![+*/-] )"
    rf"(?={_TERM} ?(<|>|\\[lg]eq?(?:slant)?(?![a-z])|[≤≥]|[<>]=) ?{_TERM}"
    r"(?![\w(^{]|\.\d| ?[+*/-]))"
)


def _kinds(question: str) -> dict[str, str]:
    """For each variable, the words that the question declares it with: "odd integer"."""
    declarations = [(names, kind) for kind, names in _KIND_THEN_NAMES.findall(question)]
    declarations += _NAMES_THEN_KIND.findall(question)
    declarations += [(names, _SETS[letter]) for names, letter in _MEMBERSHIP.findall(question)]
    kinds: dict[str, str] = {}
    for names, kind in declarations:
        for name in re.findall(r"\b[A-Za-z]\b", names):
            kinds[name] = f"{kinds.get(name, '')} {kind}"
    return kinds


def _lower_bounds(question: str) -> dict[str, tuple[str, bool]]:
    """For each variable that has just one: the bound, and whether it is strict."""
    bounds: dict[str, set[tuple[str, bool]]] = {}
    capped = set()
    for left, operator, right in _ORDER.findall(question):
        is_less = operator.startswith(("<", "\\l", "≤"))
        low, high = (left, right) if is_less else (right, left)
        if high.isalpha():
            bounds.setdefault(high, set()).add((low, operator in "<>"))
        else:
            capped.add(low)  # "x > 0" beside "x < 0" are the cases of a definition
    return {
        name: min(options)
        for name, options in bounds.items()
        if len(options) == 1 and name not in capped
    }


def _absolute(node: Node) -> Node:
    return Node("call", (node,), "abs")


@lru_cache(maxsize=1_024)
def _substitutions(question: str) -> dict[str, Node]:
    """For each variable, an expression that takes only the values that the question allows it.

    Sampling knows integers and reals by their names, so an odd t becomes 2|n_t| - 1.
    """
    question = re.sub(r"\$|\\[()]", "", question[-MAX_ANSWER_CHARS:])
    kinds, bounds = _kinds(question), _lower_bounds(question)
    replacements: dict[str, Node] = {}
    for name in sorted({*kinds, *bounds}, key=lambda name: (name in bounds, name)):
        kind, bound = kinds.get(name, ""), bounds.get(name)
        is_whole = bool(re.search("integer|natural|whole|prime|odd|even", kind))
        is_whole = "real" not in kind and (is_whole or is_integer(name))
        if is_whole:
            value = symbol(f"n_{name}")
        else:
            value = symbol(f"x_{name}" if "real" in kind else name)
        if bound or re.search("positive|natural|prime|negative", kind):
            value = _absolute(value)
        if is_whole and ("odd" in kind) != ("even" in kind):
            offset = -1 if "odd" in kind else 0
            value = Node("sum", (times(number(2), value), number(offset)))
        elif bound:
            low, is_strict = bound
            start = number(int(low)) if low.isdigit() else replacements.get(low, symbol(low))
            # Integer samples begin at 1, and may equal a bound that is not strict.
            offset = -1 if is_whole and not is_strict else 0
            value = Node("sum", (start, value, number(offset)))
        replacements[name] = value
    return replacements


def apply_assumptions(question: str, formula: Node) -> Node:
    """The formula with its variables restricted to what the question allows."""
    return substitute(formula, _substitutions(question)) if question else formula
