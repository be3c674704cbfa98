"""A Transformers attention backend over our KV cache, and a test that a model can use it."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from rlaudit.lm.architecture import block_count, ordinary_tokens
from rlaudit.lm.generate.kv_cache import (
    AttentionLayer,
    CacheBlock,
    DecodeAttention,
    PrefillAttention,
)
from rlaudit.lm.generate.requests import GenerationRequest
from rlaudit.lm.generate.sequence import SequenceState

_BACKEND = "rlaudit"
_SUPPORTED_LAYERS = {"full_attention", "sliding_attention"}
# Relative to the logits' standard deviation. Rounding errors stay far below these, and the error
# of a layer that bypasses the cache far above.
_FLOAT32_TOLERANCE, _HALF_PRECISION_TOLERANCE = 2e-3, 0.2
# Not cuDNN's, which builds a plan for each new shape, and ours change at every token.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Attention = Callable[[AttentionLayer, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
_current_attention: ContextVar[Attention] = ContextVar("attention")


def _attention_forward(
    module: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *_: object, **options: Any
) -> tuple[torch.Tensor, None]:
    if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError
    if torch.is_autocast_enabled(q.device.type):  # or SDPA would cast the whole cache at each step
        q = q.to(torch.get_autocast_dtype(q.device.type))
    layer = AttentionLayer(module, options.get("scaling"), options.get("sliding_window"))
    output = _current_attention.get()(layer, q[:, :, 0], k[:, :, 0].to(q), v[:, :, 0].to(q))
    return output[:, None], None


transformers.AttentionInterface.register(_BACKEND, _attention_forward)


def forward_with(
    attention: Attention, model: Any, tokens: torch.Tensor, positions: torch.Tensor
) -> torch.Tensor:
    """The logits after each of `tokens`, with `attention` in place of the model's own."""
    config, device = model.config.get_text_config(), model.device
    original_backend, reset_token = config._attn_implementation, _current_attention.set(attention)
    config._attn_implementation = _BACKEND
    try:
        tokens, positions = tokens.to(device)[:, None], positions.to(device)[:, None]
        with sdpa_kernel(_KERNELS):
            return model(input_ids=tokens, position_ids=positions, use_cache=False).logits[:, 0]
    finally:
        config._attn_implementation = original_backend
        _current_attention.reset(reset_token)


def longrope_threshold(config: Any) -> int | None:
    """LongRoPE changes every position's rotation once the longest sequence of a pass exceeds it."""
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    if rope.get("rope_type", rope.get("type")) != "longrope":
        return None
    name = "original_max_position_embeddings"
    return int(rope.get(name) or getattr(config, name, config.max_position_embeddings))


class CacheLayout(NamedTuple):
    """Sizes that the scheduler plans memory by, as measured on the model."""

    bytes_per_token: dict[torch.device, int]
    vocabulary: int


def _reference_logits(model: Any, tokens: tuple[int, ...]) -> tuple[torch.Tensor, float]:
    """From a plain pass, with the tolerance for the lowest precision that any module ran in."""
    dtypes = set()

    def record_dtype(_: Any, __: Any, output: Any) -> None:
        dtypes.add(getattr(output, "dtype", None))

    with ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_hook(record_dtype))
        logits = model(input_ids=torch.tensor([tokens], device=model.device)).logits[0]
    is_half = dtypes & {torch.bfloat16, torch.float16}
    return logits.float(), _HALF_PRECISION_TOLERANCE if is_half else _FLOAT32_TOLERANCE


def _try_cache(model: Any) -> CacheLayout | None:
    """Prefills two prompts, decodes a token after each, and compares that with a plain pass."""
    config = model.config.get_text_config()
    layer_types = set(getattr(config, "layer_types", None) or ())
    if layer_types - _SUPPORTED_LAYERS or longrope_threshold(config):
        return None
    text, lengths = ordinary_tokens((1, 2, 3, 4, 4, 5, 6, 2), config.vocab_size), [4, 7]
    sequences = [
        SequenceState(0, GenerationRequest(text[:length], 1), lambda *_: False)
        for length in lengths
    ]
    block = CacheBlock(sequences, len(text))
    prefill, windows = PrefillAttention(block, slice(None)), set()

    def record_window(layer: AttentionLayer, *tensors: torch.Tensor) -> torch.Tensor:
        windows.add(layer.sliding_window)
        return prefill(layer, *tensors)

    forward_with(record_window, model, prefill.tokens, prefill.positions)
    for sequence in sequences:
        sequence.extend([text[len(sequence)]])
    tokens = torch.tensor([text[length] for length in lengths])
    positions = torch.tensor(lengths)
    logits = forward_with(DecodeAttention([block], positions, 0), model, tokens, positions).float()
    reference, tolerance = _reference_logits(model, text)
    error = (logits.log_softmax(1) - reference[lengths].log_softmax(1)).std(1).mean() / logits.std()

    # Some families put their window in the mask alone, which these few tokens would not show.
    if layer_types:
        has_window = "sliding_attention" in layer_types
    else:
        has_window = bool(getattr(config, "sliding_window", None))
    hides_window = has_window and not any(windows)
    if hides_window or len(block.tensors) != block_count(config) or not error < tolerance:
        return None
    bytes_per_token: Counter[torch.device] = Counter()
    for cache in block.tensors.values():
        bytes_per_token[cache.device] += cache.nbytes // block.allocated_tokens
    return CacheLayout(bytes_per_token, logits.shape[1])


def measure_cache_layout(model: Any) -> CacheLayout | None:
    """None if the model cannot use our KV cache.

    Recurrent layers and ALiBi bypass the attention backend, so each model is tested.
    """
    try:
        with torch.no_grad():
            return _try_cache(model)
    except (RuntimeError, ValueError, TypeError, LookupError, AttributeError):
        return None
