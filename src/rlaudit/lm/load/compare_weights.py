"""Whether two checkpoints hold the same weights, read from disk only up to the first difference."""

import torch
from safetensors import SafetensorError

from rlaudit.core.errors import InputError
from rlaudit.lm.load.adapters import Adapter
from rlaudit.lm.load.checkpoints import Checkpoint
from rlaudit.lm.load.model_files import FULL_WEIGHTS, LazyTensors, first_line, open_tensors

_SCALING_SETTINGS = ("r", "lora_alpha", "use_rslora", "rank_pattern", "alpha_pattern")


def _equal(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(torch.equal(a, b) if a.dtype == b.dtype else torch.equal(a.float(), b.float()))


def _same_tensors(a: LazyTensors, b: LazyTensors) -> bool:
    """A name that only one has must be a stored buffer, or a copy such as a tied unembedding."""
    # The embeddings are the largest tensors, so they are compared last.
    common = sorted(a.keys() & b.keys(), key=lambda name: "embed" in name or "head" in name)
    if not common or not all(_equal(a[name](), b[name]()) for name in common):
        return False
    embeddings = [a[name] for name in common if "embed" in name or "wte" in name]
    either = a | b
    return all(
        any(_equal(either[name](), load()) for load in embeddings)
        for name in a.keys() ^ b.keys()
        if name.endswith("weight")
    )


def _full_weights(checkpoint: Checkpoint) -> LazyTensors:
    """GPT-2 was published without the prefix that its saved copies get."""
    tensors = open_tensors(checkpoint.weights, FULL_WEIGHTS)
    return {name.removeprefix("transformer."): load for name, load in tensors.items()}


def _same_adapter(a: Adapter, b: Adapter) -> bool:
    has_same_scaling = all(
        (a.config.get(name) or 0) == (b.config.get(name) or 0) for name in _SCALING_SETTINGS
    )
    return has_same_scaling and _same_tensors(a.tensors, b.tensors)


def _effective_adapters(checkpoint: Checkpoint) -> list[Adapter]:
    return [adapter for adapter in checkpoint.adapters if not adapter.is_identity]


def same_weights(a: Checkpoint, b: Checkpoint) -> bool:
    """Whatever their folders, shards, stored precision, tokenizers and templates."""
    try:
        adapters_a, adapters_b = _effective_adapters(a), _effective_adapters(b)
        if len(adapters_a) != len(adapters_b):
            return False
        if not all(map(_same_adapter, adapters_a, adapters_b)):
            return False
        return a.weights == b.weights or _same_tensors(_full_weights(a), _full_weights(b))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load {a.name} or {b.name}: {first_line(error)}") from error
