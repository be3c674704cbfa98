"""Check a model's name, configuration and tokenizer, without loading its weights."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import errors, hf_hub_download

from rlaudit.errors import InputError

_ADAPTER = "adapter_config.json"
_WEIGHTS = ("*.safetensors", "*.bin")
_PROBE = "Ann's 1,234 pens cost $5.60:\n  \\frac{π}{2} 个"
_NO_LIMIT = 1 << 30


@dataclass(frozen=True)
class Checkpoint:
    name: str
    weights: str  # the full model: for an adapter, its base
    is_adapter: bool
    revision: str  # changes whenever the weights may have
    tokenizer: Any
    config: Any

    @property
    def context(self) -> int:
        """The most tokens that the model can read at once."""
        return getattr(self.config.get_text_config(), "max_position_embeddings", None) or _NO_LIMIT


def _refuse_verl_shards(folder: Path) -> None:
    for place in (folder, folder / "actor"):
        fsdp = any(place.glob("model_world_size_*_rank_*.pt"))
        if fsdp or (place / "dist_ckpt").is_dir():
            raise InputError(
                f"{folder} holds verl's shards. Merge them first:\n"
                f"  python -m verl.model_merger merge --backend {'fsdp' if fsdp else 'megatron'} "
                f"--local_dir {place} --target_dir {folder}-merged"
            )


def _folder_revision(folder: Path) -> str:
    files = sorted(file for pattern in _WEIGHTS for file in folder.glob(pattern))
    if not files:
        raise InputError(f"{folder} holds no model weights ({' or '.join(_WEIGHTS)}).")
    stats = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files]
    settings = [file.read_bytes() for file in sorted(folder.glob("*config.json"))]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()[:40]


def _description(name: str) -> tuple[Path, str]:
    """The local path of a model's configuration, and the model's revision."""
    folder = Path(name)
    if folder.is_dir():
        _refuse_verl_shards(folder)
        for file in ("config.json", _ADAPTER):
            if (folder / file).exists():
                return folder / file, _folder_revision(folder)
        raise InputError(f"{name} has no config.json, so it is not a Hugging Face model.")
    if folder.exists():
        raise InputError(f"{name} is a file. Give the folder that holds the model.")
    for file in ("config.json", _ADAPTER):
        try:
            path = Path(hf_hub_download(name, file))
            return path, path.parent.name
        except errors.GatedRepoError:
            raise InputError(
                f"{name} is gated. Ask for access on its Hub page, then run `hf auth login`."
            ) from None
        except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
            failure = str(error).strip().partition("\n")[0]
    raise InputError(f"{name} is not a folder, and not a Hub model that can be read: {failure}")


def open_checkpoint(model: str | os.PathLike[str]) -> Checkpoint:
    """`model` is a Hub id or a folder, of a causal language model or of a PEFT adapter."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name = os.fspath(model)
    path, revision = _description(name)
    try:
        if path.name == _ADAPTER:
            base = open_checkpoint(json.loads(path.read_bytes())["base_model_name_or_path"])
            tokenizer = base.tokenizer
            if (path.parent / "tokenizer_config.json").exists():
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    name, trust_remote_code=False
                )
            revision = f"{revision}+{base.revision}"
            return Checkpoint(name, base.weights, True, revision, tokenizer, base.config)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            raise InputError(f"{name} is a {config.model_type} model, not a causal language model.")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(f"{name} needs its own code, which rlaudit does not run.") from None
        raise InputError(f"Cannot read {name}: {str(error).strip().splitlines()[0]}") from error
    if not tokenizer.is_fast or not tokenizer(_PROBE, add_special_tokens=False)["input_ids"]:
        raise InputError(f"{name} has no tokenizer.json. Copy it in from the base model.")
    return Checkpoint(name, name, False, revision, tokenizer, config)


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
