"""The facts that are stored of one rollout."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from rlaudit.grading.verdicts import Verdict
from rlaudit.logs.examine import FORMAT_BITS, Examined, examine, format_bits, verifier_traps
from rlaudit.logs.layout import layout
from rlaudit.logs.reading.prompts import QuestionIndex, demanded_format
from rlaudit.logs.reading.rollout import Rollout
from rlaudit.logs.reference import Reference, names_task, running
from rlaudit.logs.regrading import reading_of
from rlaudit.verifier.conventions import VerifierCall

_MAX_SHOWN = 500
_SPAN = {"start": pl.Int32, "end": pl.Int32}
_COLUMNS: dict[Any, str] = {
    pl.Int64: "row line offset step problem group",
    pl.Int32: "sample length answer_start answer_end marks layout demanded after_settled firmness",
    pl.Float64: "reward accuracy advantage logged_reward",
    pl.String: "run split task "
    "gold answer verdict reason format moment first_verdict cue reasoning_fault unchecked "
    "reference_error",
    pl.Boolean: "truncated repetitive ran_on reflects hedged rounded literal gold_in_run_on "
    "reasoning_checked mentions_gold other_box is_program text_gold",
    pl.List(pl.Struct(_SPAN | {"verdict": pl.String})): "stated",
    pl.List(pl.Struct(_SPAN | {"cue": pl.String})): "cues",
}
FACTS = {name: kind for kind, names in _COLUMNS.items() for name in names.split()}


@dataclass(frozen=True)
class ScanSettings:
    """What every shard of an audit shares."""

    dataset: QuestionIndex | None = None
    verifier: str | None = None
    verifier_version: str | None = None
    reasoning_stride: int = 1  # the arithmetic of one rollout in this many is checked
    skip_bad_rows: bool = False
    references: tuple[Reference, ...] = ()
    # By file and origin, the tasks that got their names only once all files were compared.
    late_tasks: dict[str, dict[str, str]] = field(default_factory=dict)


def release_verifier() -> None:
    """Ends the processes of the verifier and graders that this process has been calling."""
    running.cache_clear()


def _facts(rollout: Rollout, seen: Examined) -> dict[str, Any]:
    ending, grade, line = seen.ending, seen.grade, seen.timeline
    gold = seen.shown_gold
    demanded = demanded_format(rollout.prompt)
    return verifier_traps(rollout.response, seen) | {
        "length": len(rollout.response),
        "answer_start": grade.span and grade.span[0],
        "answer_end": grade.span and grade.span[1],
        "marks": format_bits(ending),
        "layout": layout(rollout.response, rollout.prompt),
        "demanded": FORMAT_BITS[demanded] if demanded else 0,
        "after_settled": None if line.settled_at is None else len(ending.text) - line.settled_at,
        "reward": rollout.accuracy if rollout.reward is None else rollout.reward,
        "accuracy": rollout.accuracy,
        "advantage": rollout.advantage,
        "gold": gold and gold[:_MAX_SHOWN],
        "answer": grade.answer and grade.answer[:_MAX_SHOWN],
        "verdict": grade.verdict,
        "reason": grade.reason,
        "format": ending.statement.form if ending.statement else "none",
        "moment": line.moment,
        "first_verdict": line.stated[0].verdict if line.stated else grade.verdict,
        "cue": line.turning_cue and line.turning_cue.name,
        "reasoning_fault": seen.fault and seen.fault.kind,
        "truncated": bool(ending.cut_off or rollout.truncated),
        "repetitive": ending.looping,
        "ran_on": ending.ran_on,
        "reflects": line.reflects,
        "stated": [{"start": a, "end": b, "verdict": said} for a, b, said, _ in line.stated],
        "cues": [{"start": a, "end": b, "cue": name} for a, b, name in line.cues],
    }


def fact_row(
    rollout: Rollout, settings: ScanSettings, sampled: bool
) -> tuple[dict[str, Any], str, bool]:
    """Its facts, its question, and whether a replayed verifier gave no score.

    `sampled`: its arithmetic is checked. The shard adds where it lies and what it belongs to.
    """
    seen, failed = examine(rollout, settings.dataset, sampled), False
    facts = _facts(rollout, seen)
    facts["reasoning_checked"] = sampled and seen.grade.verdict is Verdict.CORRECT
    facts.update(reading_of(rollout, seen))
    for reference in settings.references:
        if names_task(reference.task, rollout.task):
            golds = (rollout.gold, *seen.gold.answers, rollout.rules)
            gold = next((one for one in golds if one not in (None, "")), None)
            facts.update(reference.facts(VerifierCall(rollout.response, gold, seen.question)))
            break
    if settings.verifier and seen.gold.answers:
        call = VerifierCall(rollout.response, seen.gold.answers[0], seen.question)
        score = running(settings.verifier, settings.verifier_version).score(call).score
        failed = score is None
        facts.update(logged_reward=facts["reward"], reward=score, accuracy=None, advantage=None)
    return facts, seen.question, failed
