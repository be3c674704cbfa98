import json
from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from command_line import invoke
from sklearn.metrics import roc_auc_score

import rlaudit
from rlaudit.audit.benchmark import Benchmark
from rlaudit.contamination.membership.detectors import DETECTORS, Detector
from rlaudit.contamination.membership.recitation import cut_at, rouge_l


@pytest.fixture(scope="module")
def audit(planted, tmp_path_factory):
    """One output folder, so that the tests share their passes."""
    home, out = planted.out, tmp_path_factory.mktemp("audit")
    usual = {"bench": home / "bench.jsonl", "control": home / "control.jsonl", "max_new_tokens": 4}
    return lambda name, **options: rlaudit.model(home / name, out=out, **usual | options)


def test_a_planted_model_is_found_out(planted, audit):
    result = audit("model", base=planted.out / "../base")
    items = pl.read_parquet(result.out / "items.parquet")
    seen = np.array([item["dose"] > 0 for item in planted.items])
    assert items["item"].to_list() == list(range(64))
    assert items["correct"].to_list() == [item["correct"] for item in planted.items]
    assert roc_auc_score(seen, items["exposure"]) > 0.98
    assert (
        items["flagged"].to_numpy()[seen].mean()
        > 0.9
        > 0.1
        > items["flagged"].to_numpy()[~seen].mean()
    )
    summary = json.loads((result.out / "summary.json").read_text())
    assert (summary["schema"], summary["verdict"]) == (1, "contaminated")
    assert summary["score"]["value"] > planted.twin_score.value + 0.3
    assert summary["clean_score"]["value"] == pytest.approx(planted.twin_score.value, abs=0.07)
    assert sum(cell["value"] for cell in summary["cells"]["bench"].values()) == pytest.approx(1)


def test_the_report_reconciles_its_counts_and_shows_its_settings(planted, audit):
    result = audit("model", base=planted.out / "twin", max_new_tokens=8)
    flagged, recited, outliers, replaced = result.item_counts
    table = result.table.filter(set="bench")
    assert flagged.items == flagged.flagged == table["flagged"].sum()
    assert recited.items == recited.flagged == table["recited"].sum()
    assert result.reason.startswith(f"{outliers.items} of 64 questions")
    assert replaced.items == ((table["familiarity"] >= 0.5) | table["recited"]).sum()
    page = result.report.read_text()
    assert "Items that may have been seen" in page and "float32, on cpu" in page
    assert f"The gain is {100 * result.gain.value:+.1f} points" in page


def test_a_new_detector_needs_only_its_row(audit, monkeypatch):
    def worst_token(item):
        return float(item.question.log_p.min())

    monkeypatch.setitem(DETECTORS, "worst", Detector("Worst token", "Its log-p.", worst_token))
    result = audit("model")
    assert {"worst", "worst_z"} <= {*result.table.columns} and result.signals["worst"].low > 0
    assert "Worst token" in result.report.read_text()


def test_an_audit_without_a_base_ends_in_the_models_clean_score(planted, audit):
    model = audit("model")
    last_line = Benchmark(model, accepts=None).headline().measured["unmemorised"]
    assert astuple(last_line) == pytest.approx(astuple(model.clean_score))


def test_a_clean_twin_is_not_accused(audit):
    result = audit("twin")
    assert result.verdict == "no_evidence"
    assert result.clean_score == result.score
    assert "count to quote" not in result.report.read_text()


def test_exposure_that_only_the_base_shows_is_reported(planted, audit):
    result = audit("twin", base=planted.out / "model")
    assert (result.verdict, result.evidence_from) == ("contaminated", str(planted.out / "model"))


def test_losses_are_followed_along_checkpoints(planted, audit):
    result = audit("model", base=planted.out / "twin", checkpoint=planted.out / "twin")
    unchanged, changed = (c for c in result.loss_changes if c.span == "answer")
    assert unchanged.bench.value == unchanged.control.value == 0
    assert changed.difference.high < 0
    base, between, last = result.checkpoints
    assert [c.verdict for c in result.checkpoints] == ["no_evidence"] * 2 + ["contaminated"]
    assert (between.score, last.score) == (base.score, result.score) and base.gain is None


def test_without_a_control_a_clean_model_is_inconclusive(audit):
    result = audit("twin", control=None)
    assert (result.verdict, result.clean_score, result.flagged.count) == ("inconclusive", None, 0)
    assert "--control" in result.reason


def test_items_that_are_too_long_or_in_both_sets_are_counted(planted, audit, tmp_path):
    long = json.dumps({"question": "How many remain? " * 200, "answer": "1"})
    lines = (planted.out / "bench.jsonl").read_text().splitlines()
    (tmp_path / "bench.jsonl").write_text("\n".join([long, *lines]))
    (tmp_path / "more.jsonl").write_text("\n".join(lines[:3]))
    control = [planted.out / "control.jsonl", tmp_path / "more.jsonl"]
    result = audit("model", bench=tmp_path / "bench.jsonl", control=control)
    assert (result.counts["too_long"], result.counts["dropped_from_control"]) == (1, 3)
    assert result.score.value == planted.score.value
    assert result.table.row(0, named=True)["exposure"] is None


@pytest.mark.parametrize("count", [1, 2, 7])
def test_a_handful_of_items_accuses_no_clean_model(planted, audit, tmp_path, count):
    for name in ("bench", "control"):
        lines = (planted.out / f"{name}.jsonl").read_text().splitlines()[:count]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    result = audit("twin", bench=tmp_path / "bench.jsonl", control=tmp_path / "control.jsonl")
    assert result.verdict == "inconclusive"


def test_the_command_prints_the_verdict_or_a_clear_error(planted, tmp_path):
    home = planted.out
    options = ["--bench", home / "bench.jsonl", "--out", tmp_path, "--max-new-tokens", 2]
    done = invoke("model", home / "twin", *options)
    assert done.exit_code == 0 and "Inconclusive" in done.stdout
    failed = invoke("model", home, *options)
    assert failed.exit_code == 2 and "has no config.json" in failed.stderr


def test_the_partial_prompt_measures():
    assert rouge_l([*"abcde"], [*"axcye"]) == 0.6
    question = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
    assert question[cut_at(question, 60) :].startswith(" nine")
    assert cut_at(question, 80) is None


def test_repeating_an_item_adds_no_evidence(planted, audit, tmp_path):
    once = audit("twin")
    lines = (planted.out / "bench.jsonl").read_text().splitlines()
    top = once.table["exposure"].head(64).arg_max()
    (tmp_path / "bench.jsonl").write_text("\n".join(lines + [lines[top]] * 32))
    result = audit("twin", bench=tmp_path / "bench.jsonl")
    assert (result.verdict, result.score, result.counts["repeated"]) == (
        "no_evidence",
        once.score,
        32,
    )
    items = pl.read_parquet(result.out / "items.parquet")
    assert (
        items["item"].to_list() == list(range(96))
        and items["exposure"][-1] == items["exposure"][top]
    )
