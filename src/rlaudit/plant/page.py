"""The report of `rlaudit plant`."""

from rlaudit.html.page import render
from rlaudit.plant.result import Planted


def plant_page(result: Planted, name: str) -> bytes:
    return render("plant/page.html", result=result, name=name)
