"""`rlaudit overlap`."""

import os
from functools import partial
from pathlib import Path

from rlaudit.core.errors import InputError
from rlaudit.core.findings import Condition
from rlaudit.core.options import DEFAULT_OUT, OneOrMore, OnProgress, as_list, silently
from rlaudit.core.output import is_result, open_output, provenance
from rlaudit.core.parallel import core_count
from rlaudit.data.items import read_items
from rlaudit.data.sources import Source, find_sources
from rlaudit.grading.gold import read_gold
from rlaudit.overlap.page import overlap_page
from rlaudit.overlap.questions import Asked
from rlaudit.overlap.result import MEASURES, Overlap, overlap_of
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


def overlap(
    corpus: OneOrMore,
    *more_corpus: str | os.PathLike[str],
    bench: OneOrMore,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    field: str | list[str] | None = None,
    skip_bad_rows: bool = False,
    fail_on: str | list[str] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    on_progress: OnProgress = silently,
) -> Overlap:
    """Searches a corpus for benchmark items, writes the results into `out`, and returns them.

    The options are those of `rlaudit overlap --help`. Raises `InputError` for bad input.
    """
    if workers is not None and workers < 1:
        raise InputError("--workers must be at least 1.")
    conditions = [Condition.parse(text, MEASURES) for text in as_list(fail_on)]
    paths, digests = as_list(corpus) + as_list(more_corpus), dict[str, str]()
    left_out: list[str] = []
    rows, sought = _sought(as_list(bench), digests, left_out)
    sources, searcher = _corpus_files(paths, digests), Searcher(sought, as_list(field))
    options: dict[str, object] = {"corpus": paths, "bench": as_list(bench)}
    options |= {
        "field": as_list(field),
        "skip_bad_rows": skip_bad_rows,
        "fail_on": as_list(fail_on),
    }

    with open_output(Path(out), "hits.parquet") as output:
        progress = partial(on_progress, "Searching")
        scanner = Scanner.of(output.cache("corpus"), searcher, skip_bad_rows, progress)
        scanner.scan(sources, workers or core_count(), ray)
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
        result = overlap_of(Path(out), rows, searcher, found, files, ignored, left_out)
        result.conditions.update({one.text: result.is_met(one) for one in conditions})
        tables = {"items": result.items, "hits": result.hits}
        summary = provenance(options, 0, digests) | result.summary()
        output.publish(summary, tables, overlap_page(result, paths))
    return result
