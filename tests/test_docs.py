import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = ROOT / "docs/manual"
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
GENERATED = runpy.run_path(ROOT / "docs/generate.py")["PAGES"]


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_page_is_up_to_date(name):
    assert (MANUAL / name).read_text("utf-8") == GENERATED[name](), "Run `make docs`."


def test_the_manual_is_short():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL.glob("*.md")) <= 8_000


def test_links_between_the_pages_lead_somewhere():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = {re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles}
                assert heading in anchors, (page.name, target, heading)


def test_the_source_files_that_the_pages_name_exist():
    folders = (ROOT, ROOT / "src/rlaudit")
    for page in PAGES:
        for path in re.findall(r"`(?:\S+ )?([\w.]+/[\w/]+\.py)\b", page.read_text()):
            assert any((folder / path).exists() for folder in folders), (page.name, path)
