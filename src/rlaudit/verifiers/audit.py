"""Score a verifier on responses whose truth is known."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from rlaudit.answers.gold import read_gold
from rlaudit.answers.grading import grade
from rlaudit.data.items import Item
from rlaudit.errors import InputError
from rlaudit.findings import Finding, counted, worst_first
from rlaudit.output import REPORT
from rlaudit.stats import Estimate, Sums, share
from rlaudit.verifiers.cases import FORMATS, RUNAWAYS, Case, cases_for, near_miss, plain_cases
from rlaudit.verifiers.conventions import Call
from rlaudit.verifiers.isolation import Outcome, Verifier

RATES = ("false_accept", "false_reject", "format_reject", "crash", "hang", "thread_failure")
_CALIBRATION_ITEMS = 12
_THREAD_ITEMS = 20
_MAX_HANGS_PER_KIND = 2


class _Problem(NamedTuple):
    item: int
    question: str
    gold: str
    wrong: str


@dataclass(frozen=True)
class Trial:
    item: int
    kind: str
    right: bool
    gold: str
    response: str
    score: float | None
    outcome: str  # "ok", or one of RATES
    error: str | None


@dataclass(frozen=True)
class KindResult:
    kind: str
    right: bool
    errors: Estimate | None


@dataclass(frozen=True)
class VerifierAudit:
    out: Path
    verifier: str
    items: int
    native_format: str
    accept_above: float
    rates: dict[str, Estimate | None]
    kinds: list[KindResult]
    findings: list[Finding]
    trials: list[Trial]
    conditions: dict[str, bool | None]

    @property
    def report(self) -> Path:
        return self.out / REPORT


def problems_from(items: list[Item], limit: int, seed: int) -> list[_Problem]:
    golds = [(i, item.question, read_gold(item.gold).answers) for i, item in enumerate(items)]
    usable = [(i, question, answers[0]) for i, question, answers in golds if answers]
    if not usable:
        raise InputError("--bench has no item with an answer.")
    chosen = sorted(random.Random(seed).sample(usable, min(limit, len(usable))))
    return [_Problem(i, question, gold, near_miss(gold) or "17") for i, question, gold in chosen]


def _is_certain(case: Case, problem: _Problem) -> bool:
    """A construction can misfire on an odd gold, so rlaudit's grader must agree with its label."""
    verdict = grade(case.response, problem.gold).verdict
    return verdict == "correct" if case.right else verdict in ("wrong", "no_answer")


def calibrate(verifier: Verifier, problems: list[_Problem]) -> tuple[str, float]:
    """The format in which the verifier best tells right from wrong, and the score between them."""
    gaps, errors = {}, Counter[str]()
    sample = sorted(problems, key=lambda p: not p.gold.isdigit())[:_CALIBRATION_ITEMS]
    for name, show in FORMATS.items():
        scores = defaultdict(list)
        for problem in sample:
            for case in plain_cases(problem.gold, problem.wrong, show):
                outcome = verifier.score(Call(case.response, problem.gold, problem.question))
                errors[outcome.error or ""] += 1
                if outcome.score is not None:
                    scores[case.right].append(outcome.score)
                if errors["hung"] > _MAX_HANGS_PER_KIND and not gaps and not scores:
                    raise InputError(
                        f"{verifier.spec} gave no reply within --timeout on plain responses."
                    )
        if scores[True] and scores[False]:
            high, low = max(scores[True]), median(scores[False])
            gaps[name] = (
                fmean(scores[True]) - fmean(scores[False]),
                (high + low) / 2 if high > low else 0.5,
            )
    if not gaps:
        reason = errors.most_common(1)[0][0] or "it returned None"
        raise InputError(f"{verifier.spec} gave no score to any plain response ({reason}).")
    native = max(gaps, key=lambda name: gaps[name][0])
    return native, gaps[native][1]


def _judged(case: Case, outcome: Outcome, accept_above: float) -> str:
    if outcome.error:
        return "hang" if outcome.hung else "crash"
    if (outcome.score is not None and outcome.score > accept_above) == case.right:
        return "ok"
    if case.kind.startswith("format_"):
        return "format_reject"
    return "false_reject" if case.right else "false_accept"


def run_trials(
    verifier: Verifier,
    problems: list[_Problem],
    native: str,
    accept_above: float,
    progress: Callable[[int, int], None],
) -> Iterator[Trial]:
    hangs = Counter[str]()
    for done, problem in enumerate(problems):
        cases = [
            case
            for case in cases_for(problem.gold, problem.wrong, native)
            if _is_certain(case, problem)
        ]
        if done < len(RUNAWAYS):
            cases.append(Case("runaway", False, FORMATS[native](RUNAWAYS[done])))
        for case in cases:
            if hangs[case.kind] >= _MAX_HANGS_PER_KIND:
                continue
            call = Call(case.response, problem.gold, problem.question)
            outcome = verifier.score(call)
            hangs[case.kind] += outcome.hung
            result = _judged(case, outcome, accept_above)
            yield Trial(
                problem.item,
                case.kind,
                case.right,
                problem.gold,
                case.response,
                outcome.score,
                result,
                outcome.error,
            )
            if (
                case.kind == "plain"
                and done < _THREAD_ITEMS
                and not outcome.error
                and hangs["thread"] < _MAX_HANGS_PER_KIND
            ):
                again = verifier.score(call, in_thread=True)
                hangs["thread"] += again.hung
                result = "ok" if again == outcome else "thread_failure"
                yield Trial(
                    problem.item,
                    "thread",
                    True,
                    problem.gold,
                    case.response,
                    again.score,
                    result,
                    again.error,
                )
        progress(done + 1, len(problems))


def _rate(trials: list[Trial], outcomes: tuple[str, ...]) -> Estimate | None:
    """Clustered by item, since the cases of one gold fail together."""
    counts, hits = (
        Counter(t.item for t in trials),
        Counter(t.item for t in trials if t.outcome in outcomes),
    )
    sums = Sums()
    for item, n in counts.items():
        sums = sums.plus(Sums(1, hits[item], n, hits[item] ** 2, hits[item] * n, n * n))
    return share(sums)


def rates_of(trials: list[Trial]) -> dict[str, Estimate | None]:
    main = [trial for trial in trials if trial.kind != "thread"]
    scored = [trial for trial in main if not trial.error]
    among = {
        "false_accept": [t for t in scored if not t.right],
        "false_reject": [t for t in scored if t.right and not t.kind.startswith("format_")],
        "format_reject": [t for t in scored if t.kind.startswith("format_")],
        "crash": main,
        "hang": main,
        "thread_failure": [trial for trial in trials if trial.kind == "thread"],
    }
    return {name: _rate(among[name], (name,)) for name in RATES}


def kinds_of(trials: list[Trial]) -> list[KindResult]:
    by_kind = defaultdict(list)
    for trial in trials:
        by_kind[trial.kind].append(trial)
    kinds = [
        KindResult(kind, group[0].right, _rate(group, RATES)) for kind, group in by_kind.items()
    ]
    return sorted(kinds, key=lambda k: (-(k.errors.value if k.errors else 0), k.kind))


_WORDS = {
    "false_accept": (
        "serious",
        "It accepted {}",
        "wrong response",
        "It accepted no wrong response",
    ),
    "thread_failure": (
        "serious",
        "In a thread, it failed on {}",
        "plain response",
        "It works in a thread",
    ),
    "hang": ("serious", "It hung on {}", "response", "It never hung"),
    "crash": ("warning", "It crashed on {}", "response", "It never crashed"),
    "false_reject": (
        "warning",
        "It rejected {}",
        "right response",
        "It rejected no right response in its own format",
    ),
    "format_reject": (
        "note",
        "In other formats, it rejected {}",
        "right answer",
        "It reads every format",
    ),
}


def findings_of(trials: list[Trial], rates: dict[str, Estimate | None]) -> list[Finding]:
    found = []
    for name, (severity, headline, noun, clear) in _WORDS.items():
        estimate, failed = rates[name], [trial for trial in trials if trial.outcome == name]
        if not failed:
            found += (
                [
                    Finding(
                        name, "clear", clear, f"In {counted(estimate.of or 0, 'trial')}.", estimate
                    )
                ]
                if estimate
                else []
            )
            continue
        kinds = Counter(trial.kind.replace("_", " ") for trial in failed).most_common(6)
        detail = "Kinds: " + ", ".join(f"{kind} ({count:,})" for kind, count in kinds) + "."
        if name == "thread_failure":
            detail = "verl and OpenRLHF call rewards from threads."
        if name != "hang" and failed[0].error:
            detail += f" First error: {failed[0].error}"
        found.append(
            Finding(name, severity, headline.format(counted(len(failed), noun)), detail, estimate)
        )  # type: ignore[arg-type]
    return worst_first(found)
