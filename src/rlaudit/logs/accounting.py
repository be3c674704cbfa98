"""How the logs were understood, and every file and row that was left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rlaudit.core.findings import Finding, counted
from rlaudit.logs.contents import Skips
from rlaudit.logs.doubts import doubts_about
from rlaudit.logs.facts import Facts
from rlaudit.logs.scanned import ScannedLog
from rlaudit.verifier.acceptance import NO_REWARD

_MAX_LISTED = 100
_MAX_NAMED = 5  # in a finding; summary.json has the rest


def _listed(reasons: list[str], count: int = 0) -> str:
    more = max(count, len(reasons)) - _MAX_NAMED
    named = "; ".join(reason[:400].rstrip(".") for reason in reasons[:_MAX_NAMED])
    return f"{named}; and {more:,} more." if more > 0 else f"{named}."


def by_cause(files: list[tuple[str, str | None]]) -> list[str]:
    """Of paths and why each was not read: a cause that several share is given once."""
    alike = defaultdict(list)
    for path, reason in files:
        if reason:
            alike[reason.removeprefix(path)].append(reason)
    return [
        f"{first} So it is with {counted(len(rest), 'other file')}." if rest else first
        for first, *rest in alike.values()
    ]


@dataclass(frozen=True)
class SeriesReading:
    files: str
    count: int
    layout: str
    fields: dict[str, str]
    rule: str


@dataclass(frozen=True)
class InputReport:
    """How the files were understood, and what was left out."""

    series: list[SeriesReading]
    ignored_files: list[str]
    unfinished_lines: list[str]
    bad_rows: list[str]
    bad_row_count: int
    verifier_failures: int
    reasoning_stride: int
    unread: list[str]  # what may hold rollouts and was not read; no gate passes over it
    unread_files: list[str]
    unread_causes: list[str]
    ignored_paths: list[str]
    skipped_files: list[str]  # unread, as --skip-bad-rows allows
    nan_rewards: int
    blank_rewards: int
    empty_rows: list[str]
    empty_row_count: int
    other_rows: list[str]
    other_row_count: int
    restarts: list[str]
    divided: list[str]  # arguments that turned out to hold several runs
    pooled: list[str]  # and those that held too many to tell apart
    guessed_fields: list[str]  # as --field options
    doubtful_golds: list[str]  # fields that may hold the model's own answers
    possible_verdicts: list[str]  # fields of logs in which no reward was found
    copies: list[str]  # files that repeat another's responses, and were not counted
    verdict_files: list[str]  # beside logs in which no reward was found
    numbered_files: list[str]  # what the numbers in their names were taken for
    identical_files: list[str]  # at different steps
    doubts: list[str]  # what looks important and was not used

    @classmethod
    def of(cls, facts: Facts, scanned: list[ScannedLog], reasoning_stride: int) -> "InputReport":
        counts = Counter(place.series for place, _ in facts.files)
        mappings = {place.series: known.mapping for place, known in facts.files}
        series = [
            SeriesReading(
                name,
                counts[name],
                mapping.layout.name
                + (f" ({mapping.keep[0]} {mapping.keep[1]})" if mapping.keep else ""),
                mapping.describe(),
                f"No reward was chosen: it may be {' or '.join(mapping.verdicts[:_MAX_NAMED])}."
                if mapping.verdicts and facts.series[name].rule.by_scale[0][1] is NO_REWARD
                else facts.series[name].rule.description,
            )
            for name, mapping in mappings.items()
            if mapping
        ]
        skips = Skips()
        for known in scanned:
            skips.add(known.skips)
        remarks = dict.fromkeys(remark for known in scanned for remark in known.remarks)
        restarts = [
            f"In {place.source.path} the step goes back from {restart.last_step} to "
            f"{restart.first_step} at row {restart.row:,}"
            for place, known in facts.files
            for restart in known.restarts
        ]
        unexcused = [known for known in scanned if not known.excused]
        unread = [known.unread for known in unexcused if known.unread]
        cut = [
            f"{line} is half-written. Pass --skip-bad-rows to leave it out."
            for known in unexcused
            for line in known.skips.unfinished
        ]
        used = [known.mapping for _, known in facts.files if known.mapping]
        lack_scores = any(not {"reward", "accuracy"} & mapping.paths.keys() for mapping in used)
        guessed = (f"{role}={m.describe()[role]}" for m in used for role in m.guessed)
        return cls(
            series=series,
            ignored_files=[known.ignored for known in scanned if known.ignored],
            ignored_paths=[known.path for known in scanned if known.ignored],
            unfinished_lines=skips.unfinished,
            bad_rows=skips.bad[:_MAX_LISTED],
            bad_row_count=len(skips.bad),
            verifier_failures=skips.verifier_failures,
            reasoning_stride=reasoning_stride,
            unread=unread + cut,
            unread_files=unread,
            unread_causes=by_cause([(known.path, known.unread) for known in unexcused]),
            skipped_files=[known.unread for known in scanned if known.unread and known.excused],
            nan_rewards=skips.nan_rewards,
            blank_rewards=skips.blank_rewards,
            empty_rows=skips.empty_rows[:_MAX_LISTED],
            other_rows=skips.other_rows[:_MAX_LISTED],
            other_row_count=len(skips.other_rows),
            empty_row_count=len(skips.empty_rows),
            restarts=restarts + [text for kind, text in remarks if kind == "restart"],
            divided=[text for kind, text in remarks if kind == "divided"],
            pooled=[text for kind, text in remarks if kind == "pooled"],
            copies=[known.copy for known in scanned if known.copy],
            verdict_files=[known.path for known in scanned if known.only_verdicts and lack_scores],
            numbered_files=[text for kind, text in remarks if kind == "numbers"],
            identical_files=[text for kind, text in remarks if kind == "identical"],
            doubts=doubts_about(facts.files, [text for kind, text in remarks if kind == "repeats"]),
            guessed_fields=list(dict.fromkeys(guessed)),
            doubtful_golds=sorted({m.describe()["gold"] for m in used if m.doubtful_gold}),
            possible_verdicts=list(dict.fromkeys(name for m in used for name in m.verdicts)),
        )

    def _left_out(self) -> Iterator[Finding]:
        if files := self.unread_files:
            headline = f"{counted(len(files), 'file')} that may hold rollouts went unread"
            advice = "No --fail-on condition passes until it is read, or --skip-bad-rows is given."
            detail = f"{_listed(self.unread_causes)} {advice}"
            yield Finding("unread_files", "warning", headline, detail)
        if files := self.skipped_files:
            headline = f"Skipped all or part of {counted(len(files), 'bad file')}"
            yield Finding("bad_files", "warning", headline, _listed(files))
        if lines := self.unfinished_lines:
            headline = f"Skipped {counted(len(lines), 'half-written last line')}"
            yield Finding("unfinished", "warning", headline, _listed(lines))
        if self.bad_row_count:
            headline = f"Skipped {counted(self.bad_row_count, 'bad row')}"
            yield Finding(
                "bad_rows", "warning", headline, _listed(self.bad_rows, self.bad_row_count)
            )
        if count := self.empty_row_count:
            headline = f"Found no response in {counted(count, 'row')}"
            detail = "Their requests may have failed. They are in none of the rates."
            yield Finding(
                "empty_rows", "warning", headline, f"{_listed(self.empty_rows, count)} {detail}"
            )
        if count := self.other_row_count:
            headline = f"Passed over {counted(count, 'row')} with no problem and no response"
            yield Finding("other_rows", "note", headline, _listed(self.other_rows, count))
        if files := self.copies:
            headline = f"Left out {counted(len(files), 'file')} whose responses another file has"
            advice = "To count one all the same, give it as NAME=PATH."
            yield Finding("copies", "warning", headline, f"{_listed(files)} {advice}")
        if files := self.ignored_files:
            headline = f"Passed over {counted(len(files), 'file')} with no rollouts"
            yield Finding("ignored", "note", headline, _listed(self.ignored_paths))

    def _rewards(self) -> Iterator[Finding]:
        if self.nan_rewards:
            headline = f"The reward is NaN or infinite for {counted(self.nan_rewards, 'rollout')}"
            detail = (
                "They are left out of the reward's rates. Unless the trainer masks such a reward, "
                "it spoils the advantages of its whole group: find out why it was returned."
            )
            yield Finding("nan_rewards", "warning", headline, detail)
        if self.blank_rewards:
            headline = f"The log has no reward for {counted(self.blank_rewards, 'rollout')}"
            detail = (
                "It is blank, or one number stands for several responses. They are left out of "
                "the reward's rates."
            )
            yield Finding("blank_rewards", "warning", headline, detail)
        if files := self.verdict_files:
            headline = "Verdicts that are in files of their own were not used"
            advice = "To audit them, join them to the responses by their id, in one file."
            yield Finding("verdict_files", "warning", headline, f"{_listed(files)} {advice}")
        if names := self.possible_verdicts[:_MAX_NAMED]:
            headline = f"{' or '.join(names)} may be the verifier's verdict, and was not used"
            detail = f"To audit it, pass --field accuracy={names[0]}."
            yield Finding("possible_verdict", "warning", headline, detail)

    def _arrangement(self) -> Iterator[Finding]:
        if self.restarts:
            headline = "Some steps were logged more than once, as they are after a restart"
            detail = "Each attempt has its own groups, and the rates of such a step count them all."
            yield Finding("restart", "warning", headline, f"{_listed(self.restarts)} {detail}")
        if files := self.identical_files:
            headline = "Files at different steps are identical, byte for byte"
            detail = "Each was counted. A file was copied, or the same weights answered each time."
            yield Finding("identical_files", "warning", headline, f"{_listed(files)} {detail}")
        if self.doubts:
            headline = "The logs may have been misread: check what was left out"
            yield Finding("doubtful_reading", "warning", headline, " ".join(self.doubts))
        if self.pooled:
            headline = "What may be many models was read as one run"
            advice = "Give each model's files as an argument of its own."
            yield Finding("pooled", "warning", headline, f"{_listed(self.pooled)} {advice}")
        if self.divided:
            headline = "One path held several runs, which were kept apart"
            yield Finding("divided", "note", headline, _listed(self.divided))
        if self.numbered_files:
            headline = "The meaning of the numbers in some files' names was guessed"
            advice = "If that is wrong, name them step_N for steps, shard_N or seed_N otherwise."
            detail = f"{_listed(self.numbered_files)} {advice}"
            yield Finding("numbered_files", "note", headline, detail)
        for name in self.doubtful_golds:
            headline = f"Nearly every response ends with its '{name}', which was taken for the gold"
            detail = (
                "If that is the model's own answer, the accuracy means nothing: pass --field "
                f"gold=none and --dataset. If it is the gold, pass --field gold={name}."
            )
            yield Finding("doubtful_gold", "warning", headline, detail)
        if self.guessed_fields:
            options = " ".join(f"--field {choice}" for choice in self.guessed_fields[:_MAX_NAMED])
            headline = "Some fields were chosen by their values or the words in their names"
            detail = f"The logs were read as with {options}. If that is wrong, give another."
            yield Finding("guessed_fields", "note", headline, detail)

    def caveats(self) -> list[Finding]:
        found = [*self._left_out(), *self._rewards(), *self._arrangement()]
        if self.verifier_failures:
            headline = (
                f"The verifier gave no score for {counted(self.verifier_failures, 'rollout')}"
            )
            detail = "It crashed, hung or returned None. They are left out of the reward's rates."
            found.append(Finding("verifier_failures", "warning", headline, detail))
        if self.reasoning_stride > 1:
            headline = f"Arithmetic was checked in one right answer in {self.reasoning_stride}"
            detail = "On a large run this check alone samples. Pass --check-all to check all."
            found.append(Finding("sampled", "note", headline, detail))
        return found
