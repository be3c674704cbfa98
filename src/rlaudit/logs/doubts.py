"""Signs that a log was misread, each with what was used and how to change that."""

from collections import Counter
from collections.abc import Iterator

from rlaudit.logs.reading.log_files import LogFile
from rlaudit.logs.reading.mapping import Mapping
from rlaudit.logs.scanned import ScannedLog

_MANY_EMPTY = 0.2  # of a series' responses; failed requests and early stops leave fewer
_FEWEST_EMPTY = 5
_MAX_DOUBTS = 8
_WORDS = {"accuracy": "verifier's verdict", "response": "responses"}


def _source(mapping: Mapping) -> str:
    roles = mapping.describe()
    return roles.get("response") or roles["dialogue"]


def _unused(place: LogFile, mapping: Mapping) -> Iterator[str]:
    for role, name in mapping.left:
        if role == "rows":
            yield f"The lists {name} have no golds or verdicts, and were not read."
        elif role == "unpaired":
            yield (
                f"No row has one value of {name} for each response, so none was used: if the "
                f"first is the logged response's, pass --field reward={name}.0."
            )
        elif role == "words":
            yield f"{name} may be the verdict, in words that are not known: write it as 0 or 1."
        elif role != "step" or place.step is None:
            used = _source(mapping) if role == "response" else "no field"
            yield (
                f"The {_WORDS.get(role, role)} came from {used}, and {name} was not used: "
                f"--field {role}={name} would use it."
            )


def doubts_about(files: list[tuple[LogFile, ScannedLog]], repeats: list[str]) -> list[str]:
    """`repeats` are pairs of files that answer the same problems in one run."""
    found: list[str] = []
    empty: Counter[str] = Counter()
    total: Counter[str] = Counter()
    sources = {}
    for place, known in files:
        if known.mapping:
            found += _unused(place, known.mapping)
            if known.mapping.questions:
                found.append(f"{place.series} has no questions: --dataset's were taken in order.")
            empty[place.series] += known.skips.empty_responses
            total[place.series] += sum(strand.rollouts for strand in known.strands)
            sources[place.series] = _source(known.mapping)
    found += [
        f"In {series}, {count:,} of {total[series]:,} responses from {sources[series]} are empty: "
        "if the text is elsewhere, pass --field response=NAME."
        for series, count in empty.items()
        if count >= max(_FEWEST_EMPTY, _MANY_EMPTY * total[series])
    ]
    found += [
        f"{pair} answer the same problems, and were read as samples of one run: if they are two "
        "runs, give each as NAME=PATH."
        for pair in repeats
    ]
    return list(dict.fromkeys(found))[:_MAX_DOUBTS]
