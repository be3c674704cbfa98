"""A verifier's rates in plain words."""

from collections import Counter, defaultdict
from typing import NamedTuple

from rlaudit.core.findings import Finding, Severity, counted, worst_first
from rlaudit.core.stats import Estimate
from rlaudit.verifier.advice import ADVICE
from rlaudit.verifier.kinds import KINDS
from rlaudit.verifier.result import MISJUDGED, accepts_nothing, first_tries, not_run
from rlaudit.verifier.trials import SKIPPED, UNCONFIRMED, Trial

_MAX_KINDS = 5


class _Words(NamedTuple):
    severity: Severity
    headline: str
    noun: str
    clear: str | None  # None where the absence is not worth a line
    why: str = ""


_WORDS = {
    "false_accept": _Words(
        "serious", "It accepted {}", "wrong response", "It accepted no wrong response"
    ),
    "thread_failure": _Words(
        "serious",
        "In threads, it failed on {}",
        "plain response",
        "It gave the same verdicts in threads",
        "It scored each of them on the main thread. verl and OpenRLHF call rewards from threads.",
    ),
    "hang": _Words("serious", "It hung on {}", "response", "It never hung"),
    "inconsistent": _Words(
        "serious",
        "It changed its verdict on {}",
        "plain response",
        None,
        "Each was sent twice. Since it varies alone, it was not tried in threads.",
    ),
    "crash": _Words("warning", "It crashed on {}", "response", "It never crashed"),
    "false_reject": _Words(
        "warning",
        "It rejected {}",
        "right response",
        "It rejected no right response in its own format",
    ),
    "no_score": _Words("note", "It gave no score to {}", "response", None),
    "format_reject": _Words(
        "note",
        "In other formats, it rejected {}",
        "right answer",
        "It rejected no right answer in other formats",
    ),
}


def _by_kind(failed: list[Trial], trials: list[Trial]) -> str:
    tried = Counter(trial.kind for trial in first_tries(trials))
    counts = Counter(trial.kind for trial in failed).most_common()
    parts = [f"{kind} {count:,} of {tried[kind]:,}" for kind, count in counts[:_MAX_KINDS]]
    if rest := counts[_MAX_KINDS:]:
        parts.append(f"and {counted(len(rest), 'more kind')}")
    return f"By kind: {', '.join(parts)}."


def _advice(failed: list[Trial]) -> str:
    """What to change, for the commonest kind first."""
    kinds_by_advice = defaultdict(list)
    for kind, _ in Counter(trial.kind for trial in failed).most_common():
        if kind in ADVICE:
            kinds_by_advice[ADVICE[kind]].append(kind)
    return "".join(
        f" For {', '.join(kinds)}: {advice}" for advice, kinds in kinds_by_advice.items()
    )


def _untried(trials: list[Trial]) -> str:
    """No false accept says nothing of the kinds that were not tried."""
    tried = {trial.kind for trial in first_tries(trials)}
    names = [name for name, kind in KINDS.items() if not kind.right and name not in tried]
    return (
        f" Not tried, as no sampled gold or format suits them: {', '.join(names)}." if names else ""
    )


def _finding(name: str, estimate: Estimate, trials: list[Trial]) -> Finding | None:
    words, failed = _WORDS[name], [trial for trial in trials if trial.outcome == name]
    if not failed:
        detail = f"In {counted(estimate.of or 0, 'trial')}."
        detail += _untried(trials) if name == "false_accept" else ""
        return Finding(name, "clear", words.clear, detail, estimate) if words.clear else None
    detail = words.why or _by_kind(failed, trials)
    detail += _advice(failed) if name in MISJUDGED else ""
    if errors := Counter(trial.error for trial in failed if trial.error).most_common(1):
        detail += f" Commonest error: {errors[0][0]}"
    headline = words.headline.format(counted(len(failed), words.noun))
    return Finding(name, words.severity, headline, detail, estimate)


def _caveats(trials: list[Trial], called_as: str) -> list[Finding]:
    found, left_out = [], not_run(trials)
    if accepts_nothing(trials):
        detail = (
            f"It may expect another format, gold or call than this one: {called_as}. So false "
            "accepts cannot be told. Wrap it in a function of (response, gold), or check "
            "--accept-above."
        )
        found.append(Finding("accepts_nothing", "serious", "It accepted nothing at all", detail))
    if count := left_out[SKIPPED]:
        detail = "They are of a kind or a gold on which it hung, so the rate of hangs is too low."
        found.append(Finding(SKIPPED, "warning", f"{counted(count, 'response')} not sent", detail))
    if count := left_out[UNCONFIRMED]:
        headline = f"{counted(count, 'response')} left out as doubtful"
        detail = "Their values could not be compared with the gold. They count in no rate."
        found.append(Finding(UNCONFIRMED, "note", headline, detail))
    return found


def findings_of(
    trials: list[Trial], rates: dict[str, Estimate | None], called_as: str
) -> list[Finding]:
    measured = (_finding(name, rate, trials) for name in _WORDS if (rate := rates[name]))
    caveats = _caveats(trials, called_as)
    serious = [caveat for caveat in caveats if caveat.severity == "serious"]
    others = [caveat for caveat in caveats if caveat.severity != "serious"]
    return worst_first([*serious, *filter(None, measured), *others])
