"""Learn from plain responses what a verifier expects, so that it is not blamed for our guess."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from statistics import fmean, median

from rlaudit.errors import InputError
from rlaudit.verifiers.cases import Case, Problem, plain_cases
from rlaudit.verifiers.conventions import Call
from rlaudit.verifiers.isolation import Outcome, Verifier
from rlaudit.verifiers.styles import STYLES, Style

_PROBLEMS = 8
_MAX_HANGS = 3
_USUAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class Setup:
    style: Style
    gold_as_written: bool  # it wants the bench's own value, such as a whole worked solution
    accept_above: float

    def call(self, case: Case, problem: Problem) -> Call:
        gold = problem.gold_as_written if self.gold_as_written else problem.gold
        return Call(case.response, gold, problem.question)

    def accepts(self, outcome: Outcome) -> bool:
        return outcome.score is not None and outcome.score > self.accept_above


def _plain_outcomes(
    verifier: Verifier, problems: list[Problem], setup: Setup
) -> dict[bool, list[Outcome]]:
    outcomes: dict[bool, list[Outcome]] = {True: [], False: []}
    for problem in problems:
        for case in plain_cases(problem, setup.style):
            outcomes[case.right].append(verifier.score(setup.call(case, problem)))
        if sum(outcome.hung for group in outcomes.values() for outcome in group) >= _MAX_HANGS:
            break
    return outcomes


def _threshold(right: list[Outcome], wrong: list[Outcome]) -> float:
    """Midway between what a right and a wrong answer earn, which may be a bonus for format."""
    high = max((outcome.score for outcome in right if outcome.score is not None), default=None)
    if high is None:
        return _USUAL_THRESHOLD
    lower = [o.score for o in wrong if o.score is not None and o.score < high]
    return (high + median(lower)) / 2 if lower else _USUAL_THRESHOLD


def calibrate(verifier: Verifier, problems: list[Problem], accept_above: float | None) -> Setup:
    """The first way of writing responses and golds in which it best tells right from wrong."""
    # Whole numbers, because a verifier that fails on those has not been understood.
    distinct = {problem.gold: problem for problem in problems}.values()
    sample = sorted(distinct, key=lambda problem: not problem.gold.isdigit())[:_PROBLEMS]
    sample = [problem for problem in sample if problem.gold.isdigit()] or sample
    differs = any(problem.gold_as_written != problem.gold for problem in sample)
    merits: dict[Setup, tuple[float, float]] = {}
    errors, hangs = Counter[str](), 0
    for style, as_written in product(STYLES, (False, True) if differs else (False,)):
        outcomes = _plain_outcomes(verifier, sample, Setup(style, as_written, _USUAL_THRESHOLD))
        right, wrong = outcomes[True], outcomes[False]
        errors.update(outcome.error or "it returned None" for outcome in right + wrong)
        hangs += sum(outcome.hung for outcome in right + wrong)
        if any(outcome.score is not None for outcome in right + wrong):
            threshold = _threshold(right, wrong) if accept_above is None else accept_above
            setup = Setup(style, as_written, threshold)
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
    return max(merits, key=lambda setup: merits[setup])
