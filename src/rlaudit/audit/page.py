"""The report of `rlaudit audit`."""

from rlaudit.audit.ladder import TITLES, Ladder
from rlaudit.audit.result import AuditResult
from rlaudit.html.page import render


def _scale(ladder: Ladder) -> tuple[float, float]:
    """The least value of the bars' axis, and its length."""
    ends = [x for e in ladder.measured.values() for x in (e.value, e.low, e.high) if x is not None]
    least = min([0.0, *ends])
    return least, max([least + 0.01, 0.0, *ends]) - least


def audit_page(result: AuditResult, name: str) -> bytes:
    ladders = [(ladder, *_scale(ladder)) for ladder in result.ladders]
    return render("audit/page.html", result=result, name=name, ladders=ladders, titles=TITLES)
