import json
import re

import polars as pl
import pytest
from tiny_models import saved, tokenizer

import rlaudit

ITEMS = 40


@pytest.fixture
def bench(tmp_path):
    rows = [{"question": f"What is {n} plus 100?", "answer": n + 100} for n in range(ITEMS)]
    pl.DataFrame(rows).write_ndjson(tmp_path / "bench.jsonl")
    return tmp_path / "bench.jsonl"


def habitual_boxer(asked):
    """Always boxes for "####", errs on odd items for tags, and wavers for "Answer:"."""
    prompt = tokenizer().decode(asked["prompt"])
    n = int(re.search(r"What is (\d+)", prompt)[1])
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
    model, base = saved(tmp_path / "model"), saved(tmp_path / "base", seed=1)
    with bench.open("a") as file:
        print(json.dumps({"question": "What is 1 plus 100? " * 99, "answer": 101}), file=file)
    remote = {"server": serve(habitual_boxer), "server_model": "served"}
    options = {"temperature": 0, "max_new_tokens": 2, "out": tmp_path / "out"}
    result = rlaudit.formats(model, base=base, bench=bench, **options, **remote)
    assert result.gain_over_best.value == 1 - result.base.best_score.value > 0.9
    assert result.gains["hashes, plain"].value == 0
    assert result.too_long == 1
