import json
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny_models import build, saved

from rlaudit import InputError
from rlaudit.lm.load.checkpoints import open_checkpoint
from rlaudit.lm.load.compare_weights import same_weights
from rlaudit.lm.load.weights import Hardware, load_weights

TOKENS = torch.arange(1, 200)[None]


def loaded(folder, dtype="float32"):
    return load_weights(open_checkpoint(folder), Hardware("cpu", dtype))


def adapter_on(model, folder, size=0.1, **settings):
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear", **settings))
    for name, weight in adapted.named_parameters():
        if "lora_B" in name:
            weight.data = size * torch.randn_like(weight)
    adapted.save_pretrained(folder)
    return adapted.eval()


def edit(folder, **changes):
    file = folder / "adapter_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.fixture
def base(tmp_path):
    build("qwen2", initializer_range=0.02).bfloat16().save_pretrained(saved(tmp_path / "base"))
    return transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base", dtype=torch.float32)


@pytest.fixture
def verl_run(base, tmp_path):
    """As verl's merger leaves a LoRA run: the untrained base, and an adapter that names none."""
    folder = shutil.copytree(tmp_path / "base", tmp_path / "merged")
    expected = adapter_on(base, folder / "lora_adapter", lora_alpha=32)(TOKENS).logits
    edit(folder / "lora_adapter", base_model_name_or_path=None)
    return folder, expected


@pytest.mark.parametrize("inside", ["", "lora_adapter"])
def test_a_verl_lora_run_is_not_taken_for_its_base(verl_run, tmp_path, inside):
    folder, expected = verl_run
    assert torch.allclose(loaded(folder / inside)(TOKENS).logits, expected, atol=1e-5)
    assert not torch.allclose(loaded(tmp_path / "base")(TOKENS).logits, expected, atol=1e-2)
    run = open_checkpoint(folder / inside)
    assert not same_weights(run, open_checkpoint(tmp_path / "base"))
    edit(folder / "lora_adapter", lora_alpha=16)
    assert (changed := open_checkpoint(folder)).revision != run.revision
    assert not same_weights(run, changed)


def rename_weights(folder):
    file = folder / "adapter_model.safetensors"
    save_file({f"module.{name}": x.clone() for name, x in load_file(file).items()}, file)


def copy_in_the_base(folder):
    shutil.copytree(folder.parent / "base", folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit(f, lora_alpha=0), "lora_alpha 0"),
        (lambda f: edit(f, base_model_name_or_path=None), "names no base"),
        (lambda f: edit(f, base_model_name_or_path=str(f)), "names no base"),
        (lambda f: edit(f, base_model_name_or_path=f"{f}/moved/away"), "Set base_model_name"),
        (lambda f: edit(f, r=4), "size mismatch"),
        (rename_weights, "does not match its base"),
        (copy_in_the_base, "both a full model and an adapter"),
    ],
)
def test_an_adapter_that_would_not_act_as_trained_is_refused(base, tmp_path, damage, message):
    adapter_on(base, tmp_path / "adapter")
    damage(tmp_path / "adapter")
    with pytest.raises(InputError, match=message):
        loaded(tmp_path / "adapter")


def test_an_untrained_adapter_has_its_bases_weights(base, tmp_path):
    adapter_on(base, tmp_path / "adapter", size=0)
    assert same_weights(open_checkpoint(tmp_path / "adapter"), open_checkpoint(tmp_path / "base"))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 1e-2)])
def test_an_adapter_of_an_adapter_keeps_both(base, tmp_path, dtype, tolerance):
    first = adapter_on(base, tmp_path / "first").merge_and_unload()
    expected = adapter_on(first, tmp_path / "second", use_rslora=True)(TOKENS).logits
    edit(tmp_path / "second", base_model_name_or_path=str(tmp_path / "first"))
    shutil.copy(tmp_path / "base/config.json", tmp_path / "second")  # as some trainers do
    found = loaded(tmp_path / "second", dtype)(TOKENS).logits
    assert torch.allclose(found.float(), expected, atol=tolerance)


def test_a_tiny_update_keeps_its_size_in_bfloat16(base, tmp_path):
    adapter_on(base, tmp_path / "adapter", size=3.5e-5)  # an update of about 1e-5
    states = torch.randn(20_000, 32).bfloat16()

    def change(dtype):
        after, before = (
            loaded(tmp_path / name, dtype)
            .model.layers[0]
            .mlp.up_proj(states.to(getattr(torch, dtype)))
            for name in ("adapter", "base")
        )
        return (after.float() - before.float()).flatten()

    exact, rounded = change("float32"), change("bfloat16")
    assert 0.5e-5 < exact.std() / 32**0.5 < 2e-5
    assert rounded @ exact / (exact @ exact) == pytest.approx(1, abs=0.03)


def test_an_adapter_that_must_be_merged_needs_float32(base, tmp_path):
    expected = adapter_on(base, tmp_path / "dora", use_dora=True)(TOKENS).logits
    assert torch.allclose(loaded(tmp_path / "dora")(TOKENS).logits, expected, atol=1e-5)
    with pytest.raises(InputError, match="--dtype float32"):
        loaded(tmp_path / "dora", "bfloat16")
