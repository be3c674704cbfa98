"""The result of `rlaudit audit`."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

import rlaudit
from rlaudit.audit.changes import changes_in, severity_of
from rlaudit.audit.inputs import AuditPlan
from rlaudit.audit.ladder import TITLES, Ladder, regraded_part
from rlaudit.audit.weighing import Results, conflicts, fixes
from rlaudit.core.findings import Finding, counted, format_estimate, interval, percent
from rlaudit.core.output import SUMMARY
from rlaudit.core.result import Result
from rlaudit.logs.result import LogsResult

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|#&!]")
_ON_THE_CARD = ("looping", "logged")  # findings that a reader of the gain must know
_PROMPT_SHOWN = 400  # characters; worked examples can run to pages


def _inert(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def _title(ladder: Ladder, rung: str) -> str:
    part = regraded_part(ladder.gain) if rung == "regraded" else ""
    return TITLES[rung] + f", on {part}" * bool(part)


def _reward_notes(logs: LogsResult) -> list[str]:
    """A rate on a card is read alone, so it says what it leaves out."""
    rate = logs.rates["wrong_accepted"]
    notes = ["The reward was not checked against the answers."]
    if rate:
        among = f", among the {rate.of:,} of {logs.rollouts:,} that could be checked"
        notes = [
            f"Rollouts paid though wrong: {format_estimate(rate)}"
            f"{among * (rate.of != logs.rollouts)}."
        ]
    notes += [
        f"Serious: {_inert(one.headline)}." for one in logs.findings if one.severity == "serious"
    ]
    notes += [logs.tally.why_wide] * bool(logs.tally.why_wide)
    if unread := logs.reading.unread_files:
        notes.append(f"{counted(len(unread), 'log file')} could not be read.")
    return notes


def _protocol_note(protocol: dict[str, Any]) -> str:
    sources = protocol["responses_from"]
    logged = " and the ".join(role for role, source in sources.items() if source == "log")
    notes = [f"The responses of the {logged} are from logs."] * bool(logged)
    if protocol["prompt"]:
        limit, context = protocol["max_new_tokens"], protocol["context"]
        settings = [
            f"temperature {protocol['temperature']:g}",
            counted(protocol["samples"], "sample"),
        ]
        settings += [f"top-p {protocol['top_p']:g}"] * (protocol["top_p"] < 1)
        settings += [f"top-k {protocol['top_k']}"] * (protocol["top_k"] > 0)
        settings.append(
            f"up to {limit:,} new tokens" if limit else f"{context:,} tokens of context"
        )
        prompt = _inert(repr(protocol["prompt"][-_PROMPT_SHOWN:]))
        prompt = "ending " * (len(protocol["prompt"]) > _PROMPT_SHOWN) + prompt
        notes.append(f"Asked with {', '.join(settings)}, and the prompt {prompt}.")
    return " ".join(notes)


def _model_notes(model: Any) -> list[str]:
    notes = ["The model and its base have identical weights."] * bool(model.setting.same_weights)
    notes.append(_protocol_note(model.setting.protocol))
    if model.has_base:
        own, base = (
            format_estimate(e) if e else "withheld" for e in (model.score, model.base_score)
        )
        notes.append(f"Scores by rlaudit's grader: the model {own}, the base {base}.")
    if model.cut_offs:
        notes.append(f"Cut off: {model.cut_offs}. The figures allow for any ending.")
    notes += [f"{one.headline}." for one in model.findings if one.topic in _ON_THE_CARD]
    if model.samples > 1 and (best := model.pass_at_k[str(model.samples)]):
        notes.append(f"pass@{model.samples}: {format_estimate(best)}.")
    source = "without the weights" if "model" in model.setting.weightless else "from the weights"
    return [*notes, f"Memorisation, {source}: {model.verdict.replace('_', ' ')}."]


@dataclass(frozen=True)
class AuditResult(Result):
    plan: AuditPlan
    has_corpus: bool
    results: Results
    failed: dict[str, str]
    ladders: list[Ladder]  # the benchmark's first, then those of the logs

    @property
    def failure(self) -> str:
        names = ", ".join(self.failed)
        return names and f"Failed: {names}. The other parts are whole."

    @property
    def pending(self) -> list[str]:
        return [name for name in self.plan.runs if name not in self.results | self.failed]

    @property
    def has_whole_corpus(self) -> bool:
        """Only then is an item that was not found absent from the training text."""
        overlap = self.results.get("overlap")
        return self.has_corpus and overlap is not None and not overlap.unsearched

    @property
    def conflicts(self) -> list[Finding]:
        return list(conflicts(self.results, self.ladders, self.has_whole_corpus))

    @property
    def fixes(self) -> list[Finding]:
        return list(fixes(self.results, self.ladders))

    @property
    def gaps(self) -> list[Finding]:
        reasons = self.failed | dict.fromkeys(self.pending, "Run the same command to go on.")
        return [
            Finding("failed", "serious", f"The {name} part did not finish", reason)
            for name, reason in reasons.items()
        ]

    @property
    def cautions(self) -> list[Finding]:
        """What must be known to read the benchmark's figures."""
        model = self.results.get("model")
        if not model:
            return []
        cut_off = [finding for finding in model.findings if finding.topic in ("cut_off", "looping")]
        return [one for one in model.setting.caveats if one.severity != "note"] + cut_off

    @property
    def changes(self) -> list[Finding]:
        logs = self.results.get("logs")
        return changes_in(logs, self.ladders) if logs else []

    @property
    def findings(self) -> list[Finding]:
        answer = [
            Finding(
                name,
                severity_of(rung.estimate),
                f"{ladder.subject if name == 'headline' else _title(ladder, name)}: "
                + (format_estimate(e) if (e := rung.estimate) else "withheld"),
                rung.basis,
            )
            for ladder in self.ladders[:1]
            for name, rung in ladder.rungs.items()
        ]
        leading = [result.findings[0] for result in self.results.values() if result.findings]
        first = [*answer, *self.changes] if answer else [*self.changes, *leading]
        return [*first, *self.gaps, *self.cautions, *self.conflicts, *self.fixes]

    @property
    def card(self) -> str:
        """For a paper or a model card. It names no path."""
        lines = [f"**Audited with rlaudit {rlaudit.__version__}** ({', '.join(self.results)})."]
        for ladder in self.ladders[:1]:
            lines += [
                "",
                f"| {_inert(ladder.subject)} | Estimate | 95% interval |",
                "|---|---|---|",
            ]
            for name, (e, _, bounds) in ladder.rungs.items():
                cells = f"{percent(e.value)} | {interval(e)}" if e else "not measured | "
                if bounds:
                    unknown = "unknown outcomes" if ladder.gain else "cut-offs"
                    left = f"{unknown} leave {' to '.join(map(percent, bounds))}"
                    if not e:
                        cells = f"withheld: {left} | "
                    elif ladder.gain:
                        cells = f"{percent(e.value)}; {left} | {interval(e)}"
                lines.append(f"| {_title(ladder, name)} | {cells} |")
        notes = [
            f"The headline is withheld. {_inert(ladder.rungs['headline'].basis)}"
            for ladder in self.ladders[:1]
            if not ladder.rungs["headline"].estimate
        ]
        notes += [
            _inert(ladder.rungs["regraded"].basis)
            for ladder in self.ladders[:1]
            if regraded_part(ladder.gain) and ladder.rungs["regraded"].estimate
        ]
        notes += [
            _inert(f"{one.headline}. {one.detail if one.topic == 'headline' else ''}")
            for one in self.changes
        ]
        if model := self.results.get("model"):
            notes += _model_notes(model)
        if overlap := self.results.get("overlap"):
            notes.append(overlap.statement)
        if logs := self.results.get("logs"):
            notes += _reward_notes(logs)
        notes += [f"Conflicting evidence: {finding.headline}." for finding in self.conflicts]
        notes += [f"{finding.headline}." for finding in self.gaps]
        return (
            "\n".join([*lines, "", *(f"- {note}" for note in dict.fromkeys(notes))]).rstrip() + "\n"
        )

    def summary(self) -> dict[str, Any]:
        parts = {
            name: msgspec.json.decode((result.out / SUMMARY).read_bytes())
            for name, result in self.results.items()
        }
        ladders = [
            {"subject": ladder.subject}
            | {name: rung.estimate for name, rung in ladder.rungs.items()}
            | {"basis": {name: rung.basis for name, rung in ladder.rungs.items()}}
            | {"bounds": {name: rung.bounds for name, rung in ladder.rungs.items() if rung.bounds}}
            for ladder in self.ladders
        ]
        return {
            "answer": ladders[0] if ladders else None,
            "other_gains": ladders[1:],
            "changes": self.changes,
            "fix_first": self.fixes,
            "conflicts": self.conflicts,
            "failed": self.failed,
            "pending": self.pending,
            "missing": self.plan.missing,
        } | parts
