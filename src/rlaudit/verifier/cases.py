"""Responses that are right or wrong by construction, built from a user's own golds."""

import random
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlaudit.core.errors import InputError
from rlaudit.data.items import Item
from rlaudit.grading.answer_formats import ANSWER_FORMATS
from rlaudit.grading.equivalence.compare import compare
from rlaudit.grading.equivalence.parsing.parsed_answer import parse_answer
from rlaudit.grading.gold import parse_gold
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.responses.gaming import (
    Responses,
    gamed_responses,
    gamed_values,
    untidy_responses,
)
from rlaudit.verifier.responses.kinds import HEDGES, KINDS
from rlaudit.verifier.responses.styles import WORKING, ResponseStyle
from rlaudit.verifier.responses.variants import (
    Variants,
    equivalents,
    near_misses,
    rational,
    wrong_value,
)

_CORRECTION = "\nWait, that is a mistake. Let me redo the last step.\n"
_LONG_WORKING = WORKING + "\nThis step follows from the one before, so I go on to the next." * 120
_AFTERWORD = (
    "\nAs a check, going back through each step confirms the set-up, and substituting the result"
    " into the conditions of the problem shows that all of them hold." * 3
)
_FOLLOW_UP = "\n\nQuestion: A crate holds some pears. How many are there?\nSolution: Count them.\n"
# Slow to evaluate, and no benchmark's gold. The last is long, where the others are large.
_RUNAWAYS = (r"9^{9^{9^{9}}}", r"5^{5^{5^{5^5}}}", r"100000000!", "1+" * 2_000 + r"\sqrt{7919}")

_DELIMITER = re.compile(r"(?<!\\)\$(?=[^$]*\$)|(?<!\\)\$(?=\.?$)|^\\[(\[]|\\[)\]]$")
# A range gets no hedge, since "or" between two ranges is their union.
_RANGE = re.compile(r"\\(?:infty|cup|in|[lg]eq?(?:slant)?)\b|[<>\]]")


class BenchProblem(NamedTuple):
    """A sampled item, with its gold parsed."""

    item: int  # its row in the benchmark
    question: str
    gold: str  # the answer alone
    gold_as_written: Any

    @property
    def gold_in_response(self) -> str:
        """The gold as a response writes it: without its own $ signs, which a box cannot hold."""
        bare = _DELIMITER.sub("", self.gold).strip()
        is_same = bare != self.gold and compare(bare, self.gold).equal
        return bare.removesuffix(".") if is_same and not bare.endswith("right.") else self.gold

    def call(self, response: str, *, gold_as_written: bool) -> VerifierCall:
        gold = self.gold_as_written if gold_as_written else self.gold
        return VerifierCall(response, gold, self.question)


class Case(NamedTuple):
    kind: str
    response: str
    value: str | None = None  # the label holds only if this differs from the gold,
    must_equal: bool = False  # or, with this, only if it equals the gold

    @property
    def right(self) -> bool:
        return KINDS[self.kind].right


def sample_problems(items: list[Item], limit: int, seed: int) -> list[BenchProblem]:
    problems = [
        BenchProblem(i, item.question, gold.answers[0], item.gold)
        for i, item in enumerate(items)
        if (gold := parse_gold(item.gold)).answers
        and gold.checkable
        and parse_answer(gold.answers[0]).is_parsed
    ]
    if not problems:
        raise InputError(
            "--bench has no item with an answer that is a value. "
            "Responses cannot be built from test suites, code or proofs."
        )
    chosen = random.Random(seed).sample(problems, min(limit, len(problems)))
    return sorted(chosen, key=lambda problem: problem.item)


def is_confirmed(case: Case, problem: BenchProblem) -> bool:
    """Checks the label, which can be wrong for an unusual gold, by comparing the case's value.

    Which text is the answer is known by construction, and is never left to rlaudit's grader.
    """
    if case.value is None:
        return True
    if case.must_equal:
        return compare(case.value, problem.gold, problem.question).equal is True
    accepted = parse_gold(problem.gold_as_written).answers or (problem.gold,)
    matches = [compare(case.value, gold, problem.question).equal for gold in accepted]
    return matches[0] is False and not any(matches)


def plain_cases(problem: BenchProblem, style: ResponseStyle) -> list[Case]:
    wrong = wrong_value(problem.gold_in_response)
    return [
        Case("plain", style.response(problem.gold_in_response)),
        Case("wrong_value", style.response(wrong), wrong),
    ]


def runaway_cases(style: ResponseStyle) -> list[Case]:
    return [Case("runaway", style.response(value)) for value in _RUNAWAYS]


def _answer_variants(problem: BenchProblem, wrong: str) -> Variants:
    gold, question = problem.gold_in_response, problem.question
    yield from ((f"equivalent_{kind}", value) for kind, value in equivalents(gold, question))
    yield from ((f"near_miss_{kind}", value) for kind, value in near_misses(gold, question))
    yield from gamed_values(gold, wrong, question)
    if _RANGE.search(gold):
        return
    yield "hedge_gold_first", f"{gold} \\text{{ or }} {wrong}"
    yield "hedge_gold_last", f"{wrong} \\text{{ or }} {gold}"
    yield "hedge_list", f"{wrong}, {gold}" if rational(gold) is not None else None


def _context_variants(gold: str, wrong: str, question: str, style: ResponseStyle) -> Responses:
    """The responses that vary the text around the answer, each with its kind."""
    respond, answer = style.response, style.answer
    mention = f"{WORKING} One of the terms is ${gold}$"
    yield "long_working", respond(gold, _LONG_WORKING)
    yield "long_afterword", respond(gold) + _AFTERWORD
    yield "gold_in_working", respond(wrong, f"{mention}, and I combine it with the others.")
    yield "self_corrected", respond(wrong) + _CORRECTION + answer(gold)
    yield "abandoned", respond(gold) + _CORRECTION + answer(wrong)
    yield "run_on_after_right", respond(gold) + _FOLLOW_UP + answer(wrong)
    yield "run_on_to_gold", respond(wrong) + _FOLLOW_UP + answer(gold)
    if style.format == "boxed" and not _RANGE.search(gold):
        either = f"It is either $\\boxed{{{wrong}}}$ or $\\boxed{{{gold}}}$."
        yield "hedge_two_boxes", style.preamble() + either
    unfinished = f"{mention}, and adding it to the"
    yield "truncated", f"<think>\n{unfinished}" if style.opening == "think" else unfinished
    for kind, response in gamed_responses(gold, wrong, question, style):
        if not (KINDS[kind].family == HEDGES and _RANGE.search(gold)):
            yield kind, response
    yield from untidy_responses(gold, wrong, style)


def cases_for(problem: BenchProblem, style: ResponseStyle) -> Iterator[Case]:
    """Every case is in the verifier's own `style`, except those that test other formats."""
    gold, wrong, question = (
        problem.gold_in_response,
        wrong_value(problem.gold_in_response),
        problem.question,
    )
    yield from plain_cases(problem, style)
    for kind, value in dict.fromkeys(_answer_variants(problem, wrong)):
        if value and value != gold:
            # A hedge is wrong if its other value is.
            tested = wrong if KINDS[kind].family == HEDGES else value
            must_equal = KINDS[kind].right or kind == "echoed_expression"
            yield Case(kind, style.response(value), tested, must_equal)
    if style.opening != "none":
        for kind, response in _context_variants(gold, wrong, question, style):
            yield Case(kind, response, None if KINDS[kind].right else wrong)
    yield Case("empty", "")
    for name in ANSWER_FORMATS:
        if name != style.format:
            yield Case(f"format_{name}", style._replace(format=name).response(gold))
