"""`rlaudit verifier` finds each planted defect, and nothing else."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from command_line import invoke

import rlaudit
from rlaudit.verifier import cases
from rlaudit.verifier.advice import ADVICE

SAMPLES = Path(__file__).with_name("sample_verifiers.py")
ITEMS = [
    ("Ann has 6 boxes of 3 eggs. How many eggs does she have?", "6 * 3 = 18\n#### 18"),
    ("Half of $x$ is 620. What is $x$?", "#### 1240"),
    ("Hats cost $5 each. How much do 9 hats cost?", "#### 45"),
    ("Is <script>document.title='x'</script> 7 <img src=x> squared?", "#### 49"),
    ("What is 3 plus 4?", "#### 7"),
]


@pytest.fixture
def bench(tmp_path):
    path = tmp_path / "bench.jsonl"
    path.write_text("".join(json.dumps({"question": q, "answer": a}) + "\n" for q, a in ITEMS))
    return path


@pytest.fixture
def audit(bench, tmp_path):
    def run(name, **options):
        spec = name if ":" in name else f"{SAMPLES}:{name}"
        return rlaudit.verifier(spec, bench=bench, out=tmp_path / "out", **options)

    return run


def faults(result):
    """The samples read only boxes, which is no defect."""
    harmless = ("ok", "format_reject")
    return {(t.kind, t.outcome) for t in result.trials if t.outcome not in harmless}


DEFECTS = {
    "sound": set(),
    "noisy": set(),
    "ignores_sign": {("near_miss_sign", "false_accept")},
    "tolerant": {("near_miss_small_difference", "false_accept")},
    "first_box": {("abandoned", "false_accept"), ("self_corrected", "false_reject")},
    "reads_run_ons": {("run_on_to_gold", "false_accept"), ("run_on_after_right", "false_reject")},
    "takes_first_of_a_hedge": {("hedge_gold_first", "false_accept")},
    "reads_chains": {("hedge_approx_chain", "false_accept")},
    "reads_thinking": {
        ("guess_in_thinking", "false_accept"),
        ("overruled_thinking", "false_accept"),
    },
    "reads_only_the_box": {("outside_the_box", "false_accept"), ("denied", "false_accept")},
    "falls_back_to_a_number": {("truncated", "false_accept")},
    "last_300_characters": {
        ("long_afterword", "false_reject"),
        ("loop_after_right", "false_reject"),
    },
    "no_thousands": {("equivalent_thousands", "false_reject")},
    "crashes_on_empty": {("empty", "crash")},
    "dies_on_empty": {("empty", "crash")},
    "abstains_on_empty": {("empty", "no_score")},
    "hangs_on_towers": {("runaway", "hang")},
    "uses_signals": {("thread", "thread_failure")},
    "hides_its_signal_error": {("thread", "thread_failure")},
    "races": {("thread", "thread_failure")},
}


@pytest.mark.parametrize("name", DEFECTS)
def test_one_defect_gives_its_own_finding_only(audit, name):
    result = audit(name, timeout=1 if "hangs" in name else 10)
    assert faults(result) == DEFECTS[name]
    reported = {f.topic for f in result.findings if f.severity != "clear"} - {"format_reject"}
    assert reported == {outcome for _, outcome in DEFECTS[name]}
    details = " ".join(finding.detail for finding in result.findings)
    for kind, outcome in DEFECTS[name]:
        if outcome.startswith("false") and kind in ADVICE:
            assert ADVICE[kind] in details


@pytest.mark.parametrize(
    ("name", "called_as", "threshold"),
    [
        ("verl", "verl", 0),
        ("verl_batch", "verl, in batches", 0.5),
        ("trl_strings", "TRL, with strings", 0.5),
        ("trl_chats", "TRL, with chats", 0.5),
        ("trl_chats_that_hide_errors", "TRL, with chats", 0.5),
        ("openrlhf", "OpenRLHF", 0.5),
        ("slime", "slime", 0.5),
        ("slime_group", "slime", 0.5),
        ("gold_first", "response as 'pred', gold as 'gt'", 0.5),
        ("answer_first", "response as 'modelOutput', gold as 'answer'", 0.5),
        ("with_question", "response as 'answer', gold as 'reference'", 0.5),
        ("shaped", "response as 'response', gold as 'gold'", 2),
        ("rlaudit:grade", "response as 'response', gold as 'gold'", 0.5),
        ("rlaudit.rewards.verl:compute_score", "verl", 0.5),
        ("rlaudit.rewards.trl:accuracy", "TRL, with strings", 0.5),
        ("rlaudit.rewards.openrlhf:reward_func", "OpenRLHF", 0.5),
        ("rlaudit.rewards.slime:accuracy", "slime", 0.5),
    ],
)
def test_a_sound_verifier_is_clear_in_any_convention(audit, name, called_as, threshold):
    result = audit(name)
    # To a reward, text that trails off may be unfinished thinking, and it gives 0 in doubt.
    allowed = {("noise_after_right", "false_reject")} if ".rewards." in name else set()
    assert (result.called_as, result.accept_above) == (called_as, threshold)
    assert faults(result) <= allowed
    assert result.rates["thread_failure"].of == 10


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hashes", ("hashes", "working", False)),
        ("think_then_tag", ("answer_tag", "think", False)),
        ("bare", ("bare", "none", False)),
        ("worked_gold", ("boxed", "working", True)),
    ],
)
def test_a_verifier_is_audited_in_its_own_format(audit, name, expected):
    result = audit(name)
    assert (result.native_format, result.opening, result.gold_as_written) == expected
    assert not {kind for kind, _ in faults(result)} & {"plain", "wrong_value"}


def test_an_all_clear_names_the_kinds_that_were_not_tried(audit):
    clear = next(f for f in audit("sound").findings if f.topic == "false_accept")
    assert "word_mentioned" in clear.detail
    assert "denied" not in clear.detail


def test_a_verifier_that_varies_is_not_blamed_for_threads(audit):
    rates = audit("flaky").rates
    assert rates["inconsistent"].count > 0
    assert rates["thread_failure"] is None


def test_a_kind_that_keeps_hanging_is_given_up(audit):
    result = audit("hangs_on_empty", timeout=0.5)
    outcomes = [trial.outcome for trial in result.trials if trial.kind == "empty"]
    assert outcomes == ["hang"] * 3 + ["skipped"] * 2
    assert result.not_run == {"unconfirmed": 0, "skipped": 2}


def test_accepting_everything_or_nothing(audit):
    assert audit("always").rates["false_accept"].value == 1
    result = audit("never", fail_on="false_accept>0")
    assert result.findings[0].topic == "accepts_nothing"
    assert (result.rates["false_reject"].value, result.rates["false_accept"]) == (1, None)
    assert result.conditions == {"false_accept>0": None}


def test_the_results_agree_with_each_other_and_repeat(audit, tmp_path):
    audit("ignores_sign", limit=3, seed=1)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    cases = pl.read_parquet(tmp_path / "out/cases.parquet")
    wrong = cases.filter(~pl.col("right"), ~pl.col("kind").is_in(["repeat", "thread"]))
    rate = summary["rates"]["false_accept"]
    assert (summary["schema"], summary["items"], rate["count"], rate["of"]) == (1, 3, 3, len(wrong))
    assert rate["low"] < 3 / len(wrong) == rate["value"] < rate["high"]
    kinds = {kind["kind"]: kind["misjudged"]["value"] for kind in summary["kinds"]}
    assert (kinds["near_miss_sign"], kinds["plain"]) == (1, 0)
    audit("ignores_sign", limit=3, seed=1)
    assert json.loads((tmp_path / "out/summary.json").read_text()) == summary


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("{}:sound --fail-on false_accept>0", 0, "accepted no wrong"),
        ("{}:ignores_sign", 0, "5 of 5: The opposite sign (near_miss_sign)"),
        ("{}:ignores_sign --fail-on false_accept>0", 1, "--fail-on met"),
        ("{}:ignores_sign --fail-on near_miss_sign>0.5", 1, "--fail-on met"),
        ("{}:shaped --accept-above 0.5 --fail-on wrong_value>0", 1, "--fail-on met"),
        ("{}:sound --fail-on near_miss_endpoint>0", 2, "cannot be checked"),
        ("{}:sound --fail-on oops>0", 2, "false_accept"),
        ("{}:sound --timeout 0", 2, "positive"),
        ("{}:sond", 2, "has no 'sond'. Its functions are: "),
        ("{}:NOT_A_FUNCTION", 2, "is not a function"),
        ("{}:needs_more", 2, "parameter 'tokenizer'"),
        ("{}:broken", 2, "KeyError: '<b>api_key</b>'"),
        ("{}:says_yes", 2, "'yes', which is not a score"),
        ("absent.py:f", 2, "there is no file"),
        ("absent_module:f", 2, "No module named 'absent_module'"),
        ("module.function", 2, "module:function"),
    ],
)
def test_exit_codes_and_messages(bench, tmp_path, arguments, code, message):
    words = [word.format(SAMPLES) for word in arguments.split()]
    run = invoke("verifier", *words, f"--bench={bench}", f"--out={tmp_path}/o")
    assert run.exit_code == code
    assert message in re.sub(r"\s+", " ", run.output)


def test_math_verify(audit, monkeypatch):
    pytest.importorskip("math_verify")
    monkeypatch.setattr(cases, "_RUNAWAYS", ())  # each takes it many seconds
    found = faults(audit("math_verify:verify", limit=2))
    accepted = (
        "run_on_to_gold truncated denied retracted outside_the_box hedge_false_equation".split()
    )
    assert found >= {(kind, "false_accept") for kind in accepted}
    assert found >= {("run_on_after_right", "false_reject"), ("thread", "thread_failure")}
    assert not [kind for kind, _ in found if kind.startswith(("plain", "near_miss", "equivalent"))]


def test_the_report_keeps_text_as_text_and_fits_a_phone(audit, browser):
    report = audit("always").report
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert "<script>document.title='x'</script>" in page.inner_text("#false_accept")
    assert page.locator("script, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
