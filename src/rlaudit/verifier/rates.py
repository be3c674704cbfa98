"""A verifier's error rates, overall and by kind of response."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from rlaudit.core.stats import Estimate, Sums, share
from rlaudit.verifier.responses.kinds import KINDS, OTHER_FORMATS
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


def _rate(trials: list[Trial], *outcomes: str) -> Estimate | None:
    """Clustered by item, since the cases of one gold fail together."""
    hits = Counter(trial.item for trial in trials if trial.outcome in outcomes)
    sums = Sums()
    for item, n in Counter(trial.item for trial in trials).items():
        y = hits[item]
        sums = sums.plus(Sums(clusters=1, y=y, n=n, yy=y * y, yn=y * n, nn=n * n))
    return share(sums)


def first_tries(trials: list[Trial]) -> list[Trial]:
    """One trial for each response that was sent to the verifier."""
    return [t for t in trials if t.kind in KINDS and t.outcome not in (UNCONFIRMED, SKIPPED)]


def accepts_nothing(trials: list[Trial]) -> bool:
    """Then its rejections say nothing of what it would accept in the format that it expects."""
    return not any(
        trial.outcome == ("ok" if trial.right else "false_accept") for trial in first_tries(trials)
    )


def _denominators(trials: list[Trial]) -> dict[str, list[Trial]]:
    """The trials among which each of `RATES` is counted."""
    sent = first_tries(trials)
    own_format = [trial for trial in sent if KINDS[trial.kind].family != OTHER_FORMATS]
    return {
        "false_accept": [trial for trial in sent if not trial.right],
        "false_reject": [trial for trial in own_format if trial.right],
        "format_reject": [trial for trial in sent if KINDS[trial.kind].family == OTHER_FORMATS],
        "crash": sent,
        "hang": sent,
        "no_score": sent,
        "inconsistent": [trial for trial in trials if trial.kind == REPEAT],
        "thread_failure": [trial for trial in trials if trial.kind == THREAD],
    }


def overall_rates(trials: list[Trial]) -> dict[str, Estimate | None]:
    """A rate is withheld, as None, where a zero would be no evidence that the verifier is sound."""
    nothing_accepted = accepts_nothing(trials)
    rates = {}
    for name, among in _denominators(trials).items():
        rate = _rate(among, name)
        if name in MISJUDGED:
            scored = sum(trial.score is not None for trial in among)
            is_vacuous = scored < len(among) / 2 or (name == "false_accept" and nothing_accepted)
        else:
            is_vacuous = name in ("inconsistent", "thread_failure") and nothing_accepted
        rates[name] = None if is_vacuous and rate and not rate.count else rate
    return rates


def rates_by_kind(trials: list[Trial]) -> list[KindResult]:
    nothing_accepted = accepts_nothing(trials)
    by_kind = defaultdict(list)
    for trial in first_tries(trials):
        by_kind[trial.kind].append(trial)
    results = []
    for name, kind in KINDS.items():
        if group := by_kind[name]:
            outcomes = Counter(trial.outcome for trial in group)
            rate = None if nothing_accepted and not kind.right else _rate(group, *MISJUDGED)
            failures = outcomes["crash"], outcomes["hang"], outcomes["no_score"]
            results.append(KindResult(name, kind.right, rate, *failures))
    return results


def count_not_run(trials: list[Trial]) -> dict[str, int]:
    return {why: sum(trial.outcome == why for trial in trials) for why in (UNCONFIRMED, SKIPPED)}
