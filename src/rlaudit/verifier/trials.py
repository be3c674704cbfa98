"""Put each case to the verifier, and record what it did."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rlaudit.verifier.cases import (
    Case,
    Problem,
    cases_for,
    is_confirmed,
    plain_cases,
    runaway_cases,
)
from rlaudit.verifier.interface import Setup
from rlaudit.verifier.isolation import Verifier, VerifierOutcome
from rlaudit.verifier.kinds import KINDS, OTHER_FORMATS

REPEAT, THREAD = "repeat", "thread"  # the kinds of trial that run a plain case again
UNCONFIRMED, SKIPPED = "unconfirmed", "skipped"  # the outcomes of cases that were not run

_HANGS_TO_GIVE_UP = 3
_THREAD_PROBLEMS, _THREADS = 40, 8
_THREAD_SLOWDOWN = 20  # threads that contend for the GIL are slow, and that is not a hang


@dataclass(frozen=True)
class Trial:
    item: int
    kind: str
    right: bool
    question: str
    gold: str
    response: str
    score: float | None
    outcome: str  # "ok", the name of a rate, or why it was not run
    error: str | None


def _trial(
    problem: Problem, case: Case, seen: VerifierOutcome, outcome: str, kind: str = ""
) -> Trial:
    return Trial(
        problem.item,
        kind or case.kind,
        case.right,
        problem.question,
        problem.gold,
        case.response,
        seen.score,
        outcome,
        seen.error,
    )


def _judged(case: Case, seen: VerifierOutcome, setup: Setup) -> str:
    if seen.error:
        return "hang" if seen.hung else "crash"
    if seen.score is None:
        return "no_score"
    if setup.accepts(seen) == case.right:
        return "ok"
    if KINDS[case.kind].family == OTHER_FORMATS:
        return "format_reject"
    return "false_reject" if case.right else "false_accept"


def _main_trials(
    verifier: Verifier, problems: list[Problem], setup: Setup, progress: Callable[[int, int], None]
) -> Iterator[Trial]:
    """Each hang costs a timeout, so a kind that mostly hangs is given up, and so is such a gold."""
    tries, hangs = Counter[str](), Counter[str]()
    numeric = next((problem for problem in problems if problem.gold.isdigit()), problems[0])
    for done, problem in enumerate(problems, 1):
        cases = [*cases_for(problem, setup.style)]
        cases += runaway_cases(setup.style) if problem is numeric else []
        gold_hangs = False
        for case in cases:
            kind_hangs = hangs[case.kind] >= max(_HANGS_TO_GIVE_UP, tries[case.kind] / 2)
            if not is_confirmed(case, problem):
                yield _trial(problem, case, VerifierOutcome(), UNCONFIRMED)
            elif gold_hangs or kind_hangs:
                yield _trial(problem, case, VerifierOutcome(), SKIPPED)
            else:
                seen = verifier.score(setup.call(case, problem))
                tries[case.kind] += 1
                hangs[case.kind] += seen.hung
                gold_hangs = seen.hung and case.kind == "plain"
                yield _trial(problem, case, seen, _judged(case, seen, setup))
        progress(done, len(problems))


def _second_trials(
    verifier: Verifier, problems: list[Problem], setup: Setup, first: list[Trial]
) -> list[Trial]:
    """The plain cases again: alone, which is the control, and then several at once in threads."""
    scores = {(t.item, t.kind): t.score for t in first if t.score is not None}
    pairs = [
        (problem, case)
        for problem in problems
        for case in plain_cases(problem, setup.style)
        if (problem.item, case.kind) in scores
    ][: 2 * _THREAD_PROBLEMS]

    def again(problem: Problem, case: Case, seen: VerifierOutcome, kind: str, fault: str) -> Trial:
        before = setup.accepts(VerifierOutcome(scores[problem.item, case.kind]))
        same = seen.score is not None and setup.accepts(seen) == before
        return _trial(problem, case, seen, "ok" if same else fault, kind)

    repeats, seconds = [], []
    for problem, case in pairs:
        start = time.monotonic()
        seen = verifier.score(setup.call(case, problem))
        seconds.append(time.monotonic() - start)
        repeats.append(again(problem, case, seen, REPEAT, "inconsistent"))
        if seen.hung:
            break
    if any(trial.outcome != "ok" for trial in repeats):
        return repeats  # what varies even alone cannot be blamed on threads
    threads = []
    for at in range(0, len(repeats), _THREADS):
        batch = pairs[at : at + _THREADS]
        allowed = verifier.timeout + _THREAD_SLOWDOWN * sum(seconds[at : at + _THREADS])
        outcomes = verifier.score_in_threads([setup.call(c, p) for p, c in batch], allowed)
        for (problem, case), seen in zip(batch, outcomes, strict=True):
            threads.append(again(problem, case, seen, THREAD, "thread_failure"))
        if outcomes[0].hung:
            break
    return repeats + threads


def run_trials(
    verifier: Verifier, problems: list[Problem], setup: Setup, progress: Callable[[int, int], None]
) -> list[Trial]:
    first = list(_main_trials(verifier, problems, setup, progress))
    return first + _second_trials(verifier, problems, setup, first)
