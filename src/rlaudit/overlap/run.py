"""`rlaudit overlap`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from rlaudit.core.config import command
from rlaudit.core.errors import InputError
from rlaudit.core.findings import FailCondition
from rlaudit.core.output import is_result, open_output
from rlaudit.core.parallel import core_count
from rlaudit.core.result import Provenance
from rlaudit.data.items import read_items
from rlaudit.data.sources import Source, find_sources
from rlaudit.grading.gold import read_gold
from rlaudit.overlap.config import OverlapConfig
from rlaudit.overlap.page import overlap_page
from rlaudit.overlap.questions import Asked
from rlaudit.overlap.result import MEASURES, OverlapResult, overlap_of
from rlaudit.overlap.scan import Scanner
from rlaudit.overlap.searching import Found, Searcher
from rlaudit.overlap.targets import Target, targets

MAX_ITEMS, MAX_QUESTION = 200_000, 30_000


def _sought(
    names: list[str], digests: dict[str, str], left_out: list[str]
) -> tuple[list[tuple[str, str, int]], list[Target]]:
    """A row for each item, and a target for each distinct question."""
    rows, places, asked = [], dict[str, int](), list[Asked]()
    for name in names:
        read = read_items([name], need_gold=False)
        digests |= read.digests
        left_out += read.left_out
        for question, gold, solution in read.items:
            if (place := places.setdefault(question, len(places))) == len(asked):
                asked.append(Asked(question))
            asked[place] = Asked(
                question,
                [*dict.fromkeys([*asked[place].answers, *read_gold(gold).answers])],
                [text for text in (solution, gold) if isinstance(text, str)],
            )
            rows.append((name, question, place))
    if not rows:
        raise InputError("--bench has no items.")
    if len(rows) > MAX_ITEMS or max(map(len, places)) > MAX_QUESTION:
        raise InputError(
            f"The limits are {MAX_ITEMS:,} items, and {MAX_QUESTION:,} characters in a question."
        )
    return rows, targets(asked)


def _corpus_files(paths: list[str], benchmarks: dict[str, str]) -> list[Source]:
    """Each once, and without the benchmarks and results that a folder may also hold."""

    def identity(path: str) -> object:
        return path if "://" in path else Path(path).resolve()

    others = set(map(identity, benchmarks))
    found = {
        identity(source.path): source
        for path in paths
        for source in find_sources(path, any_format=True)
        if source.named or not (identity(source.path) in others or is_result(Path(source.path)))
    }
    return list(found.values())


@command(OverlapConfig)
def overlap(config: OverlapConfig) -> OverlapResult:
    """Searches a corpus for benchmark items, writes the results into `out`, and returns them.

    The options are those of `rlaudit overlap --help`. Raises `InputError` for bad input.
    """
    conditions = [FailCondition.parse(text, MEASURES) for text in config.fail_on]
    digests: dict[str, str] = {}
    left_out: list[str] = []
    rows, sought = _sought(config.bench, digests, left_out)
    sources, searcher = _corpus_files(config.corpus, digests), Searcher(sought, config.field)

    with open_output(config.out, "hits.parquet") as output:
        progress = partial(config.on_progress, "Searching")
        scanner = Scanner.of(output.cache("corpus"), searcher, config.skip_bad_rows, progress)
        scanner.scan(sources, config.workers or core_count(), config.ray)
        found, ignored = Found(), []
        for source in sources:
            known = scanner.stored(source)
            found.add(known.found)
            if known.ignored:
                ignored.append(known.ignored)
            else:
                digests[source.path] = known.sha256
        if not found.text_bytes:
            reasons = " ".join([*found.complaints, *ignored][:3])
            raise InputError(f"The corpus holds no text. {reasons}".strip())
        files = len(sources) - len(ignored)
        result = overlap_of(config.out, rows, searcher, found, files, ignored, left_out)
        result = replace(
            result,
            provenance=Provenance.of(config, digests),
            conditions={condition.text: result.is_met(condition) for condition in conditions},
            why_unchecked=result.unsearched,
        )
        tables = {"items": result.items, "hits": result.hits}
        output.publish(result, tables, overlap_page(result, config.corpus))
    return result
