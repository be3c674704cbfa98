"""Tiny models give on CUDA what they give on the CPU."""

from contextlib import nullcontext

import polars as pl
import pytest
import torch
from placement import pretend_gpu
from safetensors.torch import load_file
from tiny_models import planted_in

import rlaudit

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    torch.set_num_threads(1)  # tiny models only lose by more
    return planted_in(tmp_path_factory.mktemp("planted"), device="cpu").out


@pytest.fixture
def both(home, tmp_path, on_gpu):
    """A command's result on the CPU in float32, and on CUDA."""

    def run(command, dtype="float32", **options):
        options |= {"bench": home / "bench.jsonl", "max_new_tokens": 4}
        plain = command(home / "model", out=tmp_path / "cpu", device="cpu", **options)
        with nullcontext() if on_gpu else pretend_gpu():
            options |= {"device": "auto" if on_gpu else "cuda", "dtype": dtype}
            return plain, command(home / "model", out=tmp_path / "cuda", **options)

    return run


def tables(results, name):
    return [pl.read_parquet(result.out / f"{name}.parquet") for result in results]


def agreement(pair, column):
    return pair[0][column].eq_missing(pair[1][column]).mean()


@pytest.mark.parametrize(("dtype", "least"), [("float32", 0.98), ("bfloat16", 0.9)])
def test_model(both, home, dtype, least):
    results = both(rlaudit.model, dtype, base=home / "twin", control=home / "control.jsonl")
    items = tables(results, "items")
    assert [result.verdict for result in results] == ["contaminated"] * 2
    assert agreement(items, "correct") >= least and agreement(items, "flagged") >= least - 0.05
    if dtype == "float32":
        losses = [table.select("loss", "answer", "answer_loss_change") for table in items]
        assert ((losses[0] - losses[1]).to_numpy() ** 2).max() < 1e-3**2


@pytest.mark.parametrize("temperature", [0.0, 0.6])
def test_formats(both, temperature):
    responses = tables(both(rlaudit.formats, limit=16, temperature=temperature), "responses")
    assert responses[0]["response"].n_unique() > 4
    assert agreement(responses, "response") >= 0.98  # rounding can tip a close choice


def test_circuit(both, home):
    plain, on_cuda = both(rlaudit.circuit, base=home / "twin", control=home / "control.jsonl")
    for analysis in ("patching", "lens", "weakening", "reset", "keep"):
        ours, theirs = (
            [e.value for line in result.curves[analysis].values() for _, e in line if e]
            for result in (on_cuda, plain)
        )
        assert ours and ours == pytest.approx(theirs, abs=0.01)
    assert on_cuda.anchor == plain.anchor
    # Gates are fitted in mixed precision, so only their outcome is alike.
    scores = [table["correct_with_gates"].mean() for table in tables((plain, on_cuda), "items")]
    assert scores[1] == pytest.approx(scores[0], abs=0.1) and scores[1] < on_cuda.score.value - 0.2


def test_train(home, tmp_path, job, on_gpu):
    options = {"model": home / "twin", "data": home / "train.jsonl", "reward": "random"}
    options |= {"steps": 1, "prompts": 8, "samples": 4, "max_new_tokens": 5, "dtype": "float32"}
    moves, rollouts = [], []
    for name, device in (("cpu", "cpu"), ("cuda", "cuda" if on_gpu else "cpu")):
        out = tmp_path / name
        assert "refused" not in job("train", out=out, device=device, learning_rate=1e-4, **options)
        after, before = (
            load_file(at / "model.safetensors") for at in (out / "model", home / "twin")
        )
        moves.append(torch.cat([(after[key] - before[key]).flatten() for key in before]))
        rollouts.append(pl.read_ndjson(out / "rollouts/step_1.jsonl").select("response", "reward"))
    assert agreement(rollouts, "response") >= 0.9 and agreement(rollouts, "reward") >= 0.9
    assert torch.cosine_similarity(*moves, dim=0) > 0.9
