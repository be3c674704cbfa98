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
from rlaudit.lm.load.adapters import ADAPTER_CONFIG, Adapter
from rlaudit.lm.load.model_files import find_file, first_line
from rlaudit.lm.load.tokenizer import open_tokenizer

_WEIGHT_FILES = ("*.safetensors", "*.bin")
_FULL_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")
_VERL_ADAPTER = "lora_adapter"  # verl's merger leaves a LoRA here, beside the untrained base
_CONTEXT_NAMES = ("max_position_embeddings", "max_seq_len", "max_sequence_length", "seq_length")
UNLIMITED_CONTEXT = 1 << 30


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
        """The context length, in tokens."""
        config = self.config.get_text_config()
        lengths = (getattr(config, name, None) for name in _CONTEXT_NAMES)
        stated = next(filter(None, lengths), UNLIMITED_CONTEXT)
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "yarn":  # Qwen's recipe for it leaves the stated length alone
            trained = rope.get("original_max_position_embeddings") or stated
            return int(max(stated, trained * (rope.get("factor") or 1)))
        return int(stated)

    @cached_property
    def eos_token_ids(self) -> tuple[int, ...]:
        """The model's, and its tokenizer's."""
        file = find_file(self.weights, "generation_config.json")
        try:
            configured = json.loads(file.read_bytes()).get("eos_token_id") if file else None
        except ValueError as error:
            raise InputError(f"Cannot read {file}: {error}") from error
        if configured is None:
            configured = getattr(self.config.get_text_config(), "eos_token_id", None)
        tokens = configured if isinstance(configured, list) else [configured]
        return tuple(sorted({*tokens, self.tokenizer.eos_token_id} - {None}))


def _has_files(folder: Path, patterns: tuple[str, ...]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _refuse_verl_shards(folder: Path) -> None:
    candidates = [folder, folder / "actor"]
    if folder.name == "huggingface" and not _has_files(folder, _WEIGHT_FILES):
        candidates.append(folder.parent)  # verl puts the config here, beside its shards
    for candidate in candidates:
        is_fsdp = _has_files(candidate, ("model_world_size_*_rank_*.pt",))
        if is_fsdp or (candidate / "dist_ckpt").is_dir():
            backend = "fsdp" if is_fsdp else "megatron"
            raise InputError(
                f"{candidate} holds verl's shards. Merge them first:\n"
                f"  python -m verl.model_merger merge --backend {backend} "
                f"--local_dir {candidate} --target_dir {folder}-merged"
            )


def _revision(name: str, config: Path) -> str:
    if not Path(name).is_dir():
        return config.parent.name  # the Hub's commit
    folder = config.parent
    files = sorted(file for pattern in _WEIGHT_FILES for file in folder.glob(pattern))
    if not files:
        raise InputError(f"{folder} holds no model weights ({' or '.join(_WEIGHT_FILES)}).")
    stats = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]
    settings = [file.read_bytes() for file in sorted(folder.glob("*config.json"))]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()[:40]


def _with_adapter(base: Checkpoint, name: str, adapter: Adapter, revision: str) -> Checkpoint:
    adapters, revision = (*base.adapters, adapter), f"{revision}+{base.revision}"
    return replace(base, name=name, adapters=adapters, revision=revision)


def _open_full(name: str, config_file: Path) -> Checkpoint:
    revision = _revision(name, config_file)
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise InputError(f"{name} is a {config.model_type} model, not a causal language model.")
    full = Checkpoint(name, name, (), revision, open_tokenizer(name), config)
    if adapter := Adapter.find(name, _VERL_ADAPTER):
        if Path(name).is_dir():
            adapter_revision = _revision(name, config_file.parent / _VERL_ADAPTER / ADAPTER_CONFIG)
        else:  # the Hub's commit covers the adapter too
            adapter_revision = _VERL_ADAPTER
        return _with_adapter(full, name, adapter, adapter_revision)
    return full


def _open_adapter(
    name: str, adapter: Adapter, config_file: Path, descendants: list[str]
) -> Checkpoint:
    folder = Path(name).resolve()
    if folder.name == _VERL_ADAPTER and _has_files(folder.parent, _FULL_WEIGHT_FILES):
        return replace(_open(str(folder.parent), descendants), name=name)
    if _has_files(folder, _FULL_WEIGHT_FILES):
        raise InputError(
            f"{name} holds both a full model and an adapter, which may be merged into it already. "
            "Move the adapter_* files to a folder of their own, and give one of the two."
        )
    base_name = adapter.config.get("base_model_name_or_path")
    advice = f"Set base_model_name_or_path in {Path(name, ADAPTER_CONFIG)} to its base model."
    if not base_name or base_name in descendants:
        raise InputError(f"{name} is an adapter that names no base. {advice}")
    try:
        base = _open(base_name, descendants)
    except InputError as error:
        raise InputError(f"{name} is an adapter, whose base fails. {error}\n{advice}") from error
    if find_file(name, "tokenizer_config.json"):
        base = replace(base, tokenizer=open_tokenizer(name))
    return _with_adapter(base, name, adapter, _revision(name, config_file))


def _open(name: str, descendants: list[str]) -> Checkpoint:
    """`descendants` are the adapters that led here, so that a cycle of bases is noticed."""
    if Path(name).is_file():
        raise InputError(f"{name} is a file. Give the folder that holds the model.")
    if Path(name).is_dir():
        _refuse_verl_shards(Path(name))
    try:
        adapter_file = find_file(name, ADAPTER_CONFIG)
        adapter = Adapter.find(name) if adapter_file else None
        if adapter_file and adapter:
            return _open_adapter(name, adapter, adapter_file, [*descendants, name])
        if config_file := find_file(name, "config.json"):
            return _open_full(name, config_file)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(f"{name} needs its own code, which rlaudit does not run.") from None
        raise InputError(f"Cannot read {name}: {first_line(error)}") from error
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
    """Losses can be compared token by token only if the models tokenise the texts alike."""
    first, *others = checkpoints
    if not others:
        return
    expected = first.tokenizer(texts, add_special_tokens=False)["input_ids"]
    for other in others:
        if other.tokenizer(texts, add_special_tokens=False)["input_ids"] != expected:
            raise InputError(
                f"{first.name} and {other.name} have different tokenizers, so one was not "
                "trained from the other."
            )
