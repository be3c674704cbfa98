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

LazyTensors = dict[str, Callable[[], torch.Tensor]]  # each is read from disk when it is called

FULL_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def find_file(model: str, file: str) -> Path | None:
    """The local path of one of a model's files, if it has it."""
    if Path(model).is_dir():
        path = Path(model, file)
        return path if path.exists() else None
    try:
        return Path(hf_hub_download(model, file))
    except errors.EntryNotFoundError:
        return None
    except errors.GatedRepoError:
        raise InputError(
            f"{model} is gated. Ask for access on its Hub page, then run `hf auth login`."
        ) from None
    except (OSError, ValueError, errors.HfHubHTTPError) as error:
        raise InputError(
            f"{model} is not a folder, and not a Hub model that can be read: {first_line(error)}"
        ) from None


def _tensors_in(path: Path) -> LazyTensors:
    if path.suffix == ".safetensors":
        file: Any = safe_open(path, "pt")
        return {name: partial(file.get_tensor, name) for name in file.keys()}
    loaded = torch.load(path, "cpu", weights_only=True)
    return {name: partial(loaded.__getitem__, name) for name in loaded}


def open_tensors(model: str, files: tuple[str, ...]) -> LazyTensors:
    """The tensors in the first of `files` that the model has, whole or in shards."""
    for file in files:
        if whole := find_file(model, file):
            return _tensors_in(whole)
        if index := find_file(model, f"{file}.index.json"):
            tensors: LazyTensors = {}
            for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
                tensors |= open_tensors(model, (shard,))
            return tensors
    raise InputError(f"{model} lacks {files[0]}.")
