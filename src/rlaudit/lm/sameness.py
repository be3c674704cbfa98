"""Whether two checkpoints hold the same weights, read from disk only up to the first difference."""

import torch
from safetensors import SafetensorError

from rlaudit.core.errors import InputError
from rlaudit.lm.adapters import Adapter
from rlaudit.lm.checkpoints import Checkpoint
from rlaudit.lm.model_files import FULL_WEIGHTS, Tensors, stored_tensors

_SCALING = ("r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern")


def _equal(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(torch.equal(a, b) if a.dtype == b.dtype else torch.equal(a.float(), b.float()))


def _same_tensors(ours: Tensors, theirs: Tensors) -> bool:
    """A name that only one has must be a stored buffer, or a copy such as a tied unembedding."""
    common = sorted(ours.keys() & theirs.keys(), key=lambda name: "embed" in name or "head" in name)
    if not common or not all(_equal(ours[name](), theirs[name]()) for name in common):
        return False
    embeddings = [ours[name] for name in common if "embed" in name or "wte" in name]
    either = ours | theirs
    return all(
        any(_equal(either[name](), read()) for read in embeddings)
        for name in ours.keys() ^ theirs.keys()
        if name.endswith("weight")
    )


def _full(checkpoint: Checkpoint) -> Tensors:
    """GPT-2 was published without the prefix that its copies get."""
    tensors = stored_tensors(checkpoint.weights, FULL_WEIGHTS)
    return {name.removeprefix("transformer."): read for name, read in tensors.items()}


def _same_adapter(a: Adapter, b: Adapter) -> bool:
    scaled_alike = all((a.settings.get(key) or 0) == (b.settings.get(key) or 0) for key in _SCALING)
    return scaled_alike and _same_tensors(a.tensors, b.tensors)


def same_weights(a: Checkpoint, b: Checkpoint) -> bool:
    """Whatever their folders, shards, stored precision, tokenizers and templates."""
    try:
        ours, theirs = ([x for x in one.adapters if not x.changes_nothing] for one in (a, b))
        if len(ours) != len(theirs) or not all(map(_same_adapter, ours, theirs)):
            return False
        return a.weights == b.weights or _same_tensors(_full(a), _full(b))
    except (OSError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load {a.name} or {b.name}: {reason}") from error
