"""One prompt, limit and sampling for a model and its base; truncation; avg@k and pass@k."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from scripted import ITEMS, boxed, number_in, sums
from tiny_models import saved, tokenizer
from tokenizers.processors import TemplateProcessing

import rlaudit
from rlaudit.contamination.evaluation.scores import SampleCounts, gain, pass_at, score
from rlaudit.data.items import Item
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.protocol import EvalProtocol
from rlaudit.lm.responses import grade_response

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>"
PREFILLED = TURNS + "{{ '<think>\\n' }}"
SWITCHED = TURNS + "{% if enable_thinking is false %}<think></think>{% endif %}"


def chat_tokenizer(template=TURNS, bos=False):
    made = tokenizer()
    made.chat_template = template
    if bos:
        made.bos_token = "<end>"
        made.backend_tokenizer.post_processor = TemplateProcessing("<end> $A", None, [("<end>", 0)])
    return made


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The same weights with two templates and two contexts."""
    folder = tmp_path_factory.mktemp("pair")
    saved(folder / "model", words=chat_tokenizer(PREFILLED))
    saved(
        folder / "base",
        words=chat_tokenizer("Q: {{ messages[0].content }}"),
        max_position_embeddings=96,
    )
    sums(folder / "bench.jsonl")
    sums(folder / "control.jsonl", range(50, 54))
    return folder


def test_identical_weights_generate_the_same_and_are_named(home, tmp_path):
    bench = sums(tmp_path / "few.jsonl", range(3))
    options = {"samples": 2, "system": "Be brief.", "instruction": "Box it."}
    result = rlaudit.model(home / "model", base=home / "base", bench=bench, out=tmp_path, **options)
    base, model = (
        result.responses.filter(role=role)["response"].to_list() for role in ("base", "model")
    )
    assert base == model and len({*model}) == 6
    summary = json.loads((tmp_path / "summary.json").read_text())
    protocol = summary["protocol"]
    assert protocol["prompt"] == "<system>Be brief.<user>{question}\nBox it.<assistant><think>\n"
    assert (protocol["context"], protocol["temperature"]) == (96, 0.6)
    assert protocol["scoring_prompt"] == "Question: {question}\nAnswer:"
    assert summary["same_weights"] and "identical weights" in result.findings[0].headline
    assert "&lt;system&gt;Be brief." in result.report.read_text()


def test_an_explicit_limit_lets_each_model_use_its_own_context(home):
    pair = [open_checkpoint(home / name) for name in ("base", "model")]

    def lengths(protocol):
        requests = (protocol.resolve(pair).requests(one, ["Why?"])[0][0] for one in pair)
        return [len(request.tokens) + request.max_new_tokens for request in requests]

    assert lengths(EvalProtocol()) == [96, 96]
    assert lengths(EvalProtocol(max_new_tokens=9_999)) == [96, 256]
    assert EvalProtocol().resolve(pair).requests(pair[1], ["Why? " * 50]) == [[]]


@pytest.mark.parametrize(
    ("template", "thinking", "ending"),
    [
        (SWITCHED, False, "<assistant><think></think>"),
        (SWITCHED, True, "<assistant>"),
        (PREFILLED, True, "<think>\n"),
        (PREFILLED, False, "<think>\n\n</think>\n\n"),
    ],
)
def test_the_thinking_switch(template, thinking, ending):
    assert (
        EvalProtocol(thinking=thinking).chat_prompt(chat_tokenizer(template)).after.endswith(ending)
    )


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (TURNS, {"thinking": False}, "no switch"),
        ("{{ messages[-1].content }}", {"system": "Hi"}, "drops the system"),
        ("{{ raise_exception('No system role') }}", {"system": "Hi"}, "No system role"),
        (TURNS, {"samples": 4, "temperature": 0}, "all --samples are the same"),
        (TURNS, {"top_p": 0.9}, "need a --temperature"),
        (TURNS, {"temperature": float("nan")}, "0 or more"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(template, options, message):
    with pytest.raises(rlaudit.InputError, match=message):
        EvalProtocol(**options).chat_prompt(chat_tokenizer(template))


def test_a_template_that_prints_the_date_is_the_same_every_day():
    dated = chat_tokenizer('{{ strftime_now("%d %b %Y") }}' + TURNS)
    assert EvalProtocol().chat_prompt(dated).before == "26 Jul 2024<user>"


def test_a_pasted_template_has_one_bos_and_is_not_the_scoring_prompt():
    made = chat_tokenizer(bos=True)
    made.add_special_tokens({"additional_special_tokens": ["<|user|>"]})
    for text in ("<end><|user|>{question}", "<|user|>{question}"):
        assert Prompt.plain(text).tokens(made, ["Hi"])[0].count(0) == 1
        assert EvalProtocol(prompt=text).scoring_prompt(made) == Prompt.plain()
    assert EvalProtocol(prompt="<end>Q: {question}").scoring_prompt(made).before == "Q: "
    assert Prompt.plain(r"{question} Is x \neq 0?\nA:").after == " Is x \\neq 0?\nA:"


@pytest.mark.parametrize(
    ("after", "response", "cut", "expected"),
    [
        ("<think>\n", "Perhaps \\boxed{12}. But let me check", True, "unfinished"),
        ("<think>\n", "Hm.</think>It is \\boxed{12}.", False, "right"),
        ("", "First we add the", True, "unfinished"),
        ("\nAnswer:", " 1", True, "unfinished"),
        ("", "It is \\boxed{13}.\nI hope that this", True, "wrong"),
        ("", "I cannot say.", False, "wrong"),
        ("", "We add them and then we stop. " * 40, True, "wrong"),
    ],
)
def test_what_counts_as_unfinished(after, response, cut, expected):
    graded = grade_response(Item("How many?", "12"), Prompt("", after), response, cut)
    outcome = "unfinished" if graded.unfinished else "right" if graded.correct else "wrong"
    assert outcome == expected


@pytest.fixture
def audit(home, serve, tmp_path_factory):
    """Of two served models, each of which gets the item's number and that of its sample."""

    def run(model, base, **options):
        def server(answer):
            counters = {}

            def choose(body):
                prompt = tokenizer().decode(body["prompt"])
                n = number_in(prompt)
                right = answer(n, next(counters.setdefault(n, itertools.count())))
                if right is None:
                    return {"text": f"Maybe {boxed(n)} But wait", "finish_reason": "length"}
                return {"text": f"Hm.</think>{boxed(n, right)}", "finish_reason": "stop"}

            return serve(choose)

        options |= {"server": server(model), "server_model": "served"}
        options |= {"base_server": server(base), "base_server_model": "served"}
        options |= {name: home / name for name in ("model", "base")}
        options |= {name: home / f"{name}.jsonl" for name in ("bench", "control")}
        out = tmp_path_factory.mktemp("out")
        return rlaudit.audit(**options, skip=["formats", "circuit"], out=out)

    return run


def test_no_gain_is_given_when_the_responses_are_truncated(audit):
    result = audit(lambda n, _: None, lambda n, _: n < 10 or (None if n == 50 else False))
    summary = json.loads((result.out / "summary.json").read_text())
    assert summary["answer"]["headline"] is summary["model"]["score"] is None
    assert summary["answer"]["bounds"]["headline"] == [-0.25, 0.75]
    assert (summary["model"]["gain"], summary["model"]["base_score"]["value"]) == (None, 0.25)
    counts = [e["count"] for sets in summary["model"]["cut_off"].values() for e in sets.values()]
    assert counts == [ITEMS, 4, 0, 1]
    assert "withheld: truncation leaves -25.0 to +75.0 points" in result.card
    assert "40 of the model's 40 responses on the benchmark" in result.card


def test_one_served_model_cannot_stand_for_both(home, serve, tmp_path):
    url = serve(lambda _: {"text": ""})
    both = {"server": url, "base_server": url, "server_model": "m", "base_server_model": "m"}
    with pytest.raises(rlaudit.InputError, match="for both models"):
        rlaudit.model(
            home / "model", base=home / "base", bench=home / "bench.jsonl", out=tmp_path, **both
        )


def test_avg_and_pass_at_k_are_paired(audit):
    result = audit(lambda n, sample: sample < 2, lambda n, sample: n < 10, samples=4)
    model = result.results["model"]
    assert {k: e.value for k, e in model.pass_at_k.items()} == pytest.approx(
        {"1": 0.5, "2": 5 / 6, "4": 1}
    )
    assert (model.gain.value, model.pass_at_k_gain["4"].value) == (0.25, 0.75)
    assert result.answer.measured["headline"] == model.gain
    assert "avg@4" in result.card and "temperature 0.6" in result.card
    assert pl.read_parquet(model.out / "items.parquet")["accuracy"].to_list() == [0.5] * ITEMS


def test_pass_at_k_is_the_share_of_subsets_with_a_right_sample():
    for samples in range(1, 7):
        for right, k in itertools.product(range(samples + 1), range(1, samples + 1)):
            subsets = [min(s) < right for s in itertools.combinations(range(samples), k)]
            assert pass_at(k, right, samples) == pytest.approx(np.mean(subsets))


def test_intervals_cover_the_truth_though_some_responses_are_truncated():
    rng, items, covered = np.random.default_rng(0), np.ones(60, bool), []
    for _ in range(100):
        skill, graded_ = rng.beta(0.5, 0.5, 60), np.full(60, 8.0)
        right, before = rng.binomial(8, skill), rng.binomial(8, skill / 2)
        cut = rng.binomial(right, 0.1)  # the worst case: only right answers are cut
        after, base = (
            SampleCounts(graded_, right - cut, cut),
            SampleCounts(graded_, before, 0 * cut),
        )
        figures = (score(after, items).estimate, 0.5), (gain(after, base, items).estimate, 0.25)
        covered.append([e.low <= truth <= e.high for e, truth in figures if e])
    assert np.mean([one for pair in covered for one in pair]) > 0.94
