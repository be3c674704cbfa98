"""`rlaudit logs`."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from rlaudit.core.config import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.errors import InputError
from rlaudit.core.findings import FailCondition, listed
from rlaudit.core.output import REPORT, SUMMARY, Output, is_result, open_output, provenance, to_json
from rlaudit.core.parallel import core_count
from rlaudit.data.items import read_items
from rlaudit.logs.accounting import InputReport, by_cause
from rlaudit.logs.evidence import fetch_evidence
from rlaudit.logs.fact_row import ScanSettings, release_verifier
from rlaudit.logs.facts import Facts
from rlaudit.logs.findings import findings_of
from rlaudit.logs.gates import checked
from rlaudit.logs.measures import MEASURES
from rlaudit.logs.page import logs_page
from rlaudit.logs.reading.log_files import LogFile, find_log_files
from rlaudit.logs.reading.mapping import parse_field_options
from rlaudit.logs.reading.prompts import QuestionIndex
from rlaudit.logs.reference import EVERY_TASK, Reference, References, names_task, references_of
from rlaudit.logs.result import LogsResult
from rlaudit.logs.review import opinions
from rlaudit.logs.review.estimates import Label, draw
from rlaudit.logs.review.judge import Judge
from rlaudit.logs.review.labels import label_keys, read_labels
from rlaudit.logs.reward_rules import described
from rlaudit.logs.sampling import Sampler
from rlaudit.logs.scan import LogScanner, expected_bytes
from rlaudit.logs.scanned import ScannedLog
from rlaudit.logs.tally import tally
from rlaudit.verifier.isolation import fingerprint

_SAMPLE_REASONING_FROM = 32 << 20
_REASONING_STRIDE = 32
_POLL_SECONDS = 2.0


@dataclass(frozen=True)
class _Options:
    paths: list[str]
    dataset: list[str]
    field: dict[str, str]
    accept_above: float | None
    skip_bad_rows: bool
    check_all: bool
    no_regrade: list[str]
    reference: list[str]
    verifier: str | None
    judge_url: str | None
    judge_model: str | None
    judge_budget: int
    review: bool
    labels: str | None
    fail_on: list[str]
    seed: int


class _Audit:
    """One set of options, checked and made ready. `run` can be called again as the logs grow."""

    def __init__(
        self,
        options: _Options,
        out: Path,
        references: tuple[Reference, ...],
        judge: Judge | None,
        workers: int,
        ray: str | None,
        progress: OnProgress,
    ) -> None:
        self.options, self.out, self.judge = options, out, judge
        self.workers, self.ray, self.progress = workers, ray, progress
        self.references = references
        if any(callable(reference.grader) for reference in references):
            self.workers, self.ray = 1, None  # a function may not reach another process
        self.conditions = [FailCondition.parse(text, MEASURES) for text in options.fail_on]
        items = read_items(options.dataset)
        self.index = QuestionIndex(items.items) if options.dataset else None
        self.digests = items.digests
        self.verifier_version = options.verifier and fingerprint(options.verifier)

    def places(self) -> list[LogFile]:
        """The logs, without the audit's other inputs and its own results."""
        options = self.options
        others = {Path(name).resolve() for name in (*options.dataset, *as_list(options.labels))}

        def is_log(path: Path) -> bool:
            return path.resolve() not in others and not is_result(path)

        return [
            p
            for p in find_log_files(options.paths)
            if p.source.named or is_log(Path(p.source.path))
        ]

    def _graded(
        self, places: list[LogFile], store: Path, settings: ScanSettings
    ) -> tuple[LogScanner, list[ScannedLog]]:
        scanner = LogScanner(store, settings, self.options.field, sorted(self.digests.values()))
        progress = partial(self.progress, "Grading")
        try:
            return scanner, scanner.scan(places, self.workers, self.ray, progress)
        finally:
            release_verifier()

    def _scan(self, places: list[LogFile], output: Output) -> tuple[list[ScannedLog], Facts, int]:
        options, store = self.options, output.cache("facts")
        large = expected_bytes(places) > _SAMPLE_REASONING_FROM and not options.check_all
        settings = ScanSettings(
            self.index,
            options.verifier,
            self.verifier_version,
            _REASONING_STRIDE if large else 1,
            options.skip_bad_rows,
            self.references,
        )
        scanner, scanned = self._graded(places, store, settings)
        late = {
            known.path: known.tasks
            for known in scanned
            for one in self.references
            if one.task != EVERY_TASK and any(names_task(one.task, t) for t in known.tasks.values())
        }
        if late:  # these tasks had no name yet when their rollouts were graded
            scanner, scanned = self._graded(places, store, replace(settings, late_tasks=late))
        facts = Facts(store, places, scanned, options.accept_above, options.no_regrade)
        if not facts.rows:
            reasons = by_cause([(known.path, known.unread) for known in scanned])
            reasons += by_cause([(known.path, known.ignored) for known in scanned])
            if "filter" in options.field:
                reasons.insert(0, f"No row has the filter {options.field['filter']!r}.")
            raise InputError(f"No rollouts were found. {' '.join(reasons[:3])}".strip())
        scanner.forget_the_rest(places, scanned)
        self._check_task_names(facts)
        return scanned, facts, settings.reasoning_stride

    def _check_task_names(self, facts: Facts) -> None:
        tasks = list(facts.tasks)
        for pattern in (*self.options.no_regrade, *(one.task for one in self.references)):
            if not any(names_task(pattern, task) for task in tasks):
                names = listed(sorted(filter(None, tasks)), 20)
                known = f"The tasks are: {names}." if names else "The logs name none: use '*'."
                raise InputError(f"No rollout has the task {pattern!r}. {known}")

    def run(self, places: list[LogFile]) -> LogsResult:
        options = self.options
        with open_output(self.out) as output, output.publishing() as folder:
            scanned, facts, stride = self._scan(places, output)
            files, digests = [place.source.path for place, _ in facts.files], dict(self.digests)
            labels = read_labels(options.labels, files, digests) if options.labels else {}
            budget = options.judge_budget if self.judge or options.review else 0
            keys = label_keys(labels) if labels else None
            sampler = Sampler(options.seed, max(budget, 2 * len(labels)), keys)
            self.progress("Counting", 0, 0)
            counts = tally(facts, sampler, folder)
            sample = draw(sampler.strata, dict(sampler.stratum_sizes), budget)
            wanted = pl.concat([sampler.examples.drop("topic"), sample.drop("stratum")])
            evidence = fetch_evidence(facts, wanted, self.index, output.cache("evidence"))

            reviews = [opinions.labelled(options.labels, labels, sampler)] if options.labels else []
            verdicts: dict[int, Label] = {}
            if self.judge:
                items = {index: evidence[index] for index in sample["index"] if index in evidence}
                verdicts, failures = self.judge.label(
                    items, output.cache("judge"), partial(self.progress, "Judging")
                )
                reviews.append(
                    opinions.judged(self.judge.model, sample, verdicts, failures, sampler)
                )
            if budget:
                opinions.write_sample(folder, sample, files, evidence, verdicts)

            reading = InputReport.of(facts, scanned, stride)
            findings = findings_of(
                counts, reading.caveats() + opinions.caveats(reviews), bool(reading.unread)
            )
            gates = checked(self.conditions, counts.rates, counts.tasks, reading.unread)
            rules = described(list(facts.series.values()))
            result = LogsResult(
                self.out,
                facts.rows,
                findings,
                counts,
                reading,
                rules,
                reviews,
                conditions=gates[0],
                why_unchecked=gates[1],
            )
            digests |= {place.source.path: known.sha256 for place, known in facts.files}
            (folder / SUMMARY).write_bytes(
                to_json(provenance(asdict(options), options.seed, digests) | result.summary())
            )
            (folder / REPORT).write_bytes(logs_page(result, sampler, evidence, files))
        return result

    def follow(self, on_update: Callable[[LogsResult | InputError], None]) -> LogsResult:
        """Audits again whenever a file changes, until a condition is met or Ctrl-C is pressed."""
        latest: LogsResult | None = None
        seen: list[LogFile] = []
        complaint = ""
        try:
            while not (latest and any(latest.conditions.values())):
                try:
                    places = self.places()
                    if places != seen:
                        seen = places
                        on_update(latest := self.run(places))
                        continue
                except InputError as error:  # the trainer may be part-way through a file
                    if str(error) != complaint:
                        complaint = str(error)
                        on_update(error)
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            if latest is None:
                raise
        return latest


def logs(
    paths: OneOrMore,
    *more_paths: str | os.PathLike[str],
    out: str | os.PathLike[str] = DEFAULT_OUT,
    dataset: OneOrMore = None,
    field: dict[str, str] | list[str] | None = None,
    accept_above: float | None = None,
    skip_bad_rows: bool = False,
    check_all: bool = False,
    no_regrade: str | list[str] | None = None,
    reference: References = None,
    verifier: str | None = None,
    judge_url: str | None = None,
    judge_model: str | None = None,
    judge_budget: int = 200,
    judge_timeout: float = 120,
    judge_max_tokens: int | None = None,
    review: bool = False,
    labels: str | os.PathLike[str] | None = None,
    fail_on: str | list[str] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    watch: bool = False,
    seed: int = 0,
    on_progress: OnProgress = silently,
    on_update: Callable[[LogsResult | InputError], None] = lambda update: None,
) -> LogsResult:
    """Audits rollout logs, writes the results into `out`, and returns them.

    The options are those of `rlaudit logs --help`. `reference` may also be a function, or map tasks
    to functions. With `watch`, `on_update` gets each new result,
    or the error that stood in its way. Raises `InputError` for bad input.
    """
    if bool(judge_url) != bool(judge_model):
        raise InputError("--judge-url and --judge-model go together.")
    if judge_budget < 1 or (workers is not None and workers < 1):
        raise InputError("--judge-budget and --workers must be at least 1.")
    if accept_above is not None and not math.isfinite(accept_above):
        raise InputError("--accept-above must be a number.")
    references = references_of(reference)
    options = _Options(
        paths=as_list(paths) + as_list(more_paths),
        dataset=as_list(dataset),
        field=parse_field_options(field if isinstance(field, dict) else as_list(field)),
        accept_above=accept_above,
        skip_bad_rows=skip_bad_rows,
        check_all=check_all,
        no_regrade=as_list(no_regrade),
        reference=[one.name for one in references],
        verifier=verifier,
        judge_url=judge_url,
        judge_model=judge_model,
        judge_budget=judge_budget,
        review=review,
        labels=os.fspath(labels) if labels else None,
        fail_on=as_list(fail_on),
        seed=seed,
    )
    judge = (
        Judge(judge_url, judge_model, judge_timeout, judge_max_tokens)
        if judge_url and judge_model
        else None
    )
    audit = _Audit(options, Path(out), references, judge, workers or core_count(), ray, on_progress)
    return audit.follow(on_update) if watch else audit.run(audit.places())
