"""What is chosen or refused for a given memory. tests/gpu holds the estimates to measured peaks."""

import re
from importlib import import_module

import pytest
import torch
from tiny_models import QWEN_7B, build, tokenizer
from transformers import AutoConfig

import rlaudit
from rlaudit.lm.load import memory_limits as room
from rlaudit.lm.load import weights
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.load.memory_estimates import ModelShape, tracing_bytes
from rlaudit.lm.load.weights import Hardware, MemoryNeed

ROOM = "RLAUDIT_MEMORY_GB"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """All but the weights, so that any attempt to load them fails in another way."""
    folder = tmp_path_factory.mktemp("7b")
    AutoConfig.for_model("qwen2", **QWEN_7B, dtype="bfloat16").save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    (folder / "model.safetensors").touch()
    return folder


@pytest.fixture
def files(planted):
    return {name: planted.out / f"{name}.jsonl" for name in ("bench", "control", "train")}


def test_a_shape_counts_what_the_model_has(large):
    assert ModelShape.of(open_checkpoint(large).config).weights == 7_615_616_512  # as published
    for model in (build("gpt2"), build("qwen3"), build("bloom")):
        shape, tokens = ModelShape.of(model.config), torch.tensor([[1]])
        cache = model(tokens, use_cache=True).past_key_values.layers
        assert shape.weights == model.num_parameters()
        assert shape.cached_per_token == sum(x.keys.numel() + x.values.numel() for x in cache)


@pytest.mark.parametrize("command", ["model", "formats", "circuit", "probe", "train", "plant"])
def test_what_cannot_fit_is_refused_before_any_work(large, files, tmp_path, monkeypatch, command):
    sets = {"bench": files["bench"], "control": files["control"]}
    options = {
        "model": sets,
        "formats": {"bench": files["bench"]},
        "circuit": sets | {"base": large},
        "probe": sets | {"data": files["train"]},
        "train": {"data": files["train"]},
        "plant": {"items": 8, "filler": 8},
    }
    monkeypatch.setenv(ROOM, "8")
    with pytest.raises(rlaudit.InputError, match=r"needs about [\d.]+ GB.* 8.0 GB is free"):
        getattr(rlaudit, command)(large, out=tmp_path / "out", device="cpu", **options[command])
    assert not (tmp_path / "out").exists()


def test_precision_falls_only_where_it_must_and_may(large, monkeypatch):
    checkpoints = [open_checkpoint(large)]
    for gigabytes, dtype in (("40", "float32"), ("24", "bfloat16")):
        monkeypatch.setenv(ROOM, gigabytes)
        assert Hardware.choose(checkpoints, "cpu").dtype == dtype
    with pytest.raises(rlaudit.InputError, match="would fit with --dtype bfloat16"):
        Hardware.choose(checkpoints, "cpu", "float32")


def test_a_pair_too_large_for_one_gpu_is_offloaded_and_leaves_room_to_work(large, monkeypatch):
    free = {"cuda": 24e9, "cpu": 64e9}
    monkeypatch.setattr(room, "free_memory", lambda device: free[device.type])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    checkpoint, job = open_checkpoint(large), MemoryNeed("Tracing", tracing_bytes)
    assert weights._first_to_fit(job, [checkpoint], "auto", ["bfloat16"]) == "bfloat16"
    with pytest.raises(rlaudit.InputError, match="would fit with --device auto"):
        weights._first_to_fit(job, [checkpoint], "cuda:0", ["bfloat16"])
    assert weights._offload_limits(checkpoint, Hardware("auto", "bfloat16")) is None
    free["cuda"] -= 15.3e9  # the model is in, and its base follows
    assert weights._offload_limits(checkpoint, Hardware("auto", "bfloat16"))[0] < free["cuda"] / 2


@pytest.mark.parametrize("gigabytes", ["80", "48", "32"])
def test_the_advice_for_training_works(large, files, tmp_path, monkeypatch, gigabytes):
    monkeypatch.setenv(ROOM, gigabytes)
    options = {"data": files["train"], "out": tmp_path, "device": "cpu"}
    with pytest.raises(rlaudit.InputError, match="would fit with --lora 16") as refusal:
        rlaudit.train(large, **options)
    for name, value in re.findall(r"--([\w-]+) (\w+)", str(refusal.value)):
        options[name.replace("-", "_")] = int(value) if value.isdigit() else value
    with pytest.raises(rlaudit.InputError, match="Cannot load"):
        rlaudit.train(large, **options)


@pytest.mark.parametrize(("gigabytes", "lora"), [("80", 16), ("200", 0)])
def test_a_probe_takes_lora_where_it_must(large, files, tmp_path, monkeypatch, gigabytes, lora):
    def note(session, sets, data, job, *_):
        raise StopIteration(job.options)

    monkeypatch.setenv(ROOM, gigabytes)
    pytest.importorskip("trl")
    monkeypatch.setattr(import_module("rlaudit.probe.run"), "SpuriousRewardProbe", note)
    options = {"bench": files["bench"], "control": files["control"], "data": files["train"]}
    with pytest.raises(StopIteration) as stop:
        rlaudit.probe(large, out=tmp_path, learning_rate=1e-5, device="cpu", **options)
    assert stop.value.value.lora == lora
