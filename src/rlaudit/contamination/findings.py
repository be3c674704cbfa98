"""The findings of `rlaudit model`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from rlaudit.contamination.membership.paradox import shows_paradox
from rlaudit.core.findings import (
    Finding,
    Severity,
    counted,
    format_estimate,
    interval,
    percent,
    points,
    worst_first,
)

if TYPE_CHECKING:
    from rlaudit.contamination.result import ModelResult

# Round numbers, above which each is worth a mention.
_NOTABLE_ANSWER_SHIFT = 0.5  # standard deviations
_NOTABLE_TRUNCATION_RANGE = 0.01
_NOTABLE_LOOP_RATE = 0.25

_FIGURE_TITLES = {"score": "The score", "base_score": "The base's score", "gain": "The gain"}
_VERDICTS: dict[str, tuple[Severity, str]] = {
    "contaminated": ("serious", "Contaminated: {model} has seen part of this benchmark"),
    "inconclusive": ("warning", "Inconclusive: exposure can be neither shown nor ruled out"),
    "no_evidence": ("clear", "No evidence that the benchmark was seen"),
}
# By key of `counts`: the severity, what follows "N items", and the detail.
_COUNT_CAVEATS: dict[str, tuple[Severity, str, str]] = {
    "too_long": (
        "warning",
        "did not fit the model's context",
        "Such an item is in no rate that needs it.",
    ),
    "repeated": ("note", "repeated an earlier one", "Each question counts once in every figure."),
    "undecided": (
        "note",
        "had a response that could not be graded",
        "It is neither right nor wrong.",
    ),
    "base_undecided": (
        "note",
        "had a response of the base that could not be graded",
        "The gain leaves it out.",
    ),
    "dropped_from_control": (
        "warning",
        "had to be dropped from the control",
        "Such an item is also in the benchmark, or in the control twice.",
    ),
    "solutions_too_long": (
        "note",
        "had a solution too long to score",
        "No solution was shortened to fit.",
    ),
    "estimated_from_control": (
        "note",
        "had to be estimated partly from the control",
        "The benchmark has too few unseen items of the same kind, so control items stand in. The "
        "clean score then holds only if those are just as hard.",
    ),
}


def _verdict(result: "ModelResult") -> Finding:
    severity, headline = _VERDICTS[result.verdict]
    detail = result.reason
    if result.verdict == "no_evidence":
        detail += " A reworded copy, or one seen long ago, can leave no trace in the likelihoods."
    return Finding("verdict", severity, headline.format(model=result.evidence_from), detail)


def _scores(result: "ModelResult") -> Iterator[Finding]:
    for name, title in _FIGURE_TITLES.items():
        estimate, bounds, is_gain = getattr(result, name), result.bounds.get(name), name == "gain"
        if not estimate:
            if bounds:
                detail = bounds.describe(is_withheld=True, is_change=is_gain)
                yield Finding(name, "warning", f"{title} is withheld", detail)
            continue
        if name == "score" and result.samples > 1:
            title += f" (avg@{result.samples})"
        if is_gain:
            figure, detail = points(estimate), f"Paired on {estimate.of:,} items."
        else:
            figure, detail = format_estimate(estimate), f"Over {estimate.of:,} responses."
        if bounds and bounds.high - bounds.low >= _NOTABLE_TRUNCATION_RANGE:
            detail += f" {bounds.describe(is_withheld=False, is_change=is_gain)}"
        yield Finding(name, "note", f"{title} is {figure}", detail)


def _pass_at_k(result: "ModelResult") -> Iterator[Finding]:
    k = str(result.samples)
    estimate, gain = result.pass_at_k[k], result.pass_at_k_gain.get(k)
    if result.samples > 1 and estimate:
        detail = f"Its gain over the base is {points(gain)}." if gain else "The report has each k."
        yield Finding("pass_at_k", "note", f"pass@{k} is {format_estimate(estimate)}", detail)


def _unfinished_responses(result: "ModelResult") -> Iterator[Finding]:
    if result.truncation_summary:
        detail = f"{result.truncation_summary}. "
        truncated = result.responses.filter("cut_off", pl.col("role") != "checkpoint")
        if complete := truncated.filter(unfinished=False).height:
            detail += f"In {complete:,} of them the answer was already complete, and is graded. "
        detail += result.setup.truncation_advice
        yield Finding("cut_off", "warning", "Responses were truncated", detail)
    for role, by_set in result.looping.items():
        loops = by_set["bench"]
        if loops and loops.value > _NOTABLE_LOOP_RATE:
            headline = f"{percent(loops.value)} of the {role}'s responses end in a loop"
            detail = "One with no answer counts as wrong. `rlaudit formats` tries other prompts."
            yield Finding("looping", "warning", headline, detail)


def _clean_score(result: "ModelResult") -> Iterator[Finding]:
    score, clean = result.score, result.clean_score
    if result.verdict != "contaminated" or not score:
        return
    if clean:
        headline = f"Had nothing been seen, the score would be about {percent(clean.value)}"
        detail = (
            f"The interval is {interval(clean)}, and the measured score is {percent(score.value)}. "
            "In this clean score, each item that may have been seen is given the mean result of "
            "similar unseen items."
        )
        yield Finding("clean_score", "serious", headline, detail)
    else:
        headline = "The score had nothing been seen (the clean score) is withheld"
        detail = "It needs --control, with unseen items similar to most of the benchmark's."
        yield Finding("clean_score", "warning", headline, detail)


def _checkpoints(result: "ModelResult") -> Iterator[Finding]:
    for checkpoint in result.checkpoints[1:-1]:
        outcome = "has its score withheld"
        if checkpoint.score:
            outcome = f"scores {format_estimate(checkpoint.score)}"
        detail = f"Its verdict on contamination is: {checkpoint.verdict.replace('_', ' ')}."
        severity: Severity = "serious" if checkpoint.verdict == "contaminated" else "note"
        yield Finding("checkpoint", severity, f"{checkpoint.checkpoint} {outcome}", detail)


def _items(result: "ModelResult") -> Iterator[Finding]:
    flagged, counts = result.flagged, result.counts
    if flagged and flagged.count:
        headline = f"Flagged {counted(flagged.count, 'item')} as likely seen"
        if result.verdict == "contaminated":
            detail = (
                'Flags draw on all the evidence about an item, and the count under "Contaminated" '
                "on a single test, so the two can differ. Seen items can go unflagged."
            )
            yield Finding("flagged", "serious", headline, detail, flagged)
        else:
            detail = "A few flags are expected by chance."
            yield Finding("flagged", "note", headline, detail, flagged)
    if result.threshold is not None and counts["unmatched"]:
        headline = f"The control has nothing similar to {counted(counts['unmatched'], 'item')}"
        detail = "Such an item is flagged only if the model completes it word for word."
        yield Finding("unmatched", "note", headline, detail)
    for name, (severity, predicate, detail) in _COUNT_CAVEATS.items():
        if counts[name]:
            yield Finding(name, severity, f"{counted(counts[name], 'item')} {predicate}", detail)


def _weak_signs(result: "ModelResult") -> Iterator[Finding]:
    """Signs of exposure that have innocent explanations too, and so move no verdict."""
    answers = result.signals.get("answer")
    if result.verdict == "no_evidence" and answers and (answers.low or 0) > _NOTABLE_ANSWER_SHIFT:
        headline = "The benchmark's answers are much likelier than the control's"
        detail = "Either it is easier, or the model was trained on its answers, not its questions."
        yield Finding("answers", "warning", headline, detail)
    if shows_paradox(result.loss_changes):
        detail = (
            "Since the base, the benchmark's answers grew likelier, by more than the control's, "
            "while its questions grew less likely. By itself this proves no exposure."
        )
        yield Finding("paradox", "warning", "The perplexity paradox appears", detail)


def findings_of(result: "ModelResult") -> list[Finding]:
    findings = [_verdict(result), *result.setup.caveats]
    for section in (
        _scores,
        _pass_at_k,
        _unfinished_responses,
        _clean_score,
        _checkpoints,
        _items,
        _weak_signs,
    ):
        findings += section(result)
    return worst_first(findings + result.error_rates)
