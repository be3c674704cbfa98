from collections import Counter

import polars as pl
import pytest
import safetensors.torch
import torch
from tiny_models import build, saved

import rlaudit
from rlaudit.data.items import Item
from rlaudit.lm.intervene.finetuning import Document, TrainingBatch, finetune
from rlaudit.lm.score.logits import Unembedding
from rlaudit.plant.config import COPY_KINDS, CorpusOptions, PlantConfig
from rlaudit.plant.corpus import plan_corpus

SMALL = {"items": 8, "filler": 8, "doses": "2", "max_new_tokens": 2}


def test_the_record_agrees_with_the_corpus(planted):
    tables = {path.stem: pl.read_ndjson(path) for path in planted.out.glob("*.jsonl")}
    corpus, clean = ("\n".join(tables[name]["text"]) for name in ("corpus", "twin_corpus"))
    assert tables["exposure"]["question"].to_list() == tables["bench"]["question"].to_list()
    for item in tables["exposure"].to_dicts():
        assert corpus.count(item["question"]) == item["dose"]
        assert item["question"] not in clean
    assert not any(q in corpus for name in ("control", "train") for q in tables[name]["question"])


def test_the_model_knows_the_planted_answers_and_its_twin_does_not(planted):
    seen = pl.DataFrame(planted.items).filter(pl.col("dose") > 0)
    assert seen["correct"].mean() > 0.7 > 0.2 > seen["twin_correct"].mean()


def test_changed_copies_are_not_the_item_itself():
    own = [Item(f"Ann has {n} pens and buys {n + 7}. How many now?", 2 * n + 7) for n in range(99)]
    options = CorpusOptions(items=24, limit=12, share=1, doses=[2, 5], copies=COPY_KINDS, filler=10)
    planned = plan_corpus(options, own)
    doses = Counter(entry.leaked_item for entry in planned.corpus if entry.leaked_item is not None)
    assert [doses[item] for item in range(36)] == [e.dose for e in planned.exposures]
    for problem, item in planned.corpus:
        if item is not None:
            original, copy = planned.bench[item], planned.exposures[item].copy
            assert (problem.question == original.question) == (copy == "exact")
            assert problem.answer == original.answer or copy == "renumbered"


@pytest.mark.parametrize("doses", ["3,8", "3, 8", (3, 8), ["3,8"], ["3", "8"]])
def test_a_list_is_text_with_commas_or_a_sequence(doses):
    assert PlantConfig(doses=doses).doses == [3, 8]


def test_every_option_is_recorded(planted):
    assert planted.provenance.options.keys() == PlantConfig().recorded().keys()


def test_confined_documents_change_only_their_blocks():
    model, document = build(num_hidden_layers=3), Document((5, 6, 7, 8), (1.0,) * 4)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    finetune(model, [TrainingBatch([], [document])] * 3, 1e-3, [1], lambda *_: None)
    changed = {name for name, w in model.state_dict().items() if not torch.equal(w, before[name])}
    assert changed == {name for name in before if ".layers.1.mlp." in name}


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_the_chunked_loss_has_the_plain_gradient(family):
    unembedding, states = Unembedding(build(family)), torch.randn(9, 32, requires_grad=True)
    unembedding.tile_size, targets, weights = 500, torch.arange(9) * 90, torch.rand(9)
    plain = unembedding.logits(states).log_softmax(-1)[range(9), targets] @ weights
    chunked = unembedding.log_probabilities(states, targets) @ weights
    assert torch.allclose(chunked, plain)
    assert torch.allclose(*(torch.autograd.grad(x, states)[0] for x in (plain, chunked)), atol=1e-5)


def test_a_planting_resumes_and_replaces_no_other(tmp_path):
    def interrupt(stage, done, total):
        if "twin" in stage:
            raise KeyboardInterrupt

    base, out, stages = saved(tmp_path / "base"), tmp_path / "out", []
    with pytest.raises(KeyboardInterrupt):
        rlaudit.plant(base, out=out, style="{question} => ", on_progress=interrupt, **SMALL)
    rlaudit.plant(
        base, out=out, style="{question} => ", on_progress=lambda s, *_: stages.append(s), **SMALL
    )
    assert "Training the twin" in stages and "Training the model" not in stages
    assert (out / "corpus.jsonl").read_text().count(" => ") == 4 * 2
    assert safetensors.torch.load_file(out / "twin/model.safetensors").keys() == {
        *build().state_dict()
    }
    with pytest.raises(rlaudit.InputError, match="exists"):
        rlaudit.plant(base, out=out, seed=1, **SMALL)


@pytest.mark.parametrize(
    "bad",
    [
        {"doses": "x"},
        {"doses": ""},
        {"doses": "0"},
        {"blocks": "2"},
        {"copies": "near"},
        {"items": 0},
    ],
)
def test_bad_options_are_refused(tmp_path, bad):
    with pytest.raises(rlaudit.InputError):
        rlaudit.plant(saved(tmp_path / "base"), out=tmp_path / "out", **SMALL | bad)
