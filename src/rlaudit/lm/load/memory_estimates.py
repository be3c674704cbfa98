"""The memory that a job needs, in bytes, from a model's configuration alone.

Each figure is for batches of a CPU's size. With more memory, batches and caches grow to use it.
"""

from dataclasses import dataclass
from typing import Any

import torch
import transformers

from rlaudit.lm.architecture import block_count

FLOAT32 = 4  # bytes
_SCORING_TOKENS, _TRACING_TOKENS, _GENERATION_TOKENS = 2_048, 1_024, 4_096  # tokens at once
_GATE_TOKENS = 1_536  # a batch for fitting gates: 12 questions with their answers
_BFLOAT16 = 2  # bytes
_TRL_TILE_TOKENS, _TRL_TILE_VOCABULARY = 4_096, 32_768  # the logits that TRL holds at once
_FLOAT32_FAMILIES = ("gpt2", "gpt_neox")  # these stay in float32: see `has_large_logits`
_LIBRARY_BYTES = 250_000_000  # kernels, thread pools and workspaces, which load on first use
_FRAGMENTATION = 1.5  # an allocator holds freed activations in pieces that it cannot reuse


@dataclass(frozen=True)
class ModelShape:
    """Counts of parameters and of units, not of bytes."""

    weights: int
    embeddings: int  # both matrices, or the one if they are tied
    mlps: int
    per_lora_rank: int  # the parameters that a LoRA on every linear layer has for each rank
    blocks: int
    hidden: int
    intermediate: int
    vocabulary: int
    cached_per_token: int  # in the KV cache
    stays_float32: bool

    @classmethod
    def of(cls, config: Any) -> "ModelShape":
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(config)
        model.tie_weights()  # Transformers 5.0 does not, on this device
        text, blocks = config.get_text_config(), block_count(config)
        embeddings = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
        others = {name: w for name, w in model.named_parameters() if w not in embeddings}
        heads = getattr(text, "num_attention_heads", 1)
        head_size = getattr(text, "head_dim", None) or text.hidden_size // heads
        kv_heads = getattr(text, "num_key_value_heads", None) or heads
        return cls(
            weights=sum(weight.numel() for weight in model.parameters()),
            embeddings=sum(weight.numel() for weight in embeddings),
            mlps=sum(weight.numel() for name, weight in others.items() if ".mlp." in name),
            per_lora_rank=sum(sum(weight.shape) for weight in others.values() if weight.ndim == 2),
            blocks=blocks,
            hidden=text.hidden_size,
            intermediate=getattr(text, "intermediate_size", None) or 4 * text.hidden_size,
            vocabulary=text.vocab_size,
            cached_per_token=2 * blocks * kv_heads * head_size,
            stays_float32=config.model_type in _FLOAT32_FAMILIES,
        )

    def size(self, dtype: str) -> int:
        """Of one weight or activation, in bytes."""
        return FLOAT32 if self.stays_float32 else int(getattr(torch, dtype).itemsize)

    def saved_activations(self, size: int) -> int:
        """In bytes, for one block and token, until the backward pass. Norms save float32."""
        return (4 * self.intermediate + 6 * self.hidden) * size + 4 * self.hidden * FLOAT32


def _total(persistent: float, transient: float) -> int:
    return int(persistent + _FRAGMENTATION * transient + _LIBRARY_BYTES)


def _autocast_copies(shape: ModelShape, size: int) -> int:
    """`precision.autocast` copies a float32 model's MLPs and unembedding."""
    return (shape.mlps + shape.embeddings) * _BFLOAT16 if size == FLOAT32 else 0


def inference_bytes(shape: ModelShape, dtype: str) -> int:
    """Scoring and generation, with one model in memory at a time."""
    size = shape.size(dtype)
    scoring = _SCORING_TOKENS * (3 * shape.intermediate + 6 * shape.hidden) * size
    centred_unembedding = shape.vocabulary * shape.hidden * size if shape.stays_float32 else 0
    generating = _GENERATION_TOKENS * shape.cached_per_token * size
    return _total(shape.weights * size + centred_unembedding, max(scoring, generating))


def attribution_bytes(shape: ModelShape, dtype: str) -> int:
    """A backward pass through frozen weights."""
    size = shape.size(dtype)
    saved = _TRACING_TOKENS * shape.blocks * shape.saved_activations(size)
    return max(inference_bytes(shape, dtype), _total(shape.weights * size, saved))


def tracing_bytes(shape: ModelShape, dtype: str) -> int:
    """A model and its base with three traces of four tensors, and then the model with its gates."""
    size = shape.size(dtype)
    traces = 3 * 4 * _TRACING_TOKENS * shape.blocks * shape.hidden * size
    pair = shape.weights * size + attribution_bytes(shape, dtype) + traces
    saved = _GATE_TOKENS * shape.blocks * shape.saved_activations(size)
    return max(pair, _total(shape.weights * size + _autocast_copies(shape, size), saved))


def finetuning_bytes(shape: ModelShape, dtype: str, tokens: int) -> int:
    """AdamW on the MLPs keeps a gradient and two moments for each of their weights."""
    size = shape.size(dtype)
    persistent = (shape.weights + 3 * shape.mlps) * size + _autocast_copies(shape, size)
    return _total(persistent, tokens * shape.blocks * shape.saved_activations(size))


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
    a half-precision copy. `recomputes` is gradient checkpointing, which saves only block inputs.
    """
    size = shape.size(dtype)
    if lora:
        trained, frozen, weight_size = lora * shape.per_lora_rank, shape.weights, size
    else:
        frozen = shape.embeddings if freeze_embeddings else 0
        trained, weight_size = shape.weights - frozen, FLOAT32
    half_copies = trained * size if size < FLOAT32 else 0
    persistent = (frozen * weight_size + trained * 4 * FLOAT32 + half_copies) / shards

    per_block = shape.saved_activations(size)
    if lora:
        per_block += (shape.intermediate + 6 * shape.hidden) * size
    if recomputes:
        per_token = shape.blocks * shape.hidden * weight_size + 2 * per_block
    else:
        per_token = shape.blocks * per_block
    logits = min(tokens, _TRL_TILE_TOKENS) * min(shape.vocabulary, _TRL_TILE_VOCABULARY)
    updating = tokens * per_token + 3 * logits * FLOAT32
    sampling = sampled * shape.cached_per_token * weight_size
    return _total(persistent, max(updating, sampling))
