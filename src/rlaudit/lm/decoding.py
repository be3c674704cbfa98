"""Run a model's own layers over our key-value cache, by standing in for its attention function."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from rlaudit.lm.architecture import block_count, mlps_of, part_of
from rlaudit.lm.choosing import Chooser
from rlaudit.lm.kernels import Reordered, fast_linears
from rlaudit.lm.kv_cache import Block, Copies, Layer, Prefill, Step
from rlaudit.lm.requests import Draft, Request
from rlaudit.lm.steering import Neurons

_NAME = "rlaudit"
_LAYER_TYPES = {"full_attention", "sliding_attention"}
# Of the logits' spread. Rounding stays far below these, and a layer that lacks its past far above.
_TOLERANCE_IN_FLOAT32, _TOLERANCE_IN_16_BITS = 2e-3, 0.2
# Not cuDNN's, which builds a plan for each new shape, and ours change at every token.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Attend = Callable[[Layer, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
_attend: ContextVar[Attend] = ContextVar("attend")


def _attention(
    module: Any, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *_: object, **options: Any
) -> tuple[torch.Tensor, None]:
    if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError
    layer = Layer(module, options.get("scaling"), options.get("sliding_window"))
    output = _attend.get()(layer, q[:, :, 0], k[:, :, 0].to(q), v[:, :, 0].to(q))
    return output[:, None], None


transformers.AttentionInterface.register(_NAME, _attention)


def _scaled(
    table: Copies, rows: Copies, _: Any, arguments: tuple[torch.Tensor]
) -> tuple[torch.Tensor]:
    (keys,) = arguments
    return (keys * table.on(keys.device).to(keys.dtype)[rows.on(keys.device)].view_as(keys),)


def rope_switch(config: Any) -> int | None:
    """LongRoPE changes every position's rotation once the longest text of a pass is past this."""
    rope = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    if rope.get("rope_type", rope.get("type")) != "longrope":
        return None
    name = "original_max_position_embeddings"
    return int(rope.get(name) or getattr(config, name, config.max_position_embeddings))


class Decoder:
    """The model's weights must not change while this is in use."""

    def __init__(self, model: Any, reordered: Reordered | None = None) -> None:
        self.model, self.device, self.reordered = model, model.device, reordered
        self.factors: dict[Neurons, dict[int, torch.Tensor]] = {}  # of the latest pass
        self.token_bytes: Counter[torch.device] = Counter()  # of the cache, as measured
        self.vocabulary = 0
        self.is_usable = False
        with suppress(RuntimeError, ValueError, TypeError, LookupError, AttributeError):
            self.is_usable = self._matches_a_plain_pass()

    @torch.inference_mode()
    def _matches_a_plain_pass(self) -> bool:
        """Recurrent layers and ALiBi go round the attention function, so each model is tried."""
        config = self.model.config.get_text_config()
        types = {*(getattr(config, "layer_types", None) or ())}
        if types - _LAYER_TYPES or rope_switch(config):
            return False
        start = min(260, config.vocab_size - 7)  # special tokens magnify rounding
        text = tuple(start + n for n in (1, 2, 3, 4, 4, 5, 6, 2))
        drafts = [Draft(0, Request(text[:length], 1)) for length in (4, 7)]
        block, windows = Block(drafts, len(text)), set()
        prefill = Prefill(block, slice(None))

        def noting(layer: Layer, *tensors: torch.Tensor) -> torch.Tensor:
            windows.add(layer.window)
            return prefill(layer, *tensors)

        self._logits(prefill.tokens, prefill.positions, noting)
        for draft in drafts:
            draft.written.append(text[len(draft)])
        tokens, positions = self._newest(drafts)
        found = self._logits(tokens, positions, Step([block], positions, 0)).float()
        plain = self.model(input_ids=torch.tensor([text], device=self.device)).logits[0, [4, 7]]
        for stored in block.stored.values():
            self.token_bytes[stored.device] += stored.nbytes // (block.rows * block.columns)
        self.vocabulary = found.shape[1]
        # Some families put their window in the mask alone, which these few tokens would not show.
        slides = "sliding_attention" in types if types else getattr(config, "sliding_window", None)
        gap = (found.log_softmax(1) - plain.float().log_softmax(1)).std(1).mean() / found.std()
        tolerance = _TOLERANCE_IN_FLOAT32 if plain.dtype == torch.float32 else _TOLERANCE_IN_16_BITS
        is_whole = len(block.stored) == block_count(config)
        return bool(is_whole and gap < tolerance and (any(windows) or not slides))

    def _logits(
        self, tokens: torch.Tensor, positions: torch.Tensor, attend: Attend
    ) -> torch.Tensor:
        config = self.model.config.get_text_config()
        own, before = config._attn_implementation, _attend.set(attend)
        config._attn_implementation = _NAME
        try:
            tokens, positions = (x.to(self.device)[:, None] for x in (tokens, positions))
            with sdpa_kernel(_KERNELS):
                output = self.model(input_ids=tokens, position_ids=positions, use_cache=False)
        finally:
            config._attn_implementation = own
            _attend.reset(before)
        return output.logits[:, 0]

    def _steering(self, drafts: Sequence[Draft], rows: torch.Tensor) -> ExitStack:
        """Each token of a pass is steered by the keys of the draft that `rows` names."""
        keys, hooks = [draft.request.keys for draft in drafts], ExitStack()
        self.factors = {k: self.factors.get(k) or k.factors(self.model) for k in {*keys} if k}
        if not self.factors:
            return hooks
        places = {one: place for place, one in enumerate(self.factors, 1)}
        chosen = Copies(torch.tensor([places[one] if one else 0 for one in keys])[rows])
        mlps, found = mlps_of(self.model), self.factors.values()
        for block, some in {b: f for factors in found for b, f in factors.items()}.items():
            plain = torch.ones_like(some)
            table = Copies(torch.stack([plain, *(factors.get(block, plain) for factors in found)]))
            down = part_of(mlps[block], "down")
            hooks.enter_context(down.register_forward_pre_hook(partial(_scaled, table, chosen)))
        return hooks

    def _newest(self, drafts: Sequence[Draft]) -> tuple[torch.Tensor, torch.Tensor]:
        pairs = [(draft.written[-1], len(draft) - 1) for draft in drafts]
        tokens, positions = torch.tensor(pairs, device=self.device).T.contiguous()
        return tokens, positions

    @torch.inference_mode()
    def prefill(self, block: Block, rows: slice) -> list[list[int]]:
        """Fills these rows of the cache, and gives the next token of each."""
        prefill = Prefill(block, rows)

        def only_last(_: Any, arguments: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
            return (arguments[0][prefill.last.on(arguments[0].device)],)

        with fast_linears(self.model, self.reordered) as undo:
            undo.enter_context(self._steering(block.drafts[rows], prefill.steered_as))
            head = self.model.get_output_embeddings()
            undo.enter_context(head.register_forward_pre_hook(only_last))
            logits = self._logits(prefill.tokens, prefill.positions, prefill)
        return list(Chooser(block.drafts[rows], logits.device)(logits)[:, None].tolist())

    @torch.inference_mode()
    def decode(self, blocks: Sequence[Block], count: int) -> list[list[int]]:
        """The next `count` tokens of every row. They stay on the device until the last is made."""
        drafts = [draft for block in blocks for draft in block.drafts]
        (tokens, positions), choose, chosen = self._newest(drafts), Chooser(drafts, self.device), []
        rows = torch.arange(len(drafts))
        with fast_linears(self.model, self.reordered), self._steering(drafts, rows):
            for ahead in range(count):
                tokens = choose(self._logits(tokens, positions, Step(blocks, positions, ahead)))
                positions = positions + 1
                chosen.append(tokens)
        return list(torch.stack(chosen, 1).tolist())
