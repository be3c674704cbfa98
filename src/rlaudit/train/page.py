"""The report of `rlaudit train`."""

from rlaudit.core.stats import Estimate
from rlaudit.html.charts import line_chart
from rlaudit.html.page import render
from rlaudit.train.result import TrainResult, pooled

_POOLED = {"right": "Accuracy", "reward": "Mean reward", "mixed": "Groups with unequal rewards"}


def train_page(result: TrainResult, name: str) -> bytes:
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
    return render("train/page.html", result=result, name=name, charts=[c for c in charts if c])
