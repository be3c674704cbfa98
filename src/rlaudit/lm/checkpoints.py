"""Check a model's name, configuration and tokenizer, without loading its weights."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers

from rlaudit.core.errors import InputError
from rlaudit.lm.adapters import ADAPTER_CONFIG, Adapter
from rlaudit.lm.model_files import find
from rlaudit.lm.tokenizing import open_tokenizer

_WEIGHTS = ("*.safetensors", "*.bin")
_FULL_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_VERL_ADAPTER = "lora_adapter"  # verl's merger leaves a LoRA here, beside the untrained base
_CONTEXT_NAMES = ("max_position_embeddings", "max_seq_len", "max_sequence_length", "seq_length")
_NO_LIMIT = 1 << 30


@dataclass(frozen=True)
class Checkpoint:
    name: str
    weights: str  # the full model: for an adapter, its base
    adapters: tuple[Adapter, ...]  # in the order in which they were trained
    revision: str  # changes whenever the weights may have
    tokenizer: Any
    config: Any

    @property
    def context(self) -> int:
        """The most tokens that the model can read at once."""
        config = self.config.get_text_config()
        stated = next(filter(None, (getattr(config, n, None) for n in _CONTEXT_NAMES)), _NO_LIMIT)
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "yarn":  # Qwen's recipe for it leaves the stated length alone
            trained = rope.get("original_max_position_embeddings") or stated
            return int(max(stated, trained * (rope.get("factor") or 1)))
        return int(stated)

    @cached_property
    def ends(self) -> tuple[int, ...]:
        """The tokens that end a response."""
        file = find(self.weights, "generation_config.json")
        try:
            own = json.loads(file.read_bytes()).get("eos_token_id") if file else None
        except ValueError as error:
            raise InputError(f"Cannot read {file}: {error}") from error
        if own is None:
            own = getattr(self.config.get_text_config(), "eos_token_id", None)
        found = [*(own if isinstance(own, list) else [own]), self.tokenizer.eos_token_id]
        return tuple(sorted({token for token in found if token is not None}))


def _has(folder: Path, patterns: tuple[str, ...]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _refuse_verl_shards(folder: Path) -> None:
    is_beside_shards = folder.name == "huggingface" and not _has(folder, _WEIGHTS)
    for place in (folder, folder / "actor", *[folder.parent] * is_beside_shards):
        fsdp = _has(place, ("model_world_size_*_rank_*.pt",))
        if fsdp or (place / "dist_ckpt").is_dir():
            raise InputError(
                f"{place} holds verl's shards. Merge them first:\n"
                f"  python -m verl.model_merger merge --backend {'fsdp' if fsdp else 'megatron'} "
                f"--local_dir {place} --target_dir {folder}-merged"
            )


def _revision(name: str, config: Path) -> str:
    if not Path(name).is_dir():
        return config.parent.name  # the Hub's commit
    folder = config.parent
    files = sorted(file for pattern in _WEIGHTS for file in folder.glob(pattern))
    if not files:
        raise InputError(f"{folder} holds no model weights ({' or '.join(_WEIGHTS)}).")
    stats = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]
    settings = [file.read_bytes() for file in sorted(folder.glob("*config.json"))]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()[:40]


def _with_adapter(base: Checkpoint, name: str, adapter: Adapter, revision: str) -> Checkpoint:
    adapters, revision = (*base.adapters, adapter), f"{revision}+{base.revision}"
    return replace(base, name=name, adapters=adapters, revision=revision)


def _open_full(name: str, described: Path) -> Checkpoint:
    revision = _revision(name, described)
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise InputError(f"{name} is a {config.model_type} model, not a causal language model.")
    full = Checkpoint(name, name, (), revision, open_tokenizer(name), config)
    if adapter := Adapter.at(name, _VERL_ADAPTER):
        inside = _revision(name, described.parent / _VERL_ADAPTER / ADAPTER_CONFIG)
        return _with_adapter(full, name, adapter, inside if Path(name).is_dir() else _VERL_ADAPTER)
    return full


def _open_adapter(name: str, adapter: Adapter, described: Path, opening: list[str]) -> Checkpoint:
    folder = Path(name).resolve()
    if folder.name == _VERL_ADAPTER and _has(folder.parent, _FULL_WEIGHTS):
        return replace(_open(str(folder.parent), opening), name=name)
    if _has(folder, _FULL_WEIGHTS):
        raise InputError(
            f"{name} holds both a full model and an adapter, which may be merged into it already. "
            "Move the adapter_* files to a folder of their own, and give one of the two."
        )
    base_name = adapter.settings.get("base_model_name_or_path")
    advice = f"Set base_model_name_or_path in {Path(name, ADAPTER_CONFIG)} to its base model."
    if not base_name or base_name in opening:
        raise InputError(f"{name} is an adapter that names no base. {advice}")
    try:
        base = _open(base_name, opening)
    except InputError as error:
        raise InputError(f"{name} is an adapter, whose base fails. {error}\n{advice}") from error
    if find(name, "tokenizer_config.json"):
        base = replace(base, tokenizer=open_tokenizer(name))
    return _with_adapter(base, name, adapter, _revision(name, described))


def _open(name: str, opening: list[str]) -> Checkpoint:
    if Path(name).is_file():
        raise InputError(f"{name} is a file. Give the folder that holds the model.")
    if Path(name).is_dir():
        _refuse_verl_shards(Path(name))
    try:
        if (described := find(name, ADAPTER_CONFIG)) and (adapter := Adapter.at(name)):
            return _open_adapter(name, adapter, described, [*opening, name])
        if described := find(name, "config.json"):
            return _open_full(name, described)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(f"{name} needs its own code, which rlaudit does not run.") from None
        raise InputError(f"Cannot read {name}: {str(error).strip().splitlines()[0]}") from error
    if Path(name).is_dir():
        raise InputError(f"{name} has no config.json, so it is not a Hugging Face model.")
    raise InputError(
        f"{name} is not a folder, and not a Hub model that can be read: it has no config.json, "
        "or the Hub cannot be reached."
    )


def open_checkpoint(model: str | os.PathLike[str]) -> Checkpoint:
    """`model` is a Hub id or a folder, of a causal language model or of a PEFT adapter."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return _open(os.fspath(model), [])


def require_one_tokenizer(checkpoints: list[Checkpoint], texts: list[str]) -> None:
    """Losses can be compared token by token only if the models split the texts alike."""
    first, *others = checkpoints
    expected = first.tokenizer(texts, add_special_tokens=False)["input_ids"] if others else None
    for other in others:
        if other.tokenizer(texts, add_special_tokens=False)["input_ids"] != expected:
            raise InputError(
                f"{first.name} and {other.name} have different tokenizers, so one was not "
                "trained from the other."
            )
