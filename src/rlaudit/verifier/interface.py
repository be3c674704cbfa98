"""Detect the response format, gold format and score scale that a verifier expects.

Without this, a verifier would be blamed for rejecting responses in a format that it never parses.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import NamedTuple

import polars as pl

from rlaudit.core.errors import InputError
from rlaudit.verifier.acceptance import AcceptanceRule, infer_rule
from rlaudit.verifier.cases import BenchProblem, Case, plain_cases
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.isolation import Verifier, VerifierOutcome
from rlaudit.verifier.responses.styles import STYLES, ResponseStyle

# Round numbers that keep detection quick: every style may be tried, and a hang costs a timeout.
_MAX_PROBLEMS = 8
_MAX_HANGS = 3


@dataclass(frozen=True)
class VerifierInterface:
    style: ResponseStyle
    gold_as_written: bool  # it expects the benchmark's own value, such as a whole worked solution
    rule: AcceptanceRule

    @property
    def accept_above(self) -> float:
        return self.rule.accept_above

    def call(self, case: Case, problem: BenchProblem) -> VerifierCall:
        return problem.call(case.response, gold_as_written=self.gold_as_written)


class _PlainOutcomes(NamedTuple):
    """What the verifier gave the plain right and the plain wrong response of each problem."""

    right: list[VerifierOutcome]
    wrong: list[VerifierOutcome]

    @property
    def all(self) -> list[VerifierOutcome]:
        return self.right + self.wrong

    @property
    def hangs(self) -> int:
        return sum(outcome.hung for outcome in self.all)

    def infer_rule(self, accept_above: float | None) -> AcceptanceRule:
        """The responses differ only in their value, so length and format explain no score."""
        rows = [(outcome.score, True) for outcome in self.right]
        rows += [(outcome.score, False) for outcome in self.wrong]
        scores = pl.DataFrame(rows, {"signal": pl.Float64, "right": pl.Boolean}, orient="row")
        return infer_rule(scores.with_columns(length=0, marks=0), accept_above)


class _ScoredInterface(NamedTuple):
    interface: VerifierInterface
    separation: float  # the true positive rate less the false positive rate
    true_positive_rate: float


def _easiest(problems: list[BenchProblem]) -> list[BenchProblem]:
    """Those with whole-number golds, if any: every verifier gets these right in its own format."""
    distinct = list({problem.gold: problem for problem in problems}.values())
    whole_numbers = [problem for problem in distinct if problem.gold.isdigit()]
    return (whole_numbers or distinct)[:_MAX_PROBLEMS]


def _score_plain_cases(
    verifier: Verifier, problems: list[BenchProblem], style: ResponseStyle, gold_as_written: bool
) -> _PlainOutcomes:
    outcomes = _PlainOutcomes([], [])
    for problem in problems:
        for case in plain_cases(problem, style):
            outcome = verifier.score(problem.call(case.response, gold_as_written=gold_as_written))
            (outcomes.right if case.right else outcomes.wrong).append(outcome)
        if outcomes.hangs >= _MAX_HANGS:
            break
    return outcomes


def _score_interface(interface: VerifierInterface, outcomes: _PlainOutcomes) -> _ScoredInterface:
    tpr = fmean(interface.rule.accepts(outcome.score) for outcome in outcomes.right)
    fpr = fmean(interface.rule.accepts(outcome.score) for outcome in outcomes.wrong)
    return _ScoredInterface(interface, tpr - fpr, tpr)


def detect_interface(
    verifier: Verifier, problems: list[BenchProblem], accept_above: float | None
) -> VerifierInterface:
    """The first way of writing responses and golds in which it best separates right from wrong."""
    problems = _easiest(problems)
    gold_choices = [False]
    if any(problem.gold_as_written != problem.gold for problem in problems):
        gold_choices.append(True)
    candidates: list[_ScoredInterface] = []
    errors, hangs = Counter[str](), 0
    for style, gold_as_written in product(STYLES, gold_choices):
        outcomes = _score_plain_cases(verifier, problems, style, gold_as_written)
        errors.update(outcome.error or "it returned None" for outcome in outcomes.all)
        hangs += outcomes.hangs
        if any(outcome.score is not None for outcome in outcomes.all):
            rule = outcomes.infer_rule(accept_above)
            candidates.append(
                _score_interface(VerifierInterface(style, gold_as_written, rule), outcomes)
            )
            if candidates[-1].separation == 1:
                break
        if hangs >= _MAX_HANGS:
            break
    if not candidates:
        raise InputError(
            f"{verifier.spec} gave no score to any plain response: {errors.most_common(1)[0][0]}. "
            f"It was called as: {verifier.convention()}."
        )
    usable = [candidate for candidate in candidates if candidate.interface.rule.has_threshold]
    if not usable:
        raise InputError(
            f"The scores of {verifier.spec} do not separate right answers from wrong ones, so it "
            "is not known which it accepts. Give a threshold with --accept-above."
        )
    best = max(usable, key=lambda candidate: (candidate.separation, candidate.true_positive_rate))
    return best.interface
