"""The report of `rlaudit calibrate`."""

from collections.abc import Callable

from rlaudit.calibrate.detectors import DETECTOR_TITLES
from rlaudit.calibrate.ground_truth import ALL_SEEN
from rlaudit.calibrate.rates import DetectorRates
from rlaudit.calibrate.result import CalibrateResult
from rlaudit.core.stats import Estimate
from rlaudit.html.page import render

_RANKING_MEASURES: dict[str, Callable[[DetectorRates], Estimate]] = {
    "AUROC": lambda rates: rates.auroc,
    "Recall at 1% false alarms": lambda rates: rates.recall["1%"],
    "Recall at 5% false alarms": lambda rates: rates.recall["5%"],
}


def calibration_page(result: CalibrateResult) -> bytes:
    def title(name: str) -> str:
        text = DETECTOR_TITLES.get(name, name)
        return f"{text} (no weight)" if name in result.calibration.barred else text

    ranked = sorted(result.rates, key=lambda name: -result.rates[name][ALL_SEEN].auroc.value)
    rows = {title(name): result.rates[name] for name in ranked}
    return render(
        "calibrate/page.html",
        result=result,
        overall={
            row: {measure: get(groups[ALL_SEEN]) for measure, get in _RANKING_MEASURES.items()}
            for row, groups in rows.items()
        },
        by_group={
            measure: {
                row: {group: get(rates) for group, rates in groups.items() if group != ALL_SEEN}
                for row, groups in rows.items()
            }
            for measure, get in _RANKING_MEASURES.items()
        },
        score_errors={
            row: {group: rates.score_error for group, rates in groups.items()}
            for row, groups in rows.items()
        },
        transfer={DETECTOR_TITLES.get(name, name): row for name, row in result.transfer.items()},
    )
