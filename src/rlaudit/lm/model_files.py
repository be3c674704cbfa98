"""The files of a model, which is a folder or a Hub id."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import errors, hf_hub_download
from safetensors import safe_open

from rlaudit.core.errors import InputError

Tensors = dict[str, Callable[[], torch.Tensor]]  # each is read from disk when it is called

FULL_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def find(model: str, file: str) -> Path | None:
    """The local path of one of a model's files, if it has it."""
    if Path(model).is_dir():
        return path if (path := Path(model, file)).exists() else None
    try:
        return Path(hf_hub_download(model, file))
    except errors.EntryNotFoundError:
        return None
    except errors.GatedRepoError:
        raise InputError(
            f"{model} is gated. Ask for access on its Hub page, then run `hf auth login`."
        ) from None
    except (OSError, ValueError, errors.HfHubHTTPError) as error:
        failure = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{model} is not a folder, and not a Hub model that can be read: {failure}"
        ) from None


def _tensors_in(path: Path) -> Tensors:
    if path.suffix == ".safetensors":
        file: Any = safe_open(path, "pt")
        return {name: partial(file.get_tensor, name) for name in file.keys()}
    loaded = torch.load(path, "cpu", weights_only=True)
    return {name: partial(loaded.__getitem__, name) for name in loaded}


def stored_tensors(model: str, files: tuple[str, ...]) -> Tensors:
    """Those of the first of `files` that the model has, whole or in shards."""
    for file in files:
        index = None if (whole := find(model, file)) else find(model, f"{file}.index.json")
        if index:
            shards = sorted({*json.loads(index.read_bytes())["weight_map"].values()})
            parts = [stored_tensors(model, (shard,)) for shard in shards]
            return {name: read for part in parts for name, read in part.items()}
        if whole:
            return _tensors_in(whole)
    raise InputError(f"{model} lacks {files[0]}.")
