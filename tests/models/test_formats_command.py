import json
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from tiny_models import saved, tokenizer

import rlaudit
from rlaudit.cli import terminal
from rlaudit.formats import selection

ITEMS = 40


@pytest.fixture
def bench(tmp_path):
    rows = [{"question": f"What is {n} plus 100?", "answer": n + 100} for n in range(ITEMS)]
    pl.DataFrame(rows).write_ndjson(tmp_path / "bench.jsonl")
    return tmp_path / "bench.jsonl"


def habitual_boxer(asked):
    """Always boxes for "####", errs on odd items for tags, and wavers for "Answer:"."""
    n, prompt = number_and_prompt(asked)
    if "<answer>" in prompt:
        text = f"<answer>{n + 100 + n % 2}</answer>"
    elif '"Answer:' in prompt:
        text = f"Adding them.\nAnswer: {n + 100 + (n < 10 and asked['seed'] % 2)}"
    elif "RESULT" in prompt and n % 4:
        text = f"RESULT: the answer is {n + 100}"
    else:
        text = f"So it is \\boxed{{{n + 100}}}."
    return {"text": text, "finish_reason": "stop"}


def test_each_loss_is_put_down_to_its_cause(tmp_path, bench, serve):
    model = saved(tmp_path / "model", words=tokenizer(chat=True))
    own = {"prompt": "{question} Write RESULT: and then the value.", "marker": "RESULT:"}
    remote = {"server": serve(habitual_boxer), "server_model": "served"}
    result = rlaudit.formats(model, bench=bench, out=tmp_path / "out", samples=2, **own, **remote)
    found = {
        p.prompt: (p.parsing_loss.value, p.reasoning_loss.value, p.unstable.value)
        for p in result.formats.prompts
    }
    expected = {
        "free": (0, 0, 0),
        "boxed": (0, 0, 0),
        "answer_line": (0, 0.125, 0.25),
        "hashes": (1, 0, 0),
        "answer_tag": (0, 0.5, 0),
        "own": (0.25, 0, 0),
    }
    assert found == {f"{k}, {way}": v for k, v in expected.items() for way in ("plain", "chat")}
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["native_format"], summary["best_score"]["value"]) == ("boxed", 1)
    assert len(pl.read_parquet(tmp_path / "out/responses.parquet")) == ITEMS * 12 * 2


def test_a_gain_is_quoted_against_the_bases_best_prompt(tmp_path, bench, serve):
    def only_with_tags(asked):
        n, prompt = number_and_prompt(asked)
        return {
            "text": f"<answer>{n + 100 + (n % 4 > 0 or '<answer>' not in prompt)}</answer>",
            "finish_reason": "stop",
        }

    model, base = saved(tmp_path / "model", words=tokenizer(chat=True)), saved(tmp_path / "base")
    with bench.open("a") as file:
        print(json.dumps({"question": "What is 1 plus 100? " * 99, "answer": 101}), file=file)
    remote = {"server": serve(only_in_a_chat), "server_model": "served"}
    remote |= {"base_server": serve(only_with_tags), "base_server_model": "served"}
    options = {"temperature": 0, "out": tmp_path / "out"}
    result = rlaudit.formats(model, base=base, bench=bench, **options, **remote)
    assert (result.gain_over_best.value, result.base.best_prompt) == (0.75, "answer_tag, plain")
    assert result.gains["hashes, plain"].value == 0
    assert result.too_long == 1
    # The base has no chat template, but is given the chat under which the model does best.
    chats = [one.prompt for one in result.base.prompts if "chat" in one.prompt]
    assert chats == ["free, chat", "boxed, chat"]


def test_a_base_that_is_always_wrong_has_no_best_prompt(tmp_path, bench, serve):
    always_wrong = serve(lambda _: {"text": "\\boxed{0}", "finish_reason": "stop"})
    remote = {"server": serve(habitual_boxer), "server_model": "served"}
    remote |= {"base_server": always_wrong, "base_server_model": "served"}
    model, options = saved(tmp_path / "model"), {"temperature": 0, "limit": 10}
    result = rlaudit.formats(model, base=model, bench=bench, out=tmp_path, **options, **remote)
    page = result.report.read_text()
    assert "base does best" not in page and "The base got nothing right" in page
    assert page.count('<tr class="strong">') == 1  # the model's best prompt
    assert "the gain is +100.0 points" in page and "demands the format: answer tag" in page


def number_and_prompt(asked):
    prompt = tokenizer().decode(asked["prompt"])
    return int(re.search(r"What is (\d+)", prompt)[1]), prompt


def only_in_a_chat(asked):
    n, prompt = number_and_prompt(asked)
    return {
        "text": f"\\boxed{{{n + 100 + ('<user>' not in prompt or 'boxed' not in prompt)}}}",
        "finish_reason": "stop",
    }


def test_a_prompt_is_dropped_for_wrong_answers_and_never_for_truncation(tmp_path, serve):
    asked_under_tags = []

    def respond(asked):
        n, prompt = number_and_prompt(asked)
        if "####" in prompt:
            return {"text": "Let us first think about", "finish_reason": "length"}
        if "<answer>" in prompt:
            asked_under_tags.append(n)
            return {
                "text": f"<answer>{n + 100 + (len(asked_under_tags) <= 16)}</answer>",
                "finish_reason": "stop",
            }
        return {"text": f"So it is \\boxed{{{n + 100}}}.", "finish_reason": "stop"}

    rows = [{"question": f"What is {n} plus 100?", "answer": n + 100} for n in range(64)]
    pl.DataFrame(rows).write_ndjson(bench := tmp_path / "bench.jsonl")
    options = {"server": serve(respond), "server_model": "served", "temperature": 0}
    result = rlaudit.formats(saved(tmp_path / "m"), bench=bench, out=tmp_path / "out", **options)
    prompts = {one.prompt: one for one in result.formats.prompts}
    tags, hashes = prompts["answer_tag, plain"], prompts["hashes, plain"]
    # Its bad start drops it, but only the items after that are reported.
    assert (tags.dropped_after, tags.items, tags.lenient.value) == (16, 16, 1)
    assert len(asked_under_tags) == 32 and max(asked_under_tags[:16]) > 16
    assert (hashes.dropped_after, hashes.items, hashes.cut_off.value) == (None, 64, 1)
    assert hashes.lenient is hashes.reasoning_loss is hashes.follows_format is None
    assert (hashes.bounds["lenient"].low, hashes.bounds["lenient"].high) == (0, 1)
    topics = {finding.topic for finding in result.findings}
    assert {"cut_off", "dropped"} <= topics and "reasoning_loss" not in topics
    page = result.report.read_text()
    assert "dropped after 16" in page and "0% to 100%" in page


def test_a_gain_is_withheld_when_the_base_is_truncated(tmp_path, bench, serve):
    remote = {"server": serve(habitual_boxer), "server_model": "served"}
    options = {"temperature": 0, "max_new_tokens": 2, "limit": 10, "out": tmp_path / "out"}
    model, base = saved(tmp_path / "model"), saved(tmp_path / "base", seed=1)
    result = rlaudit.formats(model, base=base, bench=bench, **options, **remote)
    assert result.gain_over_best is result.base.best_score is result.gains["boxed, plain"] is None
    assert result.gain_bounds.low < 0.3 < 0.9 < result.gain_bounds.high


@pytest.mark.parametrize("skills", [[0.5] * 10, [0.6, 0.5, 0.5, 0.45, 0.4, 0.3, 0.2, 0.1, 0.1, 0]])
def test_dropping_prompts_does_not_move_the_best_score(skills):
    rng, shifts = np.random.default_rng(0), []
    for _ in range(60):
        scores = {str(n): 1.0 * (rng.random(300) < skill) for n, skill in enumerate(skills)}
        kept = dict(scores)
        for count in selection.interim_looks(300):
            seen = {prompt: values[:count] for prompt, values in kept.items()}
            for prompt in selection.clearly_behind(seen, seen):
                del kept[prompt]
        assert len(kept) <= (7 if 0 in skills else 10)
        shifts.append(
            np.mean(selection.under_best_prompt(kept) - selection.under_best_prompt(scores))
        )
    assert abs(np.mean(shifts)) < 0.005


def test_the_time_left_leaves_out_loading_and_early_guesses(monkeypatch, capsys):
    clock = iter([0, 0, 500, 520, 560])
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    shown = terminal.Terminal()
    for done in (0, 0, 1, 20):
        shown.progress("Answering", done, 100)
    lines = capsys.readouterr().err.splitlines()
    assert lines == ["Answering: 1%", "Answering: 20%, about 0:04:00 left"]
