"""Compares the mathematics of an answer with the gold's, taking the question into account."""

import re

from rlaudit.grading.equivalence.chains import (
    Contradiction,
    ReducedAnswer,
    without_conditions,
    without_working,
)
from rlaudit.grading.equivalence.choices import ASKS_FOR_AN_ORDER
from rlaudit.grading.equivalence.formulas import compare_formulas, equal_given
from rlaudit.grading.equivalence.intervals import describes_reals
from rlaudit.grading.equivalence.numeric.budget import one_budget
from rlaudit.grading.equivalence.orderings import compare_orderings
from rlaudit.grading.equivalence.parsing.parsed_answer import ParsedAnswer
from rlaudit.grading.equivalence.rounding import compare_rounded
from rlaudit.grading.equivalence.structures import equal, is_in_labelled_parts, stated_values
from rlaudit.grading.equivalence.syntax import (
    COLLECTIONS,
    Node,
    Undecidable,
    bare,
    contains,
    number,
    symbols,
    times,
)
from rlaudit.grading.equivalence.units import PERCENT, SCALES, is_unit, parse_unit
from rlaudit.grading.verdicts import Reason

_QUESTION_TAIL = 300  # characters: what is asked for comes last
_SCALE_SIZES = frozenset(SCALES.values())
# The unit in which the answer is wanted: "How many minutes", "in square feet".
_ASKED_UNIT = re.compile(r"\b(?:[Hh]ow many|in|number of) (?:more )?((?:square |cubic )?[a-z]{4,})")
_COUNTED_UNIT = re.compile(r"\b[Hh]ow many (?:more )?([a-z]{4,}) [^.?]*\?\W*$")
_ASKS_TO_ROUND = re.compile(
    r"nearest|\bround(?:ed|ing)?\b(?! (?:trip|table|robin))|decimal places?|significant (?:fig|dig)"
    r"|approximat|精确到|保留",
    re.I,
)
_ABOUT_PERCENT = re.compile(r"%|per ?cent|\brate\b|百分|率", re.I)
_IDENTITY = re.compile(r"(?<![A-Za-z])I(?![A-Za-z])")
_ABOUT_INTERVALS = re.compile(r"interval|inequalit|range of|\bdomain\b|取值范围|不等式|区间", re.I)


def _in_the_questions_terms(gold: Node, question: str) -> list[Node]:
    """A bare gold of 50 is 50 cents, or 50 million, where the question asks for those."""
    is_bare = gold.kind in ("number", "product")
    asked_units = _ASKED_UNIT.findall(question[-_QUESTION_TAIL:]) if is_bare else []
    forms = [
        Node("quantity", (gold,), unit) for unit in asked_units[-2:] if is_unit(unit.split()[-1])
    ]
    scales = [size for word, size in SCALES.items() if word in question] if is_bare else []
    return forms + [times(gold, number(size)) for size in scales]


def _contradicts_the_question(value: Node, gold: Node, question: str) -> bool:
    """Whether an answer equals a bare gold only by dropping a unit that the question rules out."""
    if value.kind != "quantity" or gold.kind != "number" or not (unit := parse_unit(value.value)):
        return False
    if unit == PERCENT:
        return not _ABOUT_PERCENT.search(question) and equal(bare(value), gold)
    match = _COUNTED_UNIT.search(question[-_QUESTION_TAIL:])
    asked_unit = parse_unit(match[1]) if match else None
    return bool(
        asked_unit and asked_unit.dimensions == unit.dimensions and asked_unit.size != unit.size
    )


def _has_a_spare_member(alternatives: Node, gold: Node) -> bool:
    """True of "x > 3 or x > 2" and "1, 2 or 1, 3", which equal a gold only as a union."""
    if gold.kind in COLLECTIONS and not describes_reals(gold):
        return len(alternatives.parts) > len(gold.parts)
    return len({equal(part, gold) for part in alternatives.parts}) > 1


def _is_out_of_order(tree: Node, gold: Node, question: str) -> bool:
    """For lists with the same members: whether the question asks for an order that differs."""
    if not ASKS_FOR_AN_ORDER.search(question) or len(tree.parts) != len(gold.parts):
        return False
    if any(part.kind == "relation" for part in tree.parts + gold.parts):
        return False  # named values match by name
    return not all(map(equal, tree.parts, gold.parts))


def _compare_equal(tree: Node, gold: Node, question: str) -> Reason | None:
    if not equal_given(question, tree, gold):
        return None
    if question and _contradicts_the_question(stated_values(tree)[0], gold, question):
        return Reason.INCOMPARABLE
    if tree.kind == "list" and tree.value == "or" and _has_a_spare_member(tree, gold):
        return Reason.HEDGED
    if tree.kind == gold.kind == "list" and _is_out_of_order(tree, gold, question):
        return Reason.DIFFERENT
    if tree.kind == "list" and gold.kind == "brackets" and len(gold.parts) == 2:
        if not symbols(tree) and _ABOUT_INTERVALS.search(question):
            return Reason.DIFFERENT  # the end points of (1, 4)
    return Reason.EQUIVALENT


def _in_base_ten(node: Node) -> Node:
    name = "log10" if node.value == "log" and len(node.parts) == 1 else node.value
    return Node(node.kind, tuple(map(_in_base_ten, node.parts)), name)


def _is_hedge(tree: Node, gold: Node) -> bool:
    if tree.kind != "list":
        return False
    if tree.value == "or" and gold.kind not in (*COLLECTIONS, "set_operation", "family"):
        return True
    return any(equal(part, gold) for part in tree.parts)


def _compare_unequal(answer: ReducedAnswer, tree: Node, gold: Node, question: str) -> Reason | None:
    """Any other relation between a tree and a gold that it does not equal as it stands."""
    if question:
        value = stated_values(tree)[0]
        if value.kind == "quantity" or (
            value.kind == "product" and any(part.value in _SCALE_SIZES for part in value.parts)
        ):
            if any(equal(value, form) for form in _in_the_questions_terms(gold, question)):
                return Reason.EQUIVALENT
    if contains(tree, "symbol") or contains(gold, "symbol"):
        if reason := compare_formulas(tree, gold, question):
            return reason
        if (unconditional := without_conditions(gold)) is not gold and equal(tree, unconditional):
            return Reason.INCOMPARABLE
    if any(equal(form, gold) for form in answer.other_forms):
        return Reason.AMBIGUOUS
    if is_in_labelled_parts(gold) and any(equal(tree, part) for part in gold.parts):
        return Reason.INCOMPARABLE  # the other parts may stand elsewhere in the response
    return Reason.HEDGED if _is_hedge(tree, gold) else None


def _is_contradictory_with_units(tree: Node) -> bool:
    """True of "17 = 29 m", which must not pass as an equation in m."""
    try:
        if contains(tree, "quantity") and tree.kind == "relation":
            ReducedAnswer(tree)
    except (Contradiction, Undecidable) as error:
        return isinstance(error, Contradiction)
    return False


@one_budget()
def compare_trees(answer: ParsedAnswer, gold: ParsedAnswer, question: str) -> Reason:
    """The first parse of each side decides, unless another pair of parses is equal."""
    pairs = [(answer_tree, gold_tree) for answer_tree in answer.trees for gold_tree in gold.trees]
    if "log" in answer.text or "log" in gold.text:  # natural, or to base ten
        pairs.append((_in_base_ten(pairs[0][0]), _in_base_ten(pairs[0][1])))
    elif len(answer.trees) > 1 and _is_contradictory_with_units(answer.trees[-1]):
        return Reason.HEDGED
    outcomes = []
    for answer_tree, gold_tree in pairs:
        try:
            outcome = _compare_pair(answer_tree, gold_tree, question)
        except Contradiction:
            outcome = Reason.HEDGED
        except Undecidable:
            outcome = Reason.INCOMPARABLE
        if outcome and outcome.equal:
            return outcome
        outcomes.append(outcome)
    if gold.trees[0].kind == "matrix" and _IDENTITY.search(answer.text):
        return Reason.INCOMPARABLE
    return outcomes[0] or compare_rounded(answer, gold) or Reason.DIFFERENT


def _compare_pair(answer_tree: Node, gold: Node, question: str) -> Reason | None:
    if answer_tree == gold:
        return Reason.EQUIVALENT
    if reason := compare_orderings(answer_tree, gold, question):
        return reason
    answer = ReducedAnswer(answer_tree)
    if answer.other_forms and _ASKS_TO_ROUND.search(question):
        answer = ReducedAnswer(answer_tree, rounded=True)
    tree = without_working(answer.tree, gold)
    return _compare_equal(tree, gold, question) or _compare_unequal(answer, tree, gold, question)
