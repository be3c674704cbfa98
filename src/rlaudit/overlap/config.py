"""The options of `rlaudit overlap`."""

from typing import Annotated

from attrs import field, frozen

from rlaudit.core.config import NAME, PATH, Config, Options, as_list
from rlaudit.core.options import BadRowOptions, BenchOptions, FailOnOptions, WorkerOptions


@frozen(slots=False)
class CorpusArgument(Options):
    """Argument"""

    corpus: Annotated[list[str], PATH] = field(converter=as_list)
    """Files, folders or URLs: JSONL, Parquet or text; gzip or zstd."""


@frozen(kw_only=True, slots=False)
class OverlapConfig(
    CorpusArgument, BenchOptions, BadRowOptions, FailOnOptions, WorkerOptions, Config
):
    """Find benchmark items in a corpus: exact, reworded, or with other numbers."""

    field: Annotated[list[str], NAME] = field(default=None, converter=as_list)
    """Search only this field of each row."""
