"""The memory that a job needs, in bytes, from a model's configuration alone.

Each figure is for batches of a CPU's size. With more memory, batches and caches grow to use it.
"""

from dataclasses import dataclass
from typing import Any

import torch
import transformers

from rlaudit.lm.architecture import block_count

FLOAT32 = 4  # bytes
_SCORED, _TRACED, _LONG_TEXT = 2_048, 1_024, 4_096  # tokens at once
_GATED = 1_536  # 12 questions with their answers
_TRL_TILE = (4_096, 32_768)  # the tokens and words whose logits TRL holds at once
_COARSE_FAMILIES = ("gpt2", "gpt_neox")  # these stay in float32: see `has_coarse_logits`
_LIBRARIES = 250_000_000  # kernels, thread pools and workspaces, which load on first use
_WASTE = 1.5  # an allocator holds freed activations in pieces that it cannot reuse


@dataclass(frozen=True)
class ModelShape:
    """Counts of numbers, not of bytes."""

    weights: int
    embeddings: int  # both matrices, or the one if they are tied
    mlps: int
    per_lora_rank: int
    blocks: int
    hidden: int
    inner: int
    vocabulary: int
    cached_per_token: int
    is_coarse: bool

    @classmethod
    def of(cls, config: Any) -> "ModelShape":
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(config)
        model.tie_weights()  # Transformers 5.0 does not, on this device
        text, blocks = config.get_text_config(), block_count(config)
        ends = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
        inside = {name: w for name, w in model.named_parameters() if w not in ends}
        heads = getattr(text, "num_attention_heads", 1)
        head_size = getattr(text, "head_dim", None) or text.hidden_size // heads
        shared_heads = getattr(text, "num_key_value_heads", None) or heads
        return cls(
            weights=sum(weight.numel() for weight in model.parameters()),
            embeddings=sum(weight.numel() for weight in ends),
            mlps=sum(weight.numel() for name, weight in inside.items() if ".mlp." in name),
            per_lora_rank=sum(sum(weight.shape) for weight in inside.values() if weight.ndim == 2),
            blocks=blocks,
            hidden=text.hidden_size,
            inner=getattr(text, "intermediate_size", None) or 4 * text.hidden_size,
            vocabulary=text.vocab_size,
            cached_per_token=2 * blocks * shared_heads * head_size,
            is_coarse=config.model_type in _COARSE_FAMILIES,
        )

    def size(self, dtype: str) -> int:
        """Of one number, in bytes."""
        return FLOAT32 if self.is_coarse else int(getattr(torch, dtype).itemsize)

    def kept_for_backward(self, size: int) -> int:
        """In bytes, by one block for one token. Norms keep theirs in float32."""
        return (4 * self.inner + 6 * self.hidden) * size + 4 * self.hidden * FLOAT32


def _total(lasting: float, passing: float) -> int:
    return int(lasting + _WASTE * passing + _LIBRARIES)


def reading(shape: ModelShape, dtype: str) -> int:
    """Scoring and generation, with one model in memory at a time."""
    size = shape.size(dtype)
    scoring = _SCORED * (3 * shape.inner + 6 * shape.hidden) * size
    centred = shape.is_coarse * shape.vocabulary * shape.hidden * size
    generating = _LONG_TEXT * shape.cached_per_token * size
    return _total(shape.weights * size + centred, max(scoring, generating))


def attribution_bytes(shape: ModelShape, dtype: str) -> int:
    """A backward pass through frozen weights."""
    size = shape.size(dtype)
    kept = _TRACED * shape.blocks * shape.kept_for_backward(size)
    return max(reading(shape, dtype), _total(shape.weights * size, kept))


def tracing_bytes(shape: ModelShape, dtype: str) -> int:
    """A model and its base with three traces of four tensors, and then the model with its gates."""
    size = shape.size(dtype)
    traces = 3 * 4 * _TRACED * shape.blocks * shape.hidden * size
    pair = shape.weights * size + attribution_bytes(shape, dtype) + traces
    rounded = (shape.mlps + shape.embeddings) * 2 * (size == FLOAT32)  # see `quickened`
    kept = _GATED * shape.blocks * shape.kept_for_backward(size)
    return max(pair, _total(shape.weights * size + rounded, kept))


def finetuning_bytes(shape: ModelShape, dtype: str, tokens: int) -> int:
    """AdamW on the MLPs keeps a gradient and two moments for each of their weights."""
    size = shape.size(dtype)
    rounded = (shape.mlps + shape.embeddings) * 2 * (size == FLOAT32)
    lasting = (shape.weights + 3 * shape.mlps) * size + rounded
    return _total(lasting, tokens * shape.blocks * shape.kept_for_backward(size))


def grpo_bytes(
    shape: ModelShape,
    dtype: str,
    *,
    lora: int,
    freeze_embeddings: bool,
    tokens: int,
    sampled: int,
    recomputes: bool,
    shards: int = 1,
) -> int:
    """GRPO on `tokens` in one pass, after sampling with `sampled` tokens in the cache.

    Trained weights are in float32, with a gradient and two moments each, and under mixed precision
    a rounded copy. With gradient checkpointing, a pass `recomputes` all but each block's input.
    """
    size = shape.size(dtype)
    trained = lora * shape.per_lora_rank or shape.weights - freeze_embeddings * shape.embeddings
    held = size if lora else FLOAT32
    frozen = shape.weights if lora else shape.weights - trained
    rounded = trained * size * (size < FLOAT32)
    lasting = (frozen * held + trained * 4 * FLOAT32 + rounded) / shards
    block = shape.kept_for_backward(size) + bool(lora) * (shape.inner + 6 * shape.hidden) * size
    kept = shape.blocks * shape.hidden * held + 2 * block if recomputes else shape.blocks * block
    logits = 3 * min(tokens, _TRL_TILE[0]) * min(shape.vocabulary, _TRL_TILE[1]) * FLOAT32
    return _total(lasting, max(tokens * kept + logits, sampled * shape.cached_per_token * held))
