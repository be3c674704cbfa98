"""The report of `rlaudit plant`."""

from rlaudit.html.page import render
from rlaudit.plant.result import PlantResult


def plant_page(result: PlantResult, model_name: str) -> bytes:
    return render("plant/page.html", result=result, name=model_name)
