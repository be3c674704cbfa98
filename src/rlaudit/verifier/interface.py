"""Learn from plain responses what a verifier expects, so that it is not blamed for our guess."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product
from statistics import fmean

import polars as pl

from rlaudit.core.errors import InputError
from rlaudit.verifier.acceptance import AcceptanceRule, infer_rule
from rlaudit.verifier.cases import Case, Problem, plain_cases
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.isolation import Verifier, VerifierOutcome
from rlaudit.verifier.styles import STYLES, Style

_PROBLEMS = 8
_MAX_HANGS = 3


@dataclass(frozen=True)
class Setup:
    style: Style
    gold_as_written: bool  # it wants the bench's own value, such as a whole worked solution
    accept_above: float

    def call(self, case: Case, problem: Problem) -> VerifierCall:
        gold = problem.gold_as_written if self.gold_as_written else problem.gold
        return VerifierCall(case.response, gold, problem.question)

    def accepts(self, outcome: VerifierOutcome) -> bool:
        return outcome.score is not None and outcome.score > self.accept_above


def _plain_outcomes(
    verifier: Verifier, problems: list[Problem], setup: Setup
) -> dict[bool, list[VerifierOutcome]]:
    outcomes: dict[bool, list[VerifierOutcome]] = {True: [], False: []}
    for problem in problems:
        for case in plain_cases(problem, setup.style):
            outcomes[case.right].append(verifier.score(setup.call(case, problem)))
        if sum(outcome.hung for group in outcomes.values() for outcome in group) >= _MAX_HANGS:
            break
    return outcomes


def _rule(
    outcomes: dict[bool, list[VerifierOutcome]], accept_above: float | None
) -> AcceptanceRule:
    """The rule that `logs` would learn from these responses, which are alike in all but value."""
    rows = [(one.score, right) for right, group in outcomes.items() for one in group]
    scores = pl.DataFrame(rows, {"signal": pl.Float64, "right": pl.Boolean}, orient="row")
    return infer_rule(scores.with_columns(length=0, marks=0), accept_above)


def detect_interface(
    verifier: Verifier, problems: list[Problem], accept_above: float | None
) -> Setup:
    """The first way of writing responses and golds in which it best tells right from wrong."""
    # Whole numbers, because a verifier that fails on those has not been understood.
    distinct = {problem.gold: problem for problem in problems}.values()
    sample = sorted(distinct, key=lambda problem: not problem.gold.isdigit())[:_PROBLEMS]
    sample = [problem for problem in sample if problem.gold.isdigit()] or sample
    differs = any(problem.gold_as_written != problem.gold for problem in sample)
    merits: dict[Setup, tuple[float, float]] = {}
    errors, hangs = Counter[str](), 0
    for style, as_written in product(STYLES, (False, True) if differs else (False,)):
        outcomes = _plain_outcomes(verifier, sample, Setup(style, as_written, math.inf))
        right, wrong = outcomes[True], outcomes[False]
        errors.update(outcome.error or "it returned None" for outcome in right + wrong)
        hangs += sum(outcome.hung for outcome in right + wrong)
        if any(outcome.score is not None for outcome in right + wrong):
            setup = Setup(style, as_written, _rule(outcomes, accept_above).accept_above)
            hits, slips = (fmean(map(setup.accepts, group)) for group in (right, wrong))
            merits[setup] = hits - slips, hits
            if hits - slips == 1:
                break
        if hangs >= _MAX_HANGS:
            break
    if not merits:
        raise InputError(
            f"{verifier.spec} gave no score to any plain response: {errors.most_common(1)[0][0]}. "
            f"It was called as: {verifier.convention()}."
        )
    readable = [setup for setup in merits if setup.accept_above < math.inf]
    if not readable:
        raise InputError(
            f"The scores of {verifier.spec} do not part right answers from wrong ones, so it is "
            "not known which it accepts. Say so with --accept-above."
        )
    return max(readable, key=lambda setup: merits[setup])
