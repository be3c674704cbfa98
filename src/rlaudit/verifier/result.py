"""Sum a verifier's trials up: its rates, overall and by kind of response."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from rlaudit.core.findings import Finding
from rlaudit.core.result import Result
from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.verifier.kinds import KINDS, OTHER_FORMATS
from rlaudit.verifier.trials import REPEAT, SKIPPED, THREAD, UNCONFIRMED, Trial

MISJUDGED = ("false_accept", "false_reject", "format_reject")
RATES = (*MISJUDGED, "crash", "hang", "no_score", "inconsistent", "thread_failure")


@dataclass(frozen=True)
class KindResult:
    kind: str
    right: bool
    misjudged: Estimate | None  # accepted though wrong, or rejected though right
    crashes: int
    hangs: int
    no_score: int


@dataclass(frozen=True)
class VerifierResult(Result):
    verifier: str
    called_as: str
    items: int
    native_format: str
    opening: str
    gold_as_written: bool
    accept_above: float
    findings: list[Finding]
    rates: dict[str, Estimate | None]
    kinds: list[KindResult]
    not_run: dict[str, int]
    trials: list[Trial]


def _rate(trials: list[Trial], *outcomes: str) -> Estimate | None:
    """Clustered by item, since the cases of one gold fail together."""
    hits = Counter(trial.item for trial in trials if trial.outcome in outcomes)
    sums = Sums()
    for item, n in Counter(trial.item for trial in trials).items():
        sums = sums.plus(Sums(1, hits[item], n, hits[item] ** 2, hits[item] * n, n * n))
    return share(sums)


def first_tries(trials: list[Trial]) -> list[Trial]:
    """One trial for each response that was put to the verifier."""
    return [t for t in trials if t.kind in KINDS and t.outcome not in (UNCONFIRMED, SKIPPED)]


def accepts_nothing(trials: list[Trial]) -> bool:
    """Then its rejections say nothing of what it would accept in the form that it expects."""
    return not any(
        trial.outcome == ("ok" if trial.right else "false_accept") for trial in first_tries(trials)
    )


def rates_of(trials: list[Trial]) -> dict[str, Estimate | None]:
    tried = first_tries(trials)
    own_format = [trial for trial in tried if KINDS[trial.kind].family != OTHER_FORMATS]
    among = dict.fromkeys(("crash", "hang", "no_score"), tried) | {
        "false_accept": [trial for trial in tried if not trial.right],
        "false_reject": [trial for trial in own_format if trial.right],
        "format_reject": [trial for trial in tried if KINDS[trial.kind].family == OTHER_FORMATS],
        "inconsistent": [trial for trial in trials if trial.kind == REPEAT],
        "thread_failure": [trial for trial in trials if trial.kind == THREAD],
    }
    rates = {name: _rate(among[name], name) for name in RATES}
    for name in MISJUDGED:  # that it misjudged none says little if it scored few
        scored = sum(trial.score is not None for trial in among[name])
        if (rate := rates[name]) and not rate.count and 2 * scored < len(among[name]):
            rates[name] = None
    if accepts_nothing(trials):
        rates["false_accept"] = None
        rates |= {
            name: None
            for name in ("inconsistent", "thread_failure")
            if (rate := rates[name]) and not rate.count
        }
    return rates


def kinds_of(trials: list[Trial]) -> list[KindResult]:
    by_kind, blind = defaultdict(list), accepts_nothing(trials)
    for trial in first_tries(trials):
        by_kind[trial.kind].append(trial)
    results = []
    for name, kind in KINDS.items():
        if group := by_kind[name]:
            outcomes = Counter(trial.outcome for trial in group)
            rate = None if blind and not kind.right else _rate(group, *MISJUDGED)
            failures = outcomes["crash"], outcomes["hang"], outcomes["no_score"]
            results.append(KindResult(name, kind.right, rate, *failures))
    return results


def not_run(trials: list[Trial]) -> dict[str, int]:
    return {why: sum(trial.outcome == why for trial in trials) for why in (UNCONFIRMED, SKIPPED)}
