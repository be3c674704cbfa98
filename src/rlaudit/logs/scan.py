"""Turn log files into stored tables of facts, doing only what is not stored already."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from rlaudit.core.errors import InputError
from rlaudit.core.output import write_whole
from rlaudit.core.parallel import fan_out
from rlaudit.core.store import code_version, digest_of
from rlaudit.data.records import read_blocks
from rlaudit.data.sources import expected_size
from rlaudit.logs.contents import Contents, Skips, joined
from rlaudit.logs.copies import set_aside_copies
from rlaudit.logs.episodes import with_episodes_joined
from rlaudit.logs.fact_row import ScanSettings
from rlaudit.logs.hindsight import correct_places
from rlaudit.logs.reading.log_files import LogFile
from rlaudit.logs.reading.mapping import Mapping
from rlaudit.logs.reading.planning import STORED, Plan, Planner
from rlaudit.logs.runs import pooled_repeats, sort_into_runs
from rlaudit.logs.scanned import ScannedLog
from rlaudit.logs.shard import Shard, audit_shard

_INLINE_BYTES = 3 << 20  # less than this is done before worker processes could start
_BLANK_BYTES = 4  # a byte order mark and a line break
_SKIP_HINT = "Mend or remove it, or pass --skip-bad-rows to leave it out."

Progress = Callable[[int, int], None]  # bytes done, bytes in all


def expected_bytes(places: list[LogFile]) -> int:
    return sum(expected_size(place.source) for place in places if place.source.format)


class LogScanner:
    """Stores each shard under a key made from its content and all that bears on its facts."""

    def __init__(
        self, store: Path, settings: ScanSettings, chosen: dict[str, str], datasets: list[str]
    ) -> None:
        self.store, self.settings, self.chosen = store, settings, chosen
        self.datasets = datasets
        stable = replace(settings, dataset=None)
        self.options = digest_of(code_version(), datasets, stable, sorted(chosen.items()))

    def _manifest(self, place: LogFile, mapping: Mapping | None) -> Path:
        source = place.source
        where = (source.path, source.stamp, place.step, place.split, place.task)
        return self.store / f"{digest_of(self.options, where, mapping)}.file.json"

    def _has(self, part: str) -> bool:
        """A power cut can leave a file that was never flushed empty."""
        files = (self.store / part, (self.store / part).with_suffix(".json"))
        return all(file.exists() and file.stat().st_size for file in files)

    def _stored(self, place: LogFile, mapping: Mapping) -> ScannedLog | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            known = msgspec.json.decode(
                self._manifest(place, mapping).read_bytes(), type=ScannedLog
            )
            if all(map(self._has, known.parts)):
                return replace(known, mapping=mapping)
        return None

    def _damaged(self, problem: str) -> str:
        if not self.settings.skip_bad_rows:
            raise InputError(f"{problem.rstrip('.')}. {_SKIP_HINT}")
        return problem

    def _passed_over(self, place: LogFile, plan: Plan, series_of_logs: set[str]) -> ScannedLog:
        if plan.damaged:
            return ScannedLog(unread=self._damaged(plan.reason))
        source, reason = place.source, place.source.path + plan.reason
        if plan.empty:
            is_begun = (
                source.format == "jsonl" and not source.compression and source.size > _BLANK_BYTES
            )
            skips = Skips(unfinished=[f"{source.path}, line 1"] if is_begun else [])
            return ScannedLog(ignored=reason, skips=skips)
        is_a_step = place.step is not None and place.series in series_of_logs
        if plan.unread or is_a_step:
            if source.named and not self.settings.skip_bad_rows:
                raise InputError(reason)
            return ScannedLog(unread=reason)
        return ScannedLog(ignored=reason, only_verdicts=plan.verdicts)

    def _shards(self, place: LogFile, result: ScannedLog) -> Iterator[tuple[str, Shard]]:
        assert result.mapping
        try:
            for block in read_blocks(place.source):
                result.sha256 = block.digest
                if block.entries:
                    where = (
                        place.source.path,
                        place.step,
                        place.split,
                        place.task,
                        block.first_row,
                    )
                    key = digest_of(
                        self.options, where, result.mapping, len(block.entries), block.digest
                    )
                    result.parts.append(f"{key}.arrow")
                    yield key, Shard(place, result.mapping, block)
        except InputError as error:
            result.unread = self._damaged(str(error))

    def _finish(self, place: LogFile, result: ScannedLog) -> None:
        files = ((self.store / part).with_suffix(".json") for part in result.parts)
        shards = [msgspec.json.decode(file.read_bytes(), type=Contents) for file in files]
        whole, result.restarts = joined(shards)
        result.skips, result.strands = whole.skips, whole.strands
        if not result.strands and not result.unread and result.mapping:
            keep = result.mapping.keep
            lack = f"no row whose {keep[0]} is {keep[1]!r}" if keep else "no response in any row"
            result.unread = f"{place.source.path} has {lack}."
        if result.mapping and (keep := result.mapping.keep) and "filter" not in self.chosen:
            read = whole.filters.get(str(keep[1]))
            if others := [name for name, total in whole.filters.items() if total != read]:
                result.unread = result.unread or (
                    f"{place.source.path} was read for the filter {keep[1]!r}, and has other "
                    f"responses under {', '.join(others)}. Give each task a file of its own, or "
                    "choose with --field filter=NAME."
                )
        if not result.unread:  # the fault may have been the network's
            write_whole(self._manifest(place, result.mapping), msgspec.json.encode(result))

    def _label(self, places: list[LogFile], results: list[ScannedLog]) -> None:
        set_aside_copies(self.store, places, results)
        correct_places(places, results)
        places[:] = with_episodes_joined(places, results)
        files = list(zip(places, results, strict=True))
        units = sort_into_runs([(place, known.strands) for place, known in files])
        sorted_strands = []
        for place, known in files:
            known.path, known.excused = place.source.path, self.settings.skip_bad_rows
            for strand in known.strands:
                unit = units[place.run, place.series, strand.origin, strand.split]
                sorted_strands.append((place, strand, unit))
                known.runs[strand.origin] = unit.run
                known.shares_folder |= unit.run != place.run
                known.tasks |= {strand.origin: unit.task} if unit.task else {}
                known.remarks += [r for r in unit.remarks if r not in known.remarks]
        if remark := pooled_repeats(sorted_strands):
            results[0].remarks.append(remark)

    def scan(
        self, places: list[LogFile], workers: int, ray: str | None, progress: Progress
    ) -> list[ScannedLog]:
        """Also corrects the series of `places`, where the files' contents call for it."""
        options = digest_of(code_version(), self.chosen, self.datasets)
        plans = Planner(self.store, self.chosen, options, self.settings.dataset).plan(places)
        series = {place.series for place, plan in zip(places, plans, strict=True) if plan.mapping}
        results, fresh = [], []
        for place, plan in zip(places, plans, strict=True):
            if not plan.mapping:
                results.append(self._passed_over(place, plan, series))
            elif known := self._stored(place, plan.mapping):
                results.append(known)
            else:
                results.append(ScannedLog(mapping=plan.mapping))
                fresh.append((place, results[-1]))
        self._grade(fresh, workers, ray, progress)
        self._label(places, results)
        return results

    def _grade(
        self,
        fresh: list[tuple[LogFile, ScannedLog]],
        workers: int,
        ray: str | None,
        progress: Progress,
    ) -> None:
        total, finished = expected_bytes([place for place, _ in fresh]), 0

        def tasks() -> Iterator[tuple[tuple[int, str, int], Shard]]:
            done = 0
            for i, (place, result) in enumerate(fresh):
                limit = done + expected_bytes([place])
                for key, shard in self._shards(place, result):
                    done = min(limit, done + sum(entry.size for entry in shard.block.entries))
                    if not self._has(f"{key}.arrow"):
                        yield (i, key, done), shard
                done = limit

        workers = workers if total > _INLINE_BYTES else 1
        work = fan_out(audit_shard, self.settings, tasks(), workers, ray) if fresh else iter(())
        for (current, key, done), (facts, contents) in work:
            write_whole(self.store / f"{key}.json", msgspec.json.encode(contents))
            write_whole(self.store / f"{key}.arrow", facts)
            for place, result in fresh[finished:current]:
                self._finish(place, result)
            finished = current
            progress(done, total)
        for place, result in fresh[finished:]:
            self._finish(place, result)

    def forget_the_rest(self, places: list[LogFile], results: list[ScannedLog]) -> None:
        """Drops the facts of files and options that are no longer part of the audit."""
        files = zip(places, results, strict=True)
        wanted = {STORED} | {self._manifest(place, known.mapping).name for place, known in files}
        parts = (part for result in results for part in (*result.parts, *result.spare_parts))
        wanted |= {part.partition(".")[0] for part in parts}
        for file in self.store.iterdir():
            if file.name not in wanted and file.name.partition(".")[0] not in wanted:
                file.unlink()
