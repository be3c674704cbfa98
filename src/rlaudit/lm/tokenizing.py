"""Open a model's tokenizer, and make sure that it splits text as it did in training."""

from typing import Any

import tokenizers
import transformers

from rlaudit.core.errors import InputError
from rlaudit.lm.model_files import find

_PROBE = "Ann's 12,345 pens cost $5.60:\n\n  \\frac{a_1}{2^n} = [x]?"


def _split(tokenizer: Any) -> list[int]:
    return list(tokenizer(_PROBE, add_special_tokens=False)["input_ids"])


def _round_trip(tokenizer: Any) -> str:
    """SentencePiece may put a space first."""
    return str(tokenizer.decode(_split(tokenizer), clean_up_tokenization_spaces=False)).lstrip()


def open_tokenizer(model: str) -> Any:
    """Transformers 5 rebuilds a tokenizer from its class name, which can be the wrong one.

    R1-Distill-Llama's then drops every space. So where the two disagree, tokenizer.json decides.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
    if file := find(model, "tokenizer.json"):
        stored = tokenizers.Tokenizer.from_file(str(file))
        stored.no_padding()
        stored.no_truncation()
        splits_alike = stored.encode(_PROBE, add_special_tokens=False).ids == _split(tokenizer)
        if not splits_alike or _round_trip(tokenizer) != _PROBE:
            tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(model)
    if not tokenizer.is_fast or not _split(tokenizer):
        raise InputError(f"{model} has no tokenizer.json. Copy it in from the base model.")
    if (returned := _round_trip(tokenizer)) != _PROBE:
        raise InputError(
            f"The tokenizer of {model} loses text: {_PROBE!r} comes back as {returned!r}. Copy "
            "tokenizer.json in from the base model. If the model was trained with this tokenizer, "
            "its prompts were damaged in the same way."
        )
    return tokenizer
