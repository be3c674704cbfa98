"""The findings of `rlaudit verifier`."""

from collections import Counter
from typing import NamedTuple

from rlaudit.core.findings import Finding, Severity, counted, worst_first
from rlaudit.core.stats import Estimate
from rlaudit.verifier.advice import ADVICE
from rlaudit.verifier.rates import MISJUDGED, accepts_nothing, count_not_run, first_tries
from rlaudit.verifier.responses.kinds import KINDS
from rlaudit.verifier.trials import SKIPPED, UNCONFIRMED, Trial

_LISTED_KINDS = 4


class _RateWording(NamedTuple):
    severity: Severity
    headline: str  # {} stands for the count of `noun`
    noun: str
    all_clear: str | None  # the headline if there is none; None if that is not worth a line
    detail: str = ""  # in place of the counts by kind


_WORDING = {
    "false_accept": _RateWording(
        "serious", "It accepted {}", "wrong response", "It accepted no wrong response"
    ),
    "thread_failure": _RateWording(
        "serious",
        "In threads, it failed on {}",
        "plain response",
        "It gave the same verdicts in threads",
        "On the main thread, it had no trouble with the same responses. But verl and OpenRLHF call "
        "reward functions from other threads.",
    ),
    "hang": _RateWording("serious", "It hung on {}", "response", "It never hung"),
    "inconsistent": _RateWording(
        "serious",
        "It changed its verdict on {}",
        "plain response",
        None,
        "Each was sent twice. Since its verdicts vary without threads, it was not tested in them.",
    ),
    "crash": _RateWording("warning", "It crashed on {}", "response", "It never crashed"),
    "false_reject": _RateWording(
        "warning",
        "It rejected {}",
        "right response",
        "It rejected no right response in its own format",
    ),
    "no_score": _RateWording("note", "It gave no score to {}", "response", None),
    "format_reject": _RateWording(
        "note",
        "In other formats, it rejected {}",
        "right answer",
        "It rejected no right answer in other formats",
    ),
}


def _commonest_kinds(failed: list[Trial], trials: list[Trial], *, with_advice: bool) -> list[str]:
    """A line for each, with what to change."""
    sent = Counter(trial.kind for trial in first_tries(trials))
    counts = Counter(trial.kind for trial in failed).most_common()
    lines, last_advice = [], None
    for kind, count in counts[:_LISTED_KINDS]:
        line = f"{count:,} of {sent[kind]:,}: {KINDS[kind].description} ({kind})."
        if with_advice and kind in ADVICE:
            line += f" Fix: {'as above.' if ADVICE[kind] == last_advice else ADVICE[kind]}"
        last_advice = ADVICE.get(kind)
        lines.append(line)
    if rest := counts[_LISTED_KINDS:]:
        lines.append(f"The verifier's report has {counted(len(rest), 'more kind')}.")
    return lines


def _untried_wrong_kinds(trials: list[Trial]) -> list[str]:
    tried = {trial.kind for trial in first_tries(trials)}
    return [name for name, kind in KINDS.items() if not kind.right and name not in tried]


def _all_clear(name: str, rate: Estimate, trials: list[Trial]) -> Finding | None:
    headline = _WORDING[name].all_clear
    if headline is None:
        return None
    detail = f"In {counted(rate.of or 0, 'trial')}."
    if name in ("crash", "hang") and any(trial.outcome == "thread_failure" for trial in trials):
        headline += " on the main thread"
        detail += " Its failures in other threads are counted apart."
    untried = _untried_wrong_kinds(trials) if name == "false_accept" else []
    if untried:  # the all-clear does not cover these
        detail += " Not tried, as no sampled gold or format suits them:"
        detail += "".join(f"\n{KINDS[kind].description} ({kind})." for kind in untried)
    return Finding(name, "clear", headline, detail, rate)


def _rate_finding(name: str, rate: Estimate, trials: list[Trial]) -> Finding | None:
    wording, failed = _WORDING[name], [trial for trial in trials if trial.outcome == name]
    if not failed:
        return _all_clear(name, rate, trials)
    lines = [wording.detail]
    if not wording.detail:
        lines = _commonest_kinds(failed, trials, with_advice=name in MISJUDGED)
    if errors := Counter(trial.error for trial in failed if trial.error).most_common(1):
        lines.append(f"Most common error: {errors[0][0]}")
    headline = wording.headline.format(counted(len(failed), wording.noun))
    return Finding(name, wording.severity, headline, "\n".join(lines), rate)


def _nothing_accepted(called_as: str) -> Finding:
    detail = (
        f"It may expect another answer format, gold or calling convention than this: {called_as}. "
        "So its rate of false accepts cannot be measured. Wrap it in a function of "
        "(response, gold), or check --accept-above."
    )
    return Finding("accepts_nothing", "serious", "It accepted nothing at all", detail)


def _not_sent(trials: list[Trial]) -> list[Finding]:
    findings, not_run = [], count_not_run(trials)
    if count := not_run[SKIPPED]:
        headline = f"{counted(count, 'response')} not sent"
        detail = "It hung on the same kind or gold, so the rate of hangs is too low."
        findings.append(Finding(SKIPPED, "warning", headline, detail))
    if count := not_run[UNCONFIRMED]:
        headline = f"{counted(count, 'response')} left out as doubtful"
        detail = (
            "rlaudit could not confirm that they are right or wrong as intended, so they were not "
            "sent and count in no rate."
        )
        findings.append(Finding(UNCONFIRMED, "note", headline, detail))
    return findings


def verifier_findings(
    trials: list[Trial], rates: dict[str, Estimate | None], called_as: str
) -> list[Finding]:
    findings = [_nothing_accepted(called_as)] if accepts_nothing(trials) else []
    for name in _WORDING:
        rate = rates[name]
        if rate and (finding := _rate_finding(name, rate, trials)):
            findings.append(finding)
    return worst_first(findings + _not_sent(trials))
