"""The report of `rlaudit study`."""

from rlaudit.html.charts import line_chart
from rlaudit.html.page import render
from rlaudit.studies.result import StudyResult


def study_page(result: StudyResult, name: str) -> bytes:
    charts = [line_chart(p.title, [*p.curves.items()], p.is_share) for p in result.outcome.plots]
    return render("studies/page.html", result=result, name=name, charts=[c for c in charts if c])
