"""What a model audit means, in plain words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rlaudit.contamination.paradox import shows_paradox
from rlaudit.core.findings import (
    Finding,
    Severity,
    counted,
    format_estimate,
    interval,
    percent,
    worst_first,
)

if TYPE_CHECKING:
    from rlaudit.contamination.result import ModelResult

_VERDICTS: dict[str, tuple[Severity, str]] = {
    "contaminated": ("serious", "Contaminated: {model} has seen part of this benchmark"),
    "inconclusive": ("warning", "Inconclusive: exposure can be neither shown nor ruled out"),
    "no_evidence": ("clear", "No evidence that the benchmark was seen"),
}
_LIKELIER = 0.5  # standard deviations
_CAVEATS: dict[str, tuple[Severity, str, str]] = {
    "too_long": (
        "warning",
        "did not fit the model's context",
        "They are in no rate that needs them.",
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
        "They are also in the benchmark, or in the control twice.",
    ),
    "solutions_too_long": ("note", "had a solution too long to score", "None was cut to fit."),
    "estimated_from_control": (
        "note",
        "had too few unseen peers in the benchmark",
        "For them the clean score relies on the control being as hard as they are.",
    ),
}


def _scores(audit: "ModelResult") -> Iterator[Finding]:
    score, clean = audit.score, audit.clean_score
    if audit.verdict != "contaminated" or not score:
        return
    if clean:
        headline = f"Had nothing been seen, the score would be about {percent(clean.value)}"
        detail = f"The interval is {interval(clean)}. The measured score is {percent(score.value)}."
        yield Finding("clean_score", "serious", headline, detail)
    else:
        detail = "It needs --control, with unseen items like most of the benchmark's."
        yield Finding("clean_score", "warning", "The clean score is withheld", detail)


def _checkpoints(audit: "ModelResult") -> Iterator[Finding]:
    for one in audit.checkpoints:
        if one.role == "checkpoint":
            score = (
                f"scores {format_estimate(one.score)}" if one.score else "has its score withheld"
            )
            detail = f"Its verdict is: {one.verdict.replace('_', ' ')}."
            severity: Severity = "serious" if one.verdict == "contaminated" else "note"
            yield Finding("checkpoint", severity, f"{one.checkpoint} {score}", detail)


def _items(audit: "ModelResult") -> Iterator[Finding]:
    flagged, counts = audit.flagged, audit.counts
    if flagged and flagged.count:
        proven = audit.verdict == "contaminated"
        detail = "Seen items can go unflagged." if proven else "A few flags are expected by chance."
        headline = f"Flagged {counted(flagged.count, 'item')} as likely seen"
        yield Finding("flagged", "serious" if proven else "note", headline, detail, flagged)
    if audit.threshold is not None and counts["unmatched"]:
        headline = f"The control has nothing like {counted(counts['unmatched'], 'item')}"
        yield Finding("unmatched", "note", headline, "They are flagged only if they are recited.")
    for name, (severity, headline, detail) in _CAVEATS.items():
        if counts[name]:
            yield Finding(name, severity, f"{counted(counts[name], 'item')} {headline}", detail)


def findings_of(audit: "ModelResult") -> list[Finding]:
    severity, headline = _VERDICTS[audit.verdict]
    detail = audit.reason
    if audit.verdict == "no_evidence":
        detail += " A reworded copy, or one seen long ago, can leave no trace in these signals."
    rest = [*audit.setting.caveats, *audit.statements(audit.setting.for_cut_offs)]
    rest += [*_scores(audit), *_checkpoints(audit), *_items(audit)]
    answers = audit.signals.get("answer")
    if audit.verdict == "no_evidence" and answers and (answers.low or 0) > _LIKELIER:
        headline = "The benchmark's answers are much likelier than the control's"
        why = "Either it is easier, or the model was trained on its answers and not its questions."
        rest.append(Finding("answers", "warning", headline, why))
    if shows_paradox(audit.loss_changes):
        explanation = (
            "Since the base, the benchmark's answers grew likelier, by more than the control's, "
            "while its questions grew less likely. By itself this proves no exposure."
        )
        rest.append(Finding("paradox", "warning", "The perplexity paradox appears", explanation))
    verdict = Finding("verdict", severity, headline.format(model=audit.evidence_from), detail)
    return [verdict, *worst_first(rest)]
