"""The report of `rlaudit probe`."""

from rlaudit.html.page import render
from rlaudit.probe.result import MEASURE_TITLES, ProbeResult


def probe_page(result: ProbeResult, model_name: str) -> bytes:
    rows = {
        MEASURE_TITLES[measure]: {
            "Benchmark": change.bench,
            "Control": change.control,
            "Difference": change.difference,
        }
        for measure, change in result.changes.items()
    }
    accuracy = {MEASURE_TITLES["accuracy"]: rows.pop(MEASURE_TITLES["accuracy"])}
    return render("probe/page.html", result=result, name=model_name, accuracy=accuracy, others=rows)
