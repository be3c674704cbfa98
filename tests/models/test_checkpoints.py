import json
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from huggingface_hub import errors
from tiny_models import build, saved, tokenizer

import rlaudit
from rlaudit import InputError
from rlaudit.core.errors import TRL_VERSION, require_trl
from rlaudit.lm.load import model_files
from rlaudit.lm.load.checkpoints import Checkpoint, open_checkpoint, require_one_tokenizer
from rlaudit.lm.load.compare_weights import same_weights
from rlaudit.lm.load.weights import Hardware, load_weights
from rlaudit.lm.prompts import Prompt

CPU = Hardware("cpu", "float32")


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

    monkeypatch.setattr(model_files, "hf_hub_download", refuse)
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
    assert typed.with_answer("{x}?", "3") == "Put it in \\boxed{}. Q: {x}?\nA: 3"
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


def test_the_same_weights_are_recognised_however_they_are_stored(tmp_path):
    model = build(tie_word_embeddings=True).bfloat16()
    model.save_pretrained(saved(tmp_path / "whole"))
    model.float().save_pretrained(tmp_path / "shards", max_shard_size="50KB")
    tokenizer(chat=True).save_pretrained(tmp_path / "shards")
    (saved(tmp_path / "pickled") / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pickled/pytorch_model.bin")  # with the tied copy
    model.model.norm.weight.data[3] += 1e-6
    model.save_pretrained(saved(tmp_path / "moved"))
    whole = open_checkpoint(tmp_path / "whole")
    others = [open_checkpoint(tmp_path / name) for name in ("shards", "pickled", "moved")]
    assert [same_weights(whole, other) for other in others] == [True, True, False]


YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32_768}


@pytest.mark.parametrize(
    ("family", "settings", "context"),
    [
        ("gpt2", {"n_positions": 1_024}, 1_024),
        ("mpt", {"max_seq_len": 2_048}, 2_048),
        ("gemma3", {"text_config": {"max_position_embeddings": 8_192}}, 8_192),
        ("qwen3", {"max_position_embeddings": 40_960, "rope_scaling": YARN}, 131_072),
        ("qwen2", {"max_position_embeddings": 131_072, "rope_scaling": YARN}, 131_072),
    ],
)
def test_the_context_of_each_family(family, settings, context):
    config = transformers.AutoConfig.for_model(family, **settings)
    assert Checkpoint("", "", (), "", None, config).context == context


def test_a_response_ends_at_the_tokens_of_both_the_model_and_its_tokenizer(tmp_path):
    transformers.GenerationConfig(eos_token_id=[7, 5]).save_pretrained(saved(tmp_path))
    assert open_checkpoint(tmp_path).eos_token_ids == (0, 5, 7)


@pytest.mark.parametrize("named", ["LlamaTokenizerFast", "Qwen2Tokenizer"])
def test_a_tokenizer_follows_its_file_and_not_its_class_name(tmp_path, named):
    settings = saved(tmp_path) / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"tokenizer_class": named}))
    opened, text = open_checkpoint(tmp_path).tokenizer, "How many of the 120 apples remain?\n"
    tokens = opened.encode(text, add_special_tokens=False)
    assert tokens == tokenizer().encode(text) and opened.decode(tokens) == text


def test_a_tokenizer_that_was_saved_damaged_is_refused(tmp_path):
    damaged = tokenizers.Tokenizer.from_file(str(saved(tmp_path) / "tokenizer.json"))
    damaged.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    damaged.save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(InputError, match=r"loses text.*Ann's12,345pens"):
        open_checkpoint(tmp_path)


def test_another_trl_is_refused_before_it_is_imported(monkeypatch):
    monkeypatch.delitem(vars(rlaudit), "probe", raising=False)
    monkeypatch.setattr("importlib.metadata.version", lambda _: "0.27.0")
    monkeypatch.setattr("rlaudit.core.errors.require_trl", require_trl)
    with pytest.raises(InputError, match=r"0\.27\.0 is installed.*environment of its own"):
        rlaudit.probe()
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert f'"trl>={TRL_VERSION},<' in project
