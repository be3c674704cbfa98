"""Small random models of each family, and a tokenizer trained on synthetic problems."""

from functools import cache

import transformers
from tokenizers import ByteLevelBPETokenizer

import rlaudit
from rlaudit.plant.problems import make_problem

_SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
_SIZES |= {"num_attention_heads": 4, "max_position_embeddings": 256, "initializer_range": 0.2}
_GROUPED = _SIZES | {"num_key_value_heads": 2}
FAMILIES = {
    "qwen2": _GROUPED,
    "qwen3": _GROUPED | {"head_dim": 8},
    "llama": _GROUPED,
    "olmo2": _GROUPED,
    "gpt_neox": _SIZES,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 256, "initializer_range": 0.2},
    # These two cannot share prefixes: a short sliding window with capped logits, and ALiBi.
    "gemma2": _GROUPED | {"head_dim": 8, "sliding_window": 12, "final_logit_softcapping": 2.0},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.2},
}
# More that normalise after the MLP, for the tests that turn on it.
_RELATIVES = dict.fromkeys(("olmo3", "gemma3_text", "glm4"), _GROUPED | {"head_dim": 8})
QWEN_7B = {"hidden_size": 3_584, "intermediate_size": 18_944, "num_hidden_layers": 28}
QWEN_7B |= {"num_attention_heads": 28, "num_key_value_heads": 4, "vocab_size": 152_064}
QWEN_7B |= {"max_position_embeddings": 32_768, "initializer_range": 0.02}
CHAT = "{% for m in messages %}<user>{{ m.content }}</user>{% endfor %}<assistant>"


@cache
def _trained(size):
    trained = ByteLevelBPETokenizer()
    texts = (f"Question: {p.question}\nAnswer: {p.answer}" for p in map(make_problem, range(800)))
    trained.train_from_iterator(texts, size, special_tokens=["<end>"], show_progress=False)
    return trained._tokenizer


def tokenizer(size=900, chat=False):
    made = transformers.PreTrainedTokenizerFast(tokenizer_object=_trained(size), eos_token="<end>")
    made.chat_template = CHAT if chat else None
    return made


def build(family="llama", seed=0, **changes):
    transformers.set_seed(seed)
    tokens = {"vocab_size": 900, "eos_token_id": 0, "bos_token_id": None, "pad_token_id": None}
    sizes = (FAMILIES | _RELATIVES)[family]
    config = transformers.AutoConfig.for_model(family, **sizes | tokens | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def saved(folder, family="llama", words=None, **changes):
    build(family, **changes).save_pretrained(folder)
    (words or tokenizer()).save_pretrained(folder)
    return folder


def planted_in(folder, **more):
    """A tiny model that has memorised half of a benchmark."""
    sizes = {"hidden_size": 96, "intermediate_size": 256, "num_hidden_layers": 3}
    saved(folder / "base", **sizes, initializer_range=0.1)
    options = {"items": 64, "doses": "24", "filler": 600, "learning_rate": 4e-3}
    return rlaudit.plant(folder / "base", out=folder / "out", **options | more)
