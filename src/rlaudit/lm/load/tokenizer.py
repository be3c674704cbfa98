"""Open a model's tokenizer, and make sure that it tokenises text as it did in training."""

from typing import Any

import tokenizers
import transformers

from rlaudit.core.errors import InputError
from rlaudit.lm.load.model_files import find_file

_SAMPLE = "Ann's 12,345 pens cost $5.60:\n\n  \\frac{a_1}{2^n} = [x]?"


def _encode_sample(tokenizer: Any) -> list[int]:
    return list(tokenizer(_SAMPLE, add_special_tokens=False)["input_ids"])


def _round_trip(tokenizer: Any) -> str:
    """SentencePiece may put a space first."""
    return str(
        tokenizer.decode(_encode_sample(tokenizer), clean_up_tokenization_spaces=False)
    ).lstrip()


def open_tokenizer(model: str) -> Any:
    """Transformers 5 rebuilds a tokenizer from its class name, which can be the wrong one.

    R1-Distill-Llama's then drops every space. So where the two disagree, tokenizer.json decides.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
    if file := find_file(model, "tokenizer.json"):
        stored = tokenizers.Tokenizer.from_file(str(file))
        stored.no_padding()
        stored.no_truncation()
        expected = stored.encode(_SAMPLE, add_special_tokens=False).ids
        if _encode_sample(tokenizer) != expected or _round_trip(tokenizer) != _SAMPLE:
            tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(model)
    if not tokenizer.is_fast or not _encode_sample(tokenizer):
        raise InputError(f"{model} has no tokenizer.json. Copy it in from the base model.")
    decoded = _round_trip(tokenizer)
    if decoded != _SAMPLE:
        raise InputError(
            f"The tokenizer of {model} loses text: {_SAMPLE!r} comes back as {decoded!r}. "
            "Copy tokenizer.json in from the base model. If the model was trained with this "
            "tokenizer, its prompts were damaged in the same way."
        )
    return tokenizer
