"""The report of `rlaudit formats`."""

import polars as pl

from rlaudit.data.items import Item
from rlaudit.formats.marks import LENIENT, STRICT_AT_MOST
from rlaudit.formats.result import FormatsResult
from rlaudit.html.page import render

_SHOWN_PER_PROMPT = 5


def formats_page(
    result: FormatsResult,
    responses: pl.DataFrame,
    bench: list[Item],
    protocols: dict[str, dict[str, object]],
) -> bytes:
    unparsed = responses.filter(LENIENT & ~STRICT_AT_MOST).unique(
        ["prompt", "item"], keep="first", maintain_order=True
    )
    shown = unparsed.filter(pl.int_range(pl.len()).over("prompt") < _SHOWN_PER_PROMPT)
    return render(
        "formats/page.html",
        result=result,
        unparsed=shown.to_dicts(),
        bench=bench,
        protocols=protocols,
    )
