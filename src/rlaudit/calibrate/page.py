"""The report of `rlaudit calibrate`."""

from collections.abc import Callable

from rlaudit.calibrate.detectors import TITLES
from rlaudit.calibrate.result import ALL, CalibrateResult, Rates
from rlaudit.core.stats import Estimate
from rlaudit.html.page import render

_MEASURES: dict[str, Callable[[Rates], Estimate | None]] = {
    "AUROC": lambda rates: rates.auroc,
    "Recall at 1%": lambda rates: rates.recall["1%"],
    "Recall at 5%": lambda rates: rates.recall["5%"],
    "Error of the corrected score": lambda rates: rates.score_error,
}


def calibration_page(result: CalibrateResult) -> bytes:
    barred = result.calibration.barred
    ranked = sorted(result.rates.items(), key=lambda pair: -pair[1][ALL].auroc.value)
    titled = {TITLES[name] + " (no weight)" * (name in barred): groups for name, groups in ranked}
    return render(
        "calibrate/page.html",
        result=result,
        overall={
            title: {measure: read(groups[ALL]) for measure, read in _MEASURES.items()}
            for title, groups in titled.items()
        },
        by_group={
            measure: {
                title: {group: read(rates) for group, rates in groups.items() if group != ALL}
                for title, groups in titled.items()
            }
            for measure, read in _MEASURES.items()
        },
        transfer={TITLES.get(name, name): cells for name, cells in result.transfer.items()},
    )
