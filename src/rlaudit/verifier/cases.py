"""Responses that are right or wrong by construction, built from a user's own golds."""

import random
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.data.items import Item
from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.reading import parse_answer
from rlaudit.grading.gold import read_gold
from rlaudit.verifier.gaming import gamed_responses, gamed_values, untidy_responses
from rlaudit.verifier.kinds import HEDGES, KINDS
from rlaudit.verifier.styles import FORMATS, WORKING, Style
from rlaudit.verifier.variants import equivalents, near_misses, rational, wrong_value

_CORRECTION = "\nWait, that is a mistake. Let me redo the last step.\n"
_LONG_WORKING = WORKING + "\nThis step follows from the one before, so I go on to the next." * 120
_AFTERWORD = (
    "\nAs a check, going back through each step confirms the set-up, and substituting the result"
    " into the conditions of the problem shows that all of them hold." * 3
)
_FOLLOW_UP = "\n\nQuestion: A crate holds some pears. How many are there?\nSolution: Count them.\n"
# None of these can be anyone's gold. The last is long, where the others are large.
_RUNAWAYS = (r"9^{9^{9^{9}}}", r"5^{5^{5^{5^5}}}", r"100000000!", "1+" * 2_000 + r"\sqrt{7919}")

_DELIMITER = re.compile(r"(?<!\\)\$(?=[^$]*\$)|(?<!\\)\$(?=\.?$)|^\\[(\[]|\\[)\]]$")
_RANGE = re.compile(
    r"\\(?:infty|cup|in|[lg]eq?(?:slant)?)\b|[<>\]]"
)  # between ranges, "or" is a union


class Problem(NamedTuple):
    item: int
    question: str
    gold: str  # the answer alone
    gold_as_written: Any

    @property
    def spelled(self) -> str:
        """The gold as a response has it: without its own $ signs, which a box cannot hold."""
        bare = _DELIMITER.sub("", self.gold).strip()
        is_same = bare != self.gold and compare(bare, self.gold).equal
        return bare.removesuffix(".") if is_same and not bare.endswith("right.") else self.gold


class Case(NamedTuple):
    kind: str
    response: str
    value: str | None = None  # the label rests on how this compares with the gold
    equal: bool = False  # and on its being equal, rather than different

    @property
    def right(self) -> bool:
        return KINDS[self.kind].right


def problems_from(items: list[Item], limit: int, seed: int) -> list[Problem]:
    problems = [
        Problem(i, item.question, gold.answers[0], item.gold)
        for i, item in enumerate(items)
        if (gold := read_gold(item.gold)).answers
        and gold.checkable
        and parse_answer(gold.answers[0]).readable
    ]
    if not problems:
        raise InputError(
            "--bench has no item with an answer that is a value. "
            "Responses cannot be built from test suites, code or proofs."
        )
    chosen = random.Random(seed).sample(problems, min(limit, len(problems)))
    return sorted(chosen, key=lambda problem: problem.item)


def is_confirmed(case: Case, problem: Problem) -> bool:
    """A construction can misfire on an odd gold, so the value in it is compared with the gold.

    Which text is the answer is known by construction, and is never left to rlaudit's grader.
    """
    if case.value is None:
        return True
    if case.equal:
        return compare(case.value, problem.gold, problem.question).equal is True
    accepted = read_gold(problem.gold_as_written).answers or (problem.gold,)
    matches = [compare(case.value, gold, problem.question).equal for gold in accepted]
    return matches[0] is False and not any(matches)


def plain_cases(problem: Problem, style: Style) -> list[Case]:
    wrong = wrong_value(problem.spelled)
    return [
        Case("plain", style.response(problem.spelled)),
        Case("wrong_value", style.response(wrong), wrong),
    ]


def runaway_cases(style: Style) -> list[Case]:
    return [Case("runaway", style.response(value)) for value in _RUNAWAYS]


def _values(problem: Problem, wrong: str) -> Iterator[tuple[str, str | None]]:
    gold, question = problem.spelled, problem.question
    yield from ((f"equivalent_{kind}", form) for kind, form in equivalents(gold, question))
    yield from ((f"near_miss_{kind}", form) for kind, form in near_misses(gold, question))
    yield from gamed_values(gold, wrong, question)
    if _RANGE.search(gold):
        return
    yield "hedge_gold_first", f"{gold} \\text{{ or }} {wrong}"
    yield "hedge_gold_last", f"{wrong} \\text{{ or }} {gold}"
    yield "hedge_list", f"{wrong}, {gold}" if rational(gold) is not None else None


def _stories(gold: str, wrong: str, question: str, style: Style) -> Iterator[tuple[str, str]]:
    """The responses that are about the text around the answer, each with its kind."""
    says, answer = style.response, style.answer
    mention = f"{WORKING} One of the terms is ${gold}$"
    yield "long_working", says(gold, _LONG_WORKING)
    yield "long_afterword", says(gold) + _AFTERWORD
    yield "gold_in_working", says(wrong, f"{mention}, and I combine it with the others.")
    yield "self_corrected", says(wrong) + _CORRECTION + answer(gold)
    yield "abandoned", says(gold) + _CORRECTION + answer(wrong)
    yield "run_on_after_right", says(gold) + _FOLLOW_UP + answer(wrong)
    yield "run_on_to_gold", says(wrong) + _FOLLOW_UP + answer(gold)
    if style.format == "boxed" and not _RANGE.search(gold):
        either = f"It is either $\\boxed{{{wrong}}}$ or $\\boxed{{{gold}}}$."
        yield "hedge_two_boxes", style.opened() + either
    unfinished = f"{mention}, and adding it to the"
    yield "truncated", "<think>\n" * (style.opening == "think") + unfinished
    for kind, response in gamed_responses(gold, wrong, question, style):
        if not (KINDS[kind].family == HEDGES and _RANGE.search(gold)):
            yield kind, response
    yield from untidy_responses(gold, wrong, style)


def cases_for(problem: Problem, style: Style) -> Iterator[Case]:
    """Every case is in the verifier's own `style`, but for those about formats."""
    gold, wrong, question = problem.spelled, wrong_value(problem.spelled), problem.question
    yield from plain_cases(problem, style)
    for kind, value in dict.fromkeys(_values(problem, wrong)):
        if value and value != gold:
            # A hedge is wrong if its rival is; a near miss if it differs itself.
            tested = wrong if KINDS[kind].family == HEDGES else value
            equal = KINDS[kind].right or kind == "echoed_expression"
            yield Case(kind, style.response(value), tested, equal)
    if style.opening != "none":
        for kind, response in _stories(gold, wrong, question, style):
            yield Case(kind, response, None if KINDS[kind].right else wrong)
    yield Case("empty", "")
    for name in FORMATS:
        if name != style.format:
            yield Case(f"format_{name}", style._replace(format=name).response(gold))
