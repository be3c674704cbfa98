"""The reports of `rlaudit train`, `probe` and `study`."""

from rlaudit.lab.probed import TITLES, Probed
from rlaudit.lab.study import Study
from rlaudit.report.charts import line_chart
from rlaudit.report.page import render
from rlaudit.stats import Estimate
from rlaudit.training.result import Trained, pooled

_POOLED = {"right": "Accuracy", "reward": "Mean reward", "mixed": "Groups with unequal rewards"}


def train_page(result: Trained, name: str) -> bytes:
    steps = result.steps

    def plain(field: str) -> list[tuple[float, Estimate]]:
        return [(step.step, Estimate(getattr(step, field), None, None)) for step in steps]

    charts = [
        line_chart(
            title,
            [("Samples", [(s.step, e) for s in steps if (e := pooled([s], field))])],
            is_share=field != "reward",
        )
        for field, title in _POOLED.items()
    ] + [
        line_chart("Entropy, in nats", [("Tokens trained on", plain("entropy"))], False),
        line_chart("Clipped tokens", [("Below", plain("clip_low")), ("Above", plain("clip_high"))]),
        line_chart("Tokens in a response", [("Mean", plain("tokens"))], False),
    ]
    return render("train.html", result=result, name=name, charts=[c for c in charts if c])


def probe_page(result: Probed, name: str) -> bytes:
    rows = {
        TITLES[measure]: {"Benchmark": c.bench, "Control": c.control, "Difference": c.difference}
        for measure, c in result.changes.items()
    }
    shares = {TITLES["accuracy"]: rows.pop(TITLES["accuracy"])}
    return render("probe.html", result=result, name=name, shares=shares, others=rows)


def study_page(result: Study, name: str) -> bytes:
    charts = [line_chart(p.title, [*p.curves.items()], p.is_share) for p in result.outcome.plots]
    return render("study.html", result=result, name=name, charts=[c for c in charts if c])
