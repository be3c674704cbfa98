"""The report of `rlaudit overlap`."""

from rlaudit.html.page import render
from rlaudit.overlap.matching import KINDS
from rlaudit.overlap.result import OverlapResult

_SHOWN_ITEMS = 50  # of each kind


def overlap_page(result: OverlapResult, corpus: list[str]) -> bytes:
    best = result.hits.unique("item", keep="first").drop("match", "with_answer")
    items = result.items.join(best, "item").sort("count", "item", descending=[True, False])
    shown = {kind: items.filter(match=kind).head(_SHOWN_ITEMS).to_dicts() for kind in KINDS}
    return render("overlap/page.html", result=result, name=", ".join(corpus), shown=shown)
