import json

import peft
import pytest
import torch
import transformers
from huggingface_hub import errors
from tiny_models import build, saved, tokenizer

from rlaudit import InputError
from rlaudit.lm import checkpoints
from rlaudit.lm.checkpoints import open_checkpoint, require_one_tokenizer
from rlaudit.lm.prompts import Prompt
from rlaudit.lm.weights import Hardware, load_weights

CPU = Hardware("cpu", "float32")


def test_an_adapter_is_merged_into_its_base(tmp_path):
    base = transformers.AutoModelForCausalLM.from_pretrained(saved(tmp_path / "base"))
    adapted = peft.get_peft_model(base, peft.LoraConfig(init_lora_weights=False)).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    tokens = torch.tensor([[1, 2, 3]])
    logits = load_weights(open_checkpoint(tmp_path / "adapter"), CPU)(tokens).logits
    assert torch.allclose(logits, adapted(tokens).logits, atol=1e-4)
    assert not torch.allclose(logits, build()(tokens).logits, atol=1e-2)


def test_verl_shards_get_the_command_that_merges_them(tmp_path):
    (tmp_path / "actor").mkdir()
    (tmp_path / "actor/model_world_size_8_rank_0.pt").touch()
    with pytest.raises(InputError, match=f"merge --backend fsdp --local_dir {tmp_path}/actor "):
        open_checkpoint(tmp_path)


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


def remove_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "config.json").unlink(), "has no config.json"),
        (lambda f: (f / "config.json").write_text("{"), "Cannot read"),
        (lambda f: (f / "model.safetensors").unlink(), "holds no model weights"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut short"), "Cannot load"),
        (remove_tokenizer, "tokenizer"),
        (lambda f: edit_config(f, num_hidden_layers=3), "lacks 9 weights"),
        (lambda f: edit_config(f, model_type="t5"), "not a causal language model"),
        (lambda f: edit_config(f, model_type="x", auto_map={"AutoConfig": "a.B"}), "its own code"),
    ],
)
def test_a_broken_folder_is_a_clear_error(tmp_path, damage, message):
    damage(saved(tmp_path))
    with pytest.raises(InputError, match=message):
        load_weights(open_checkpoint(tmp_path), CPU)


@pytest.mark.parametrize(
    ("kind", "message"),
    [(errors.GatedRepoError, "is gated"), (errors.RepositoryNotFoundError, "not a Hub model")],
)
def test_a_wrong_or_gated_id_is_a_clear_error(monkeypatch, kind, message):
    def refuse(*_):
        raise kind.__new__(kind, "refused")

    monkeypatch.setattr(checkpoints, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=message):
        open_checkpoint("owner/name")


def test_mismatched_tokenizers_are_refused(tmp_path):
    pair = [saved(tmp_path / str(size), words=tokenizer(size)) for size in (900, 300)]
    with pytest.raises(InputError, match="different tokenizers"):
        require_one_tokenizer(list(map(open_checkpoint, pair)), ["How many apples remain?"])


@pytest.mark.parametrize("options", [{"device": "cuda:99"}, {"device": "gpu"}, {"dtype": "int4"}])
def test_hardware_that_is_not_there_is_refused(options):
    with pytest.raises(InputError):
        Hardware.choose([], **options)


def test_prompts():
    typed = Prompt.plain(r"Put it in \boxed{}. Q: {question}\nA:")
    assert typed.answered("{x}?", "3") == "Put it in \\boxed{}. Q: {x}?\nA: 3"
    assert Prompt.plain("Q: {question}\nA:").stop == "\nQ:"
    assert Prompt.default(tokenizer(chat=True), None).around("Hi") == "<user>Hi</user><assistant>"
    assert Prompt.default(tokenizer(), None).around("Hi") == "Question: Hi\nAnswer:"
    with pytest.raises(InputError, match="must hold"):
        Prompt.plain("Q: {problem}")


def test_the_unembedding_is_not_multiplied_row_by_row(tmp_path):
    model = load_weights(open_checkpoint(saved(tmp_path)), CPU)
    states = torch.zeros(8, 5, 32)[:, -1:]
    with torch.profiler.profile() as seen:
        model.get_output_embeddings()(states)
    assert "aten::bmm" not in {event.key for event in seen.key_averages()}
