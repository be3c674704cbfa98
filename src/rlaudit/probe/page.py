"""The report of `rlaudit probe`."""

from rlaudit.html.page import render
from rlaudit.probe.result import TITLES, ProbeResult


def probe_page(result: ProbeResult, name: str) -> bytes:
    rows = {
        TITLES[measure]: {"Benchmark": c.bench, "Control": c.control, "Difference": c.difference}
        for measure, c in result.changes.items()
    }
    shares = {TITLES["accuracy"]: rows.pop(TITLES["accuracy"])}
    return render("probe/page.html", result=result, name=name, shares=shares, others=rows)
