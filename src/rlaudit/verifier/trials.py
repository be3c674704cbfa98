"""Send each case to the verifier, and record what it did."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rlaudit.verifier.cases import (
    BenchProblem,
    Case,
    cases_for,
    is_confirmed,
    plain_cases,
    runaway_cases,
)
from rlaudit.verifier.conventions import VerifierCall
from rlaudit.verifier.interface import VerifierInterface
from rlaudit.verifier.isolation import Verifier, VerifierOutcome
from rlaudit.verifier.responses.kinds import KINDS, OTHER_FORMATS

REPEAT, THREAD = "repeat", "thread"  # the kinds of trial that send a plain case again
UNCONFIRMED, SKIPPED = "unconfirmed", "skipped"  # the outcomes of cases that were not sent

# Round numbers that bound the run time.
_HANGS_TO_GIVE_UP = 3
_MAX_RETESTS, _THREADS = 80, 8
_THREAD_SLOWDOWN = 20  # threads that contend for the GIL are slow, and that is not a hang
_NOT_SENT = VerifierOutcome()


@dataclass(frozen=True)
class Trial:
    """One row of cases.parquet."""

    item: int
    kind: str
    right: bool
    question: str
    gold: str
    response: str
    score: float | None
    outcome: str  # "ok", the name of a rate, or why it was not sent
    error: str | None


def _trial(problem: BenchProblem, case: Case, reply: VerifierOutcome, outcome: str) -> Trial:
    return Trial(
        item=problem.item,
        kind=case.kind,
        right=case.right,
        question=problem.question,
        gold=problem.gold,
        response=case.response,
        score=reply.score,
        outcome=outcome,
        error=reply.error,
    )


def _classify(case: Case, reply: VerifierOutcome, interface: VerifierInterface) -> str:
    if reply.error:
        return "hang" if reply.hung else "crash"
    if reply.score is None:
        return "no_score"
    if interface.rule.accepts(reply.score) == case.right:
        return "ok"
    if KINDS[case.kind].family == OTHER_FORMATS:
        return "format_reject"
    return "false_reject" if case.right else "false_accept"


def _test_cases(
    verifier: Verifier,
    problems: list[BenchProblem],
    interface: VerifierInterface,
    progress: Callable[[int, int], None],
) -> Iterator[Trial]:
    """Each hang costs a timeout, so a kind that mostly hangs is skipped, and so is such a gold."""
    calls, hangs = Counter[str](), Counter[str]()
    first_numeric = next((problem for problem in problems if problem.gold.isdigit()), problems[0])
    for done, problem in enumerate(problems, 1):
        cases = [*cases_for(problem, interface.style)]
        if problem is first_numeric:
            cases += runaway_cases(interface.style)
        gold_hangs = False
        for case in cases:
            kind_hangs = hangs[case.kind] >= max(_HANGS_TO_GIVE_UP, calls[case.kind] / 2)
            if not is_confirmed(case, problem):
                yield _trial(problem, case, _NOT_SENT, UNCONFIRMED)
            elif gold_hangs or kind_hangs:
                yield _trial(problem, case, _NOT_SENT, SKIPPED)
            else:
                reply = verifier.score(interface.call(case, problem))
                calls[case.kind] += 1
                hangs[case.kind] += reply.hung
                gold_hangs = reply.hung and case.kind == "plain"
                yield _trial(problem, case, reply, _classify(case, reply, interface))
        progress(done, len(problems))


class _Retest(NamedTuple):
    """A plain case that got a score, and is sent again."""

    call: VerifierCall
    first: Trial

    def trial(self, kind: str, reply: VerifierOutcome, interface: VerifierInterface) -> Trial:
        accepts = interface.rule.accepts
        is_same = reply.score is not None and accepts(reply.score) == accepts(self.first.score)
        fault = "inconsistent" if kind == REPEAT else "thread_failure"
        outcome = "ok" if is_same else fault
        return replace(self.first, kind=kind, score=reply.score, outcome=outcome, error=reply.error)


def _retests(
    problems: list[BenchProblem], interface: VerifierInterface, trials: list[Trial]
) -> list[_Retest]:
    scored = {(trial.item, trial.kind): trial for trial in trials if trial.score is not None}
    return [
        _Retest(interface.call(case, problem), scored[problem.item, case.kind])
        for problem in problems
        for case in plain_cases(problem, interface.style)
        if (problem.item, case.kind) in scored
    ][:_MAX_RETESTS]


def _test_consistency(
    verifier: Verifier, retests: list[_Retest], interface: VerifierInterface
) -> list[Trial]:
    """Sends them one at a time, which is the control, and then several at once in threads."""
    trials, seconds = [], []
    for retest in retests:
        start = time.monotonic()
        reply = verifier.score(retest.call)
        seconds.append(time.monotonic() - start)
        trials.append(retest.trial(REPEAT, reply, interface))
        if reply.hung:
            break
    if any(trial.outcome != "ok" for trial in trials):
        return trials  # it varies without threads too, so they cannot be blamed
    for offset in range(0, len(retests), _THREADS):
        batch = retests[offset : offset + _THREADS]
        timeout = verifier.timeout + _THREAD_SLOWDOWN * sum(seconds[offset : offset + _THREADS])
        replies = verifier.score_in_threads([retest.call for retest in batch], timeout)
        for retest, reply in zip(batch, replies, strict=True):
            trials.append(retest.trial(THREAD, reply, interface))
        if replies[0].hung:
            break
    return trials


def run_trials(
    verifier: Verifier,
    problems: list[BenchProblem],
    interface: VerifierInterface,
    progress: Callable[[int, int], None],
) -> list[Trial]:
    trials = list(_test_cases(verifier, problems, interface, progress))
    return trials + _test_consistency(verifier, _retests(problems, interface, trials), interface)
